package history

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/logwriter"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/chaintest"
	"github.com/satcast/satcast/core-publisher/internal/txfinder"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	pb "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig serves a chain that is block 1, and then fresh where stale was.
type rig struct {
	t                   *testing.T
	conn                *bus.Conn
	chain               *chaintest.Chain
	head                logwriter.Head
	first, stale, fresh *source.Block
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	b, c := bustest.Start(t, 1<<20), chaintest.New()
	connected := func(step source.Step) *source.Block { return step[len(step)-1].(source.Connected).Block }
	r := &rig{t: t, conn: b.Conn, chain: c, first: connected(c.Change(0, 1)), stale: connected(c.Change(0, 1)), fresh: connected(c.Change(1, 1))}

	j, err := journal.Open(t.TempDir(), chain.Regtest)
	bustest.Check(t, err)
	t.Cleanup(func() { bustest.Check(t, j.Close()) })
	w, err := logwriter.Start(t.Context(), logwriter.Config{Source: c, Journal: j, Server: b.Server, Conn: b.Conn, Log: bustest.Quiet})
	bustest.Check(t, err)
	r.head, err = w.Head()
	bustest.Check(t, err)
	txs := txfinder.New(txfinder.Config{Source: c, Index: func(context.Context) (source.TxIndex, error) {
		return source.TxIndex{On: true, Complete: true}, nil
	}})
	service := &Service{Network: chain.Regtest, Txs: txs, Source: c, Journal: j, Writer: w}
	bustest.Go(t, func(ctx context.Context) {
		if err := service.Serve(ctx, b.Conn); err != nil {
			t.Error(err)
		}
	})
	return r
}

// call waits out the moment before the method is served.
func call[Q, A proto.Message](r *rig, m bus.Method[Q, A], req Q) (reply A, err error) {
	bustest.Await(r.t, "the service", func() bool {
		reply, err = m.Call(r.t.Context(), r.conn, req)
		return err == nil || !strings.Contains(err.Error(), "no responders")
	})
	return reply, err
}

func want[Q, A proto.Message](r *rig, m bus.Method[Q, A], req Q, want A) {
	r.t.Helper()
	if got, err := call(r, m, req); err != nil || !proto.Equal(got, want) {
		r.t.Errorf("%v\n got %v, %v\nwant %v", req, got, err, want)
	}
}

// refused checks that only a missing block is reported as one.
func refused[Q, A proto.Message](r *rig, m bus.Method[Q, A], req Q, cause string) {
	r.t.Helper()
	_, err := call(r, m, req)
	if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, bus.ErrNotFound) != (cause == bus.ErrNotFound.Error()) {
		r.t.Errorf("%T: got %v, want %q", req, err, cause)
	}
}

func ref(b *source.Block) *pb.BlockRef { return record.EncodeBlockRef(b.Ref) }

func column(hashes ...chainhash.Hash) []byte { return record.EncodeHashes(hashes) }

func TestAnswersFollowTheTipThatWasNamed(t *testing.T) {
	r := newRig(t)
	position := record.EncodePosition(r.head.Position)
	want(r, bus.Head, &pb.HeadRequest{}, &pb.HeadReply{Network: "regtest", Position: position, Tip: ref(r.fresh), FirstTip: ref(r.fresh), Unsynced: record.Starting})
	want(r, bus.Journal, &pb.JournalRequest{}, &pb.JournalReply{Entries: []*pb.JournalEntry{{Position: position, PreviousEnd: &pb.Position{}, PreviousTip: ref(r.fresh)}}})
	want(r, bus.Journal, &pb.JournalRequest{Skip: 1}, &pb.JournalReply{})
	want(r, bus.Branch, &pb.BranchRequest{BlockHash: r.first.Ref.Hash[:], Tip: ref(r.fresh)}, &pb.BranchReply{Fork: ref(r.first)})
	want(r, bus.Branch, &pb.BranchRequest{BlockHash: r.stale.Ref.Hash[:], Tip: ref(r.fresh)},
		&pb.BranchReply{Stale: []*pb.BlockRef{ref(r.stale)}, Fork: ref(r.first)})
	for _, tip := range []*source.Block{r.stale, r.fresh} {
		want(r, bus.Hashes, &pb.HashesRequest{Tip: ref(tip), FromHeight: 1, ToHeight: 2}, &pb.HashesReply{Hashes: column(r.first.Ref.Hash, tip.Ref.Hash)})
		want(r, bus.Block, &pb.BlockRequest{Block: ref(tip)}, &pb.BlockReply{Txs: record.EncodeTxs(tip.Records())})
		want(r, bus.TxBlocks, &pb.TxBlocksRequest{Tip: ref(tip), Txids: column(r.stale.Txs[0].ID, r.fresh.Txs[0].ID)},
			&pb.TxBlocksReply{Extent: uint32(chain.Exhaustive), Found: []*pb.TxBlocksReply_Found{{Txid: tip.Txs[0].ID[:], Block: ref(tip)}}})
	}
}

func TestWhatCannotBeAnsweredIsNeverAnEmptyAnswer(t *testing.T) {
	r := newRig(t)
	tip, unknown := ref(r.fresh), record.EncodeBlockRef(chain.BlockRef{Hash: chainhash.Hash{1}, Height: 2 * bus.MaxHashes})
	notFound := bus.ErrNotFound.Error()

	refused(r, bus.Hashes, &pb.HashesRequest{Tip: unknown, ToHeight: bus.MaxHashes - 1}, "does not have the tip")
	refused(r, bus.Hashes, &pb.HashesRequest{Tip: unknown, ToHeight: bus.MaxHashes}, "cannot list")
	refused(r, bus.Hashes, &pb.HashesRequest{Tip: tip, FromHeight: 2, ToHeight: 1}, "cannot list")
	refused(r, bus.Hashes, &pb.HashesRequest{Tip: tip, ToHeight: 3}, "cannot list")
	refused(r, bus.Hashes, &pb.HashesRequest{}, "hash length")

	refused(r, bus.Branch, &pb.BranchRequest{Tip: tip, BlockHash: unknown.Hash}, notFound)
	refused(r, bus.Branch, &pb.BranchRequest{Tip: unknown, BlockHash: tip.Hash}, "does not have the tip")
	refused(r, bus.Branch, &pb.BranchRequest{Tip: tip, BlockHash: []byte{1}}, "hash length")
	refused(r, bus.Branch, &pb.BranchRequest{BlockHash: tip.Hash}, "hash length")

	refused(r, bus.TxBlocks, &pb.TxBlocksRequest{Tip: unknown, Txids: column(make([]chainhash.Hash, bus.MaxTxids)...)}, notFound)
	refused(r, bus.TxBlocks, &pb.TxBlocksRequest{Tip: tip, Txids: column(make([]chainhash.Hash, bus.MaxTxids+1)...)}, "at once")
	refused(r, bus.TxBlocks, &pb.TxBlocksRequest{Tip: tip, Txids: []byte{1}}, "not a list of hashes")
	refused(r, bus.TxBlocks, &pb.TxBlocksRequest{}, "hash length")

	refused(r, bus.Block, &pb.BlockRequest{Block: unknown}, notFound)
	refused(r, bus.Block, &pb.BlockRequest{}, "hash length")
	r.chain.SetFault(errors.New("the disk failed"))
	refused(r, bus.Block, &pb.BlockRequest{Block: tip}, "the disk failed")
}
