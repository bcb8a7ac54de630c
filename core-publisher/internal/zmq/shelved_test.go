package zmq

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// shelf has one block, or has lost it.
type shelf struct {
	source.Shelf
	block *source.Block
	reads atomic.Int32
}

func (s *shelf) StaleBlock(context.Context, chain.BlockRef) (*source.Block, error) {
	if s.reads.Add(1); s.block == nil {
		return nil, source.ErrNotFound
	}
	return s.block, nil
}

func (s *shelf) stub(b *source.Block) *source.Block {
	return &source.Block{Ref: b.Ref, Header: b.Header, ShelvedTxs: uint32(len(b.Txs)), Shelf: s}
}

func TestShelvedBlocksGiveTheSameMessages(t *testing.T) {
	off, on := newBlock(time.Unix(1, 0), 2), newBlock(time.Unix(2, 0), 3)
	messages := func(off, on *source.Block) (got []message) {
		p := start(t, configure(t, coreFlags(anyPort)...))
		s := subscribe(t, p.sockets[0])
		p.Step(source.Step{source.Disconnected{Block: off}, source.Entered{Tx: newTx(9)}, source.Connected{Block: on}})
		for len(got) == 0 || got[len(got)-1].Topic != rawBlock {
			got = append(got, s.next())
		}
		return got
	}
	a, b := &shelf{block: off}, &shelf{block: on}
	if got, want := messages(a.stub(off), b.stub(on)), messages(off, on); !slices.Equal(got, want) || a.reads.Load()+b.reads.Load() != 2 {
		t.Errorf("after %d and %d reads:\n got %.20v\nwant %.20v", a.reads.Load(), b.reads.Load(), got, want)
	}
}

func TestAShelvedBlockThatIsDroppedOrLostLeavesAGap(t *testing.T) {
	p := open(t, configure(t, "--zmqpubhashtx", anyPort))
	background(t, func() { p.sockets[0].Serve(t.Context()) })
	s, dropped, lost := subscribe(t, p.sockets[0]), &shelf{}, &shelf{}
	p.core.limit, p.running = 1, t.Context()
	p.Step(source.Step{source.Connected{Block: dropped.stub(newBlock(time.Now(), 5))}})
	p.Step(source.Step{source.Disconnected{Block: lost.stub(newBlock(time.Now(), 2))}, source.Entered{Tx: newTx(1)}})
	background(t, func() { p.core.run(t.Context()) })
	s.expect(message{hashTx, newTx(1).ID.String(), 7})
	if dropped.reads.Load() != 0 || lost.reads.Load() != 1 {
		t.Errorf("they were read %d and %d times", dropped.reads.Load(), lost.reads.Load())
	}
}
