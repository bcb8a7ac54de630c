package stream_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const smallRing = 4

func (g *gateway) floodMempool() {
	for range 3 * smallRing {
		g.enter(payment(newScript(), 1))
	}
	g.settle()
}

func alarm(tx record.Tx, depth uint32) *eventsv1.AddTransactions {
	return &eventsv1.AddTransactions{Txids: [][]byte{tx.ID[:]}, MinDepths: []uint32{depth}}
}

func TestAddIsLiveFromWhereItWasRead(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	c := g.watcher("free")
	resume := c.stall()
	g.enter(payment(script, 1))
	c.send(control(addScripts(script)))
	g.enter(payment(script, 2))
	c.send(control(&eventsv1.RemoveScripts{Scripthashes: [][]byte{hashOf(script)}}))
	g.enter(payment(script, 3))
	g.settle()
	resume()
	c.expect("ack true", "script 2")
}

func TestOnlyMissedEventsOfInterestLag(t *testing.T) {
	g, script := newGateway(t, smallRing), newScript()
	blocks, paid, unpaid := g.open("free", stream.Request{Categories: chainOnly}), g.watcher("free"), g.watcher("free")
	paid.ask(addScripts(script))
	unpaid.ask(addScripts(newScript()))
	g.mine(payment(script, 1))
	blocks.expect("connected 1")
	paid.expect("script 1")

	resumes := []func(){blocks.stall(), paid.stall(), unpaid.stall()}
	g.enter(payment(script, 2))
	g.floodMempool()
	g.mine(payment(script, 3))
	g.settle()
	for _, resume := range resumes {
		resume()
	}
	blocks.expect("ack true", "connected 2")
	paid.expect("ack true", "lagged at 1", "script 3")
	unpaid.expect("ack true")
}

func TestLaggedCursorRecoversTheBlocks(t *testing.T) {
	g := newGateway(t, smallRing)
	g.mine()
	c := g.open("free", stream.Request{Categories: chainOnly})
	resume := c.stall()
	g.reorg(1, nil, nil)
	g.floodMempool()
	resume()
	lagged := c.expect("ack true", "lagged at 1")[1].GetLagged()
	if want := uint64(4 + 2*smallRing - 1); lagged.DroppedCount != want {
		t.Errorf("%d were dropped, want %d", lagged.DroppedCount, want)
	}
	g.open("free", stream.Request{Categories: chainOnly, From: lagged.ResumeCursor}).expect("reorg", "disconnected 1", "connected 1", "connected 2")
}

func TestAlarmCountsFromTheRightBlockAfterALag(t *testing.T) {
	g, tx := newGateway(t, smallRing), payment(newScript(), 1)
	c := g.watcher("free")
	c.ask(alarm(tx, 3))
	g.mine(tx)
	c.expect()
	resume := c.stall()
	g.reorg(1, nil, nil, nil)
	g.floodMempool()
	resume()
	c.expect("ack true", "lagged at 0")

	resume = c.stall()
	g.mine(tx)
	g.floodMempool()
	resume()
	c.expect("ack true", "lagged at 0")
	g.mineEmpty(2)
	c.expect("depth 3 from 4")
}

func TestNewRunIsLaggedAndKeepsWatches(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	c := g.open("free", stream.Request{Categories: chainOnly, SinceSeq: 50})
	c.ask(addScripts(script))
	g.newRun()
	g.mine(payment(script, 1))
	c.expect("lagged at 0", "connected 1", "script 1")
}

func TestPaymentWhileNoShardRunsIsNotLost(t *testing.T) {
	for name, purged := range map[string]bool{"the new shard reads back": false, "the gateway matches": true} {
		t.Run(name, func(t *testing.T) {
			g, script := newGateway(t, 100), newScript()
			c, plain := g.open("free", stream.Request{Categories: chainOnly}), g.open("free", stream.Request{Categories: chainOnly})
			c.ask(addScripts(script))
			g.stopShard()
			g.enter(payment(script, 1))
			g.mine(payment(script, 2))
			plain.expect("connected 1") // a stream without watches never waits for a shard
			if purged {
				g.purgeLog()
				g.enter(payment(newScript(), 1)) // a reader tells a gap by the record after it
			}

			g.startShard()
			c.expect("script 1", "connected 1", "script 2")
			g.mine(payment(script, 3))
			c.expect("connected 2", "script 3")
		})
	}
}

// The other tests' barrier is a control, which would wake a stream that the dispatcher had overlooked.
func TestAStreamAtRestIsWokenByAllThatConcernsIt(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	wallet, blocks := g.watcher("free"), g.open("free", stream.Request{Categories: chainOnly})
	hears := func(c *client, want string) {
		t.Helper()
		if got := describeAll(c.until(func(*eventsv1.NodeEvent) bool { return true })); got[0] != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	wallet.ask(addScripts(script))
	g.mine(payment(script, 1))
	hears(wallet, "script 1")
	hears(blocks, "connected 1")

	wallet.expect()
	g.stopShard()
	g.enter(payment(script, 2))
	g.settle()
	g.purgeLog()
	g.enter(payment(newScript(), 1))
	g.startShard() // which can only say that the hits are lost
	hears(wallet, "script 2")

	wallet.expect()
	g.newRun()
	hears(wallet, "lagged at 1")
}

func TestSubmitWaitsWhileTheBacklogIsFull(t *testing.T) {
	g := newGateway(t, 100)
	c, other := g.watcher("free"), g.watcher("free")
	resume := c.stall()
	started, submitted := make(chan struct{}), make(chan error, 1)
	go func() {
		close(started)
		submitted <- c.sub.Submit(stream.Control{Msg: &eventsv1.SubscribeControl{}, Size: 2 << 20})
	}()
	<-started
	other.ask(addScripts(newScript())) // far more work than a Submit that does not wait
	if len(submitted) > 0 {
		t.Fatal("Submit did not wait")
	}
	resume()
	must(t, <-submitted)
}

func TestStatusNeedsItsCapability(t *testing.T) {
	g := newGateway(t, 100)
	sub, err := g.engine.Admit(t.Context(), stream.GRPC, "127.0.0.1:1", g.tokens["free"], tenant.Name{})
	must(t, err)
	defer sub.Close()
	if _, err := sub.Open(stream.Request{Categories: uint32(event.Status)}); !errors.Is(err, tenant.ErrPermissionDenied) {
		t.Errorf("opened with %v", err)
	}
}

func TestShutdownEndsAndRefusesStreams(t *testing.T) {
	g := newGateway(t, 100)
	c := g.watcher("free")
	g.stopEngine()
	_, cause := c.ended()
	_, refusal := g.engine.Admit(t.Context(), stream.GRPC, "127.0.0.1:1", g.tokens["free"], tenant.Name{})
	if slices.ContainsFunc([]error{cause, refusal}, func(err error) bool { return !errors.Is(err, stream.ErrShutdown) }) {
		t.Errorf("ended with %v, and refused with %v", cause, refusal)
	}
}
