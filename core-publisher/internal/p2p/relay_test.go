package p2p

import (
	"testing"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/internal/regtest"
)

func (r *rig) heldBy(p *remote) (count int) {
	r.relay.mu.Lock()
	defer r.relay.mu.Unlock()
	for _, own := range r.peers() {
		if own.addr == p.addr {
			count = len(own.txs.held)
		}
	}
	return count
}

func TestTransactionsAreRelayedWithinFilters(t *testing.T) {
	r := newRig(t)
	coins := r.fund(3)
	cheap, rich, last := spend(coins[0]), spend(coins[1]).Rival(), spend(coins[2]).Rival()
	sender, plain, picky := r.guest(), r.guest(), r.guest()
	deaf := r.knock("12.0.0.1:1").greet(func(v *wire.MsgVersion) { v.DisableRelayTx = true })
	picky.send(wire.NewMsgFeeFilter(cheap.Fee * 2000 / int64(cheap.Msg.SerializeSizeStripped())))
	picky.settle()

	sender.announceTx(cheap.ID(), rich.ID())
	sender.expectRequest(cheap.ID(), rich.ID())
	sender.send(cheap.Msg, rich.Msg)
	plain.expectTxInv(cheap.ID(), rich.ID())
	picky.expectTxInv(rich.ID())
	plain.send(&wire.MsgGetData{InvList: inventory(wire.InvTypeWitnessTx, cheap.ID())})
	if got := expect[*wire.MsgTx](plain); got.WitnessHash() != cheap.Msg.WitnessHash() {
		t.Error("another transaction was served")
	}
	plain.announceTx(cheap.ID())
	plain.expectNoRequest()
	check(t, r.node.SendTx(last.Msg, 0))
	sender.expectTxInv(last.ID()) // and not its own
	for _, msg := range all[*wire.MsgInv](deaf) {
		if isTx(msg.InvList[0]) {
			t.Error("a peer that wants no transactions was told of one")
		}
	}

	picky.expectTxInv(last.ID())
	picky.send(wire.NewMsgMemPool(), wire.NewMsgMemPool())
	picky.expectTxInv(rich.ID(), last.ID())
	if again := all[*wire.MsgInv](picky); len(again) > 0 {
		t.Error("the mempool was listed twice")
	}
}

func TestNoTransactionsAreTakenDuringTheFirstSync(t *testing.T) {
	r := newRig(t)
	p := r.knock("11.0.0.1:1").greet(func(v *wire.MsgVersion) { v.Services |= wire.SFNodeBloom })
	if got := expect[*wire.MsgFeeFilter](p).MinFee; got != btcutil.MaxSatoshi {
		t.Errorf("the filter is %d", got)
	}
	p.announceTx(chainhash.Hash{1})
	p.expectNoRequest()
	r.fund(1)
	if got := expect[*wire.MsgFeeFilter](p).MinFee; got != mempool.MinFeeRate {
		t.Errorf("the filter is %d", got)
	}
	expect[*wire.MsgMemPool](p)
}

func TestTheNextAnnouncerIsAsked(t *testing.T) {
	r := newRig(t)
	coins := r.fund(5)
	withWitness := func(witness wire.TxWitness) func(*remote, *wire.MsgTx) {
		return func(p *remote, tx *wire.MsgTx) {
			tx = tx.Copy()
			tx.TxIn[0].Witness = witness
			p.send(tx)
		}
	}
	for name, fail := range map[string]func(*remote, *wire.MsgTx){
		"bad witness":  withWitness(wire.TxWitness{{0}}),
		"huge witness": withWitness(wire.TxWitness{make([]byte, 500_000)}),
		"no witness":   withWitness(nil),
		"leaves":       func(p *remote, _ *wire.MsgTx) { p.conn.Close() },
		"not found": func(p *remote, tx *wire.MsgTx) {
			p.send(&wire.MsgNotFound{InvList: inventory(wire.InvTypeWitnessTx, tx.TxHash())})
		},
	} {
		t.Log(name)
		tx, first, second, third := spend(coins[0]), r.guest(), r.guest(), r.guest()
		coins = coins[1:]
		first.announceTx(tx.ID())
		first.expectRequest(tx.ID())
		second.announceTx(tx.ID())
		second.expectNoRequest()
		fail(first, tx.Msg)
		second.expectRequest(tx.ID())
		second.send(&wire.MsgNotFound{InvList: inventory(wire.InvTypeWitnessTx, tx.ID())})
		second.settle()

		third.announceTx(tx.ID()) // after the refusal
		third.expectRequest(tx.ID())
		third.send(tx.Msg)
		r.awaitTx(tx.Msg)
		r.expectBan(first, name == "bad witness" || name == "no witness")
	}
}

func TestAnUnansweredRequestMovesOn(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.timing.tx = 30 * time.Millisecond }))
	r.fund(1)
	for _, p := range []*remote{r.guest(), r.guest()} {
		p.announceTx(chainhash.Hash{1})
		p.expectRequest(chainhash.Hash{1})
	}
}

func TestAnnouncementsAreBounded(t *testing.T) {
	r := newRig(t)
	r.fund(1)
	p, txids := r.guest(), make([]chainhash.Hash, maxInboundAnnounced+1)
	for i := range txids {
		txids[i] = chainhash.Hash{byte(i), byte(i >> 8)}
	}
	p.announceTx(txids...)
	if got := len(p.requested()); got != maxInboundAnnounced {
		t.Errorf("%d were asked for", got)
	}
}

