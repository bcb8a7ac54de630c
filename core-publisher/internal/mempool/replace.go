package mempool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/btcutil/v2"
)

// packageFailed starts Core's reasons for refusing a replacement by a package.
const packageFailed = "package RBF failed: "

// findReplaced fills in all that the newcomers would evict, and applies the rules of full RBF on
// their shape and their fees, to them as one.
func (p *Pool) findReplaced(a *admission, s *Submission) error {
	rivals := make([][]*Entry, len(a.entering))
	for i, e := range a.entering {
		if rivals[i] = p.graph.conflicts(e.Tx); a.sibling != nil {
			rivals[i] = append(rivals[i], a.sibling)
		}
		a.conflicts.add(rivals[i]...)
	}
	switch {
	case len(a.conflicts.list) == 0:
		return nil
	case s.origin != fromSender:
		return refuse(Policy, "txn-mempool-conflict")
	case len(a.entering) > 2:
		return refuse(Policy, packageFailed+"package must be 1-parent-1-child")
	case len(a.entering) == 2 && len(p.graph.Parents(a.entering[0].Tx))+len(p.graph.Parents(a.entering[1].Tx)) > 0:
		return refuse(Policy, packageFailed+"new transaction cannot have mempool ancestors")
	}

	var touched entrySet
	families := 0
	for _, rival := range a.conflicts.list {
		if touched.has[rival] {
			continue
		}
		if families++; families > maxConflicts {
			const tooMany = "too many potential replacements"
			return a.refuse(Policy, tooMany, tooMany, fmt.Sprintf("it conflicts with over %d families", maxConflicts))
		}
		touched.add(p.graph.clusters(rival)...)
	}
	a.replacer = map[*Entry]*Entry{}
	for i, e := range a.entering {
		for _, old := range p.graph.Descendants(rivals[i]...) {
			if !a.replaced.has[old] {
				a.replaced.add(old)
				a.replacer[old] = e
			}
		}
	}
	return a.checkFees()
}

// checkParentsStay refuses a newcomer that would evict its own parent.
func (p *Pool) checkParentsStay(a admission) error {
	for _, e := range a.entering {
		for _, parent := range p.graph.Parents(e.Tx) {
			if a.replaced.has[parent] {
				return refuse(Policy, "bad-txns-spends-conflicting-tx, %s spends conflicting transaction %s", e.Tx.ID, parent.Tx.ID)
			}
		}
	}
	return nil
}

func (a admission) checkFees() error {
	insufficient := func(what string, paid, due int64) error {
		return a.refuse(LowFee, "insufficient fee", "insufficient anti-DoS fees", fmt.Sprintf("%s; %s < %s", what, bitcoins(paid), bitcoins(due)))
	}
	paid := totalRate(a.entering)
	oldFees, relayFee := totalRate(a.replaced.list).fee, feeAt(MinFeeRate, paid.size)
	switch {
	case paid.fee < oldFees:
		return insufficient("less fees than conflicting txs", paid.fee, oldFees)
	case paid.fee-oldFees < relayFee:
		return insufficient("not enough additional fees to relay", paid.fee-oldFees, relayFee)
	case len(a.entering) > 1 && paid.compare(a.entering[0].rate()) <= 0:
		return refuse(LowFee, packageFailed+"package feerate is less than or equal to parent feerate")
	}
	return nil
}

// refuse words a replacement's refusal. Core has one name for the rule alone, and one in a package.
func (a admission) refuse(kind Kind, rule, ruleInPackage, detail string) error {
	switch {
	case len(a.entering) > 1:
		rule = packageFailed + ruleInPackage
	case a.sibling != nil:
		rule += " (including sibling eviction)"
	}
	return refuse(kind, "%s, rejecting replacement %s, %s", rule, a.entering[len(a.entering)-1].Tx.ID, detail)
}

// checkDiagram refuses a replacement after which a block of some size would earn less. family is
// the entries that the newcomers would be joined to.
func (p *Pool) checkDiagram(a admission, family []*Entry) error {
	if len(a.conflicts.list) == 0 {
		return nil
	}
	before := p.graph.clusters(slices.Concat(a.conflicts.list, family)...)
	after := slices.DeleteFunc(slices.Concat(before, a.entering), func(e *Entry) bool { return a.replaced.has[e] })
	if diagramOf(after).covers(diagramOf(before)) {
		return nil
	}
	const worse = "insufficient feerate: does not improve feerate diagram"
	if len(a.entering) > 1 {
		return refuse(LowFee, packageFailed+worse)
	}
	return refuse(LowFee, "replacement-failed, "+worse)
}

// bitcoins formats an amount as Core's messages do: two decimals or more.
func bitcoins(sats int64) string {
	text := fmt.Sprintf("%d.%08d", sats/btcutil.SatoshiPerBitcoin, sats%btcutil.SatoshiPerBitcoin)
	for range 6 {
		text = strings.TrimSuffix(text, "0")
	}
	return text
}
