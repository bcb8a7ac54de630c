package mempool

import (
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// Confirm removes what a newly connected block holds, and what it conflicts with.
func (p *Pool) Confirm(block *source.Block) (step source.Step) {
	p.releaseFloor()
	for _, tx := range block.Txs {
		if e := p.Entry(tx.ID); e != nil {
			p.unlink(e)
			step = append(step, p.announceLeft([]*Entry{e}, source.Left{Reason: source.Mined, Block: block.Ref})...)
		}
		step = append(step, p.evict(p.graph.conflicts(tx), source.Left{Reason: source.BlockConflict, Block: block.Ref})...)
	}
	return step
}

// Reorganize repairs the pool once chain has lost blocks. unconfirmed is their transactions that
// chain does not hold, oldest first. With readmit, each returns if it can, whatever its fee.
// The rest take their descendants with them.
func (p *Pool) Reorganize(chain Chain, unconfirmed []*source.Tx, readmit bool) (step source.Step, err error) {
	reorged := source.Left{Reason: source.Reorged}
	for _, tx := range unconfirmed {
		if readmit {
			entered, err := p.readmit(chain, tx.Msg)
			if err == nil {
				step = append(step, entered...)
				continue
			}
			if !isRefusal(err) {
				return nil, err
			}
		}
		step = append(step, p.evict(p.graph.Children(tx), reorged)...)
	}

	var premature []*Entry
	for _, e := range p.filter(func(e *Entry) bool { return e.tipBound }) {
		coins, err := p.findCoins(chain, e.Tx.Msg, nil)
		if err == nil {
			err = p.checkTiming(chain, e.Tx.Msg, coins)
		}
		if isRefusal(err) {
			premature = append(premature, e)
		} else if err != nil {
			return nil, err
		}
	}
	step = append(step, p.evict(premature, reorged)...)
	trimmed, best := p.trim()
	p.raiseFloor(best)
	return append(step, p.announceLeft(trimmed, source.Left{Reason: source.FullPool})...), nil
}

func (p *Pool) readmit(chain Chain, msg *wire.MsgTx) (source.Step, error) {
	s, err := NewSubmission(msg)
	if err != nil {
		return nil, err
	}
	s.origin = fromBlock
	return p.Admit(chain, s)
}

// Select picks transactions for a block: the best fee rates first, each after its ancestors.
func (p *Pool) Select(maxWeight int64, maxSigOps int) (txs []*wire.MsgTx, fees int64) {
	entries := p.filter(func(*Entry) bool { return true })
	slices.SortStableFunc(entries, func(a, b *Entry) int { return b.rate().compare(a.rate()) })
	chosen := map[*Entry]bool{}
	for _, e := range entries {
		var needed entrySet
		p.graph.addParentsFirst(&needed, e, chosen)
		weight, sigOps := maxWeight, maxSigOps
		for _, n := range needed.list {
			weight -= n.Weight
			sigOps -= n.sigOps
		}
		if weight < 0 || sigOps < 0 {
			continue
		}
		maxWeight, maxSigOps = weight, sigOps
		for _, n := range needed.list {
			chosen[n] = true
			txs, fees = append(txs, n.Tx.Msg), fees+n.Fee
		}
	}
	return txs, fees
}