func TestARefusalIsRememberedUntilTheNextBlock(t *testing.T) {
	r := newRig(t)
	tx, p := spend(r.fund(1)...), r.guest()
	tx.Msg.LockTime, tx.Msg.TxIn[0].Sequence = r.node.Tip().Height+1, 0
	remembered := func() bool {
		r.relay.mu.Lock()
		defer r.relay.mu.Unlock()
		return r.relay.rejected.Has(tx.Msg.WitnessHash())
	}
	r.await("the refusal", func() bool { p.send(tx.Msg); p.settle(); return remembered() })
	r.submit(r.grow(r.node.Tip(), 1)...)
	r.await("it to be forgotten", func() bool { return !remembered() })
	p.send(tx.Msg)
	r.awaitTx(tx.Msg)
}

func TestOrphansWaitForTheirParents(t *testing.T) {
	r := newRig(t)
	coins, p := r.fund(3), r.guest()
	grandparent := spend(coins[0])
	parent := spend(grandparent.Change())
	child := spend(parent.Change(), coins[1])
	p.send(child.Msg)
	p.expectRequest(parent.ID()) // and not the confirmed one
	p.send(parent.Msg)
	p.expectRequest(grandparent.ID())
	p.send(grandparent.Msg)
	r.awaitTx(grandparent.Msg, parent.Msg, child.Msg)

	t.Log("a parent may come in a block")
	parent = spend(coins[2])
	child = spend(parent.Change())
	p.send(child.Msg)
	p.settle()
	r.submit(r.grow(r.node.Tip(), 1, parent)...)
	r.awaitTx(child.Msg)
}

func orphan(outputs int) *wire.MsgTx {
	a := regtest.NewAddress()
	outs := make([]*wire.TxOut, outputs)
	for i := range outs {
		outs[i] = a.Output(1000)
	}
	return regtest.NewTx([]regtest.Coin{{OutPoint: wire.OutPoint{Hash: chainhash.Hash{1}}, Amount: 1e9, Owner: a}}, a, outs...).Msg
}

func TestAFloodOfOrphansCostsOnlyItsSender(t *testing.T) {
	r := newRig(t)
	parent := spend(r.fund(1)...)
	child, honest, many, large := spend(parent.Change()), r.guest(), r.guest(), r.guest()
	honest.send(child.Msg)
	honest.settle()
	for range maxHeld + 5 {
		many.send(orphan(0))
	}
	for range 6 {
		large.send(orphan(2000))
	}
	many.settle()
	large.settle()
	if small, big := r.heldBy(many), r.heldBy(large); small != maxHeld || big != maxHeldBytes/orphan(2000).SerializeSize() {
		t.Errorf("%d small and %d large orphans are held", small, big)
	}
	honest.send(parent.Msg)
	r.awaitTx(child.Msg)
}

func TestOrphansExpire(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.timing.orphan = 0 }))
	r.fund(1)
	p := r.guest()
	p.send(orphan(0))
	p.expectRequest(chainhash.Hash{1})
	r.await("the orphan to go", func() bool { return r.heldBy(p) == 0 })
}

// anchored returns a parent that pays no fee, and a child that pays for both through its anchor.
func anchored(coin regtest.Coin) (parent, child *wire.MsgTx) {
	tx := regtest.NewTx([]regtest.Coin{coin}, regtest.NewAddress(), wire.NewTxOut(0, []byte{0x51, 0x02, 0x4e, 0x73}))
	parent = tx.Msg
	parent.Version, parent.TxOut[1].Value = 3, coin.Amount
	child = spend(tx.Change()).Rival().Msg
	child.Version = 3
	child.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: parent.TxHash()}, nil, nil))
	return parent, child
}

func TestAChildPaysForItsParentInEitherOrder(t *testing.T) {
	r := newRig(t)
	coins, p, other := r.fund(3), r.guest(), r.guest()
	parent, child := anchored(coins[0])
	p.send(parent, child)
	r.awaitTx(parent, child)
	p.expectNoRequest()
	other.expectTxInv(parent.TxHash(), child.TxHash())

	parent, child = anchored(coins[1])
	p.send(child)
	p.expectRequest(parent.TxHash())
	p.send(parent)
	r.awaitTx(parent, child)

	t.Log("another peer's spoilt copy of the parent harms nobody")
	parent, child = anchored(coins[2])
	spoilt := parent.Copy()
	spoilt.TxIn[0].Witness = wire.TxWitness{{0}}
	other.send(spoilt)
	other.settle()
	p.send(child)
	p.expectRequest(parent.TxHash())
	p.send(parent)
	r.awaitTx(parent, child)
	p.settle()
}

func TestOwnTransactionsAreRebroadcast(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.timing.rebroadcast = 10 * time.Millisecond }))
	coins := r.fund(2)
	foreign, own, p := spend(coins[0]), spend(coins[1]), r.guest()
	check(t, r.node.SendTx(foreign.Msg, 0))
	check(t, r.node.SendTx(own.Msg, 0))
	r.Broadcast(own.ID())
	for count := 0; count < 3; {
		if txids := txidsOf(expect[*wire.MsgInv](p).InvList); len(txids) == 1 && txids[0] == own.ID() {
			count++
		}
	}
	r.submit(r.grow(r.node.Tip(), 1, own)...)
	r.await("it to be forgotten", func() bool {
		r.own.mu.Lock()
		defer r.own.mu.Unlock()
		return len(r.own.order)+len(r.own.reached) == 0
	})
}

func TestANewPeerHearsOfOwnTransactions(t *testing.T) {
	r := newRig(t)
	own, first := spend(r.fund(1)...), r.guest()
	check(t, r.node.SendTx(own.Msg, 0))
	r.Broadcast(own.ID())
	first.expectTxInv(own.ID())
	r.guest().expectTxInv(own.ID())
	r.Broadcast(own.ID())
	first.expectTxInv(own.ID())
}
