package mempool

import (
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/txscript/v2"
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
	// MaxClusterVSize is how many virtual bytes may be joined by spending.
	MaxClusterVSize = 101_000

	maxVersion      = 3
	maxWeight       = 400_000
	minStrippedSize = 65
	maxScriptSig    = 1650
	maxSigOpCost    = 16_000
	maxConflicts    = 100 // clusters

	trucVersion       = 3
	maxTrucVSize      = 10_000
	maxTrucChildVSize = 1000
)

// checkForm applies the rules that need nothing but the transaction.
func checkForm(tx *btcutil.Tx) error {
	msg := tx.MsgTx()
	if err := blockchain.CheckTransactionSanity(tx); err != nil {
		return brokenRule(err)
	}
	switch {
	case blockchain.IsCoinBase(tx):
		return refuse(Invalid, "coinbase")
	case msg.Version < 1 || msg.Version > maxVersion:
		return refuse(Policy, "version")
	case blockchain.GetTransactionWeight(tx) > maxWeight:
		return refuse(Policy, "tx-size")
	case msg.SerializeSizeStripped() < minStrippedSize:
		return refuse(Policy, "tx-size-small")
	}
	for _, in := range msg.TxIn {
		if len(in.SignatureScript) > maxScriptSig {
			return refuse(Policy, "scriptsig-size")
		}
		if !txscript.IsPushOnlyScript(in.SignatureScript) {
			return refuse(Policy, "scriptsig-not-pushonly")
		}
	}
	return nil
}

// feeAt is what vsize costs at a rate per 1,000 virtual bytes, rounded up.
func feeAt(rate, vsize int64) int64 { return (rate*vsize + 999) / 1000 }

// checkVersion3 applies BIP 431, and returns the siblings that the last newcomer must replace.
// Leniency would have a price here: a child that the network refuses could evict one that it keeps.
func (p *Pool) checkVersion3(entering []*Entry) (siblings []*Entry, err error) {
	isTruc := func(e *Entry) bool { return e.Tx.Msg.Version == trucVersion }
	for i, e := range entering {
		parents := append(p.graph.Parents(e.Tx), entering[:i]...)
		broken := ""
		switch {
		case slices.ContainsFunc(parents, func(parent *Entry) bool { return isTruc(parent) != isTruc(e) }):
			broken = "and its unconfirmed parents must all be of version 3, or none"
		case !isTruc(e):
			continue
		case e.VSize > maxTrucVSize:
			broken = "is too big"
		case len(parents) == 0:
			continue
		case len(parents) > 1 || len(p.graph.Parents(parents[0].Tx)) > 0:
			broken = "would have too many ancestors"
		case e.VSize > maxTrucChildVSize:
			broken = "is too big for a child"
		}
		if broken != "" {
			return nil, refuse(Policy, "TRUC-violation, %s %s", e.Tx.ID, broken)
		}
		// A reorg can leave several children. As in Core, replacing one of them is then enough.
		children, conflicts := p.graph.Children(parents[0].Tx), p.graph.conflicts(e.Tx)
		if !slices.ContainsFunc(children, func(child *Entry) bool { return slices.Contains(conflicts, child) }) {
			siblings = children
		}
	}
	return siblings, nil
}

// checkCluster returns the entries that the newcomers would be joined to, once the replaced are
// gone. It stops at the limit, since one transaction can touch thousands of clusters.
func (p *Pool) checkCluster(a admission) ([]*Entry, error) {
	var cluster entrySet
	cluster.add(a.entering...)
	var vsize int64
	for i := 0; i < len(cluster.list); i++ {
		e := cluster.list[i]
		if vsize += e.VSize; i >= MaxCluster || vsize > MaxClusterVSize {
			return nil, refuse(Policy, "too-large-cluster, over %d unconfirmed transactions or %d virtual bytes would be joined", MaxCluster, MaxClusterVSize)
		}
		cluster.add(slices.DeleteFunc(p.graph.relatives(e.Tx), func(r *Entry) bool { return a.replaced.has[r] })...)
	}
	return cluster.list[len(a.entering):], nil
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
