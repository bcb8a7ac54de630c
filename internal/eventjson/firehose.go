package eventjson

import (
	"maps"
	"slices"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func (w writer) mempool(e *eventsv1.MempoolEvent) writer {
	if m := e.GetEnter(); m != nil {
		return w.word("kind", "enter").displayHex("txid", m.Txid).
			uint64("fee", m.Fee).
			uint64("vsize", m.Vsize).
			uint64("fee_rate_sat_per_kvb", m.FeeRateSatPerKvb).
			uint64("time", m.Time)
	}
	if m := e.GetLeaveConfirmed(); m != nil {
		return w.word("kind", "leave_confirmed").displayHex("txid", m.Txid).
			displayHex("block_hash", m.BlockHash).
			uint32("height", m.Height)
	}
	if m := e.GetLeaveEvicted(); m != nil {
		return w.word("kind", "leave_evicted").displayHex("txid", m.Txid).
			enum("reason", m.Reason.String(), "EVICT_REASON_")
	}
	if m := e.GetLeaveReplaced(); m != nil {
		return w.word("kind", "leave_replaced").displayHex("txid", m.Txid).
			displayHex("replacing_txid", m.ReplacingTxid)
	}
	return w
}

func (w writer) chain(e *eventsv1.ChainEvent) writer {
	if m := e.GetBlockConnected(); m != nil {
		return w.word("kind", "block_connected").displayHex("hash", m.Hash).uint32("height", m.Height)
	}
	if m := e.GetBlockDisconnected(); m != nil {
		return w.word("kind", "block_disconnected").displayHex("hash", m.Hash).uint32("height", m.Height)
	}
	if m := e.GetReorg(); m != nil {
		return w.word("kind", "reorg").
			uint32("from_height", m.FromHeight).displayHex("old_tip", m.OldTip).
			uint32("to_height", m.ToHeight).displayHex("new_tip", m.NewTip)
	}
	return w
}

func (w writer) status(m *eventsv1.StatusEvent) writer {
	w = w.enum("kind", m.GetKind().String(), "STATUS_KIND_").
		enum("state", m.GetState().String(), "STATUS_STATE_").
		enum("severity", m.GetSeverity().String(), "STATUS_SEVERITY_").
		string("message", m.GetMessage()).
		key("details").open()
	for _, key := range slices.Sorted(maps.Keys(m.GetDetails())) {
		w = append(w.next().stringValue(key), ':').stringValue(m.Details[key])
	}
	return w.close()
}

func (w writer) blockTweaks(m *eventsv1.BlockTweaks) writer {
	w = w.displayHex("block_hash", m.GetBlockHash()).uint32("height", m.GetHeight())
	return array(w, "entries", m.GetEntries(), func(w writer, e *eventsv1.TweakEntry) writer {
		return w.open().tweakKeys(e).close()
	})
}

func (w writer) tweakKeys(e *eventsv1.TweakEntry) writer {
	w = w.hex("tweak", e.GetTweak()).displayHex("txid", e.GetTxid()).uint64("max_value", e.GetMaxValue())
	return array(w, "taproot_outputs", e.GetTaprootOutputs(), func(w writer, o *eventsv1.TaprootOutput) writer {
		return w.open().uint32("vout", o.GetVout()).hex("output_key", o.GetOutputPubkey()).uint64("value", o.GetValue()).close()
	})
}
