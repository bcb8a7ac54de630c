package fault

import (
	"bytes"
	"encoding/hex"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// outage stops Core, and plays the network when it is back: first a peer comes, with the headers of
// the blocks that Core has forgotten, and then the blocks do. The workload rests meanwhile, and its
// state belongs to the outage.
type outage struct {
	Fault
	w    *Workload
	core followed

	began   time.Time
	tip     chain.BlockRef   // before the outage
	mempool []chainhash.Hash // likewise

	restarted chain.BlockRef   // Core's tip on its return
	missing   []*wire.MsgBlock // what the network has beyond that
}

// coreSteps returns the steps of a fault on Core.
func coreSteps(w *Workload, f Fault) []step {
	core, back := w.cluster.core, f.At+f.For
	if f.Kind == Pause {
		return []step{{f.At, func(t testing.TB) { core.stop(t, Pause) }}, {back, func(t testing.TB) { core.start(t, Pause) }}}
	}
	o := &outage{Fault: f, w: w, core: core}
	return []step{
		{f.At, o.begin}, {back, o.restart}, {back + f.Loading, core.finishLoading},
		{back + f.Behind/2, o.giveHeaders}, {back + f.Behind, o.giveBlocks}, {f.end(), o.finish},
	}
}

func (o *outage) begin(t testing.TB) {
	o.w.mu.Lock()
	o.w.cluster.Node.Store(nil)
	o.w.mu.Unlock()
	if o.Sudden {
		_ = o.w.mine(t.Context(), o.core.rpc()) // A real Core refuses the twin of a block that was invalidated.
	}
	o.tip, o.mempool = o.state(t)
	o.began = time.Now()
	o.core.stop(t, o.Kind)
}

func (o *outage) state(t testing.TB) (chain.BlockRef, []chainhash.Hash) {
	tip, err := o.w.History.Reached(t.Context(), o.core.rpc())
	check(t, err)
	mempool, err := o.core.rpc().Mempool(t.Context())
	check(t, err)
	return tip, mempool
}

func (o *outage) restart(t testing.TB) {
	o.core.start(t, o.Kind)
	o.restarted, _ = o.state(t)
	o.missing = o.w.History.Branch(o.tip, o.restarted)
	o.w.Crashes["blocks that Core forgot"] += len(o.missing)
	if o.Replaced && o.tip != o.w.Base {
		o.w.Crashes["tips replaced after a crash"]++
		o.replaceTip(t)
	}
	// Core may still have some of them on a side branch.
	o.missing = slices.DeleteFunc(o.missing, func(b *wire.MsgBlock) bool {
		_, err := o.core.rpc().Block(t.Context(), b.BlockHash())
		return err == nil
	})
}

// replaceTip has the network drop the old tip for two others, so that Core never learns it again.
func (o *outage) replaceTip(t testing.TB) {
	blocks := o.w.History.Branch(o.tip, o.w.Base)
	old := blocks[len(blocks)-1]
	o.missing = slices.DeleteFunc(o.missing, func(b *wire.MsgBlock) bool { return b == old })
	parent, when, txs := chain.BlockRef{Hash: old.Header.PrevBlock, Height: o.tip.Height - 1}, old.Header.Timestamp, o.w.doubleSpend()
	for range 2 {
		b, err := regtest.NewBlock(parent, when, o.w.shop(), txs...)
		check(t, err)
		o.missing = append(o.missing, b)
		parent, when, txs = chain.BlockRef{Hash: b.BlockHash(), Height: parent.Height + 1}, when.Add(time.Second), nil
	}
}

func (o *outage) giveHeaders(t testing.TB) {
	for _, b := range o.missing {
		var header bytes.Buffer
		check(t, b.Header.Serialize(&header))
		check(t, o.core.rpc().Call(t.Context(), nil, "submitheader", hex.EncodeToString(header.Bytes())))
	}
	o.core.meetPeer(t)
}

func (o *outage) giveBlocks(t testing.TB) {
	began := time.Now()
	for _, b := range o.missing {
		check(t, o.core.rpc().Submit(t.Context(), b))
	}
	tip, _ := o.state(t)
	// Only now may a client lose the old tip. The blocks also oust what an old saved mempool brought back.
	o.w.History.Moved(began, o.tip, tip)
	o.w.History.Moved(began, o.restarted, tip)
}

// finish notes what a crash really cost: the transactions that Core had, and has no more now that it is whole.
func (o *outage) finish(t testing.TB) {
	if history := o.w.History; o.Kind == Kill {
		tip, mempool := o.state(t)
		had := slices.Concat(o.mempool, txids(history.Branch(o.tip, tip)))
		has := slices.Concat(mempool, txids(history.Branch(tip, o.tip)))
		lost := slices.DeleteFunc(had, func(id chainhash.Hash) bool { return slices.Contains(has, id) })
		o.w.Crashes["payments that Core lost"] += len(lost)
		history.Lost(o.began, lost...)
		history.Crashed()
	}
	o.w.cluster.Node.Store(o.core.rpc())
}

func txids(blocks []*wire.MsgBlock) (ids []chainhash.Hash) {
	for _, b := range blocks {
		for _, tx := range b.Transactions[1:] {
			ids = append(ids, tx.TxHash())
		}
	}
	return ids
}
