package replica

import (
	"bytes"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// match is what a confirmed match has in common with its unconfirmed twin.
type match struct {
	tx   chainhash.Hash
	says string
}

func (m match) String() string { return fmt.Sprintf("%s, in %s", m.says, m.tx) }

// entry is a line of a replica. An unconfirmed one has no block.
type entry struct {
	match
	block chain.BlockRef
}

func (x entry) String() string {
	if x.block.Height == 0 {
		return fmt.Sprintf("%s, in unconfirmed %s", x.says, x.tx)
	}
	return fmt.Sprintf("%s, in %s of block %s", x.says, x.tx, x.block)
}

type entries map[entry]bool

func matchOf(e *pb.NodeEvent) (_ match, confirmed, ok bool) {
	switch body := e.Body.(type) {
	case *pb.NodeEvent_ScriptMatched:
		m := body.ScriptMatched
		return match{hash(m.Txid), fmt.Sprintf("script %x output=%t index=%d amount=%d coinbase=%t derived=%v fee=%d spent=%x:%d",
			m.Scripthash, m.IsOutput, m.Index, m.Amount, m.Coinbase, m.DescriptorMatches, m.GetFee(), m.SpentTxid, m.SpentVout)}, m.Confirmed, true
	case *pb.NodeEvent_OutpointSpent:
		m := body.OutpointSpent
		says := fmt.Sprintf("outpoint %s:%d vin=%d", hash(m.OutpointTxid), m.OutpointVout, m.SpendingVin)
		return match{hash(m.SpendingTxid), says}, m.Confirmed, true
	case *pb.NodeEvent_TxidMatched:
		return match{hash(body.TxidMatched.Txid), "txid"}, body.TxidMatched.Confirmed, true
	case *pb.NodeEvent_PrefixMatched:
		return prefixMatch(body.PrefixMatched), body.PrefixMatched.Confirmed, true
	case *pb.NodeEvent_SilentPaymentMatched:
		m := body.SilentPaymentMatched
		return match{hash(m.Txid), fmt.Sprintf("scan key %x vout=%d key=%x amount=%d tweak=%x k=%d label=%t/%d",
			m.ScanPubkey, m.Vout, m.OutputPubkey, m.Amount, m.Tweak, m.K, m.HasLabel, m.Label)}, m.Confirmed, true
	}
	return match{}, false, false
}

// prefixMatch leaves out the prevouts' scripts, which only the confirmed twin has.
func prefixMatch(m *pb.PrefixMatched) match {
	var tx wire.MsgTx
	_ = tx.Deserialize(bytes.NewReader(m.RawTx)) // A damaged one gets an id that the node does not have.
	says := fmt.Sprintf("prefix %x/%d wtxid=%s", m.Prefix.GetPrefix(), m.Prefix.GetBits(), tx.WitnessHash())
	for _, p := range m.MatchedPrevouts {
		says += fmt.Sprintf(" spends=%s:%d amount=%d", hash(p.OutpointTxid), p.OutpointVout, p.Amount)
	}
	return match{tx.TxHash(), says}
}
