package stream_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// books is what a client keeps, for transactions that have one match each.
type books struct {
	confirmed   map[chainhash.Hash]chainhash.Hash // to the block
	heights     map[chainhash.Hash]uint32         // of the blocks
	unconfirmed map[chainhash.Hash]bool
}

func newBooks() books {
	return books{map[chainhash.Hash]chainhash.Hash{}, map[chainhash.Hash]uint32{}, map[chainhash.Hash]bool{}}
}

func (b books) clone() books {
	return books{maps.Clone(b.confirmed), maps.Clone(b.heights), maps.Clone(b.unconfirmed)}
}

// enter applies the rules for all but Checkpoint.
func (b books) enter(e *eventsv1.NodeEvent) {
	var match interface {
		GetTxid() []byte
		GetConfirmed() bool
	}
	switch body := e.Body.(type) {
	case *eventsv1.NodeEvent_Rewound:
		clear(b.unconfirmed)
		maps.DeleteFunc(b.confirmed, func(_, block chainhash.Hash) bool { return b.heights[block] > e.Cursor.Height })
	case *eventsv1.NodeEvent_MatchRetracted:
		delete(b.unconfirmed, chainhash.Hash(body.MatchRetracted.Txid))
	case *eventsv1.NodeEvent_ScriptMatched:
		match = body.ScriptMatched
	case *eventsv1.NodeEvent_SilentPaymentMatched:
		match = body.SilentPaymentMatched
	}
	if match == nil {
		return
	}
	if txid := chainhash.Hash(match.GetTxid()); match.GetConfirmed() {
		block := chainhash.Hash(e.Cursor.BlockHash)
		b.confirmed[txid], b.heights[block] = block, e.Cursor.Height
		delete(b.unconfirmed, txid)
	} else {
		b.unconfirmed[txid] = true
	}
}

func TestBooksAreExactAtEveryCheckpoint(t *testing.T) {
	for _, ringEvents := range []int{1, 6, 1000} {
		t.Run(fmt.Sprint("ring of ", ringEvents), func(t *testing.T) {
			g := newGateway(t, ringEvents)
			g.setOnRead(g.likeANode())
			g.mineEmpty(3)
			var silent []record.Tx
			for range 2 {
				silent = append(silent, wallet(1).pay(t, 1))
			}
			rapid.Check(t, func(t *rapid.T) {
				a := newAudit(t, g, silent)
				defer a.hangUp()
				t.Repeat(map[string]func(*rapid.T){
					"enter": a.enter, "enter more": a.enter, "outbid": a.outbid, "mine": a.mine, "reorg": a.reorg,
					"stall": a.stall, "toggle": a.toggle, "reconnect": a.reconnect, "settle": a.settle,
				})
				a.settle(t)
			})
		})
	}
}

// audit keeps books from a stream while things happen to both, and checks it against the world.
type audit struct {
	g    *gateway
	c    *client
	base *block
	// One script is always watched, as is a scan key. The other comes and goes, and is never mined.
	steady, fickle []byte
	txs, fickleTxs []record.Tx
	mempools       map[record.Position][]pooled

	stalled           bool
	sent, acked       uint64 // toggles; the fickle script is watched after an odd number
	draft, committed  books
	cursor            *eventsv1.Cursor
	assured, complete bool // the stream has been answered; the last Checkpoint was live
}

func newAudit(t *rapid.T, g *gateway, silent []record.Tx) *audit {
	for len(g.mempool) > 0 {
		g.replace(g.mempool[0].Tx)
	}
	g.mineEmpty(3)
	a := &audit{g: g, base: g.tip(), steady: newScript(), fickle: newScript(), mempools: map[record.Position][]pooled{}}
	a.fickleTxs = []record.Tx{payment(a.fickle, 1), payment(a.fickle, 2)}
	a.txs = []record.Tx{payment(a.steady, 1), payment(a.steady, 2), payment(a.steady, 3)}
	for _, tx := range silent {
		tx.ID = randomHash()
		a.txs = append(a.txs, tx)
	}
	a.committed, a.cursor = newBooks(), g.checkpoint()
	a.note()
	a.connect(t)
	return a
}

func (a *audit) note() { a.mempools[a.g.at.Position] = slices.Clone(a.g.mempool) }

func (a *audit) connect(t *rapid.T) {
	a.c = a.g.watcher("free")
	a.c.t, a.draft, a.sent, a.acked, a.assured, a.complete = t, a.committed.clone(), 0, 0, false, false
	a.c.send(control(addScripts(a.steady)))
	a.c.send(control(addWallets(1, 2)))
	if rapid.Bool().Draw(t, "four numbers") {
		a.cursor = &eventsv1.Cursor{Height: a.cursor.Height, TxIndex: a.cursor.TxIndex, MempoolSeq: a.cursor.MempoolSeq, InstanceId: a.cursor.InstanceId}
	}
	a.c.send(control(assureFrom(a.cursor)))
}

func (a *audit) readOn() {
	if a.stalled {
		a.stalled = false
		a.c.reading.Unlock()
	}
}

func (a *audit) hangUp() {
	a.readOn()
	a.c.close()
}

func (a *audit) stall(*rapid.T) {
	if a.stalled {
		a.readOn()
	} else {
		a.stalled = true
		a.c.reading.Lock()
	}
}

