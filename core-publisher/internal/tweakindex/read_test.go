package tweakindex_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/tweakindex"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	pb "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func (r *rig) expectError(tip chain.BlockRef, from, to uint32, cause string) {
	r.t.Helper()
	if reply, err := r.ask(tip, from, to); err == nil || errors.Is(err, bus.ErrNotFound) || !strings.Contains(err.Error(), cause) {
		r.t.Errorf("heights %d to %d: got %v, %v; want %q", from, to, reply, err, cause)
	}
}

func TestWaitersGetTheirRowsAndStarveNobody(t *testing.T) {
	r := newRig(t)
	r.start(time.Hour)
	old := r.mine(2)
	r.awaitIndex()
	_, release := r.holdAt(3)
	tip, _ := r.pay(old, 1000)
	replies := make(chan *pb.TweaksReply, tweakindex.MaxWaiting)
	for range tweakindex.MaxWaiting {
		go func() { reply, _ := r.ask(tip, 1, 3); replies <- reply }()
	}
	bustest.Await(t, "the waiters", func() bool { return r.index.Waiting() == tweakindex.MaxWaiting })
	r.expectError(tip, 1, 3, "has not reached")
	r.expectChain(old)
	release()
	for range tweakindex.MaxWaiting {
		if reply := bustest.Receive(t, replies); len(reply.GetRows()) != 3 {
			t.Errorf("got %v", reply)
		}
	}
}

func TestWhatCannotBeServedIsAnError(t *testing.T) {
	r := newRig(t)
	r.start(time.Millisecond)
	fork := r.mine(1)
	old := r.mine(1)
	r.awaitIndex()
	r.expectError(r.extend(fork), 1, 2, "has not reached") // a side block, which is not damage
	r.holdAt(3)
	r.expectError(r.mine(1), 1, 1, "has not reached")

	r.expectError(old, 0, 1, "cannot list")
	r.expectError(old, 2, 1, "cannot list")
	r.expectError(old, 1, 3, "cannot list")
	if _, err := r.ask(chain.BlockRef{Hash: chainhash.Hash{1}, Height: 1}, 1, 1); !errors.Is(err, bus.ErrNotFound) {
		t.Errorf("an unknown tip: %v", err)
	}
}

func TestABadRowIsNeverAnEmptyBlock(t *testing.T) {
	r := newRig(t)
	r.start(time.Hour)
	before := r.mine(2)
	paid, _ := r.pay(before, 1000)
	tip := r.mine(2)
	r.awaitIndex()
	good := tweakindex.Row{Block: paid, Entries: r.paid[paid]}.Encode()
	flipped := slices.Clone(good)
	flipped[70] ^= 1
	for _, bad := range [][]byte{nil, {}, good[:3], good[:40], flipped, tweakindex.Row{Block: before}.Encode()} {
		check(t, r.index.Overwrite(paid, bad))
		r.expectState(tip, 1, 5, pb.TweaksReply_STATE_SERVED, 2)
		r.expectState(tip, 3, 5, pb.TweaksReply_STATE_DAMAGED, 0)
		r.expectState(paid, 3, 3, pb.TweaksReply_STATE_DAMAGED, 0)
		r.expectState(tip, 4, 5, pb.TweaksReply_STATE_SERVED, 2)
	}
	if r.log.Count("tweaks.db") != 1 || r.metric("damaged_reads_total") != 12 {
		t.Errorf("%v damaged reads; logged %s", r.metric("damaged_reads_total"), r.log.String())
	}
}

func TestPagesStopAtTheirRowsOrBytes(t *testing.T) {
	r := newRig(t)
	tip := r.mine(2_010)
	r.start(time.Hour)
	r.awaitIndex()
	if pages := r.expectChain(tip); !slices.Equal(pages, []int{2_000, 10}) {
		t.Errorf("pages of %v rows", pages)
	}
	r.expectState(tip, 7, 9, pb.TweaksReply_STATE_SERVED, 3)

	for height, entries := range map[uint32]int{1: 15_000, 20: 8_000, 30: 8_000} {
		hash, _ := r.node.HashAt(int64(height))
		row := tweakindex.Row{Block: chain.BlockRef{Hash: hash, Height: height}, Entries: bip352.AppendEntries(nil, make([]bip352.Entry, entries))}
		r.paid[row.Block] = row.Entries
		check(t, r.index.Put(row))
	}
	if pages := r.expectChain(tip); !slices.Equal(pages, []int{1, 29, 1_980}) {
		t.Errorf("pages of %v rows", pages)
	}
}

func TestUnspentOverTheBus(t *testing.T) {
	r := newRig(t)
	r.start(time.Hour)
	_, entries := r.pay(r.mine(1), 1000)
	ask := func(column []byte) (*pb.UnspentReply, error) {
		return bus.Unspent.Call(t.Context(), r.conn, &pb.UnspentRequest{Outpoints: column})
	}
	outpoints, want := make([]wire.OutPoint, bus.MaxOutpoints), make([]bool, bus.MaxOutpoints)
	outpoints[77].Hash, want[77] = entries[0].Txid, true
	if reply, err := ask(record.EncodeOutpoints(outpoints)); err != nil || !slices.Equal(reply.Unspent, want) {
		t.Errorf("%d answers, which are not the right ones; error %v", len(reply.GetUnspent()), err)
	}
	for cause, column := range map[string][]byte{"at once": record.EncodeOutpoints(append(outpoints, wire.OutPoint{})), "not a list": {1}} {
		if _, err := ask(column); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
