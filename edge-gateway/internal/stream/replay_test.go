package stream_test

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/chainview"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const chainOnly = uint32(event.Chain)

func setCursor(c *eventsv1.Cursor) *eventsv1.SetCursor { return &eventsv1.SetCursor{Cursor: c} }

func TestResumeAtEveryCursorOfAReplayEndsOnTheSameChain(t *testing.T) {
	g := newGateway(t, 100)
	g.mineEmpty(3)
	away := g.at.Cursor()
	away.BlockHash = nil
	g.reorg(1, nil)
	g.newRun()
	g.reorg(2, nil, nil, nil)

	want := []string{"reorg", "disconnected 3", "reorg", "disconnected 3", "disconnected 2", "connected 2", "connected 3", "connected 4"}
	for i, e := range g.open("free", stream.Request{Categories: chainOnly, From: away}).expect(want...) {
		if hasCursor := e.Cursor != nil; hasCursor != (i >= 4) {
			t.Fatalf("%s has cursor %v", want[i], e.Cursor)
		} else if hasCursor {
			g.open("free", stream.Request{Categories: chainOnly, From: e.Cursor}).expect(want[i+1:]...)
		}
	}
}

func TestResumeAfterThePublisherIsRestoredFromABackup(t *testing.T) {
	for name, reorgs := range map[string]int{"shorter journal": 0, "longer journal": 3} {
		t.Run(name, func(t *testing.T) {
			g := newGateway(t, 100)
			g.mine()
			saved := g.at
			g.reorg(1, nil)
			g.reorg(1, nil)
			c := g.open("free", stream.Request{Categories: chainOnly, From: g.at.Cursor()}) // the gateway reads the journal
			c.close()

			g.restore(1, saved)
			var want []string
			for range reorgs {
				g.reorg(1, nil)
				want = append(want, "reorg", "disconnected 1")
			}
			if reorgs > 0 {
				want = append(want, "connected 1")
			}
			g.open("free", stream.Request{Categories: chainOnly, From: saved.Cursor()}).expect(want...)
		})
	}
}

func TestReplayHasBlocksAndThenTheMempool(t *testing.T) {
	g := newGateway(t, 100)
	g.enter(payment(newScript(), 1))
	from := g.at.Cursor()
	g.enter(payment(newScript(), 1))
	g.mine()
	g.open("free", stream.Request{From: from}).expect("connected 1", "mempool")
	g.open("free", stream.Request{From: from, Categories: uint32(event.Mempool)}).expect("mempool")

	c := g.open("free", stream.Request{SinceSeq: g.at.Seq + 1})
	g.mine()
	g.mine()
	c.expect("connected 3")
}

func TestNothingAtOpenIsLagged(t *testing.T) {
	g := newGateway(t, 2)
	from := g.at.Cursor()
	for range 9 {
		g.enter(payment(newScript(), 1))
	}
	g.open("free", stream.Request{From: from}).expect("mempool", "mempool", "mempool")
}

func TestReplayIsClamped(t *testing.T) {
	g := newGateway(t, 100)
	g.mineEmpty(chainview.MaxBlocks + 5)
	c := g.open("free", stream.Request{Categories: chainOnly})
	c.send(control(setCursor(&eventsv1.Cursor{Height: 1})))
	events := c.drain()
	if a := events[0].GetSetCursorResult().GetAccepted(); !a.GetClamped() || a.EarliestReplayed != 6 {
		t.Errorf("got %v", a)
	}
	if len(events) != chainview.MaxBlocks+1 || describe(events[1]) != "connected 6" {
		t.Errorf("got %d events, from %s", len(events), describe(events[1]))
	}
}

func TestSetCursorKeepsWatchesAndReplaysNoMatch(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	c := g.open("free", stream.Request{Categories: chainOnly})
	c.ask(addScripts(script))
	from := g.at.Cursor()
	g.mine(payment(script, 1))
	c.send(control(setCursor(from)))
	g.mine(payment(script, 2))
	c.expect("connected 1", "script 1", "replay from 1", "connected 1", "connected 2", "script 2")
}

func TestSetCursorRefusals(t *testing.T) {
	g := newGateway(t, 100)
	g.mine()
	c, from := g.open("free", stream.Request{Categories: chainOnly}), &eventsv1.Cursor{}
	if head := c.ask(setCursor(nil), "no replay EMPTY_CURSOR")[0].GetSetCursorResult().GetRejected().CurrentHead; !proto.Equal(head, g.at.Cursor()) {
		t.Errorf("the current head is %v", head)
	}
	foreign := &eventsv1.Cursor{Height: 1, InstanceId: 99, BlockHash: nthHash(1)}
	c.ask(setCursor(foreign), "no replay UNKNOWN_BLOCK")

	resume := c.stall()
	c.send(control(setCursor(from)))
	c.send(control(setCursor(from)))
	resume()
	c.expect("ack true", "replay from 1", "connected 1", "no replay CONCURRENT_REANCHOR")
	c.ask(setCursor(from), "replay from 1", "connected 1")

	g.watcher("slow").untilRefused("no replay RATE_LIMITED", func(int) proto.Message { return setCursor(from) })

	sub, err := g.engine.Admit(t.Context(), stream.GRPC, "127.0.0.1:1", g.tokens["free"], tenant.Name{})
	must(t, err)
	defer sub.Close()
	if _, err := sub.Open(stream.Request{From: foreign}); !errors.Is(err, chainview.ErrUnknownBlock) {
		t.Errorf("opened with %v", err)
	}
}

func TestSetCursorWaitsForAGatewayThatIsBehind(t *testing.T) {
	g := newGateway(t, 100)
	c := g.open("free", stream.Request{Categories: chainOnly})
	ahead := g.at.Cursor()
	ahead.Height, ahead.MempoolSeq, ahead.BlockHash = 1, 1, nil
	c.send(control(setCursor(ahead)))
	g.mine()
	c.expect("connected 1", "replay from 2")
}
