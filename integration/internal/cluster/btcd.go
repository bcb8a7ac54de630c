package cluster

import (
	"path/filepath"
	"testing"

	"github.com/satcast/satcast/internal/regtest"
)

// Btcd is a stock btcd on regtest. It accepts peers on loopback, and dials none.
type Btcd struct {
	*Process
	RPC  *regtest.Client
	Peer string // HOST:PORT
}

// StartBtcd starts a btcd with an empty chain, and waits until it listens.
func StartBtcd(t testing.TB) *Btcd {
	t.Helper()
	// `go tool` would compile its dependencies again, with other flags.
	path := filepath.Join(BuildPrograms(t, "integration", "github.com/btcsuite/btcd"), "btcd")
	dir := t.TempDir()
	// GOFLAGS may give it the race detector, and its races are not ours to fix.
	p := startProgram(t, path, []string{"GORACE=atexit_sleep_ms=0 report_bugs=0"}, []string{
		"--regtest", "--nodnsseed", "--listen", AnyPort, "--datadir", dir, "--logdir", dir, "--trickleinterval", "10ms",
		"--rpclisten", AnyPort, "--notls", "--rpcuser", "u", "--rpcpass", "p", "--utxocachemaxsize", "4",
	})
	listener := func(pattern string) string {
		return p.await(t, p.Stdout, pattern+` listening on (\S+)\n`)[1]
	}
	return &Btcd{p, regtest.NewClient(listener("RPC server"), "u", "p"), listener("CMGR: Server")}
}
