package mempool

import (
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/wire/v2"
)

// The limits are Core's.
const (
	// MinFeeRate is the lowest that the floor goes, in satoshis per 1,000 virtual bytes.
	// A replacement pays it on top of the fees that it evicts.
	MinFeeRate = 100
	// MaxCluster is how many transactions may be joined by spending. With MaxClusterVSize, which
	// limits their inputs and outputs, it bounds every walk.
	MaxCluster = 64
	// MaxClusterVSize is how many virtual bytes may be joined by spending, before any rounding.
	MaxClusterVSize = 101_000

	minStrippedSize = 65
	maxSigOpCost    = 16_000
	sigOpWeight     = 20  // what a unit of signature cost counts for
	maxConflicts    = 100 // clusters

	trucVersion       = 3
	maxTrucVSize      = 10_000
	maxTrucChildVSize = 1000
)

// checkForm applies the rules that need nothing but the transaction, after those of NewSubmission.
func (p *Pool) checkForm(c *candidate) error {
	switch {
	case c.nonStandard != nil && !p.cfg.AcceptNonStandard && !c.restored:
		return c.nonStandard
	case c.MsgTx().SerializeSizeStripped() < minStrippedSize:
		return refuse(Policy, "tx-size-small")
	}
	return nil
}

func vsizeOf(weight int64) int64 {
	return (weight + blockchain.WitnessScaleFactor - 1) / blockchain.WitnessScaleFactor
}

// feeAt is what vsize costs at a rate per 1,000 virtual bytes, rounded up.
func feeAt(rate, vsize int64) int64 { return (rate*vsize + 999) / 1000 }

// parentsAmong returns a newcomer's parents, in the pool and among those that enter with it.
func (p *Pool) parentsAmong(e *Entry, entering []*Entry) []*Entry {
	parents := p.graph.Parents(e.Tx)
	for _, other := range entering {
		if spendsFrom(e.Tx.Msg, other.Tx.ID) {
			parents = append(parents, other)
		}
	}
	return parents
}

// checkVersion3 applies BIP 431, and with mayEvict returns the sibling to be replaced, if any.
func (p *Pool) checkVersion3(entering []*Entry, mayEvict bool) (sibling *Entry, err error) {
	isTruc := func(e *Entry) bool { return e.Tx.Msg.Version == trucVersion }
	for _, e := range entering {
		parents, broken := p.parentsAmong(e, entering), ""
		switch {
		case slices.ContainsFunc(parents, func(parent *Entry) bool { return isTruc(parent) != isTruc(e) }):
			broken = "and its unconfirmed parents must all be of version 3, or none"
		case !isTruc(e):
			continue
		case e.VSize > maxTrucVSize:
			broken = "is too big"
		case len(parents) == 0:
			continue
		case len(parents) > 1 || len(p.parentsAmong(parents[0], entering)) > 0:
			broken = "would have too many ancestors"
		case e.VSize > maxTrucChildVSize:
			broken = "is too big for a child"
		default:
			// A reorg can leave several descendants. As in Core, replacing one of them is then
			// enough, but none gives way unless it conflicts.
			others, conflicts := p.graph.Descendants(parents[0])[1:], p.graph.conflicts(e.Tx)
			if len(others) == 0 || slices.ContainsFunc(others, func(other *Entry) bool { return slices.Contains(conflicts, other) }) {
				continue
			}
			if mayEvict && len(others) == 1 && len(p.graph.Parents(others[0].Tx)) == 1 {
				return others[0], nil
			}
			broken = "would exceed its parent's descendant count limit"
		}
		return nil, refuse(Policy, "TRUC-violation, %s %s", e.Tx.ID, broken)
	}
	return nil, nil
}

// joined returns the cluster of some related entries, counting only relatives that pass a test, if
// it is within the limits. It stops at them, since one transaction can touch thousands of clusters.
func (p *Pool) joined(entries []*Entry, counts func(*Entry) bool) (cluster []*Entry, fits bool) {
	var found entrySet
	found.add(entries...)
	var weight int64
	for i := 0; i < len(found.list); i++ {
		e := found.list[i]
		if weight += e.adjustedWeight(); i >= MaxCluster || weight > MaxClusterVSize*blockchain.WitnessScaleFactor {
			return nil, false
		}
		found.add(slices.DeleteFunc(p.graph.relatives(e.Tx), func(r *Entry) bool { return !counts(r) })...)
	}
	return found.list, true
}

// checkCluster returns the entries that the newcomers would be joined to, once the replaced are gone.
func (p *Pool) checkCluster(a admission, s *Submission) ([]*Entry, error) {
	cluster, fits := p.joined(a.entering, func(e *Entry) bool {
		// What was waiting in the pool must not keep its own parent out. Reorganize cuts it later.
		return !a.replaced.has[e] && (s.returned == nil || s.returned.has[e])
	})
	if !fits {
		return nil, refuse(Policy, "too-large-cluster, over %d unconfirmed transactions or %d virtual bytes would be joined", MaxCluster, MaxClusterVSize)
	}
	return cluster[len(a.entering):], nil
}

// memoryUsage estimates what an entry costs: its bytes, and the structures and index rows around them.
func memoryUsage(msg *wire.MsgTx, prevouts []wire.TxOut) int64 {
	const perTx, perInput, perOutput = 400, 300, 50
	usage := perTx + msg.SerializeSize() + perInput*len(msg.TxIn) + perOutput*len(msg.TxOut)
	for _, prevout := range prevouts {
		usage += len(prevout.PkScript)
	}
	return int64(usage)
}
