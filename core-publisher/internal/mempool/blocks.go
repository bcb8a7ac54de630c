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

// Reorganize repairs the pool once chain has lost blocks. It is given their transactions that chain
// does not hold, oldest first. Each of returning enters if it can, however low its fee. The rest,
// and the lost, take their descendants with them.
func (p *Pool) Reorganize(chain Chain, returning, lost []*source.Tx) (step source.Step, err error) {
	reorged := source.Left{Reason: source.Reorged}
	var returned entrySet
	for i, tx := range slices.Concat(returning, lost) {
		if i < len(returning) {
			entered, err := p.readmit(chain, tx.Msg, &returned)
			if err == nil {
				returned.add(p.Entry(tx.ID))
				step = append(step, entered...)
				continue
			}
			if !isRefusal(err) {
				return nil, err
			}
		}
		step = append(step, p.evict(p.graph.Children(tx), reorged)...)
	}
	step = append(step, p.evict(p.overflow(returned), reorged)...)

	var premature []*Entry
	for _, e := range p.filter(func(e *Entry) bool { return e.tipBound }) {
		if _, err := p.spendableCoins(chain, e.Tx.Msg, nil); isRefusal(err) {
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

func (p *Pool) readmit(chain Chain, msg *wire.MsgTx, returned *entrySet) (source.Step, error) {
	s, err := NewSubmission(msg)
	if err != nil {
		return nil, err
	}
	s.origin, s.returned = fromBlock, returned
	return p.Admit(chain, s)
}

// overflow returns what must leave so that the clusters that a reorg has joined are within their
// limits again. As in Core, what a miner would take first stays.
func (p *Pool) overflow(returned entrySet) (cut []*Entry) {
	var seen entrySet
	for _, e := range returned.list {
		if seen.has[e] {
			continue
		}
		cluster, fits := p.joined([]*Entry{e}, func(*Entry) bool { return true })
		if !fits {
			cluster = p.graph.clusters(e)
			kept := map[*Entry]bool{}
			isKept := func(e *Entry) bool { return kept[e] }
			for _, next := range p.miningOrder(cluster, returned) {
				if !slices.ContainsFunc(p.graph.Parents(next.Tx), func(parent *Entry) bool { return !kept[parent] }) {
					_, kept[next] = p.joined([]*Entry{next}, isKept)
				}
				if !kept[next] {
					cut = append(cut, next)
				}
			}
		}
		seen.add(cluster...)
	}
	return cut
}

// miningOrder sorts a cluster that is too large for chunksOf. What returned and what had waited are
// each within the limits, so it merges their chunks, and lets no entry pass its parents.
func (p *Pool) miningOrder(cluster []*Entry, returned entrySet) (order []*Entry) {
	rates := map[*Entry]feeRate{}
	for _, isBack := range []bool{true, false} {
		side := slices.DeleteFunc(slices.Clone(cluster), func(e *Entry) bool { return returned.has[e] != isBack })
		for _, c := range chunksOf(side) {
			for _, e := range c.entries {
				rate := c.rate
				for _, parent := range p.graph.Parents(e.Tx) {
					rate = slices.MinFunc([]feeRate{rate, rates[parent]}, feeRate.compare)
				}
				order, rates[e] = append(order, e), rate
			}
		}
	}
	slices.SortStableFunc(order, func(a, b *Entry) int { return rates[b].compare(rates[a]) })
	return order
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
