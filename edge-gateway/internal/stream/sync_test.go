package stream_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestNoCheckpointIsLiveOutOfSync(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	c := g.assured(script)
	g.judge("loading")
	c.expect("through 0")
	if err := g.engine.Ready(); err == nil || !strings.Contains(err.Error(), "loading") {
		t.Errorf("Ready gives %v", err)
	}
	g.enter(payment(script, 1))
	g.mine()
	c.expect("script 1", "through 0", "through 1")

	late := g.watcher("free")
	late.ask(addScripts(script))
	late.ask(assureFrom(nil), "replay from 2", "rewound to 1", "script 1", "through 1")
	g.judge("")
	c.expect("live at 1")
	late.expect("live at 1")
}

func TestAStreamWaitsForATipThatIsBehindIt(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine()
	saved := g.at
	c := g.assured(script)
	g.mine(payment(script, 1))
	told := g.tip()
	c.expect("script 1", "live at 2")

	g.restore(1, saved)
	g.judge("") // Even a node that thinks itself in sync takes nothing away.
	g.settle()
	g.publish(func(r *record.Record) {
		g.at.Seq, g.at.Tip = g.at.Seq+1, told.ref
		addEvent(r, record.ConnectedEvent(g.at), told.txs...)
	})
	c.expect("rewound to 2", "live at 2")
}

func TestAnInvalidationRewindsOutOfSync(t *testing.T) {
	g := newGateway(t, 100)
	g.mineEmpty(2)
	c := g.assured(newScript())
	g.judge("headers")
	g.reorg(1)
	c.expect("through 2", "rewound to 1", "through 1")
}

func TestFourNumbersThatTheJournalCannotVouchForAreRefused(t *testing.T) {
	g := newGateway(t, 100)
	g.mine()
	g.enter(payment(newScript(), 1))
	saved, covered := g.at, g.checkpoint()
	g.mine()
	later, replayed := g.checkpoint(), g.checkpoint()
	replayed.MempoolSeq = 0
	g.reorg(2, nil)
	cursors := map[string]*eventsv1.Cursor{"a later block": later, "a replayed one": replayed, "a rival at the same height": g.checkpoint()}
	cursors["a lost folder"] = &eventsv1.Cursor{Height: 1, InstanceId: uint64(record.NewInstance())}

	g.restore(1, saved)
	g.mineEmpty(2)
	for name, cursor := range cursors {
		cursor.BlockHash = nil
		if err := g.refusal(stream.Request{Categories: chainOnly, From: cursor}); !errors.Is(err, chainview.ErrUnknownBlock) {
			t.Errorf("%s: a plain stream gave %v", name, err)
		}
		c := g.watcher("free")
		c.send(control(assureFrom(cursor)))
		answer := c.until(func(e *eventsv1.NodeEvent) bool { return e.GetSetCursorResult() != nil })
		if got := answer[len(answer)-1].GetSetCursorResult(); got.GetRejected().GetReason() != eventsv1.CursorRejected_UNKNOWN_BLOCK {
			t.Errorf("%s: Assure gave %v", name, got)
		}
	}

	covered.BlockHash = nil
	for _, cursor := range []*eventsv1.Cursor{covered, {Height: 1, InstanceId: 55}} { // the second is satd's, or typed
		g.open("free", stream.Request{Categories: chainOnly, From: cursor}).expect("connected 2", "connected 3")
	}
}

func TestAnUnknownBlockIsNotRefusedForGoodOutOfSync(t *testing.T) {
	g := newGateway(t, 100)
	g.mine()
	unknown := &eventsv1.Cursor{Height: 1, BlockHash: nthHash(1)}
	for unsynced, want := range map[string]error{"syncing": chainview.ErrBehind, "": chainview.ErrUnknownBlock} {
		g.judge(unsynced)
		if err := g.refusal(stream.Request{Categories: chainOnly, From: unknown}); !errors.Is(err, want) {
			t.Errorf("with the verdict %q: got %v, want %v", unsynced, err, want)
		}
	}
}
