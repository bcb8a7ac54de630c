package stream_test

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/tweaks"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	pageRows   = 500
	tweaksOnly = uint32(event.Tweaks)
	mixed      = uint32(event.Tweaks | event.Chain)
)

// index answers for the world's blocks as the publisher's would.
type index struct {
	incomplete atomic.Bool
	damaged    atomic.Uint32 // the height of a missing row, or 0
	asked      atomic.Uint32 // requests
}

func newIndexedGateway(t *testing.T) (*gateway, *index) {
	t.Parallel()
	w, x, pool := newWorld(t), &index{}, bip352.NewPool()
	w.mu.Lock()
	w.tweakIndex = true
	w.mu.Unlock()
	serve(w, bus.Tweaks, func(req *clusterv1.TweaksRequest) (*clusterv1.TweaksReply, error) {
		x.asked.Add(1)
		to, damaged := min(req.ToHeight, req.FromHeight+pageRows-1), x.damaged.Load()
		switch {
		case x.incomplete.Load():
			return &clusterv1.TweaksReply{State: clusterv1.TweaksReply_STATE_INCOMPLETE}, nil
		case damaged == req.FromHeight:
			return &clusterv1.TweaksReply{State: clusterv1.TweaksReply_STATE_DAMAGED}, nil
		case damaged > req.FromHeight:
			to = min(to, damaged-1)
		}
		reply := &clusterv1.TweaksReply{State: clusterv1.TweaksReply_STATE_SERVED}
		for b := w.find(req.Tip); b.ref.Height >= req.FromHeight; b = b.parent {
			if b.ref.Height <= to {
				entries, err := pool.Entries(t.Context(), b.txs)
				if err != nil {
					return nil, err
				}
				reply.Rows = append(reply.Rows, &clusterv1.TweaksReply_Row{Block: record.EncodeBlockRef(b.ref), Entries: bip352.AppendEntries(nil, entries)})
			}
		}
		slices.Reverse(reply.Rows)
		return reply, nil
	})
	return gatewayOf(w, 100), x
}

func tweaksFrom(categories uint32, from *eventsv1.Cursor) stream.Request {
	return stream.Request{Categories: categories, From: from, Tweaks: &tweaks.Options{}}
}

func (g *gateway) refusal(req stream.Request) error {
	g.settle()
	sub, err := g.engine.Admit(g.t.Context(), stream.GRPC, "127.0.0.1:1", g.tokens["free"], tenant.Name{})
	must(g.t, err)
	defer sub.Close()
	_, err = sub.Open(req)
	return err
}

type sinkFunc func(*event.Event)

func (f sinkFunc) Send(e *event.Event) error { f(e); return nil }
func (sinkFunc) SendRun(*event.Run) error    { return errors.ErrUnsupported }
func (sinkFunc) Flush() error                { return nil }

func TestOnlyAReplayOfTweaksAloneIsUnclamped(t *testing.T) {
	g, x := newIndexedGateway(t)
	const blocks = chainview.MaxBlocks + 2
	g.mineEmpty(blocks)
	for categories, first := range map[uint32]int{tweaksOnly: 1, tweaksOnly | uint32(event.Heartbeat): 1, mixed: 3} {
		var want []string
		for height := first; height <= blocks; height++ {
			if categories == mixed {
				want = append(want, fmt.Sprint("connected ", height))
			}
			want = append(want, fmt.Sprintf("tweaks %d: 0", height))
		}
		if got := describeAll(g.open("free", tweaksFrom(categories, &eventsv1.Cursor{})).drain()); !slices.Equal(got, want) {
			t.Errorf("categories %d: got %d events from %q, want %d from %q", categories, len(got), got[0], len(want), want[0])
		}
	}

	// A page is fetched only when the client has read the last, beside the check at opening.
	x.asked.Store(0)
	sub, err := g.engine.Admit(t.Context(), stream.GRPC, "127.0.0.1:1", g.tokens["free"], tenant.Name{})
	must(t, err)
	_, err = sub.Open(tweaksFrom(tweaksOnly, &eventsv1.Cursor{}))
	must(t, err)
	sent, replayed := 0, make(chan struct{})
	sub.Attach(sinkFunc(func(*event.Event) {
		if sent++; x.asked.Load() != uint32(2+(sent-1)/pageRows) {
			t.Errorf("%d requests after %d events", x.asked.Load(), sent)
		}
	}), func() { close(replayed) })
	bustest.Receive(t, replayed)
	sub.Close()
}

