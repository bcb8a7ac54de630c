package mempool

import (
	"bytes"
	"container/heap"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// admission is a change that has passed the rules, and has not been made.
type admission struct {
	entering []*Entry // the child last
	// conflicts is what they replace directly. replaced adds the descendants.
	conflicts, replaced entrySet
	// sibling is the conflict that shares only a parent of version 3, if any.
	sibling *Entry
	// replacer names the newcomer that each of replaced gives way to.
	replacer map[*Entry]*Entry
}

// Check applies every rule but the scripts and the pool's size, and changes nothing. It spares
// Verify the transactions that would be refused anyway.
func (p *Pool) Check(chain Chain, s *Submission) error {
	_, err := p.plan(chain, s)
	return err
}

// Admit applies every rule, and adds all of the submission that the pool lacks. A refusal changes
// nothing.
func (p *Pool) Admit(chain Chain, s *Submission) (source.Step, error) {
	a, err := p.plan(chain, s)
	if err == nil {
		err = p.Verify(s)
	}
	if err != nil {
		return nil, err
	}
	p.unlink(a.replaced.list...)
	p.link(a.entering...)
	if s.origin == fromBlock { // Reorganize trims, once the children are back too
		return p.announce(a, nil), nil
	}
	trimmed, best := p.trim()
	isNew := func(e *Entry) bool { return slices.Contains(a.entering, e) }
	if slices.ContainsFunc(trimmed, isNew) {
		p.link(trimmed...)
		p.unlink(a.entering...)
		p.link(a.replaced.list...)
		return nil, blame(a.entering[len(a.entering)-1].Tx.ID, errFull)
	}
	p.raiseFloor(best)
	return p.announce(a, trimmed), nil
}

func (p *Pool) announce(a admission, trimmed []*Entry) (step source.Step) {
	slices.SortFunc(a.replaced.list, func(a, b *Entry) int { return bytes.Compare(a.Tx.ID[:], b.Tx.ID[:]) })
	for _, e := range a.replaced.list {
		step = append(step, p.announceLeft([]*Entry{e}, source.Left{Reason: source.Replaced, ReplacedBy: a.replacer[e].Tx.ID})...)
	}
	step = append(step, p.announceLeft(trimmed, source.Left{Reason: source.FullPool})...)
	for _, e := range a.entering {
		p.sequence++
		e.Sequence = p.sequence // it breaks ties in the queue
		heap.Fix(&p.queue, e.slot)
		step = append(step, e.Entered)
	}
	return step
}

// plan works out what a submission would change, with the rules in Core's order.
func (p *Pool) plan(chain Chain, s *Submission) (a admission, err error) {
	lacking := slices.DeleteFunc(slices.Clone(s.txs), func(c *candidate) bool { return p.Entry(*c.Hash()) != nil })
	for _, c := range lacking {
		e, err := p.newEntry(chain, c, a.entering)
		if errors.Is(err, ErrMissingInputs) {
			err = explainMissing(chain, *c.Hash(), len(c.MsgTx().TxOut))
		}
		if err == nil && len(lacking) > 1 { // a breach that needs no other member is this one's fault
			_, err = p.checkVersion3([]*Entry{e}, false)
		}
		if err != nil {
			return a, blame(*c.Hash(), err)
		}
		a.entering = append(a.entering, e)
	}
	if len(a.entering) == 0 {
		return a, nil
	}
	if s.origin != fromBlock {
		if a.sibling, err = p.checkFloorAndVersion3(a.entering); err != nil {
			return a, err
		}
	}
	if err := p.findReplaced(&a, s); err != nil {
		return a, err
	}
	family, err := p.checkCluster(a, s)
	if err != nil {
		return a, err
	}
	if err := p.checkDiagram(a, family); err != nil {
		return a, err
	}
	if err := p.checkParentsStay(a); err != nil {
		return a, err
	}
	for _, e := range a.entering {
		// The most that it may pay is rounded up, and goes by its plain size.
		if s.MaxFeeRate > 0 && e.Fee > 0 && (feeRate{e.Fee - 1, vsizeOf(e.Weight)}).compare(feeRate{s.MaxFeeRate, 1000}) >= 0 {
			return a, blame(e.Tx.ID, ErrFeeTooHigh)
		}
	}
	if s.origin == fromBlock {
		return a, nil
	}
	if !p.cfg.AcceptNonStandard {
		if err := p.checkDustSpent(a.entering); err != nil {
			return a, err
		}
	}
	// Parents may not pay for their child, which a miner could leave behind.
	return a, p.checkFloor(a.entering[len(a.entering)-1:])
}

// checkFloorAndVersion3 takes the two rules in Core's order, which is another for a package.
func (p *Pool) checkFloorAndVersion3(entering []*Entry) (sibling *Entry, err error) {
	if len(entering) == 1 {
		if err := p.checkFloor(entering); err != nil {
			return nil, err
		}
		return p.checkVersion3(entering, true)
	}
	if _, err := p.checkVersion3(entering, false); err != nil {
		return nil, err
	}
	return nil, p.checkFloor(entering)
}

// newEntry applies the rules on one transaction, whose inputs may be outputs of the newcomers before it.
func (p *Pool) newEntry(chain Chain, c *candidate, before []*Entry) (*Entry, error) {
	msg := c.MsgTx()
	if err := p.checkForm(c); err != nil {
		return nil, err
	}
	coins, err := p.spendableCoins(chain, msg, before)
	if err != nil {
		return nil, err
	}
	c.prevouts = make([]wire.TxOut, len(coins))
	for i, coin := range coins {
		c.prevouts[i] = coin.TxOut
	}
	weight, view := blockchain.GetTransactionWeight(c.Tx), viewOf(msg, coins)
	e := &Entry{
		Entered: source.Entered{
			Tx:       &source.Tx{ID: *c.Hash(), Msg: msg, Prevouts: c.prevouts},
			Time:     p.cfg.Now(),
			Sequence: p.sequence + 1 + uint64(len(before)),
		},
		Weight:   weight,
		dust:     c.dust,
		Height:   chain.Height(),
		usage:    memoryUsage(msg, c.prevouts),
		tipBound: isTipBound(msg, coins),
	}
	if !c.arrived.IsZero() && c.arrived.Before(e.Time) {
		e.Time = c.arrived
	}
	if e.Fee, err = blockchain.CheckTransactionInputs(c.Tx, int32(e.Height+1), view, p.cfg.Params); err != nil {
		return nil, brokenRule(err)
	}
	if !p.cfg.AcceptNonStandard && !c.restored {
		if err := checkStandardSpend(e); err != nil {
			return nil, err
		}
	}
	if e.sigOps, err = blockchain.GetSigOpCost(c.Tx, false, view, true, true); err != nil {
		return nil, brokenRule(err)
	}
	if e.sigOps > maxSigOpCost {
		return nil, refuse(Policy, "bad-txns-too-many-sigops, %d", e.sigOps)
	}
	e.VSize = vsizeOf(e.adjustedWeight())
	return e, nil
}
