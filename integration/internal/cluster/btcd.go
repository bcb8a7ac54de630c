package cluster

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/satcast/satcast/internal/regtest"
)

// btcdPath builds this module's btcd tool once, into Go's cache.
var btcdPath = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "tool", "-n", "btcd").Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("build btcd: %w\n%s", err, failure.Stderr)
	}
	return strings.TrimSpace(string(out)), err
})

// Btcd is a stock btcd on regtest. It accepts peers on loopback, and dials none.
type Btcd struct {
	*Process
	RPC  *regtest.Client
	Peer string // HOST:PORT
}

// StartBtcd starts a btcd with an empty chain, and waits until it listens.
func StartBtcd(t testing.TB) *Btcd {
	t.Helper()
	path, err := btcdPath()
	check(t, err)
	dir := t.TempDir()
	p := startProgram(t, path, nil, []string{
		"--regtest", "--nodnsseed", "--listen", AnyPort, "--datadir", dir, "--logdir", dir, "--trickleinterval", "10ms",
		"--rpclisten", AnyPort, "--notls", "--rpcuser", "u", "--rpcpass", "p", "--utxocachemaxsize", "4",
	})
	listener := func(pattern string) string {
		return p.await(t, p.Stdout, pattern+` listening on (\S+)\n`)[1]
	}
	return &Btcd{p, regtest.NewClient(listener("RPC server"), "u", "p"), listener("CMGR: Server")}
}
