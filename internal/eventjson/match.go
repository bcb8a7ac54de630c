package eventjson

import (
	"bytes"

	"github.com/btcsuite/btcd/wire/v2"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// matchedTxid writes the id both as satd does and as explorers do.
func (w writer) matchedTxid(txid []byte) writer {
	return w.hex("txid", txid).displayHex("display_txid", txid)
}

// txFacts writes what every kind of match says of its transaction.
func (w writer) txFacts(blockTime uint32, fee *uint64) writer {
	w = w.uint64OrNull("block_time", uint64(blockTime), blockTime != 0)
	if fee == nil {
		return w.null("fee")
	}
	return w.uint64("fee", *fee)
}

func (w writer) outpointSpent(m *eventsv1.OutpointSpent) writer {
	return w.hex("outpoint_txid", m.GetOutpointTxid()).
		uint32("outpoint_vout", m.GetOutpointVout()).
		hex("spending_txid", m.GetSpendingTxid()).
		displayHex("display_txid", m.GetSpendingTxid()).
		uint32("spending_vin", m.GetSpendingVin()).
		bool("confirmed", m.GetConfirmed()).
		txFacts(m.BlockTime, m.Fee)
}

func (w writer) scriptMatched(m *eventsv1.ScriptMatched) writer {
	w = w.hex("scripthash", m.GetScripthash()).
		stringOrNull("address", m.GetAddress()).
		matchedTxid(m.GetTxid()).
		bool("is_output", m.GetIsOutput()).
		uint32("index", m.GetIndex()).
		bool("confirmed", m.GetConfirmed()).
		bool("coinbase", m.GetCoinbase()).
		uint64("amount", m.GetAmount()).
		bool("has_amount", m.GetHasAmount()).
		txFacts(m.BlockTime, m.Fee).
		hexOrNull("raw_tx", m.GetRawTx())
	if len(m.SpentTxid) == 0 {
		w = w.null("spent_txid").null("spent_vout")
	} else {
		w = w.displayHex("spent_txid", m.SpentTxid).uint32("spent_vout", m.SpentVout)
	}
	return array(w, "descriptor_matches", m.GetDescriptorMatches(), writer.descriptorMatch)
}

func (w writer) descriptorMatch(m *eventsv1.DescriptorMatch) writer {
	return w.open().
		string("descriptor", m.GetDescriptor_()).
		uint32("branch", m.GetBranch()).
		uint32("derivation_index", m.GetDerivationIndex()).
		close()
}

func (w writer) prefixMatched(m *eventsv1.PrefixMatched) writer {
	w = w.prefixKeys(m.GetPrefix()).hex("raw_tx", m.GetRawTx())
	// This match alone has no txid among its fields.
	var tx wire.MsgTx
	if tx.Deserialize(bytes.NewReader(m.GetRawTx())) == nil {
		txid := tx.TxHash()
		w = w.displayHex("display_txid", txid[:])
	} else {
		w = w.null("display_txid")
	}
	w = w.bool("confirmed", m.GetConfirmed()).uint64OrNull("height", uint64(m.GetHeight()), m.GetConfirmed()).txFacts(m.BlockTime, m.Fee)
	return array(w, "matched_prevouts", m.GetMatchedPrevouts(), writer.spentPrevout)
}

func (w writer) prefixKeys(p *eventsv1.ScriptPrefix) writer {
	return w.hex("prefix", p.GetPrefix()).uint32("bits", p.GetBits())
}

func (w writer) spentPrevout(p *eventsv1.SpentPrevout) writer {
	return w.open().
		hex("outpoint_txid", p.GetOutpointTxid()).
		uint32("outpoint_vout", p.GetOutpointVout()).
		hex("script_pubkey", p.GetScriptPubkey()).
		uint64OrNull("amount", p.GetAmount(), p.GetHasAmount()).
		bool("has_amount", p.GetHasAmount()).
		close()
}

func (w writer) silentPaymentMatched(m *eventsv1.SilentPaymentMatched) writer {
	return w.hex("scan_pubkey", m.GetScanPubkey()).
		matchedTxid(m.GetTxid()).
		uint32("vout", m.GetVout()).
		hex("output_pubkey", m.GetOutputPubkey()).
		uint64("amount", m.GetAmount()).
		hex("tweak", m.GetTweak()).
		uint32("k", m.GetK()).
		bool("has_label", m.GetHasLabel()).
		uint32("label", m.GetLabel()).
		bool("confirmed", m.GetConfirmed()).
		uint64OrNull("height", uint64(m.GetHeight()), m.GetConfirmed()).
		txFacts(m.BlockTime, m.Fee).
		hexOrNull("raw_tx", m.GetRawTx())
}

// matchRetracted is satcast's own, so its txid is in display order, unlike that of the matches that it
// retracts. display_txid is the key that they share.
func (w writer) matchRetracted(m *eventsv1.MatchRetracted) writer {
	w = w.displayHex("txid", m.GetTxid()).displayHex("display_txid", m.GetTxid()).string("reason", m.GetReason())
	if len(m.GetReplacingTxid()) == 0 {
		return w.null("replacing_txid")
	}
	return w.displayHex("replacing_txid", m.ReplacingTxid)
}

// txidMatched leaves the height to the cursor, as satd does.
func (w writer) txidMatched(m *eventsv1.TxidMatched) writer {
	return w.matchedTxid(m.GetTxid()).bool("confirmed", m.GetConfirmed()).txFacts(m.BlockTime, m.Fee)
}

// depthEvent is a TxidDepthReached or a TxidFinalized.
type depthEvent interface {
	GetTxid() []byte
	GetDepth() uint32
	GetHeight() uint32
}

func (w writer) depth(m depthEvent) writer {
	return w.matchedTxid(m.GetTxid()).uint32("depth", m.GetDepth()).uint32("height", m.GetHeight())
}
