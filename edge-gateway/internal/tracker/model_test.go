package tracker_test

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// The client's books are compared with the world at each Checkpoint, whatever happens to either.
func TestBooksAreExactAtEveryCheckpoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := newAudit(t)
		t.Repeat(map[string]func(*rapid.T){
			"enter": a.enter, "enter more": a.enter, "evict": a.evict, "mine": a.mine, "reorg": a.reorg, "restart": a.restart,
			"judge": a.judge, "lose the mempool": a.loseMempool,
			"read": a.readSome, "skip": a.skip, "reconnect": a.reconnect, "settle": a.settle,
			"change a script": a.changeScript, "change a scan key": a.changeScanKey, "add from a height": a.addLate,
		})
		a.settle(t)
	})
}

var steadyScript, fickleScript, lateScript = []byte("steady"), []byte("fickle"), []byte("late")

const never = math.MaxUint32

type audit struct {
	w *world
	c *client
	// The steady script is always watched. The fickle one comes and goes, and its payments are never
	// mined. So are the scan key's, if it comes and goes.
	txs, neverMined []record.Tx
	floor           uint64 // the fickle script's, or 0 if it is not watched
	keyIsFickle     bool
	// walletIndex has the wallet's payments. One beyond the range is due once another has brought it in.
	walletIndex map[chainhash.Hash]uint32
	// The late script is added from a height, again and again. Until then its payments pass unseen.
	late     map[chainhash.Hash]bool
	lateFrom uint32

	committed books
	cursor    chain.BlockRef
	live      bool
	// These are committed too.
	indexes, lateDone uint32
	told              chain.BlockRef // by the last Checkpoint or Rewound
}

func newAudit(t *rapid.T) *audit {
	w := newWorld()
	a := &audit{w: w, cursor: w.head.Tip, committed: newClient(t, w).books, keyIsFickle: rapid.Bool().Draw(t, "fickle key")}
	a.txs = []record.Tx{w.payment(steadyScript, 1), w.payment(steadyScript, 2)}
	a.neverMined = []record.Tx{w.payment(fickleScript, 1), w.payment(fickleScript, 2)}
	a.walletIndex, a.late, a.indexes, a.lateDone = map[chainhash.Hash]uint32{}, map[chainhash.Hash]bool{}, walletGap, never
	for _, index := range []uint32{1, 2, 3, 5} {
		tx := w.payment(walletScript(index), 1)
		a.txs, a.walletIndex[tx.ID] = append(a.txs, tx), index
	}
	for range 2 {
		tx := w.payment(lateScript, 1)
		a.txs, a.late[tx.ID] = append(a.txs, tx), true
	}
	silent := []record.Tx{w.payment(silentScript, 1), w.payment(silentScript, 2)}
	if a.keyIsFickle {
		a.neverMined = append(a.neverMined, silent...)
	} else {
		a.txs = append(a.txs, silent...)
	}
	a.reconnect(t)
	return a
}

// reconnect discards what has not been committed.
func (a *audit) reconnect(t *rapid.T) {
	a.c, a.floor, a.live, a.told = newClient(t, a.w), 0, false, a.cursor
	a.c.onCheckpoint, a.c.onRewound = a.commit, a.checkRewound
	a.c.add(scriptItem(steadyScript, 0))
	a.c.add(watchset.Items{ScanKeys: []*bip352.ScanKey{scanKey}})
	a.c.addWallet(a.indexes, 1)
	if a.lateFrom = a.lateDone; a.lateDone != never {
		a.c.add(scriptItem(lateScript, 0))
	}
	// What a plain stream is sent before its Assure does not count.
	if rapid.Bool().Draw(t, "slow to assure") {
		a.addLate(t)
		a.mine(t)
		a.c.readAll()
	}
	a.c.books, a.c.indexes = a.committed.clone(), 0
	a.c.assure(tracker.Through(a.cursor))
}

