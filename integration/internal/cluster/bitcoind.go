package cluster

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/satcast/satcast/internal/regtest"
)

// Bitcoind is Bitcoin Core on regtest, without peers.
type Bitcoind struct {
	*Process
	RPC        *regtest.Client
	Addr       string // HOST:PORT
	CookiePath string
}

// StartBitcoind starts the program that SATCAST_BITCOIND names, and waits until it has warmed up.
func StartBitcoind(t testing.TB, options ...string) *Bitcoind {
	t.Helper()
	path := os.Getenv("SATCAST_BITCOIND")
	if path == "" {
		t.Skip("set SATCAST_BITCOIND to the absolute path of a bitcoind, version 28 or later")
	}
	dir, addr := t.TempDir(), FreeAddr(t)
	host, port, err := net.SplitHostPort(addr)
	check(t, err)
	b := &Bitcoind{Addr: addr, CookiePath: filepath.Join(dir, "regtest", ".cookie")}
	b.Process = startProgram(t, path, nil, append([]string{
		"-regtest", "-datadir=" + dir, "-server", "-listen=0", "-connect=0", "-rpcbind=" + host, "-rpcallowip=" + host, "-rpcport=" + port,
	}, options...))
	b.Await(t, "Core's RPC", func() bool {
		if b.RPC, err = regtest.NewCookieClient(addr, b.CookiePath); err == nil {
			_, err = b.RPC.Tip(t.Context())
		}
		return err == nil
	})
	return b
}
