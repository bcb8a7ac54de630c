package want

import (
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Paid is the unconfirmed match of an output.
func Paid(tx *regtest.Tx, vout uint32) *pb.ScriptMatched {
	out := tx.Msg.TxOut[vout]
	hash := chain.HashScript(out.PkScript)
	m := &pb.ScriptMatched{
		Scripthash: hash[:], Txid: ID(tx), IsOutput: true, Index: vout, Amount: uint64(out.Value), HasAmount: true,
	}
	if _, addresses, _, _ := txscript.ExtractPkScriptAddrs(out.PkScript, &chaincfg.RegressionNetParams); len(addresses) == 1 {
		m.Address = addresses[0].EncodeAddress()
	}
	return m
}

// Spent is the unconfirmed match of an input's script.
func Spent(tx *regtest.Tx, vin uint32) *pb.ScriptMatched {
	coin := tx.Inputs[vin]
	hash := coin.Owner.ScriptHash()
	return &pb.ScriptMatched{
		Scripthash: hash[:], Txid: ID(tx), Index: vin, Amount: uint64(coin.Amount), HasAmount: true, Address: coin.Owner.String(),
		SpentTxid: coin.OutPoint.Hash[:], SpentVout: coin.OutPoint.Index,
	}
}

// OutpointSpent is the unconfirmed match of an input's outpoint.
func OutpointSpent(tx *regtest.Tx, vin uint32) *pb.OutpointSpent {
	spent := tx.Inputs[vin].OutPoint
	return &pb.OutpointSpent{OutpointTxid: spent.Hash[:], OutpointVout: spent.Index, SpendingTxid: ID(tx), SpendingVin: vin}
}

// Seen is the unconfirmed match of a txid.
func Seen(tx *regtest.Tx) *pb.TxidMatched { return &pb.TxidMatched{Txid: ID(tx)} }

// Unconfirmed tells a lifecycle watch that the transaction's block is gone.
func Unconfirmed(tx *regtest.Tx, block chain.BlockRef) *pb.TxidUnconfirmed {
	return &pb.TxidUnconfirmed{Txid: ID(tx), PrevHeight: block.Height}
}

// In is the confirmed twin of a match, or a depth event, as a live block or a rescan brings it.
func In(block chain.BlockRef, match proto.Message) *pb.NodeEvent {
	match = proto.Clone(match)
	switch m := match.(type) {
	case *pb.ScriptMatched:
		m.Confirmed = true
	case *pb.OutpointSpent:
		m.Confirmed = true
	case *pb.TxidMatched:
		m.Confirmed, m.Height = true, block.Height
	case *pb.PrefixMatched:
		m.Confirmed, m.Height = true, block.Height
	}
	return at(block, match)
}