func TestTweaksAreNotLostBetweenABlockAndItsTweaks(t *testing.T) {
	g, _ := newIndexedGateway(t)
	c := g.open("free", tweaksFrom(mixed, nil))
	g.mine(eligible(1))
	events := c.expect("connected 1", "tweaks 1: 1")
	g.mine()
	g.open("free", tweaksFrom(mixed, events[0].Cursor)).expect("tweaks 1: 1", "connected 2", "tweaks 2: 0")
	g.open("free", tweaksFrom(mixed, events[1].Cursor)).expect("connected 2", "tweaks 2: 0")
	g.open("free", tweaksFrom(mixed, &eventsv1.Cursor{Height: 1})).expect("tweaks 1: 1", "connected 2", "tweaks 2: 0")
	g.open("free", tweaksFrom(mixed, &eventsv1.Cursor{Height: 1, TxIndex: afterTweaks})).expect("connected 2", "tweaks 2: 0")
	g.open("free", tweaksFrom(mixed, &eventsv1.Cursor{Height: 3})).expect()

	// After a reorg, a stream of tweaks alone goes back to the fork.
	last := c.expect("connected 2", "tweaks 2: 0")[1].Cursor
	g.reorg(2, nil, nil, []record.Tx{eligible(1)})
	g.open("free", tweaksFrom(tweaksOnly, last)).expect("tweaks 1: 0", "tweaks 2: 0", "tweaks 3: 1")
}

func TestAnIndexThatCannotAnswerIsNeverAnEmptyBlock(t *testing.T) {
	g, x := newIndexedGateway(t)
	g.mineEmpty(4)
	replay := tweaksFrom(tweaksOnly, &eventsv1.Cursor{})

	x.incomplete.Store(true)
	if err := g.refusal(replay); !errors.Is(err, chainview.ErrIndexIncomplete) {
		t.Errorf("a replay from an incomplete index gave %v", err)
	}
	live := g.open("free", tweaksFrom(tweaksOnly, nil))
	g.mine(eligible(1))
	live.expect("tweaks 5: 1")

	x.incomplete.Store(false)
	x.damaged.Store(3)
	if got, err := g.open("free", replay).ended(); !errors.Is(err, chainview.ErrIndexDamaged) || !slices.Equal(got, []string{"tweaks 1: 0", "tweaks 2: 0"}) {
		t.Errorf("got %q and then %v", got, err)
	}
}

func TestAnUnreadableBlockIsServedWhole(t *testing.T) {
	g, _ := newIndexedGateway(t)
	g.mine(eligible(1))
	req := tweaksFrom(tweaksOnly, &eventsv1.Cursor{})
	req.Tweaks.Outputs, req.Tweaks.UnspentOnly = true, true

	g.setOnRead(func(chain.BlockRef) error { return bus.ErrNotFound })
	if b := g.open("free", req).expect("tweaks 1: 1")[0].GetBlockTweaks(); b.Filtered || len(b.Entries[0].TaprootOutputs) > 0 {
		t.Errorf("got %v", b)
	}
	// A failure that may pass is no reason to leave the outputs out.
	g.setOnRead(func(chain.BlockRef) error { return errors.New("busy") })
	if got, err := g.open("free", req).ended(); !errors.Is(err, bus.ErrNoHistory) || len(got) > 0 {
		t.Errorf("got %q and then %v", got, err)
	}
}

func TestTweaksNeedTheIndex(t *testing.T) {
	if err := newGateway(t, 100).refusal(tweaksFrom(tweaksOnly, nil)); !errors.Is(err, tweaks.ErrNoIndex) {
		t.Errorf("got %v", err)
	}
}
