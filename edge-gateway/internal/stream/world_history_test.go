package stream_test

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// serve returns once the method is being answered.
func serve[Request, Reply proto.Message](w *world, m bus.Method[Request, Reply], answer func(Request) (Reply, error)) {
	probed := make(chan struct{})
	w.start(func(ctx context.Context) error {
		return m.Serve(ctx, w.conn, 4, func(_ context.Context, req Request) (none Reply, _ error) {
			select {
			case <-probed:
				return answer(req)
			default:
				return none, bus.ErrNotFound
			}
		})
	})
	await(w.t, "a history method", func() bool {
		var empty Request
		_, err := m.Call(w.t.Context(), w.conn, empty)
		return errors.Is(err, bus.ErrNotFound)
	})
	close(probed)
}

func (w *world) head(*clusterv1.HeadRequest) (*clusterv1.HeadReply, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return &clusterv1.HeadReply{
		Network: string(chain.Regtest), TweakIndex: w.tweakIndex, Position: record.EncodePosition(w.at.Position),
		Tip: record.EncodeBlockRef(w.at.Tip), FirstTip: record.EncodeBlockRef(w.firstTip), OldestHeight: w.oldest,
		Unsynced: w.at.Unsynced, PreviousInstanceId: uint64(w.previous),
	}, nil
}

func (w *world) find(ref *clusterv1.BlockRef) *block {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.blocks[chainhash.Hash(ref.Hash)]
}

func (w *world) hashes(req *clusterv1.HashesRequest) (*clusterv1.HashesReply, error) {
	var hashes []chainhash.Hash
	for b := w.find(req.Tip); b != nil && b.ref.Height >= req.FromHeight; b = b.parent {
		if b.ref.Height <= req.ToHeight {
			hashes = append(hashes, b.ref.Hash)
		}
	}
	slices.Reverse(hashes)
	return &clusterv1.HashesReply{Hashes: record.EncodeHashes(hashes)}, nil
}

func (b *block) holding(txid chainhash.Hash) *block {
	for b != nil && !slices.ContainsFunc(b.txs, func(tx record.Tx) bool { return tx.ID == txid }) {
		b = b.parent
	}
	return b
}

func (w *world) journalPage(req *clusterv1.JournalRequest) (*clusterv1.JournalReply, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	page := &clusterv1.JournalReply{}
	for _, e := range w.journal[min(int(req.Skip), len(w.journal)):] {
		page.Entries = append(page.Entries, record.EncodeJournalEntry(e))
	}
	return page, nil
}

func (w *world) readBlock(req *clusterv1.BlockRequest) (*clusterv1.BlockReply, error) {
	b := w.find(req.Block)
	w.mu.Lock()
	onRead := w.onRead
	w.mu.Unlock()
	if onRead != nil {
		if err := onRead(b.ref); err != nil {
			return nil, err
		}
	}
	return &clusterv1.BlockReply{Txs: record.EncodeTxs(b.txs)}, nil
}

func (w *world) setOnRead(f func(chain.BlockRef) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onRead = f
}

// holdReads makes reads of blocks wait until the result is called.
func (w *world) holdReads() (release func()) {
	gate := make(chan struct{})
	w.setOnRead(func(chain.BlockRef) error { <-gate; return nil })
	release = sync.OnceFunc(func() { close(gate) })
	w.t.Cleanup(release)
	return release
}

func (b *block) ancestor(height uint32) *block {
	for b != nil && b.ref.Height > height {
		b = b.parent
	}
	return b
}

func (w *world) branch(req *clusterv1.BranchRequest) (*clusterv1.BranchReply, error) {
	b, tip, reply := w.find(&clusterv1.BlockRef{Hash: req.BlockHash}), w.find(req.Tip), &clusterv1.BranchReply{}
	if b == nil {
		return nil, bus.ErrNotFound
	}
	for ; tip.ancestor(b.ref.Height) != b; b = b.parent {
		reply.Stale = append(reply.Stale, record.EncodeBlockRef(b.ref))
	}
	reply.Fork = record.EncodeBlockRef(b.ref)
	return reply, nil
}

// likeANode makes blocks unreadable while they are off the chain, or pruned.
func (w *world) likeANode() func(chain.BlockRef) error {
	return func(ref chain.BlockRef) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if ref.Height < w.oldest || w.tip().ancestor(ref.Height).ref != ref {
			return bus.ErrNotFound
		}
		return nil
	}
}

func (w *world) pruneBelow(height uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.oldest = height
}

// mempoolPage gives pageTxs at a time.
func (w *world) mempoolPage(req *clusterv1.MempoolRequest) (*clusterv1.MempoolReply, error) {
	w.mu.Lock()
	onPage := w.onPage
	w.mu.Unlock()
	if onPage != nil {
		if err := onPage(record.Seq(req.AfterSeq)); err != nil {
			return nil, err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	page := &clusterv1.MempoolReply{AsOfSeq: uint64(w.at.Seq)}
	for _, tx := range w.mempool {
		if seq := uint64(tx.entered); req.AfterSeq < seq && seq <= req.Through.Seq {
			if page.More = len(page.Txs) == w.pageTxs; page.More {
				break
			}
			page.Txs, page.Entered = append(page.Txs, record.EncodeTxs([]record.Tx{tx.Tx})...), append(page.Entered, seq)
		}
	}
	return page, nil
}
