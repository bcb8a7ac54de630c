package eventjson

import eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"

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
