// Package bitcoindtest runs a real Bitcoin Core, for tests that compare satcast with it.
package bitcoindtest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/regtest"
)

const patience = time.Minute

// Start runs the program that SATCAST_BITCOIND names until the test ends, on regtest and without
// peers. It skips the test if there is none, or if its version, such as 310000, is under oldest.
func Start(t *testing.T, oldest int, options ...string) *regtest.Client {
	t.Helper()
	path := os.Getenv("SATCAST_BITCOIND")
	if path == "" {
		t.Skip("set SATCAST_BITCOIND to the absolute path of a bitcoind")
	}
	dir, addr := t.TempDir(), freeAddr(t)
	log, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), path, append([]string{
		"-regtest", "-datadir=" + dir, "-listen=0", "-connect=0", "-dnsseed=0",
		"-rpcbind=" + addr, "-rpcallowip=127.0.0.1", "-rpcuser=u", "-rpcpassword=p",
	}, options...)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it

	rpc := regtest.NewClient(addr, "u", "p")
	var info struct{ Version int }
	for deadline := time.Now().Add(patience); rpc.Call(t.Context(), &info, "getnetworkinfo") != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(log.Name())
			t.Fatalf("Bitcoin Core does not answer:\n%s", output)
		}
	}
	if info.Version < oldest {
		t.Skipf("SATCAST_BITCOIND is version %d, and this needs %d", info.Version, oldest)
	}
	return rpc
}

func freeAddr(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}
