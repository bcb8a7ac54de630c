package leader

import (
	"errors"
	"fmt"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
)

func TestLeader(t *testing.T) {
	ledgertest.OnEach(t, func(t *testing.T, open ledgertest.Open) {
		for name, test := range map[string]func(*rig){
			"a payment is replaced, and the replacement is credited once": replacement,
			"final, reorged and final again":                              finalAgain,
			"a gap gives only its net effect":                             gap,
			"what came before the add is historic":                        historic,
			"an add commits between a block's matching and its commit":    addDuringStep,
			"a reorg during a backfill":                                   reorgDuringBackfill,
			"a paused leader wakes":                                       pausedLeader,
			"a removed item's coin is spent":                              removedItem,
			"an address is asked for before a used wallet is scanned":     usedWallet,
			"a mining reward is final once it can be spent":               reward,
			"txids and outpoints":                                         points,
			"a publisher that never saw the checkpoint":                   strangePublisher,
			"another publisher's mempool lacks pending payments":          otherMempool,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newRig(t, open(t), false))
			})
		}
	})
}

// watching starts a leader, and adds an address with the label a.
func (r *rig) watching() (*running, regtest.Address) {
	l, a := r.lead(), regtest.NewAddress()
	r.add(ledger.Add{}, a.String()+" a")
	r.expect()
	return l, a
}

func (r *rig) expectBalance(want ledger.Balance) {
	r.t.Helper()
	if got := r.balance(); got != want {
		r.t.Fatalf("the balance is %+v, want %+v", got, want)
	}
}

func replacement(r *rig) {
	_, a := r.watching()
	first := r.send(r.draft(a.Output(1000)))
	r.expect("1000 pending 0 a")
	second := r.send(first.Rival(a.Output(2000)))
	r.expect("1000 withdrawn 0 replaced a", "2000 pending 0 a")
	if got := r.events[1].GetReplacedBy(); got != second.ID().String() {
		r.t.Errorf("it was replaced by %s", got)
	}
	r.expectBalance(ledger.Balance{Pending: 2000})
	r.mine(second)
	r.expect("2000 confirming 0 a")
	r.mine()
	r.expect("2000 final 2000 a")
	r.mine()
	r.expect()
	r.expectBalance(ledger.Balance{Confirmed: 2000})
}

func finalAgain(r *rig) {
	_, a := r.watching()
	tx := r.draft(a.Output(1000))
	r.mine(tx)
	r.expect("1000 confirming 0 a")
	top := r.mine()
	r.expect("1000 final 1000 a")
	check(r.t, r.rpc.Invalidate(r.t.Context(), top.Hash))
	r.expect("1000 confirming -1000 reorg a")
	r.mine()
	r.expect("1000 final 1000 a")

	r.t.Log("a reorg that keeps it final credits nothing")
	r.reorg(2, tx)
	r.expect("1000 final 0 reorg a")
	r.reorg(3)
	r.expect("1000 pending -1000 reorg a")
	r.mine(tx)
	r.expect("1000 confirming 0 a")
	r.mine()
	r.expect("1000 final 1000 a")
	r.reorg(2, tx.Rival())
	r.expect("1000 withdrawn -1000 reorg a")
	r.expectBalance(ledger.Balance{})
}

func gap(r *rig) {
	l, a := r.watching()
	lost, kept := r.send(r.draft(a.Output(1000))), r.draft(a.Output(2000))
	r.expect("1000 pending 0 a")
	l.stop()
	unseen := r.draft(a.Output(3000))
	r.mine(unseen, kept)
	r.reorg(1, kept, lost.Rival(), unseen.Rival())
	r.send(r.draft(a.Output(4000)))
	r.lead()
	r.expect("1000 withdrawn 0 block_conflict a", "2000 final 2000 a", "4000 pending 0 a")
}

func historic(r *rig) {
	a, b, c := regtest.NewAddress(), regtest.NewAddress(), regtest.NewAddress()
	old := r.mine(r.draft(a.Output(1000), b.Output(2000), c.Output(3000)))
	r.send(r.draft(a.Output(1100)))
	r.add(ledger.Add{}, a.String())
	r.add(ledger.Add{FromHeight: &old.Height}, b.String())
	r.mine(r.draft(b.Output(2100))) // while no keeper runs
	r.mine()
	r.lead()
	bustest.Await(r.t, "the backfills", func() bool { return r.read() && len(r.events) >= 3 })
	r.told = len(r.events)
	for _, e := range r.events {
		want := map[uint64]int64{1100: 0, 2000: 0, 2100: 2100}
		if credit, ok := want[e.GetAmountSat()]; !ok || e.GetCreditSat() != credit || e.Historic != (e.GetAmountSat() == 2000) {
			r.t.Errorf("got {%v}", e)
		}
	}
	r.add(ledger.Add{FromHeight: &old.Height, CreditHistory: true}, c.String())
	r.expect("3000 final 3000 historic")
	r.t.Log("adding an item again can take it further back")
	r.add(ledger.Add{FromHeight: &old.Height}, a.String(), b.String(), c.String())
	r.expect("1000 final 0 historic")
}