func (a *audit) addLate(t *rapid.T) {
	from := rapid.Uint32Range(0, a.w.head.Tip.Height+2).Draw(t, "from")
	a.lateFrom = min(a.lateFrom, from)
	a.c.addFrom(from, scriptItem(lateScript, 0))
}

// watched reports whether a payment is to one of the client's scripts, as far as the wallet and the late one go.
func (a *audit) watched(txid chainhash.Hash) bool {
	index, ofWallet := a.walletIndex[txid]
	return (!ofWallet || index < a.c.indexes) && (!a.late[txid] || a.lateFrom != never)
}

// mined returns the watched payments up to the cursor. The late script may have been matched below its height.
func (a *audit) mined() map[chainhash.Hash]chain.BlockRef {
	mined := a.w.blocks[a.cursor.Hash].mined()
	maps.DeleteFunc(mined, func(txid chainhash.Hash, in chain.BlockRef) bool {
		return !a.watched(txid) || a.late[txid] && in.Height < a.lateFrom && a.c.confirmed[txid] != in
	})
	return mined
}

func (a *audit) commit(at *eventsv1.Cursor, live bool) {
	c := a.c
	a.committed, a.cursor, a.told, a.live = c.clone(), blockOf(at), blockOf(at), live
	a.indexes, a.lateDone = c.indexes, a.lateFrom
	for txid, index := range a.walletIndex {
		if _, confirmed := c.confirmed[txid]; (confirmed || c.unconfirmed[txid]) && index+walletGap >= c.indexes {
			c.t.Fatalf("after %q index %d is used, of %d", c.heard, index, c.indexes)
		}
	}
	if want := a.mined(); !maps.Equal(c.confirmed, want) || at.TxIndex != tracker.WholeBlock {
		c.t.Fatalf("after %q the books have\n%v, want\n%v", c.heard, c.confirmed, want)
	}
	if live && (!c.place().InSync() || a.cursor != c.place().Tip) {
		c.t.Fatalf("after %q the client is live at %v", c.heard, c.place())
	}
	want := a.pending()
	if !live { // it may lack some, but has no false one
		maps.DeleteFunc(want, func(txid chainhash.Hash, _ bool) bool { return !c.unconfirmed[txid] })
	}
	if !maps.Equal(c.unconfirmed, want) {
		c.t.Fatalf("after %q the books have unconfirmed\n%v, want\n%v", c.heard, c.unconfirmed, want)
	}
}

// pending returns the watched payments in the mempool at the client's place.
func (a *audit) pending() map[chainhash.Hash]bool {
	txids := map[chainhash.Hash]bool{}
	for _, tx := range a.w.mempools[a.c.place().Offset()] {
		switch out := tx.Outputs[0]; {
		case !a.watched(tx.ID):
		case bytes.Equal(out.Script, fickleScript) && (a.floor == 0 || out.Amount < a.floor):
		case bytes.Equal(out.Script, silentScript) && len(a.c.set.ScanKeys()) == 0:
		default:
			txids[tx.ID] = true
		}
	}
	return txids
}

// checkRewound fails on a false alarm: a block is taken away though it stands, or the source merely lacks it.
func (a *audit) checkRewound(to chain.BlockRef) {
	tip := a.w.blocks[a.c.place().Tip.Hash]
	for _, in := range a.c.confirmed {
		if in.Height > to.Height && tip.ancestor(in.Height).ref == in {
			a.c.t.Fatalf("after %q, block %d is taken away though it is on the chain", a.c.heard, in.Height)
		}
	}
	if last := a.w.blocks[a.told.Hash]; to.Height < last.ref.Height && last.ancestor(tip.ref.Height) == tip && !a.w.reorged[last.ref] {
		a.c.t.Fatalf("after %q, blocks are taken away by a source that is only behind", a.c.heard)
	}
	a.told = to
}

func unminedUnder(tip *block, txs []record.Tx) []record.Tx {
	mined := tip.mined()
	return slices.DeleteFunc(slices.Clone(txs), func(tx record.Tx) bool { return mined[tx.ID] != chain.BlockRef{} })
}

