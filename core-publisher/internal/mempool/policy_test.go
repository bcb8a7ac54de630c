package mempool

import (
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/regtest"
)

func v3(msg *wire.MsgTx) *wire.MsgTx {
	msg.Version = 3
	return msg
}

// expectReplaced takes each leaver followed by the newcomer that it names.
func expectReplaced(t *testing.T, step source.Step, pairs ...*wire.MsgTx) {
	t.Helper()
	got := map[chainhash.Hash]chainhash.Hash{}
	for _, change := range step {
		if left, ok := change.(source.Left); ok && left.Reason == source.Replaced {
			got[left.Tx.ID] = left.ReplacedBy
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		if got[pair[0].TxHash()] != pair[1].TxHash() || len(got) != len(pairs)/2 {
			t.Errorf("replaced %v, want %s by %s among %d", got, pair[0].TxHash(), pair[1].TxHash(), len(pairs)/2)
		}
	}
}

func TestAChildPaysForItsParent(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	coin := l.mint()
	parent := spend(0, coin)
	if kind := refuses(t, p, l, parent, "min relay fee not met"); kind != LowFee {
		t.Errorf("the parent alone is of kind %d", kind)
	}
	broken := spend(1000, output(parent, 0))
	broken.TxIn[0].Witness = nil
	refusesAll(t, p, l, "script-verify-flag-failed", parent, broken)
	refusesAll(t, p, l, "min relay fee not met, 28 < 29", parent, spend(28, output(parent, 0)))
	refusesAll(t, p, l, "not child-with-parents", parent, spend(1000, l.mint()))
	refusesAll(t, p, l, "conflict-in-package", parent, spend(1000, output(parent, 0), coin))
	rich := spend(5000, l.mint())
	refusesAll(t, p, l, "min relay fee not met, 0 < 15", rich, spend(0, output(rich, 0)))

	child := spend(29, output(parent, 0))
	if step := add(t, p, l, parent, child); len(step) != 2 || step[0].(source.Entered).Tx.Msg != parent {
		t.Errorf("the package made %+v", step)
	}
	if step := add(t, p, l, parent, spend(15, output(parent, 1))); len(step) != 1 {
		t.Errorf("a second child made %+v", step)
	}
}

func TestAPackageReplacesByItsWholeFee(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	coin, other := l.mint(), l.mint()
	old, bystander := spend(1000, coin), spend(1000, other)
	add(t, p, l, old)
	add(t, p, l, bystander)
	parent := spend(0, coin)
	refusesAll(t, p, l, "less fees than", parent, spend(1999, output(parent, 0), other))
	child := spend(5000, output(parent, 0), other)
	expectReplaced(t, add(t, p, l, parent, child), old, parent, bystander, child)
}

func TestAPackageEntersAFullPoolWholeOrNotAtAll(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	for range 3 {
		add(t, p, l, spend(1000, l.mint()))
	}
	p.cfg.MaxBytes = p.Stats().Usage
	parent := spend(0, l.mint())
	refusesAll(t, p, l, "mempool full", parent, spend(1900, output(parent, 0)))
	if step := add(t, p, l, parent, spend(2100, output(parent, 0))); len(leavers(step, source.FullPool)) != 2 {
		t.Errorf("the package made %+v", step)
	}
}

// This is how a Lightning channel closes: no fee, an anchor of no value, and a child with no key.
func TestAnEphemeralAnchor(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	parent := v3(spend(0, l.mint()))
	parent.AddTxOut(wire.NewTxOut(0, txscript.PayToAnchorScript))
	child := v3(spend(1000, l.mint()))
	child.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: parent.TxHash(), Index: 2}, nil, nil))
	add(t, p, l, parent, child)
	refuses(t, p, l, v3(spend(2000, output(parent, 0))), "missing-ephemeral-spends")
}

