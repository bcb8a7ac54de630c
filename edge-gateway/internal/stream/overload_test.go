package stream_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// takeTurn keeps the gateway's one processor for computing, until the result is called.
func (g *gateway) takeTurn() (end func()) {
	var turn schedule.Turn
	must(g.t, turn.Take(g.scheduler.Join(limit.Owner{Tenant: "the test"}).Context(g.t.Context()), 0))
	g.t.Cleanup(turn.End)
	return turn.End
}

func (g *gateway) waitingTurns() int {
	_, turns := g.scheduler.Waiting()
	return turns
}

func (g *gateway) memory() float64 { return g.gauge("satcast_gateway_client_memory_bytes") }

func limitedGateway(t *testing.T, change func(*stream.Limits)) *gateway {
	t.Parallel()
	w := newWorld(t)
	change(&w.limits)
	return gatewayOf(w, 100)
}

func TestLargeControlsWaitInLineWhileMatchesGoOn(t *testing.T) {
	const greedy = 250
	g, script, set := newGateway(t, 100), newScript(), &eventsv1.SetWatchSet{}
	for i := range 3700 {
		set.Addresses = append(set.Addresses, fmt.Sprint(i))
	}
	bystander, end := g.watcher("free"), g.takeTurn()
	var clients []*client
	for range greedy {
		clients = append(clients, g.watcher("limited"))
		clients[len(clients)-1].send(control(set))
	}
	await(t, "each to wait for a turn", func() bool { return g.waitingTurns() == greedy })

	bystander.ask(addScripts(script))
	g.enter(payment(script, 1))
	bystander.expect("script 1")
	end()
	for _, c := range clients {
		c.expect("not replaced QUOTA_EXCEEDED 3700/12")
	}
}

func TestARescanOfOneHugeBlockTakesManyTurns(t *testing.T) {
	g, tx, add := newGateway(t, 100), payment(newScript(), 1), &eventsv1.AddScriptPrefixes{}
	for range 24_000 {
		tx.Outputs = append(tx.Outputs, coin(newScript(), 1))
	}
	for leading := range 1 << 16 {
		add.Prefixes = append(add.Prefixes, &eventsv1.ScriptPrefix{Prefix: binary.BigEndian.AppendUint16(nil, uint16(leading)), Bits: 16})
	}
	g.mine(tx)
	c := g.watcher("free")
	c.ask(add)
	end, turns := g.takeTurn(), 0
	c.startRescan(heights(1, 1), "rescan 1-1 clamped=false")
	matched := func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.received) > 0
	}
	for ; !matched(); turns++ {
		await(t, "the rescan", func() bool { return g.waitingTurns() == 1 || matched() })
		end()
		end = g.takeTurn()
	}
	if turns < 10 {
		t.Errorf("others had %d chances to compute before the first match", turns)
	}
}

func TestAnotherTenantsRescanTakesAPlaceFromOneThatHasThemAll(t *testing.T) {
	g, script := limitedGateway(t, func(l *stream.Limits) { l.Rescans = 3 }), newScript()
	g.mine(payment(script, 1))
	release := g.holdReads()
	start := func(token, want string) *client {
		c := g.watcher(token)
		c.ask(addScripts(script))
		c.ask(heights(1, 1), want)
		return c
	}
	const accepted = "rescan 1-1 clamped=false"
	oldest, _, newest := start("free", accepted), start("free", accepted), start("free", accepted)
	start("free", "no rescan RATE_LIMITED")
	other := start("limited", accepted)
	if _, cause := newest.ended(); !errors.Is(cause, limit.ErrFull) || !strings.Contains(cause.Error(), "--max-rescans") {
		t.Errorf("the one that lost its place ended with %v", cause)
	}
	start("free", "no rescan RATE_LIMITED")
	release()
	oldest.expectRescan("script 1", "rescanned 1")
	other.expectRescan("script 1", "rescanned 1")
}

