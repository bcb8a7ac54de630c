package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/satcast/satcast/internal/regtest"
)

// Bitcoind is Bitcoin Core on regtest, over all its runs. It accepts peers on loopback, and dials
// only those that Connect names. After Stop or Kill, Start runs it again.
type Bitcoind struct {
	*Process                   // the latest run
	RPC        *regtest.Client // It outlasts a restart, unlike the cookie.
	Addr, Peer string          // HOST:PORT, for RPC and for peers
	CookiePath string
	// User and Password are those of RPC.
	User, Password string

	path string
	args []string
}

// StartBitcoind starts the program that SATCAST_BITCOIND names, and waits until it has warmed up.
func StartBitcoind(t testing.TB, options ...string) *Bitcoind {
	t.Helper()
	path := os.Getenv("SATCAST_BITCOIND")
	if path == "" {
		t.Skip("set SATCAST_BITCOIND to the absolute path of a bitcoind, version 28 or later")
	}
	const user = "driver"
	dir, addr, password := t.TempDir(), LastingAddr(t), rand.Text()
	host, port, err := net.SplitHostPort(addr)
	check(t, err)
	b := &Bitcoind{
		RPC: regtest.NewClient(addr, user, password), Addr: addr, Peer: LastingAddr(t),
		CookiePath: filepath.Join(dir, "regtest", ".cookie"), User: user, Password: password, path: path,
	}
	b.args = append([]string{
		"-regtest", "-datadir=" + dir, "-server", "-rpcbind=" + host, "-rpcallowip=" + host, "-rpcport=" + port, "-rpcauth=" + rpcAuth(user, password),
		// A Core that listens would otherwise call on Tor and on the router.
		"-listen", "-bind=" + b.Peer, "-listenonion=0", "-natpmp=0", "-discover=0", "-connect=0", "-dnsseed=0",
	}, options...)
	b.Start(t)
	return b
}

func rpcAuth(user, password string) string {
	salt := rand.Text()
	mac := hmac.New(sha256.New, []byte(salt))
	mac.Write([]byte(password))
	return fmt.Sprintf("%s:%s$%x", user, salt, mac.Sum(nil))
}

// Start runs a Core that has exited again, on the same folder and ports and without peers, and waits
// until it has warmed up. The options are added to its first ones, for this run only.
func (b *Bitcoind) Start(t testing.TB, options ...string) {
	t.Helper()
	b.Process = startProgram(t, b.path, nil, slices.Concat(b.args, options))
	b.Await(t, "Core's RPC", func() bool {
		_, err := b.RPC.Tip(t.Context())
		return err == nil
	})
}

// Flush has Core write its chain and its mempool, so that they survive Kill.
func (b *Bitcoind) Flush(t testing.TB) {
	t.Helper()
	b.Await(t, "Core to save its chain and mempool", func() bool { return b.TryFlush(t.Context()) == nil })
}

// TryFlush is Flush for any goroutine. It fails while Core is loading its mempool.
func (b *Bitcoind) TryFlush(ctx context.Context) error {
	// gettxoutsetinfo begins by writing the chain.
	return errors.Join(b.RPC.Call(ctx, nil, "gettxoutsetinfo", "none"), b.RPC.Call(ctx, nil, "savemempool"))
}

// Connect has Core dial another, and waits until they have greeted each other. The link lasts until
// either exits, or Disconnect.
func (b *Bitcoind) Connect(t testing.TB, other *Bitcoind) {
	t.Helper()
	check(t, b.RPC.Call(t.Context(), nil, "addnode", other.Peer, "onetry"))
	b.Await(t, "a link to "+other.Peer, func() bool { return b.pongs(t)[other.Peer] > 0 })
}

// Disconnect undoes Connect.
func (b *Bitcoind) Disconnect(t testing.TB, other *Bitcoind) {
	t.Helper()
	check(t, b.RPC.Call(t.Context(), nil, "disconnectnode", other.Peer))
	b.Await(t, "the link to "+other.Peer+" to end", func() bool {
		_, linked := b.pongs(t)[other.Peer]
		return !linked
	})
}

// pongs returns the bytes of pongs from each peer. The first comes once both ends are past the handshake.
func (b *Bitcoind) pongs(t testing.TB) map[string]int {
	t.Helper()
	var peers []struct {
		Addr     string
		Received struct{ Pong int } `json:"bytesrecv_per_msg"`
	}
	check(t, b.RPC.Call(t.Context(), &peers, "getpeerinfo"))
	pongs := map[string]int{}
	for _, p := range peers {
		pongs[p.Addr] = p.Received.Pong
	}
	return pongs
}

// portsTried keeps LastingAddr from giving away the port of a program that is down.
var portsTried atomic.Int64

// LastingAddr is FreeAddr for a program that must win its port back after a restart. The port is
// below those that the system hands out, so no other test is given it meanwhile.
func LastingAddr(t testing.TB) string {
	t.Helper()
	const first, ports, tries = 20_000, 12_000, 100
	for range tries {
		// Each test binary starts somewhere else.
		port := first + (997*int64(os.Getpid())+portsTried.Add(1))%ports
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			check(t, l.Close())
			return l.Addr().String()
		}
	}
	t.Fatalf("found no free port from %d up", first)
	return ""
}