func TestVersion3HasOneChild(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	parent := v3(spend(0, l.mint()))
	child := v3(spend(1000, output(parent, 1)))
	add(t, p, l, parent, child)

	if kind := refuses(t, p, l, v3(spend(1000, output(parent, 0))), "not enough additional fees"); kind != LowFee {
		t.Errorf("a poor sibling is of kind %d", kind)
	}
	sibling := v3(spend(2000, output(parent, 0)))
	expectReplaced(t, add(t, p, l, sibling), child, sibling)

	plain, second := spend(1000, l.mint()), v3(spend(1000, l.mint()))
	add(t, p, l, plain)
	add(t, p, l, second)
	refuses(t, p, l, spend(9000, output(parent, 1)), "of version 3, or none")
	refuses(t, p, l, v3(spend(9000, output(plain, 0))), "of version 3, or none")
	refuses(t, p, l, v3(spend(9000, output(sibling, 0))), "too many ancestors")
	refuses(t, p, l, v3(spend(9000, output(parent, 1), output(second, 0))), "too many ancestors")
	refuses(t, p, l, v3(padded(spend(90_000, output(parent, 1)), 900)), "too big for a child")
	refuses(t, p, l, v3(padded(spend(9000, l.mint()), 9900)), "is too big")
}

func TestAReorgIsSparedTheFloorAndVersion3(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	parent := v3(spend(0, l.mint()))
	var txs []*source.Tx
	for _, msg := range []*wire.MsgTx{parent, v3(spend(0, output(parent, 0))), spend(0, output(parent, 1))} {
		txs = append(txs, &source.Tx{ID: msg.TxHash(), Msg: msg})
	}
	if step, err := p.Reorganize(l, txs, nil); err != nil || len(step) != 3 || p.Stats().Count != 3 {
		t.Fatalf("got %+v, %v", step, err)
	}
	bump := v3(spend(1000, output(parent, 0)))
	expectReplaced(t, add(t, p, l, bump), txs[1].Msg, bump)
}

func TestLargeAndSeveralDataOutputs(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	add(t, p, l, padded(padded(spend(10_000, l.mint()), 99_000), 100))
}

// The conflict pays a higher rate than the newcomer, but a miner gets it only with its poor parent.
func TestAReplacementNeedOnlyImproveTheDiagram(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	coin, poor := l.mint(), padded(spend(200, l.mint()), 1500)
	old := spend(5000, output(poor, 0), coin)
	add(t, p, l, poor)
	add(t, p, l, old)
	refuses(t, p, l, padded(spend(6000, coin), 2500), "does not improve feerate diagram")
	winner := padded(spend(6000, coin), 1500)
	expectReplaced(t, add(t, p, l, winner), old, winner)
}

// Its poor parent makes the diagram worse, but its own rate beats the conflict's.
func TestAHigherRateIsNotEnoughToReplace(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	coin, poor := l.mint(), padded(spend(200, l.mint()), 1500)
	add(t, p, l, poor)
	add(t, p, l, spend(1000, coin))
	refuses(t, p, l, spend(2000, coin, output(poor, 0)), "does not improve feerate diagram")
}

func TestTheFloorRisesWithAnEvictionAndDecaysAfterABlock(t *testing.T) {
	now := epoch
	p, l := newPool(1<<30, func() time.Time { return now })
	cheap := spend(8*141, l.mint()) // 8 sat/vB
	add(t, p, l, cheap)
	p.cfg.MaxBytes = p.Stats().Usage
	add(t, p, l, spend(9000, l.mint()))
	after := func(wait time.Duration, want int64) {
		t.Helper()
		if now = now.Add(wait); p.MinFeeRate() != want {
			t.Errorf("the floor is %d, want %d", p.MinFeeRate(), want)
		}
	}
	after(24*time.Hour, 8100)
	refuses(t, p, l, cheap, "mempool min fee not met")
	p.Confirm(&source.Block{})
	after(12*time.Hour, 4050)
	after(-time.Hour, 4050)
	p.cfg.MaxBytes *= 3
	after(7*time.Hour, 2025)
	p.cfg.MaxBytes *= 2
	after(6*time.Hour, 506)
	after(24*time.Hour, MinFeeRate)
}

