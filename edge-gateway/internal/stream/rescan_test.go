package stream_test

import (
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/rescan"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func heights(from, to uint32) *eventsv1.RescanBlocks {
	return &eventsv1.RescanBlocks{FromHeight: from, ToHeight: to}
}

func (c *client) expectRescan(want ...string) []*eventsv1.NodeEvent {
	c.t.Helper()
	events := c.until(func(e *eventsv1.NodeEvent) bool { return e.GetRescanComplete() != nil })
	if got := describeAll(events); !slices.Equal(got, want) {
		c.t.Fatalf("got\n%q, want\n%q", got, want)
	}
	return events
}

// paidTwice returns a client that watches a script that blocks 1 and 2 paid before it came.
func paidTwice(t *testing.T) (*gateway, *client, []byte) {
	g, script := newGateway(t, 20_000), newScript()
	g.mine(payment(script, 1))
	g.mine(payment(script, 2))
	c := g.watcher("free")
	c.ask(addScripts(script))
	return g, c, script
}

func TestLiveDeliveryGoesOnDuringARescan(t *testing.T) {
	g, c, script := paidTwice(t)
	release := g.holdReads()
	c.startRescan(heights(0, 99), "rescan 0-2 clamped=true")
	g.enter(payment(script, 3))
	g.mine(payment(script, 4))
	c.ask(heights(1, 1), "script 3", "script 4", "no rescan CONCURRENT_RESCAN")
	c.ask(&eventsv1.RemoveScripts{Scripthashes: [][]byte{hashOf(script)}}) // the rescan has its own copy
	release()
	c.expectRescan("script 1", "script 2", "rescanned 2")
}

func TestARescansMatchesHaveTheirBlocksAsCursors(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	c := g.open("free", stream.Request{Categories: uint32(event.Chain)})
	g.mine(payment(script, 1))
	g.mine(payment(script, 2))
	g.mine()
	blocks := c.expect("connected 1", "connected 2", "connected 3")
	last := blocks[2].Cursor
	g.enter(payment(newScript(), 1))
	c.ask(addScripts(script))

	release := g.holdReads()
	c.startRescan(heights(1, 2), "rescan 1-2 clamped=false")
	release()
	for i, e := range c.expectRescan("script 1", "script 2", "rescanned 2")[:2] {
		want := proto.CloneOf(blocks[i].Cursor)
		if want.MempoolSeq = last.MempoolSeq; !proto.Equal(e.Cursor, want) {
			t.Errorf("a match has the cursor %v, want %v", e.Cursor, want)
		}
	}
	g.newRun()
	if got := c.expect("lagged at 3")[0].GetLagged().ResumeCursor; !proto.Equal(got, last) {
		t.Errorf("Lagged resumes from %v, want %v", got, last)
	}
}

// A stream without the chain category has an old last cursor, from before the rescan's blocks.
func TestARescansCursorResumesOnEitherSideOfAReorg(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine()
	c := g.watcher("free")
	g.reorg(1, []record.Tx{payment(script, 1)}, nil)
	c.ask(addScripts(script))
	c.startRescan(heights(1, 1), "rescan 1-1 clamped=false")
	from := stream.Request{Categories: uint32(event.Chain), From: c.expectRescan("script 1", "rescanned 1")[0].Cursor}
	g.open("free", from).expect("connected 2")

	g.reorg(2, nil, nil, nil)
	if got := describeAll(g.open("free", from).drain()); !slices.Contains(got, "disconnected 1") {
		t.Errorf("a resume after the block has gone gives %q", got)
	}
}

// startRescan takes only the answer. Unlike ask, it leaves the matches, which come at once from a cached block.
func (c *client) startRescan(msg proto.Message, want string) {
	c.t.Helper()
	c.send(control(msg))
	got := describeAll(c.until(func(e *eventsv1.NodeEvent) bool { return e.GetRescanResult() != nil }))
	if !slices.Equal(got, []string{want}) {
		c.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestRescanRefusals(t *testing.T) {
	g, c, _ := paidTwice(t)
	c.ask(heights(2, 1), "no rescan INVALID_RANGE")
	c.ask(heights(3, 9), "no rescan INVALID_RANGE")

	empty := g.watcher("free")
	empty.ask(heights(1, 2), "no rescan EMPTY_WATCH_SET")
	empty.ask(&eventsv1.AddTransactions{Txids: [][]byte{nthHash(1)}, MinDepths: []uint32{1}})
	empty.ask(heights(1, 2), "no rescan EMPTY_WATCH_SET")
	g.watcher("slow").untilRefused("no rescan RATE_LIMITED", func(int) proto.Message { return heights(1, 2) })

	g.holdReads()
	g.mineEmpty(chainview.MaxBlocks - 2)
	c.ask(heights(0, 1<<32-1), "no rescan RANGE_TOO_LARGE")
	c.startRescan(heights(1, 1<<32-1), "rescan 1-10000 clamped=true")
}

func TestGatewayCapsItsRescans(t *testing.T) {
	g, last, script := paidTwice(t)
	g.holdReads()
	var first *client
	for range maxRescans {
		first = g.watcher("free")
		first.ask(addScripts(script))
		first.startRescan(heights(1, 1), "rescan 1-1 clamped=false")
	}
	last.ask(heights(1, 1), "no rescan RATE_LIMITED")
	first.close()
	last.startRescan(heights(1, 1), "rescan 1-1 clamped=false")
}

func TestUnreadableBlockEndsTheStream(t *testing.T) {
	g, c, _ := paidTwice(t)
	g.setOnRead(func(b chain.BlockRef) error {
		if b.Height == 1 {
			return errors.New("bad sector")
		}
		return nil
	})
	c.send(control(heights(0, 2)))
	if events, _ := c.ended(); !slices.Equal(events, []string{"rescan 0-2 clamped=false"}) {
		t.Errorf("got %q", events)
	}
}

func TestReorgDuringARescan(t *testing.T) {
	g, inside, script := paidTwice(t)
	below := g.watcher("free")
	below.ask(addScripts(script))
	release := g.holdReads()
	inside.startRescan(heights(1, 2), "rescan 1-2 clamped=false")
	below.startRescan(heights(1, 1), "rescan 1-1 clamped=false")
	g.reorg(1, nil, nil)
	g.settle()
	release()

	below.expectRescan("script 1", "rescanned 1")
	if events, cause := inside.ended(); !errors.Is(cause, rescan.ErrReorged) || slices.Contains(events, "rescanned 2") {
		t.Errorf("ended with %v after %q", cause, events)
	}
}

func TestBlockThatAReorgMadeUnreadable(t *testing.T) {
	g, c, _ := paidTwice(t)
	reorged := make(chan struct{})
	g.setOnRead(func(chain.BlockRef) error { <-reorged; return bus.ErrNotFound })
	c.startRescan(heights(2, 2), "rescan 2-2 clamped=false")
	g.reorg(1, nil, nil)
	g.settle()
	close(reorged)
	if events, cause := c.ended(); !errors.Is(cause, rescan.ErrReorged) {
		t.Errorf("ended with %v after %q", cause, events)
	}
}
