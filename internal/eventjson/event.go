// Package eventjson is the JSON form of satd.events.v1: events out, control messages in.
//
// Byte order follows satd, whose clients depend on it. Hashes are in display order in firehose
// events, control messages and every key that satcast adds, but in internal order in matches.
package eventjson

import eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"

// Append appends the event as one line of JSON, with no newline. A missing body is written
// as an empty object.
func Append(dst []byte, ev *eventsv1.NodeEvent) []byte {
	w := writer(dst).open().uint32("schema_version", ev.GetSchemaVersion())
	switch ev.GetBody().(type) {
	case *eventsv1.NodeEvent_Mempool, *eventsv1.NodeEvent_Chain, *eventsv1.NodeEvent_Heartbeat, *eventsv1.NodeEvent_Lagged,
		*eventsv1.NodeEvent_Status, *eventsv1.NodeEvent_BlockTweaks, *eventsv1.NodeEvent_MempoolTweak:
		w = w.stamp(ev.Stamp)
		if ev.Cursor != nil {
			w = w.cursor("cursor", ev.Cursor)
		}
	default:
		// Matches and results have no stamp, and spell out a missing cursor.
		w = w.cursor("cursor", ev.GetCursor())
	}
	return w.key("body").open().body(ev).close().close()
}

func (w writer) body(ev *eventsv1.NodeEvent) writer {
	switch b := ev.GetBody().(type) {
	case *eventsv1.NodeEvent_Mempool:
		return w.category("mempool").mempool(b.Mempool)
	case *eventsv1.NodeEvent_Chain:
		return w.category("chain").chain(b.Chain)
	case *eventsv1.NodeEvent_Heartbeat:
		return w.category("heartbeat").uint64("uptime_ns", b.Heartbeat.GetUptimeNs())
	case *eventsv1.NodeEvent_Lagged:
		return w.category("lagged").uint64("dropped_count", b.Lagged.GetDroppedCount()).
			cursor("resume_cursor", b.Lagged.GetResumeCursor())
	case *eventsv1.NodeEvent_Status:
		return w.category("status").status(b.Status)
	case *eventsv1.NodeEvent_BlockTweaks:
		return w.category("block_tweaks").blockTweaks(b.BlockTweaks)
	case *eventsv1.NodeEvent_MempoolTweak:
		return w.category("mempool_tweak").tweakKeys(b.MempoolTweak.GetEntry())

	case *eventsv1.NodeEvent_OutpointSpent:
		return w.category("outpoint_spent").outpointSpent(b.OutpointSpent)
	case *eventsv1.NodeEvent_ScriptMatched:
		return w.category("script_matched").scriptMatched(b.ScriptMatched)
	case *eventsv1.NodeEvent_PrefixMatched:
		return w.category("prefix_matched").prefixMatched(b.PrefixMatched)
	case *eventsv1.NodeEvent_TxidMatched:
		return w.category("txid_matched").txidMatched(b.TxidMatched)
	case *eventsv1.NodeEvent_TxidReplaced:
		return w.category("txid_replaced").matchedTxid(b.TxidReplaced.GetTxid()).
			hex("replacing_txid", b.TxidReplaced.GetReplacingTxid())
	case *eventsv1.NodeEvent_TxidEvicted:
		return w.category("txid_evicted").matchedTxid(b.TxidEvicted.GetTxid()).
			string("reason", b.TxidEvicted.GetReason())
	case *eventsv1.NodeEvent_TxidUnconfirmed:
		return w.category("txid_unconfirmed").matchedTxid(b.TxidUnconfirmed.GetTxid()).
			uint32("prev_height", b.TxidUnconfirmed.GetPrevHeight())
	case *eventsv1.NodeEvent_TxidDepthReached:
		return w.category("txid_depth_reached").depth(b.TxidDepthReached)
	case *eventsv1.NodeEvent_TxidFinalized:
		return w.category("txid_finalized").depth(b.TxidFinalized)
	case *eventsv1.NodeEvent_SilentPaymentMatched:
		return w.category("silent_payment_matched").silentPaymentMatched(b.SilentPaymentMatched)

	case *eventsv1.NodeEvent_Rewound:
		return w.category("rewound")
	case *eventsv1.NodeEvent_MatchRetracted:
		return w.category("match_retracted").matchRetracted(b.MatchRetracted)
	case *eventsv1.NodeEvent_Checkpoint:
		return w.category("checkpoint").bool("live", b.Checkpoint.GetLive())

	case *eventsv1.NodeEvent_Ack:
		return w.category("ack").ack(b.Ack)
	case *eventsv1.NodeEvent_SetCursorResult:
		return w.category("set_cursor_result").setCursorResult(b.SetCursorResult)
	case *eventsv1.NodeEvent_SetWatchSetResult:
		return w.category("watch_set_result").watchSetResult(b.SetWatchSetResult)
	case *eventsv1.NodeEvent_RescanResult:
		return w.category("rescan_result").rescanResult(b.RescanResult)
	case *eventsv1.NodeEvent_RescanComplete:
		return w.category("rescan_complete").rescanComplete(b.RescanComplete)
	case *eventsv1.NodeEvent_DescriptorRange:
		return w.category("descriptor_range").descriptorRange(b.DescriptorRange)
	case *eventsv1.NodeEvent_WatchAddRejected:
		return w.category("watch_add_rejected").watchAddRejected(b.WatchAddRejected)
	}
	return w
}

func (w writer) category(name string) writer { return w.word("category", name) }

func (w writer) stamp(s *eventsv1.EdgeStamp) writer {
	return w.key("stamp").open().
		hex("node_id", s.GetNodeId()).
		stringOrNull("region", s.GetRegion()).
		uint64("edge_seen_at_ns", s.GetEdgeSeenAtNs()).
		uint64("edge_wall_ns", s.GetEdgeWallNs()).
		uint64("seq", s.GetSeq()).
		close()
}

func (w writer) cursor(key string, c *eventsv1.Cursor) writer {
	if c == nil {
		return w.null(key)
	}
	w = w.key(key).open().
		uint32("height", c.Height).
		uint32("tx_index", c.TxIndex).
		uint64("mempool_seq", c.MempoolSeq).
		quotedUint64("instance_id", c.InstanceId)
	if len(c.BlockHash) > 0 {
		w = w.displayHex("block_hash", c.BlockHash)
	}
	return w.close()
}