func addDuringStep(r *rig) {
	l, _ := r.watching()
	late, before := regtest.NewAddress(), r.tip()
	l.commit.armed.Store(true)
	r.mine(r.draft(late.Output(1000)))
	bustest.Receive(r.t, l.commit.reached)
	// This gateway has yet to hear of the block.
	_, err := r.store.Add(r.t.Context(), shop, ledger.Add{Items: []ledger.Given{{Item: late.String()}}, Params: params, Anchor: before})
	check(r.t, err)
	close(l.commit.open)
	r.expect("1000 confirming 0")
}

func reorgDuringBackfill(r *rig) {
	l, _ := r.watching()
	a := regtest.NewAddress()
	r.mine(r.draft(a.Output(1000)))
	doomed := r.draft(a.Output(2000))
	r.mine(doomed)
	r.expect()
	l.search.armed.Store(true)
	r.add(ledger.Add{FromHeight: new(uint32(1))}, a.String())
	bustest.Receive(r.t, l.search.reached)
	r.reorg(1, doomed.Rival(a.Output(3000)))
	bustest.Await(r.t, "the reorg", func() bool { r.read(); return len(r.events) > 0 })
	close(l.search.open)
	r.expect("3000 final 3000", "1000 final 0 historic")
}

func pausedLeader(r *rig) {
	old, a := r.watching()
	old.commit.armed.Store(true)
	tx := r.draft(a.Output(1000))
	r.mine(tx)
	bustest.Receive(r.t, old.commit.reached)
	r.reorg(1, tx.Rival())
	r.lead()
	r.expect()
	close(old.commit.open)
	bustest.Await(r.t, "the old leader's commit", func() bool { return r.log.Count(ledger.ErrStale.Error()) > 0 || r.read() && len(r.events) > 0 })
	r.expect()
}

func removedItem(r *rig) {
	_, a := r.watching()
	paid := r.send(r.draft(a.Output(10_000)))
	r.expect("10000 pending 0 a")
	removed, err := r.store.Remove(r.t.Context(), shop, []ledger.Given{{Item: a.String()}}, params)
	if check(r.t, err); removed != 1 {
		r.t.Errorf("%d items were removed", removed)
	}
	unseen := r.draft(a.Output(20_000))
	r.mine(paid, unseen)
	r.expect("10000 confirming 0 a")
	r.mine()
	r.expect("10000 final 10000 a")
	spend := r.send(regtest.NewTx(append(regtest.CoinsOf(paid.Msg, a), regtest.CoinsOf(unseen.Msg, a)...), regtest.NewAddress()))
	r.expect("spent 10000 pending 0 a")
	r.expectBalance(ledger.Balance{Confirmed: 10_000, Pending: -10_000})
	r.mine(spend)
	r.expect("spent 10000 confirming 0 a")
	r.expectBalance(ledger.Balance{})
}

const wallet = "wpkh(xpub6BgBgsespWvERF3LHQu6CnqdvfEvtMcQjYrcRzx53QJjSxarj2afYWcLteoGVky7D3UKDP9QyrLprQ3VCECoY49yfdDEHGCtMMj92pReUsQ/<0;1>/*)"

func (r *rig) derived(branch, index uint32, amount int64) *wire.TxOut {
	d, err := descriptor.Parse(wallet, params)
	check(r.t, err)
	scripts, err := d.Expand(r.t.Context(), index, 1)
	check(r.t, err)
	return wire.NewTxOut(amount, scripts[branch].Script)
}

func usedWallet(r *rig) {
	for index := 29; index > 0; index -= 3 { // each is within the gap only of one that is paid later
		r.mine(r.draft(r.derived(0, uint32(index), 1000)))
	}
	r.add(ledger.Add{}, wallet)
	handOut := func(label string) (uint32, error) {
		a, err := r.store.HandOut(r.t.Context(), shop, label, "", params)
		return a.Index, err
	}
	if _, err := handOut("early"); !errors.Is(err, ledger.ErrConflict) {
		r.t.Fatalf("got %v", err)
	}
	r.lead()
	r.expect()
	for i := range uint32(40) {
		if index, err := handOut(string('A' + rune(i))); err != nil || index != 30+i {
			r.t.Fatalf("label %d got index %d, %v", i, index, err)
		}
	}
	if index, err := handOut("B"); err != nil || index != 31 {
		r.t.Fatalf("asking again gave index %d, %v", index, err)
	}
	r.mine(r.draft(r.derived(0, 31, 2000), r.derived(1, 0, 3000)))
	r.expect("2000 confirming 0 B", "3000 confirming 0")
	r.mine()
	r.expect("2000 final 2000 B", "3000 final 0")

	r.t.Log("one block may lead far beyond the gap")
	var outputs []*wire.TxOut
	for index := uint32(72); index < 200; index += 3 {
		outputs = append(outputs, r.derived(0, index, 1000))
	}
	r.mine(r.draft(outputs...))
	bustest.Await(r.t, "the growth", r.read)
	r.expectBalance(ledger.Balance{Confirmed: 5000 + 1000*int64(len(outputs))})
}

