package mempool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/btcutil/v2"
)

// findReplaced fills in all that the newcomers would evict, and returns their direct conflicts.
// The last newcomer's siblings count among those.
func (p *Pool) findReplaced(a *admission, siblings []*Entry) ([]*Entry, error) {
	var conflicts, touched entrySet
	families := 0
	a.replacer = map[*Entry]*Entry{}
	for i, e := range a.entering {
		rivals := p.graph.conflicts(e.Tx)
		if i == len(a.entering)-1 {
			rivals = append(rivals, siblings...)
		}
		for _, rival := range rivals {
			if conflicts.add(rival); touched.has[rival] {
				continue
			}
			if families++; families > maxConflicts {
				return nil, refuse(Policy, "too many potential replacements, rejecting replacement %s; it conflicts with over %d families", e.Tx.ID, maxConflicts)
			}
			touched.add(p.graph.clusters(rival)...)
		}
		for _, old := range p.graph.Descendants(rivals...) {
			if !a.replaced.has[old] {
				a.replaced.add(old)
				a.replacer[old] = e
			}
		}
	}
	for _, e := range a.entering {
		for _, parent := range p.graph.Parents(e.Tx) {
			if a.replaced.has[parent] {
				return nil, refuse(Policy, "bad-txns-spends-conflicting-tx, %s spends conflicting transaction %s", e.Tx.ID, parent.Tx.ID)
			}
		}
	}
	return conflicts.list, nil
}

// checkReplacement applies the fee rules of full RBF to the newcomers as one. family is the
// entries that they would be joined to.
func (p *Pool) checkReplacement(a admission, conflicts, family []*Entry) error {
	const insufficient = "insufficient fee, rejecting replacement %s, %s; %s < %s"
	id, paid := a.entering[len(a.entering)-1].Tx.ID, totalRate(a.entering)
	oldFees, relayFee := totalRate(a.replaced.list).fee, feeAt(MinFeeRate, paid.vsize)
	switch {
	case paid.fee < oldFees:
		return refuse(LowFee, insufficient, id, "less fees than conflicting txs", bitcoins(paid.fee), bitcoins(oldFees))
	case paid.fee-oldFees < relayFee:
		return refuse(LowFee, insufficient, id, "not enough additional fees to relay", bitcoins(paid.fee-oldFees), bitcoins(relayFee))
	}

	// Core 30 asks for a higher rate than each conflict's, and Core 31 for a better diagram.
	// The network has both, so either will do.
	better := slices.IndexFunc(conflicts, func(old *Entry) bool { return paid.compare(old.rate()) <= 0 })
	if better < 0 {
		return nil
	}
	before := p.graph.clusters(slices.Concat(conflicts, family)...)
	after := slices.DeleteFunc(slices.Concat(before, a.entering), func(e *Entry) bool { return a.replaced.has[e] })
	if !diagramOf(after).covers(diagramOf(before)) {
		return refuse(LowFee, "insufficient fee, rejecting replacement %s, its fee rate is not above that of %s, and it does not improve the feerate diagram", id, conflicts[better].Tx.ID)
	}
	return nil
}

// bitcoins formats an amount as Core's messages do: two decimals or more.
func bitcoins(sats int64) string {
	text := fmt.Sprintf("%d.%08d", sats/btcutil.SatoshiPerBitcoin, sats%btcutil.SatoshiPerBitcoin)
	for range 6 {
		text = strings.TrimSuffix(text, "0")
	}
	return text
}