func TestASlowClientsAddsMakeNoShardReadBack(t *testing.T) {
	g := newGateway(t, 1000)
	announcements, err := bus.Announcements.Listen(g.connect())
	must(t, err)
	shards := make(chan string, 1)
	bustest.Go(t, func(ctx context.Context) {
		announcements.Run(ctx, func(a *clusterv1.Announcement) {
			if len(shards) == 0 {
				shards <- a.ShardId
			}
		})
	})
	registrations, err := bus.Registrations(bustest.Receive(t, shards)).Listen(g.connect())
	must(t, err)
	var mu sync.Mutex
	var starts []record.Seq
	bustest.Go(t, func(ctx context.Context) {
		registrations.Run(ctx, func(r *clusterv1.Registration) {
			mu.Lock()
			defer mu.Unlock()
			for _, change := range r.Changes {
				starts = append(starts, record.Seq(change.AfterSeq))
			}
		})
	})

	c, want := g.watcher("free"), []string{"ack true"}
	resume := c.stall()
	scripts := [][]byte{newScript(), newScript(), newScript()}
	for _, script := range scripts {
		g.mine(payment(script, 100)) // before its add
		c.send(control(addScripts(script)))
	}
	for i, script := range scripts {
		g.mine(append(someTxs(300), payment(script, uint64(i)))...)
		want = append(want, fmt.Sprint("script ", i))
	}
	g.settle()
	resume()
	c.expect(want...)
	await(t, "the registrations", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(starts) >= len(scripts)
	})
	mu.Lock()
	defer mu.Unlock()
	if slices.Min(starts) != g.at.Seq {
		t.Errorf("the shard was asked for hits after %v, with the head at %d", starts, g.at.Seq)
	}
}

func TestHeartbeatsGoOnWhileAScanWaits(t *testing.T) {
	g := newGateway(t, 100)
	c := g.open("free", stream.Request{Categories: uint32(event.Heartbeat)})
	c.ask(addWallets(1, 2))
	tx, end := wallet(1).pay(t, 7), g.takeTurn()
	g.enter(tx)
	for range 2 {
		if heard := c.until(func(*eventsv1.NodeEvent) bool { return true }); heard[0].GetHeartbeat() == nil {
			t.Fatalf("heard %q", describeAll(heard))
		}
	}
	end()
	c.until(func(e *eventsv1.NodeEvent) bool { return e.GetSilentPaymentMatched() != nil })
}

func TestClientsThatDoNotReadPayForTheirBuffersOrGo(t *testing.T) {
	g, script := limitedGateway(t, func(l *stream.Limits) { l.Memory = 2_000_000 }), newScript()
	bystander := g.watcher("limited")
	bystander.ask(addScripts(script))
	alone := g.memory()
	var clients []*client
	for range 6 {
		clients = append(clients, g.watcher("free"))
	}
	var resumes []func()
	for _, c := range clients {
		resumes = append(resumes, c.stall())
	}
	shed := func(c *client) bool { return errors.Is(context.Cause(c.sub.Context()), limit.ErrFull) }
	await(t, "four to be ended", func() bool { return len(slices.DeleteFunc(slices.Clone(clients), shed)) == 2 })
	g.enter(payment(script, 1))
	bystander.expect("script 1")

	for _, resume := range resumes {
		resume()
	}
	await(t, "the buffers to be free", func() bool { return g.memory() < alone+6*60_000 })
	for _, c := range clients {
		c.close()
	}
	bystander.close()
	if left := g.memory(); left != 0 {
		t.Errorf("%v bytes are still held", left)
	}
}

func TestAControlKeepsItsMemoryUntilItIsAnswered(t *testing.T) {
	g := limitedGateway(t, func(l *stream.Limits) { l.Memory = 100_000_000 })
	first, second, bystander := g.watcher("limited"), g.watcher("limited"), g.watcher("free")
	resume := first.stall()
	must(t, first.sub.Reserve(60_000_000))
	first.send(control(addScripts(newScript())))
	reserved := make(chan error, 1)
	go func() { reserved <- second.sub.Reserve(60_000_000) }()
	must(t, bystander.sub.Reserve(1_000_000))
	bystander.ask(addScripts(newScript()))
	if len(reserved) > 0 {
		t.Fatal("the second did not wait")
	}
	resume()
	must(t, bustest.Receive(t, reserved))
}

func TestAnAddAppliesFromWhereItWasReadThoughItIsDecodedLater(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	c, other := g.open("free", stream.Request{Categories: chainOnly}), g.open("free", stream.Request{Categories: chainOnly})
	c.sub.Received()
	g.mine(payment(script, 1))
	other.expect("connected 1")
	c.ask(addScripts(script), "connected 1", "script 1")
}

func TestAFewBytesOfAlarmsCountForWhatTheyBecome(t *testing.T) {
	g, add := limitedGateway(t, func(l *stream.Limits) { l.Memory = 10_000_000 }), alarmsAt(1, someTxs(256)...)
	for depth := range uint32(255) {
		add.MinDepths = append(add.MinDepths, depth+2)
	}
	if err := g.watcher("limited").sub.Submit(stream.Control{Msg: control(add)}); !errors.Is(err, limit.ErrFull) {
		t.Errorf("got %v", err)
	}
}
