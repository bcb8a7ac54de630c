package tracker_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// world is a chain, a mempool and their log, all in memory. It is a tracker's Past, Mempool and Scanner.
type world struct {
	head    record.Place
	blocks  map[chainhash.Hash]*block
	mempool []*record.Pooled
	// log starts with the first place, and mempools has the mempool at each.
	log      []logged
	mempools map[record.Offset][]*record.Pooled
	// reorged has the blocks that a reorg has disconnected, as opposed to those that a restart lost.
	reorged map[chain.BlockRef]bool
	hashes  uint64

	// mempoolReads is how many more transactions searches may visit before the mempool is lost; -1 is any.
	mempoolReads int
	coverage     *chain.Coverage
	scanned      int
}

type block struct {
	ref    chain.BlockRef
	parent *block
	txs    []record.Tx
}

// logged is a record, or with none the start of an era.
type logged struct {
	*record.Record
	end      record.Place
	admitted map[chainhash.Hash]record.Seq
}

func newWorld() *world {
	w := &world{
		blocks: map[chainhash.Hash]*block{}, mempools: map[record.Offset][]*record.Pooled{}, reorged: map[chain.BlockRef]bool{},
		mempoolReads: -1, coverage: &chain.Coverage{Extent: chain.Exhaustive},
	}
	w.head.Tip.Hash = w.newHash()
	w.blocks[w.head.Tip.Hash] = &block{ref: w.head.Tip}
	w.restart(0)
	w.judge("")
	return w
}

func (w *world) newHash() chainhash.Hash {
	w.hashes++
	return chainhash.HashH(binary.AppendUvarint(nil, w.hashes))
}

// silentScript is a taproot one. The world takes any output to it for a payment to every scan key.
var silentScript = append([]byte{0x51, 32}, make([]byte, 32)...)

func (w *world) payment(script []byte, amount uint64) record.Tx {
	return record.Tx{
		ID: w.newHash(), Outpoints: []wire.OutPoint{{Hash: w.newHash()}}, Prevouts: []record.Coin{{}},
		Outputs: []record.Coin{{ScriptHash: chain.HashScript(script), Script: script, Amount: amount}},
	}
}

func (w *world) tip() *block { return w.blocks[w.head.Tip.Hash] }

func (b *block) ancestor(height uint32) *block {
	for b != nil && b.ref.Height > height {
		b = b.parent
	}
	return b
}

// mined maps each transaction of the block's chain to its block.
func (b *block) mined() map[chainhash.Hash]chain.BlockRef {
	blocks := map[chainhash.Hash]chain.BlockRef{}
	for ; b != nil; b = b.parent {
		for _, tx := range b.txs {
			blocks[tx.ID] = b.ref
		}
	}
	return blocks
}

func (w *world) publish(build func(*logged)) {
	l := logged{Record: &record.Record{}, admitted: map[chainhash.Hash]record.Seq{}}
	build(&l)
	if l.Record != nil {
		l.End = w.head.Point
	}
	l.end = w.head
	w.log, w.mempools[w.head.Offset()] = append(w.log, l), slices.Clone(w.mempool)
}

func (w *world) add(l *logged, msg *eventsv1.NodeEvent, txs ...record.Tx) {
	w.head.Seq++
	l.Events, l.Txs = append(l.Events, record.Event{Msg: msg, TxCount: uint32(len(txs))}), append(l.Txs, record.Lazy(slices.Clone(txs)...)...)
}

func (w *world) addMempool(l *logged, e *eventsv1.MempoolEvent, txs ...record.Tx) {
	w.add(l, &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Mempool{Mempool: e}}, txs...)
}

// restart begins a run that is not in sync, has an empty mempool, and has lost its last blocks.
func (w *world) restart(lost uint32) {
	w.publish(func(l *logged) {
		tip := w.tip().ancestor(w.head.Tip.Height - lost).ref
		w.head, w.mempool, l.Record = record.Place{Era: w.head.Era + 1}, nil, nil
		w.head.Instance, w.head.Tip, w.head.Unsynced = record.Instance(w.head.Era), tip, record.Starting
	})
}

// judge says why the source is not in sync, or for "" that it is.
func (w *world) judge(unsynced string) {
	w.publish(func(l *logged) {
		w.head.Unsynced = unsynced
		w.add(l, &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Heartbeat{}})
	})
}

func (w *world) enter(tx record.Tx) {
	w.publish(func(l *logged) {
		w.addMempool(l, &eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_Enter{Enter: &eventsv1.MempoolEnter{}}}, tx)
		w.mempool = append(w.mempool, &record.Pooled{Tx: tx, Entered: w.head.Seq})
	})
}

func (w *world) pooled(txid chainhash.Hash) int {
	return slices.IndexFunc(w.mempool, func(p *record.Pooled) bool { return p.ID == txid })
}