func TestSignaturesAreChecked(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	key, _ := btcec.PrivKeyFromBytes([]byte{1})
	script, err := txscript.PayToTaprootScript(txscript.ComputeTaprootKeyNoScript(key.PubKey()))
	if err != nil {
		t.Fatal(err)
	}
	coins := []regtest.Coin{l.mint(), l.mint()}
	l.coins[coins[1].OutPoint].PkScript = script
	msg, fetcher := spend(1000, coins...), txscript.NewMultiPrevOutFetcher(nil)
	for _, coin := range coins {
		fetcher.AddPrevOut(coin.OutPoint, &l.coins[coin.OutPoint].TxOut)
	}
	msg.TxIn[1].Witness, err = txscript.TaprootWitnessSignature(msg, txscript.NewTxSigHashes(msg, fetcher), 1, coinValue, script, txscript.SigHashDefault, key)
	if err != nil {
		t.Fatal(err)
	}
	forged := msg.Copy()
	forged.TxOut[0].Value--
	if kind := refuses(t, p, l, forged, "input 1"); kind != Invalid {
		t.Errorf("a forgery is of kind %d", kind)
	}
	add(t, p, l, msg)
}

// Check and Admit run under the node's writer lock, and Verify between them does not.
func TestOnlyVerifyRunsScripts(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	coin := l.mint()
	msg := spend(1000, coin)
	witness := msg.TxIn[0].Witness
	spoiled := wire.TxWitness{make([]byte, len(witness[0]))}
	s, err := NewSubmission(msg)
	if msg.TxIn[0].Witness = spoiled; err != nil || p.Check(l, s) != nil || KindOf(p.Verify(s)) != Invalid {
		t.Fatalf("only Verify should have refused it (%v)", err)
	}
	if msg.TxIn[0].Witness = witness; p.Verify(s) != nil {
		t.Fatal("Verify refused it")
	}
	msg.TxIn[0].Witness = spoiled

	if _, err := p.Admit(&coinChain{height: l.height}, s); KindOf(err) != MissingInputs {
		t.Errorf("after a block spent its coin: %v", err)
	}
	if _, err := p.Admit(l, s); err != nil {
		t.Errorf("Admit ran the scripts again: %v", err)
	}
}

type countingChain struct {
	*coinChain
	lookups int
}

func (c *countingChain) Coin(out wire.OutPoint) (*Coin, error) {
	c.lookups++
	return c.coinChain.Coin(out)
}

func TestAnOrphanCostsFewLookups(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	msg := spend(1000, regtest.Coin{OutPoint: wire.OutPoint{Hash: chainhash.Hash{9}}, Amount: coinValue, Owner: owner})
	msg.TxOut = slices.Repeat([]*wire.TxOut{{PkScript: []byte{txscript.OP_RETURN}}}, 9000)
	s, err := NewSubmission(msg)
	if err != nil {
		t.Fatal(err)
	}
	chain := &countingChain{coinChain: l}
	if err := p.Check(chain, s); KindOf(err) != MissingInputs || chain.lookups > 1+maxProbes {
		t.Errorf("got %v after %d look-ups", err, chain.lookups)
	}
}

// The file may be from a run with other rules, or hold more of a family than the pool would take.
func TestWhatIsRestoredMayBeNonStandardButIsWithinTheLimits(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	dusty := spend(1000, l.mint())
	dusty.TxOut[0].Value = 1
	saved := []Saved{{ID: dusty.TxHash(), Msg: dusty, Time: time.Now()}}
	for coin := l.mint(); len(saved) < MaxCluster+2; {
		msg := spend(0, coin)
		msg.TxOut[0].Value, msg.TxOut[1].Value = coin.Amount-1000, 1000
		saved, coin = append(saved, Saved{ID: msg.TxHash(), Msg: msg, Time: time.Now()}), output(msg, 0)
	}
	if _, gone, err := p.Restore(l, saved); err != nil || !slices.Equal(gone, saved[MaxCluster+1:]) {
		t.Errorf("%d are gone, with %v", len(gone), err)
	}
}