func reward(r *rig) {
	_, a := r.watching()
	_, err := r.rpc.Mine(r.t.Context(), 1, a)
	check(r.t, err)
	_, err = r.rpc.Mine(r.t.Context(), 98, regtest.NewAddress())
	check(r.t, err)
	bustest.Await(r.t, "the blocks", r.read)
	r.told = len(r.events)
	r.expectBalance(ledger.Balance{Confirmed: 50e8, Immature: 50e8})
	r.mine()
	r.expect("5000000000 final 5000000000 a")
	r.expectBalance(ledger.Balance{Confirmed: 50e8})
}

func points(r *rig) {
	r.lead()
	tx := r.draft()
	r.add(ledger.Add{}, tx.ID().String()+" t", tx.Inputs[0].OutPoint.String()+" o")
	r.send(tx)
	spend := "spent_outpoint " + fmt.Sprint(tx.Inputs[0].Amount)
	r.expect(spend+" pending 0 o", "transaction 0 pending 0 t")
	r.mine(tx)
	r.expect(spend+" confirming 0 o", "transaction 0 confirming 0 t")
	r.mine()
	r.expect(spend+" final 0 o", "transaction 0 final 0 t")
	r.expectBalance(ledger.Balance{})
}

func strangePublisher(r *rig) {
	l, a := r.watching()
	shared, doubled, lacked := r.tip(), r.draft(a.Output(1000)), r.draft(a.Output(2000))
	r.mine(doubled)
	r.expect("1000 confirming 0 a")
	r.mine(lacked)
	r.expect("1000 final 1000 a", "2000 confirming 0 a")
	l.stop()
	first := r.changePublisher(shared)
	l = r.lead()

	r.t.Log("while it is only behind, nothing is taken away")
	_, err := (&term{Leader: l.Leader, checkpoint: ledger.Checkpoint{Tip: firstTip(r, first)}}).fork(r.t.Context(), l.view.Head().Point)
	if !errors.Is(err, chainview.ErrBehind) {
		r.t.Fatalf("got %v", err)
	}

	r.t.Log("on its own branch, a payment that it has never seen is pending until something conflicts with it")
	l.stop()
	r.mine(doubled.Rival())
	r.mine()
	l = r.lead()
	r.expect("1000 withdrawn -1000 reorg a", "2000 pending 0 reorg a")
	l.stop()
	r.send(lacked.Rival())
	r.lead()
	r.expect("2000 withdrawn 0 replaced a")
}

func firstTip(r *rig, node *regtest.Client) chain.BlockRef {
	tip, err := node.Tip(r.t.Context())
	check(r.t, err)
	return tip
}

// changePublisher starts one that has the chain up to a block, and an empty mempool. It returns the old one's node.
func (r *rig) changePublisher(shared chain.BlockRef) *regtest.Client {
	first := r.rpc
	r.startPublisher(false)
	for height := uint32(1); height <= shared.Height; height++ {
		ref, err := first.BlockAt(r.t.Context(), height)
		check(r.t, err)
		block, err := first.Block(r.t.Context(), ref.Hash)
		check(r.t, err)
		check(r.t, r.rpc.Submit(r.t.Context(), block))
	}
	return first
}

func otherMempool(r *rig) {
	l, a := r.watching()
	sent := map[int64]*regtest.Tx{}
	for _, amount := range []int64{1000, 2000, 3000, 4000, 5000, 60_000} {
		sent[amount] = r.send(r.draft(a.Output(amount)))
		r.expect(fmt.Sprint(amount, " pending 0 a"))
	}
	r.send(regtest.NewTx(regtest.CoinsOf(sent[60_000].Msg, a), regtest.NewAddress()))
	r.expect("spent 60000 pending 0 a")
	l.stop()
	r.changePublisher(r.tip())
	rival := r.send(sent[1000].Rival())
	l = r.lead()
	r.expect("1000 withdrawn 0 replaced a")
	if got := r.events[r.told-1].GetReplacedBy(); got != rival.ID().String() {
		r.t.Errorf("it was replaced by %s", got)
	}

	r.t.Log("the others stay pending until they are mined, or something conflicts with them or with a parent")
	r.send(sent[2000].Rival())
	r.expect("2000 withdrawn 0 replaced a")
	r.send(sent[4000])
	r.mine(sent[3000])
	r.expect("3000 confirming 0 a")
	r.mine()
	r.expect("3000 final 3000 a")
	r.mine(sent[60_000].Rival())
	r.expect("60000 withdrawn 0 block_conflict a", "spent 60000 withdrawn 0 block_conflict a")

	r.t.Log("or until they have been missing for long, whichever keeper leads by then")
	l.stop()
	r.missingFor = 0
	r.lead()
	r.expect("5000 withdrawn 0 missing a")
	r.expectBalance(ledger.Balance{Confirmed: 3000, Pending: 4000})
	if pending, err := r.store.PendingTxs(r.t.Context()); err != nil || len(pending) != 1 || !pending[0].MissingSince.IsZero() {
		r.t.Errorf("the pending transactions are %v, %v", pending, err)
	}
}
