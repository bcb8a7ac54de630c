package logwriter

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const heavyBlock = 1 << 20

// gauge counts the blocks that the writer has read and not yet published. It is used by the writer's
// goroutine, until done is closed.
type gauge struct {
	source.Source
	writer *Writer
	end    chain.BlockRef
	done   chan struct{}

	held, mostHeld int
	told           []string
	inSyncAt       []chain.BlockRef
}

func (g *gauge) Block(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	g.held++
	g.mostHeld = max(g.mostHeld, g.held)
	return g.Source.Block(ctx, ref)
}

func (g *gauge) StaleBlock(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	return g.Block(ctx, ref)
}

func (*gauge) Lost() {}

func (g *gauge) Publish(_ record.Instance, e *eventsv1.NodeEvent) {
	change := record.Change{Msg: e}
	block, connected := change.Connected()
	if connected {
		g.told = append(g.told, fmt.Sprint("+", block.Height))
	} else if block, ok := change.Disconnected(); ok {
		g.told = append(g.told, fmt.Sprint("-", block.Height))
	} else {
		return
	}
	if head, _ := g.writer.Head(); head.InSync() && head.Tip != g.end {
		g.inSyncAt = append(g.inSyncAt, head.Tip)
	}
	if g.held--; block == g.end {
		close(g.done)
	}
}

func TestADeepReorgIsPublishedInParts(t *testing.T) {
	const depth, perPart = 70, partSize / heavyBlock
	for _, live := range []bool{true, false} {
		t.Run(fmt.Sprint("live ", live), func(t *testing.T) {
			r := newRig(t)
			r.chain.Padding = make([]byte, heavyBlock)
			r.chain.Change(0, depth)
			g := &gauge{Source: r.chain, done: make(chan struct{})}
			var alerts [][3]uint32
			r.Source, r.Taps = g, []Tap{g}
			r.Reorged = func(from, fork, to uint32) { alerts = append(alerts, [3]uint32{from, fork, to}) }
			g.writer, _ = r.start()
			r.chain.Change(depth, depth+1)
			wantJournal := "run reorg(70>38) reorg(38>6) reorg(6>1)"
			if !live {
				g.writer, _ = r.start()
				wantJournal = "run " + wantJournal
			}
			g.end = r.chain.Tip()
			stop := bustest.Go(t, g.writer.Run)
			<-g.done
			bustest.Await(t, "being in sync", func() bool { return g.writer.Ready() == nil })
			stop()

			var want []string
			for height := depth; height > 0; height-- {
				want = append(want, fmt.Sprint("-", height))
			}
			for height := range depth + 1 {
				want = append(want, fmt.Sprint("+", height+1))
			}
			if !slices.Equal(g.told, want) {
				t.Errorf("the log has %v", g.told)
			}
			if g.mostHeld > perPart || len(g.inSyncAt) > 0 || !slices.Equal(alerts, [][3]uint32{{depth, 0, depth + 1}}) {
				t.Errorf("it held %d blocks, was in sync at %v, and told of the reorgs %v", g.mostHeld, g.inSyncAt, alerts)
			}
			r.wantJournal(wantJournal)
		})
	}
}

func TestBlocksOfFewLargeTransactionsPaceTheSource(t *testing.T) {
	c := newRig(t).chain
	c.Padding = make([]byte, heavyBlock)
	if weight := weigh(c.Change(0, 10)); weight < paceWeight {
		t.Errorf("ten large blocks weigh %d", weight)
	}
}