func (a *audit) enter(t *rapid.T) {
	if tx := rapid.SampledFrom(append(unminedUnder(a.w.tip(), a.txs), a.neverMined...)).Draw(t, "tx"); a.w.pooled(tx.ID) < 0 {
		a.w.enter(tx)
	}
}

func (a *audit) evict(t *rapid.T) {
	if len(a.w.mempool) > 0 {
		a.w.evict(rapid.SampledFrom(a.w.mempool).Draw(t, "tx").Tx)
	}
}

func (a *audit) someBlock(t *rapid.T, parent *block) []record.Tx {
	return slices.DeleteFunc(unminedUnder(parent, a.txs), func(record.Tx) bool { return rapid.IntRange(0, 3).Draw(t, "left out") > 0 })
}

func (a *audit) mine(t *rapid.T) { a.w.mine(a.someBlock(t, a.w.tip())...) }

func (a *audit) reorg(t *rapid.T) {
	tip := a.w.tip()
	if depth := min(rapid.Uint32Range(1, 3).Draw(t, "depth"), tip.ref.Height); depth > 0 {
		blocks := [][]record.Tx{a.someBlock(t, tip.ancestor(tip.ref.Height-depth)), nil, nil}
		a.w.reorg(depth, blocks[:rapid.IntRange(0, 3).Draw(t, "new blocks")]...)
	}
}

func (a *audit) restart(t *rapid.T) {
	a.w.restart(min(rapid.Uint32Range(0, 2).Draw(t, "blocks lost"), a.w.head.Tip.Height))
}

func (a *audit) judge(t *rapid.T) {
	a.w.judge(rapid.SampledFrom([]string{"", "", "loading"}).Draw(t, "verdict"))
}

func (a *audit) loseMempool(t *rapid.T) {
	a.w.mempoolReads = rapid.SampledFrom([]int{-1, -1, 0, 1, 2, 4}).Draw(t, "reads left")
}

func (a *audit) readSome(t *rapid.T) {
	for range min(rapid.IntRange(1, 4).Draw(t, "records"), len(a.w.log)-1-a.c.read) {
		if rapid.Bool().Draw(t, "work first") {
			a.c.work()
		}
		a.c.readOne()
	}
}

func (a *audit) skip(t *rapid.T) { a.c.skipTo(rapid.IntRange(a.c.read, len(a.w.log)-1).Draw(t, "to")) }

// forget is the client's part of a removal.
func (a *audit) forget(script []byte) {
	for _, tx := range a.neverMined {
		if bytes.Equal(tx.Outputs[0].Script, script) {
			delete(a.c.unconfirmed, tx.ID)
		}
	}
}

func (a *audit) changeScript(t *rapid.T) {
	a.floor = rapid.Uint64Range(0, 2).Draw(t, "floor")
	if a.floor > 0 {
		a.c.add(scriptItem(fickleScript, a.floor))
		return
	}
	a.forget(fickleScript)
	a.c.remove(scriptItem(fickleScript, 0))
}

func (a *audit) changeScanKey(*rapid.T) {
	switch {
	case !a.keyIsFickle:
		a.c.revise(watchset.Revision{Everything: true})
	case len(a.c.set.ScanKeys()) == 0:
		a.c.add(watchset.Items{ScanKeys: []*bip352.ScanKey{scanKey}})
	default:
		a.forget(silentScript)
		a.c.set.RemoveScanKey(scanKey.ID())
		a.c.revise(watchset.Revision{})
	}
}

// settle checks that the client gets all the way once the world is well.
func (a *audit) settle(t *rapid.T) {
	a.w.mempoolReads = -1
	a.w.judge("")
	a.c.readAll()
	if a.c.tracker.Phase() != tracker.Live { // a source that is behind gets further
		a.w.mine()
		a.c.readAll()
	}
	if !a.live || a.cursor != a.w.head.Tip || !maps.Equal(a.committed.unconfirmed, a.pending()) {
		t.Fatalf("after %q the books stop at %v, with unconfirmed %v", a.c.heard, a.cursor, a.committed.unconfirmed)
	}
}
