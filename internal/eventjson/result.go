package eventjson

import (
	"fmt"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func (w writer) ack(m *eventsv1.Ack) writer {
	w = w.uint64("request_id", m.GetRequestId()).
		bool("applied", m.GetApplied()).
		uint32("skipped", m.GetSkipped()).
		string("error", m.GetError())
	if u := m.GetUnplaced(); u != nil {
		w = w.key("unplaced").open().enum("reason", u.Reason.String(), "REASON_")
		w = array(w, "txids", u.Txids, writer.displayHexValue).uint32("count", u.Count).uint32("recent_blocks", u.RecentBlocks).close()
	}
	return w
}

func (w writer) accepted() writer { return w.word("outcome", "accepted") }

func (w writer) rejected(reason fmt.Stringer) writer {
	return w.word("outcome", "rejected").enum("reason", reason.String(), "REASON_")
}

func (w writer) setCursorResult(r *eventsv1.SetCursorResult) writer {
	if m := r.GetAccepted(); m != nil {
		return w.accepted().cursor("from", m.From).bool("clamped", m.Clamped).uint32("earliest_replayed", m.EarliestReplayed)
	}
	m := r.GetRejected()
	return w.rejected(m.GetReason()).cursor("current_head", m.GetCurrentHead())
}

func (w writer) watchSetResult(r *eventsv1.WatchSetResult) writer {
	if m := r.GetAccepted(); m != nil {
		return w.accepted().uint32("added", m.Added).uint32("removed", m.Removed).uint32("unchanged", m.Unchanged)
	}
	m := r.GetRejected()
	return w.rejected(m.GetReason()).uint64("required", m.GetRequired()).uint64("quota", m.GetQuota())
}

func (w writer) rescanResult(r *eventsv1.RescanResult) writer {
	if m := r.GetAccepted(); m != nil {
		return w.accepted().uint32("from_height", m.FromHeight).uint32("to_height", m.ToHeight).bool("clamped", m.Clamped)
	}
	m := r.GetRejected()
	return w.rejected(m.GetReason()).uint32("tip_height", m.GetTipHeight())
}

func (w writer) rescanComplete(m *eventsv1.RescanComplete) writer {
	return w.uint32("from_height", m.GetFromHeight()).uint32("to_height", m.GetToHeight()).uint64("matches", m.GetMatches())
}

func (w writer) descriptorRange(m *eventsv1.DescriptorRange) writer {
	return w.string("descriptor", m.GetDescriptor_()).
		uint32("start", m.GetStart()).
		uint32("gap_limit", m.GetGapLimit()).
		uint32("extend_from", m.GetExtendFrom()).
		uint32("searched_from", m.GetSearchedFrom()).
		bool("short", m.GetShort()).
		string("error", m.GetError())
}

// watchAddRejected names the items as a control message does, so txids are in display order.
func (w writer) watchAddRejected(m *eventsv1.WatchAddRejected) writer {
	w = w.enum("kind", m.GetKind().String(), "KIND_").
		enum("reason", m.GetReason().String(), "REASON_").
		uint64("required", m.GetRequired()).
		uint64("held", m.GetHeld()).
		uint64("quota", m.GetQuota()).
		uint32("retry_after_secs", m.GetRetryAfterSecs())
	switch m.GetKind() {
	case eventsv1.WatchAddRejected_SCRIPTS:
		return array(w, "scripthashes", m.Scripthashes, writer.hexValue)
	case eventsv1.WatchAddRejected_OUTPOINTS:
		return array(w, "outpoints", m.Outpoints, func(w writer, o *eventsv1.Outpoint) writer {
			return w.open().displayHex("txid", o.GetTxid()).uint32("vout", o.GetVout()).close()
		})
	case eventsv1.WatchAddRejected_TRANSACTIONS:
		return array(w, "txids", m.Txids, writer.displayHexValue)
	case eventsv1.WatchAddRejected_DEPTH_ALARMS:
		return array(w, "depth_alarms", m.DepthAlarms, func(w writer, a *eventsv1.WatchDepthAlarm) writer {
			return w.open().displayHex("txid", a.GetTxid()).uint32("depth", a.GetDepth()).close()
		})
	case eventsv1.WatchAddRejected_DESCRIPTOR:
		return w.string("descriptor", m.Descriptor_).
			uint32("gap_limit", m.GapLimit).
			uint32("start", m.Start).
			bool("descriptor_kept", m.DescriptorKept)
	case eventsv1.WatchAddRejected_SCRIPT_PREFIXES:
		return array(w, "prefixes", m.Prefixes, func(w writer, p *eventsv1.ScriptPrefix) writer {
			return w.open().prefixKeys(p).close()
		})
	case eventsv1.WatchAddRejected_SILENT_PAYMENTS:
		return array(w, "scan_pubkeys", m.ScanPubkeys, writer.hexValue)
	}
	return w
}
