package fault

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

const corePoll = 100 * time.Millisecond

// Source is where the publisher gets its chain. The zero value is the embedded node.
type Source struct {
	Core bool // It follows a Core.
	Real bool // That is the one in SATCAST_BITCOIND, and not the stand-in.
	Bare bool // It has neither ZMQ nor REST.
}

func (s Source) String() string {
	name := "the stand-in for Core"
	if !s.Core {
		return "the embedded node"
	} else if s.Real {
		name = "Bitcoin Core"
	}
	if s.Bare {
		name += " without ZMQ"
	}
	return name
}

// followed is a Core that can be broken.
type followed interface {
	rpc() *regtest.Client
	options() []string // for the publisher
	flush(context.Context) error

	stop(testing.TB, Kind)
	// start undoes stop. Except after a pause, Core then has no peer, and may be loading its mempool.
	start(testing.TB, Kind)
	finishLoading(testing.TB)
	meetPeer(testing.TB)
}

func startCore(t testing.TB, source Source) (c followed) {
	if source.Real {
		c = startRealCore(t, source.Bare)
	} else {
		c = &standIn{Core: coretest.Start(t, coretest.Settings{ZMQ: !source.Bare, REST: !source.Bare})}
	}
	// A recent block ends its initial download.
	_, err := c.rpc().Mine(t.Context(), 1, regtest.NewAddress())
	check(t, err)
	c.meetPeer(t)
	return c
}

type realCore struct {
	*cluster.Bitcoind
	peer *cluster.Bitcoind
}

// lightCore returns options without which regtest would check its whole index and mempool at every change.
func lightCore() []string {
	return []string{"-checkblockindex=0", "-checkmempool=0", "-dbcache=8", "-maxsigcachesize=1", "-par=1"}
}

func startRealCore(t testing.TB, bare bool) realCore {
	options := lightCore()
	// The peer takes no chain seriously, so it has no blocks to bring back before their time.
	peer := cluster.StartBitcoind(t, append(options, "-minimumchainwork=ffffffffffff")...)
	if !bare {
		options = append(options, "-rest", "-zmqpubsequence=tcp://"+cluster.LastingAddr(t))
	}
	return realCore{cluster.StartBitcoind(t, options...), peer}
}

func (c realCore) rpc() *regtest.Client { return c.RPC }

// options has no cookie: Core deletes it when it stops, and a publisher does not start without it.
func (c realCore) options() []string {
	return []string{"--core-rpc", c.Addr, "--core-user", c.User, "--core-password", c.Password}
}

func (c realCore) flush(ctx context.Context) error { return c.TryFlush(ctx) }

func (c realCore) stop(t testing.TB, how Kind) {
	c.Signal(t, map[Kind]syscall.Signal{Kill: syscall.SIGKILL, Restart: syscall.SIGTERM, Pause: syscall.SIGSTOP}[how])
}

func (c realCore) start(t testing.TB, after Kind) {
	if after == Pause {
		c.Signal(t, syscall.SIGCONT)
		return
	}
	if code := c.Wait(t); after == Restart && code != 0 {
		t.Errorf("Core's exit code is %d", code)
	}
	c.Start(t)
}

func (c realCore) finishLoading(t testing.TB) { awaitMempool(t, c.Process, c.RPC) }
func (c realCore) meetPeer(t testing.TB)      { c.Connect(t, c.peer) }

func awaitMempool(t testing.TB, p *cluster.Process, node *regtest.Client) {
	p.Await(t, "the saved mempool to be loaded", func() bool {
		var info struct{ Loaded bool }
		check(t, node.Call(t.Context(), &info, "getmempoolinfo"))
		return info.Loaded
	})
}

type standIn struct {
	*coretest.Core
	resume   func()   // ends a pause
	unloaded []string // the saved transactions, in hex
}

func (c *standIn) rpc() *regtest.Client { return c.RPC }

func (c *standIn) options() []string {
	return []string{"--core-rpc", c.URL, "--core-cookie", c.CookiePath}
}

func (c *standIn) flush(context.Context) error {
	c.Flush()
	return nil
}

func (c *standIn) stop(t testing.TB, how Kind) {
	if how != Pause {
		c.Set(func(s *coretest.Settings) { s.Down = true })
		return
	}
	paused, resume := context.WithCancel(t.Context())
	c.resume = resume
	c.Set(func(s *coretest.Settings) {
		s.OnRequest = func(string, string) *coretest.Response {
			<-paused.Done()
			return nil
		}
	})
}

func (c *standIn) start(t testing.TB, after Kind) {
	if after == Pause {
		c.resume()
		return
	}
	if after == Restart {
		c.Flush()
	}
	// No request that began before the stop may see what follows.
	c.Exclusively(func() {
		c.Crash()
		c.unload(t)
		c.Set(func(s *coretest.Settings) { s.Down, s.NoPeers, s.LoadingMempool = false, true, true })
	})
}

// unload empties the mempool, as it is before Core has read the saved one.
func (c *standIn) unload(t testing.TB) {
	txids, err := c.RPC.Mempool(t.Context())
	check(t, err)
	c.unloaded = make([]string, len(txids))
	for i, id := range txids {
		check(t, c.RPC.Call(t.Context(), &c.unloaded[i], "getrawtransaction", id))
	}
	for _, id := range txids {
		c.Evict(id)
	}
}

func (c *standIn) finishLoading(t testing.TB) {
	// Each pass lets in the children of the last. What is left has been confirmed or double-spent.
	for before := 0; len(c.unloaded) != before; {
		before = len(c.unloaded)
		c.unloaded = slices.DeleteFunc(c.unloaded, func(tx string) bool { return c.RPC.Call(t.Context(), nil, "sendrawtransaction", tx) == nil })
	}
	c.Set(func(s *coretest.Settings) { s.LoadingMempool = false })
}

func (c *standIn) meetPeer(testing.TB) { c.Set(func(s *coretest.Settings) { s.NoPeers = false }) }