// reconnect loses the last of what was sent.
func (a *audit) reconnect(t *rapid.T) {
	a.hangUp()
	lost := min(rapid.IntRange(0, 5).Draw(t, "lost"), len(a.c.received))
	a.read(t, a.c.received[:len(a.c.received)-lost])
	a.connect(t)
}

func (a *audit) toggle(*rapid.T) {
	msg := control(addScripts(a.fickle))
	if a.sent++; a.sent%2 == 0 {
		msg = control(&eventsv1.RemoveScripts{Scripthashes: [][]byte{hashOf(a.fickle)}})
	}
	msg.RequestId = a.sent
	a.c.send(msg)
}

func (a *audit) unmined(tip *block) []record.Tx {
	return slices.DeleteFunc(slices.Clone(a.txs), func(tx record.Tx) bool { return a.chain(tip)[tx.ID] != chainhash.Hash{} })
}

func (a *audit) enter(t *rapid.T) {
	tx := rapid.SampledFrom(append(a.unmined(a.g.tip()), a.fickleTxs...)).Draw(t, "tx")
	if !slices.ContainsFunc(a.g.mempool, func(p pooled) bool { return p.ID == tx.ID }) {
		a.g.enter(tx)
		a.note()
	}
}

func (a *audit) outbid(t *rapid.T) {
	if n := len(a.g.mempool); n > 0 {
		a.g.replace(a.g.mempool[rapid.IntRange(0, n-1).Draw(t, "tx")].Tx)
		a.note()
	}
}

func (a *audit) someBlock(t *rapid.T, tip *block) []record.Tx {
	return slices.DeleteFunc(a.unmined(tip), func(record.Tx) bool { return rapid.IntRange(0, 3).Draw(t, "left out") > 0 })
}

func (a *audit) mine(t *rapid.T) {
	a.g.mine(a.someBlock(t, a.g.tip())...)
	a.note()
}

func (a *audit) reorg(t *rapid.T) {
	tip := a.g.tip()
	depth := min(rapid.Uint32Range(1, 3).Draw(t, "depth"), tip.ref.Height-a.base.ref.Height)
	if depth == 0 {
		return
	}
	blocks := [][]record.Tx{a.someBlock(t, tip.ancestor(tip.ref.Height-depth)), nil, nil}
	a.g.reorg(int(depth), blocks[:rapid.IntRange(0, 3).Draw(t, "new blocks")]...)
	a.note()
}

// chain maps each transaction under a tip to its block.
func (a *audit) chain(tip *block) map[chainhash.Hash]chainhash.Hash {
	blocks := map[chainhash.Hash]chainhash.Hash{}
	for b := tip; b != a.base; b = b.parent {
		for _, tx := range b.txs {
			blocks[tx.ID] = b.ref.Hash
		}
	}
	return blocks
}

func (a *audit) wanted(mempool []pooled) map[chainhash.Hash]bool {
	txids := map[chainhash.Hash]bool{}
	for _, tx := range mempool {
		if a.acked%2 == 1 || !slices.Equal(tx.Outputs[0].Script, a.fickle) {
			txids[tx.ID] = true
		}
	}
	return txids
}

func (a *audit) read(t *rapid.T, events []*eventsv1.NodeEvent) {
	for _, e := range events {
		switch a.draft.enter(e); {
		case e.GetLagged() != nil && a.assured, e.GetSetCursorResult().GetRejected() != nil:
			t.Fatalf("got %v", e)
		case e.GetSetCursorResult() != nil:
			a.draft, a.assured = a.committed.clone(), true
		case e.GetAck() != nil:
			if a.acked = e.GetAck().RequestId; a.acked%2 == 0 {
				delete(a.draft.unconfirmed, a.fickleTxs[0].ID)
				delete(a.draft.unconfirmed, a.fickleTxs[1].ID)
			}
		case e.GetCheckpoint() != nil:
			a.commit(t, e)
		}
	}
}

func (a *audit) commit(t *rapid.T, e *eventsv1.NodeEvent) {
	a.committed, a.cursor, a.complete = a.draft.clone(), e.Cursor, e.GetCheckpoint().Live
	if want := a.chain(a.g.blocks[chainhash.Hash(e.Cursor.BlockHash)]); !maps.Equal(a.draft.confirmed, want) {
		t.Fatalf("at height %d the books have\n%v, want\n%v", e.Cursor.Height, a.draft.confirmed, want)
	}
	want := a.wanted(a.mempools[record.Position{Instance: record.Instance(e.Cursor.InstanceId), Seq: record.Seq(e.Cursor.MempoolSeq)}])
	if !a.complete {
		maps.DeleteFunc(want, func(txid chainhash.Hash, _ bool) bool { return !a.draft.unconfirmed[txid] })
	}
	if !maps.Equal(a.draft.unconfirmed, want) {
		t.Fatalf("at %s the books have unconfirmed\n%v, want\n%v", describe(e), a.draft.unconfirmed, want)
	}
}

// settle checks that the books get all the way.
func (a *audit) settle(t *rapid.T) {
	a.readOn()
	a.read(t, a.c.drain())
	if !a.complete || chainhash.Hash(a.cursor.BlockHash) != a.g.at.Tip.Hash || !maps.Equal(a.committed.unconfirmed, a.wanted(a.g.mempool)) {
		t.Fatalf("the books stop at %v, live=%t, with unconfirmed %v", a.cursor, a.complete, a.committed.unconfirmed)
	}
}
