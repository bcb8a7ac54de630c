package mempool

import (
	"bytes"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// feeBounds is in satoshis per 1,000 virtual bytes. A zero max is no limit.
type feeBounds struct{ min, max int64 }

// Add admits a transaction, which the pool then keeps. One that is already there, or is refused,
// changes nothing. maxFeeRate is the sender's guard against a mistake, in satoshis per 1,000
// virtual bytes; zero is none.
func (p *Pool) Add(chain Chain, msg *wire.MsgTx, maxFeeRate int64) (source.Step, error) {
	tx := btcutil.NewTx(msg)
	if p.Entry(*tx.Hash()) != nil {
		return nil, nil
	}
	e, replaced, err := p.check(chain, tx, feeBounds{MinFeeRate, maxFeeRate})
	if errors.Is(err, ErrMissingInputs) {
		err = explainMissing(chain, *tx.Hash(), len(msg.TxOut))
	}
	if err != nil {
		return nil, err
	}
	p.unlink(replaced...)
	p.link(e)
	trimmed := p.trim()
	if i := slices.Index(trimmed, e); i >= 0 {
		p.link(append(slices.Delete(trimmed, i, i+1), replaced...)...)
		return nil, Refusal("mempool full")
	}
	return p.announceEntered(e, replaced, trimmed), nil
}

func (p *Pool) announceEntered(e *Entry, replaced, trimmed []*Entry) source.Step {
	slices.SortFunc(replaced, func(a, b *Entry) int { return bytes.Compare(a.Tx.ID[:], b.Tx.ID[:]) })
	step := p.announceLeft(replaced, source.Left{Reason: source.Replaced, ReplacedBy: e.Tx.ID})
	step = append(step, p.announceLeft(trimmed, source.Left{Reason: source.FullPool})...)
	p.sequence++
	e.Sequence = p.sequence // later than all others, as before, so the queue's order holds
	return append(step, e.Entered)
}

// check applies every rule but the pool's size, the cheap ones first. It returns the entry, and
// those that it replaces.
func (p *Pool) check(chain Chain, tx *btcutil.Tx, fees feeBounds) (*Entry, []*Entry, error) {
	if err := checkForm(tx); err != nil {
		return nil, nil, err
	}
	coins, err := p.findCoins(chain, tx.MsgTx())
	if err != nil {
		return nil, nil, err
	}
	if err := p.checkTiming(chain, tx.MsgTx(), coins); err != nil {
		return nil, nil, err
	}
	e, view := p.newEntry(chain, tx, coins), viewOf(tx.MsgTx(), coins)
	if e.Fee, err = blockchain.CheckTransactionInputs(tx, int32(e.Height+1), view, p.cfg.Params); err != nil {
		return nil, nil, brokenRule(err)
	}
	if e.sigOps, err = blockchain.GetSigOpCost(tx, false, view, true, true); err != nil {
		return nil, nil, brokenRule(err)
	}
	switch {
	case e.sigOps > maxSigOpCost:
		return nil, nil, refuse("bad-txns-too-many-sigops, %d", e.sigOps)
	case e.Fee < feeAt(fees.min, e.VSize):
		return nil, nil, refuse("min relay fee not met, %d < %d", e.Fee, feeAt(fees.min, e.VSize))
	case fees.max > 0 && e.rate().compare(feeRate{fees.max, 1000}) > 0:
		return nil, nil, ErrFeeTooHigh
	}
	replaced, err := p.checkReplacement(e)
	if err != nil {
		return nil, nil, err
	}
	if err := p.checkCluster(e, replaced); err != nil {
		return nil, nil, err
	}
	err = blockchain.ValidateTransactionScripts(tx, view, txscript.StandardVerifyFlags, p.cfg.SigCache, txscript.NewHashCache(1))
	if err != nil {
		return nil, nil, brokenRule(err)
	}
	return e, replaced.list, nil
}

func (p *Pool) newEntry(chain Chain, tx *btcutil.Tx, coins []Coin) *Entry {
	prevouts := make([]wire.TxOut, len(coins))
	for i, coin := range coins {
		prevouts[i] = coin.TxOut
	}
	weight := blockchain.GetTransactionWeight(tx)
	return &Entry{
		Entered: source.Entered{
			Tx:       &source.Tx{ID: *tx.Hash(), Msg: tx.MsgTx(), Prevouts: prevouts},
			Time:     p.cfg.Now(),
			Sequence: p.sequence + 1,
		},
		Weight:   weight,
		VSize:    (weight + blockchain.WitnessScaleFactor - 1) / blockchain.WitnessScaleFactor,
		Height:   chain.Height(),
		usage:    memoryUsage(tx.MsgTx(), prevouts),
		tipBound: isTipBound(tx.MsgTx(), coins),
	}
}