func (w *world) evict(tx record.Tx) {
	w.publish(func(l *logged) {
		i := w.pooled(tx.ID)
		w.mempool = slices.Delete(w.mempool, i, i+1)
		w.addMempool(l, &eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_LeaveEvicted{LeaveEvicted: &eventsv1.MempoolLeaveEvicted{}}}, tx)
	})
}

func (w *world) connect(l *logged, b *block) {
	for _, tx := range b.txs {
		if i := w.pooled(tx.ID); i >= 0 {
			l.admitted[tx.ID] = w.mempool[i].Entered
			w.mempool = slices.Delete(w.mempool, i, i+1)
			w.addMempool(l, &eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_LeaveConfirmed{
				LeaveConfirmed: &eventsv1.MempoolLeaveConfirmed{Txid: tx.ID[:]},
			}})
		}
	}
	w.blocks[b.ref.Hash], w.head.Tip = b, b.ref
	w.add(l, record.ConnectedEvent(w.head.Point), b.txs...)
}

func (w *world) nextBlock(txs []record.Tx) *block {
	return &block{chain.BlockRef{Hash: w.newHash(), Height: w.head.Tip.Height + 1}, w.tip(), txs}
}

func (w *world) mine(txs ...record.Tx) { w.publish(func(l *logged) { w.connect(l, w.nextBlock(txs)) }) }

// reorg disconnects depth blocks, and connects one for each list of transactions.
func (w *world) reorg(depth uint32, blocks ...[]record.Tx) {
	w.publish(func(l *logged) {
		for range depth {
			b := w.tip()
			w.head.Tip, w.reorged[b.ref] = b.parent.ref, true
			w.add(l, record.DisconnectedEvent(b.ref), b.txs...)
		}
		for _, txs := range blocks {
			w.connect(l, w.nextBlock(txs))
		}
	})
}

func (w *world) Fork(_ context.Context, ref chain.BlockRef, at record.Point) (chain.BlockRef, bool, error) {
	b, tip := w.blocks[ref.Hash], w.blocks[at.Tip.Hash]
	for tip.ancestor(b.ref.Height) != b {
		b = b.parent
	}
	return b.ref, b != tip || b.ref == ref || w.reorged[ref], nil
}

func (w *world) OnChain(_ context.Context, ref, tip chain.BlockRef) (bool, error) {
	return w.blocks[tip.Hash].ancestor(ref.Height).ref == ref, nil
}

// Blocks cannot read those that are off the head's chain, as a node cannot.
func (w *world) Blocks(ctx context.Context, set *watchset.Set, tip chain.BlockRef, from uint32) iter.Seq2[tracker.Block, error] {
	return func(yield func(tracker.Block, error) bool) {
		for height := from; height <= tip.Height; height++ {
			b := w.blocks[tip.Hash].ancestor(height)
			if w.tip().ancestor(height) != b {
				return
			} else if len(b.txs) == 0 && height < tip.Height {
				continue // as an index does
			}
			found := tracker.Block{Ref: b.ref, Candidates: b.txs}
			for i := range b.txs {
				set.Match([]*record.Tx{&b.txs[i]}, watchset.AmountsTold, func(m watchset.Match) { found.Matches = append(found.Matches, m) })
			}
			silent, _ := w.Scan(ctx, b.txs, set.ScanKeys())
			if found.Matches = append(found.Matches, silent...); !yield(found, nil) {
				return
			}
		}
	}
}

// TxBlocks finds nothing until the coverage is exhaustive.
func (w *world) TxBlocks(_ context.Context, tip chain.BlockRef, _ []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, chain.Coverage) {
	if w.coverage.Extent != chain.Exhaustive {
		return nil, *w.coverage
	}
	return w.blocks[tip.Hash].mined(), *w.coverage
}

func (w *world) Coverage() *chain.Coverage { return w.coverage }

func (w *world) HasMempool(record.Offset) bool { return w.mempoolReads != 0 }

// SearchMempool visits everything, which a query allows.
func (w *world) SearchMempool(_ context.Context, at record.Offset, _ digest.Query, visit func([]*record.Pooled) error) (bool, error) {
	for _, tx := range w.mempools[at] {
		if w.mempoolReads == 0 {
			break
		} else if w.mempoolReads > 0 {
			w.mempoolReads--
		}
		if err := visit([]*record.Pooled{tx}); err != nil {
			return false, err
		}
	}
	return w.mempoolReads != 0, nil
}

func (w *world) Scan(_ context.Context, txs []record.Tx, keys []*bip352.ScanKey) (matches []watchset.Match, _ error) {
	for i := range txs {
		w.scanned += len(keys)
		if len(keys) > 0 && bytes.Equal(txs[i].Outputs[0].Script, silentScript) {
			matches = append(matches, watchset.SilentMatch{Tx: &txs[i]})
		}
	}
	return matches, nil
}
