package probe

import (
	"bytes"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// decodeEvent turns an event's JSON into what gRPC would have delivered. It insists on the keys,
// types and byte orders that satd's clients depend on.
func decodeEvent(data []byte) (*pb.NodeEvent, error) {
	var err error
	envelope := object{err: &err}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&envelope.keys); err != nil {
		return nil, fmt.Errorf("%w in %.1000s", err, data)
	}
	if decoder.More() {
		envelope.fail("more than one object")
	}

	e, body := new(pb.NodeEvent), envelope.child("body")
	if m := decodeFirehose(body); m != nil {
		e = Event(m)
		e.Stamp = decodeStamp(envelope.child("stamp"))
		if envelope.has("cursor") {
			e.Cursor = decodeCursor(envelope.child("cursor"))
		}
	} else if m := decodeMatchOrResult(body); m != nil {
		e = Event(m)
		if envelope.has("stamp") {
			envelope.fail("a match or result has a stamp")
		}
		if !envelope.null("cursor") {
			e.Cursor = decodeCursor(envelope.child("cursor"))
		}
	}
	e.SchemaVersion = envelope.u32("schema_version")
	if err != nil {
		return nil, fmt.Errorf("%w in %.1000s", err, data)
	}
	return e, nil
}

func decodeStamp(o object) *pb.EdgeStamp {
	stamp := &pb.EdgeStamp{
		NodeId: o.hex("node_id"), EdgeSeenAtNs: o.u64("edge_seen_at_ns"), EdgeWallNs: o.u64("edge_wall_ns"), Seq: o.u64("seq"),
	}
	if !o.null("region") {
		stamp.Region = o.text("region")
	}
	return stamp
}

func decodeCursor(o object) *pb.Cursor {
	cursor := &pb.Cursor{
		Height: o.u32("height"), TxIndex: o.u32("tx_index"), MempoolSeq: o.u64("mempool_seq"),
		InstanceId: o.decimal("instance_id", o.text("instance_id"), 64),
	}
	if o.keys["block_hash"] != nil {
		cursor.BlockHash = o.display("block_hash")
	}
	return cursor
}

// decodeFirehose returns nil for a body of any other kind.
func decodeFirehose(o object) proto.Message {
	switch category := o.text("category"); category {
	case "heartbeat":
		return &pb.Heartbeat{UptimeNs: o.u64("uptime_ns")}
	case "lagged":
		return &pb.Lagged{DroppedCount: o.u64("dropped_count"), ResumeCursor: decodeCursor(o.child("resume_cursor"))}
	case "mempool", "chain":
		return decodeChange(o, category+" "+o.text("kind"))
	case "status":
		return decodeStatus(o)
	}
	return nil
}

func decodeStatus(o object) *pb.StatusEvent {
	status := &pb.StatusEvent{
		Kind:     enum[pb.StatusKind](o, "kind", "STATUS_KIND_", pb.StatusKind_value),
		State:    enum[pb.StatusState](o, "state", "STATUS_STATE_", pb.StatusState_value),
		Severity: enum[pb.StatusSeverity](o, "severity", "STATUS_SEVERITY_", pb.StatusSeverity_value),
		Message:  o.text("message"), Details: map[string]string{},
	}
	details := o.child("details")
	for key := range details.keys {
		status.Details[key] = details.text(key)
	}
	return status
}

func decodeChange(o object, kind string) proto.Message {
	switch kind {
	case "mempool enter":
		return &pb.MempoolEnter{
			Txid: o.display("txid"), Fee: o.u64("fee"), Vsize: o.u64("vsize"),
			FeeRateSatPerKvb: o.u64("fee_rate_sat_per_kvb"), Time: o.u64("time"),
		}
	case "mempool leave_confirmed":
		return &pb.MempoolLeaveConfirmed{Txid: o.display("txid"), BlockHash: o.display("block_hash"), Height: o.u32("height")}
	case "mempool leave_evicted":
		reason := enum[pb.EvictReason](o, "reason", "EVICT_REASON_", pb.EvictReason_value)
		return &pb.MempoolLeaveEvicted{Txid: o.display("txid"), Reason: reason}
	case "mempool leave_replaced":
		return &pb.MempoolLeaveReplaced{Txid: o.display("txid"), ReplacingTxid: o.display("replacing_txid")}
	case "chain block_connected":
		return &pb.BlockConnected{Hash: o.display("hash"), Height: o.u32("height")}
	case "chain block_disconnected":
		return &pb.BlockDisconnected{Hash: o.display("hash"), Height: o.u32("height")}
	case "chain reorg":
		return &pb.Reorg{
			FromHeight: o.u32("from_height"), OldTip: o.display("old_tip"),
			ToHeight: o.u32("to_height"), NewTip: o.display("new_tip"),
		}
	}
	o.fail("unknown kind %q", kind)
	return nil
}

func decodeMatchOrResult(o object) proto.Message {
	// txid reads the matching transaction's id, which display_txid repeats in the other order.
	txid := func(key string) []byte {
		id := o.hex(key)
		if !bytes.Equal(id, o.display("display_txid")) {
			o.fail("display_txid is not %s reversed", key)
		}
		return id
	}
	switch o.text("category") {
	case "outpoint_spent":
		return &pb.OutpointSpent{
			OutpointTxid: o.hex("outpoint_txid"), OutpointVout: o.u32("outpoint_vout"),
			SpendingTxid: txid("spending_txid"), SpendingVin: o.u32("spending_vin"), Confirmed: o.flag("confirmed"),
			BlockTime: decodeBlockTime(o), Fee: decodeFee(o),
		}
	case "script_matched":
		return decodeScriptMatched(o, txid("txid"))
	case "prefix_matched":
		return decodePrefixMatched(o)
	case "silent_payment_matched":
		return decodeSilentPayment(o, txid("txid"))
	case "txid_matched":
		return &pb.TxidMatched{Txid: txid("txid"), Confirmed: o.flag("confirmed"), BlockTime: decodeBlockTime(o), Fee: decodeFee(o)}
	case "txid_replaced":
		return &pb.TxidReplaced{Txid: txid("txid"), ReplacingTxid: o.hex("replacing_txid")}
	case "txid_evicted":
		return &pb.TxidEvicted{Txid: txid("txid"), Reason: o.text("reason")}
	case "txid_unconfirmed":
		return &pb.TxidUnconfirmed{Txid: txid("txid"), PrevHeight: o.u32("prev_height")}
	case "txid_depth_reached":
		return &pb.TxidDepthReached{Txid: txid("txid"), Depth: o.u32("depth"), Height: o.u32("height")}
	case "txid_finalized":
		return &pb.TxidFinalized{Txid: txid("txid"), Depth: o.u32("depth"), Height: o.u32("height")}
	}
	return decodeResult(o)
}

func decodeScriptMatched(o object, txid []byte) *pb.ScriptMatched {
	m := &pb.ScriptMatched{
		Scripthash: o.hex("scripthash"), Txid: txid, IsOutput: o.flag("is_output"), Index: o.u32("index"),
		Confirmed: o.flag("confirmed"), Amount: o.u64("amount"), HasAmount: o.flag("has_amount"), Coinbase: o.flag("coinbase"),
		BlockTime: decodeBlockTime(o), Fee: decodeFee(o),
		DescriptorMatches: list(o, "descriptor_matches", func(o object) *pb.DescriptorMatch {
			return &pb.DescriptorMatch{
				Descriptor_: o.text("descriptor"), Branch: o.u32("branch"), DerivationIndex: o.u32("derivation_index"),
			}
		}),
	}
	if !o.null("raw_tx") {
		m.RawTx = o.hex("raw_tx")
	}
	if !o.null("address") {
		m.Address = o.text("address")
	}
	if !o.null("spent_txid") || !o.null("spent_vout") {
		m.SpentTxid, m.SpentVout = o.display("spent_txid"), o.u32("spent_vout")
	}
	return m
}

func decodeBlockTime(match object) uint32 {
	if match.null("block_time") {
		return 0
	}
	return match.u32("block_time")
}

func decodeFee(match object) *uint64 {
	if match.null("fee") {
		return nil
	}
	return new(match.u64("fee"))
}

func decodePrefix(o object) *pb.ScriptPrefix {
	return &pb.ScriptPrefix{Prefix: o.hex("prefix"), Bits: o.u32("bits")}
}

func decodePrefixMatched(o object) *pb.PrefixMatched {
	m := &pb.PrefixMatched{
		Prefix: decodePrefix(o), RawTx: o.hex("raw_tx"), Confirmed: o.flag("confirmed"),
		MatchedPrevouts: list(o, "matched_prevouts", decodePrevout), BlockTime: decodeBlockTime(o), Fee: decodeFee(o),
	}
	m.Height = decodeHeight(o)
	return m
}

func decodeHeight(match object) uint32 {
	if match.flag("confirmed") {
		return match.u32("height")
	}
	if !match.null("height") {
		match.fail("an unconfirmed match has a height")
	}
	return 0
}

func decodeSilentPayment(o object, txid []byte) *pb.SilentPaymentMatched {
	m := &pb.SilentPaymentMatched{
		ScanPubkey: o.hex("scan_pubkey"), Txid: txid, Vout: o.u32("vout"), OutputPubkey: o.hex("output_pubkey"),
		Amount: o.u64("amount"), Tweak: o.hex("tweak"), K: o.u32("k"), HasLabel: o.flag("has_label"), Label: o.u32("label"),
		Confirmed: o.flag("confirmed"), Height: decodeHeight(o), BlockTime: decodeBlockTime(o), Fee: decodeFee(o),
	}
	if !o.null("raw_tx") {
		m.RawTx = o.hex("raw_tx")
	}
	return m
}

func decodePrevout(o object) *pb.SpentPrevout {
	p := &pb.SpentPrevout{
		OutpointTxid: o.hex("outpoint_txid"), OutpointVout: o.u32("outpoint_vout"),
		ScriptPubkey: o.hex("script_pubkey"), HasAmount: o.flag("has_amount"),
	}
	if p.HasAmount {
		p.Amount = o.u64("amount")
	} else if !o.null("amount") {
		o.fail("an unknown amount is not null")
	}
	return p
}

func decodeResult(o object) proto.Message {
	kind := o.text("category")
	if o.has("outcome") {
		kind += " " + o.text("outcome")
	}
	switch kind {
	case "ack":
		ack := &pb.Ack{RequestId: o.u64("request_id"), Applied: o.flag("applied"), Skipped: o.u32("skipped")}
		if !o.null("error") {
			ack.Error = o.text("error")
		}
		ack.Unplaced = o.unplaced()
		return ack
	case "rewound":
		return &pb.Rewound{}
	case "checkpoint":
		return &pb.Checkpoint{Live: o.flag("live")}
	case "match_retracted":
		m := &pb.MatchRetracted{Txid: o.display("display_txid"), Reason: o.text("reason")}
		if o.text("txid") != o.text("display_txid") {
			o.fail("txid is not display_txid")
		}
		if !o.null("replacing_txid") {
			m.ReplacingTxid = o.display("replacing_txid")
		}
		return m
	case "watch_add_rejected":
		return decodeAddRejected(o)
	case "watch_set_result accepted":
		return &pb.WatchSetAccepted{Added: o.u32("added"), Removed: o.u32("removed"), Unchanged: o.u32("unchanged")}
	case "watch_set_result rejected":
		reason := enum[pb.WatchSetRejected_Reason](o, "reason", "", pb.WatchSetRejected_Reason_value)
		return &pb.WatchSetRejected{Reason: reason, Required: o.u64("required"), Quota: o.u64("quota")}
	case "set_cursor_result accepted":
		m := &pb.CursorAccepted{Clamped: o.flag("clamped"), EarliestReplayed: o.u32("earliest_replayed")}
		if !o.null("from") {
			m.From = decodeCursor(o.child("from"))
		}
		return m
	case "set_cursor_result rejected":
		reason := enum[pb.CursorRejected_Reason](o, "reason", "", pb.CursorRejected_Reason_value)
		return &pb.CursorRejected{Reason: reason, CurrentHead: decodeCursor(o.child("current_head"))}
	case "rescan_result accepted":
		return &pb.RescanAccepted{FromHeight: o.u32("from_height"), ToHeight: o.u32("to_height"), Clamped: o.flag("clamped")}
	case "rescan_result rejected":
		reason := enum[pb.RescanRejected_Reason](o, "reason", "", pb.RescanRejected_Reason_value)
		return &pb.RescanRejected{Reason: reason, TipHeight: o.u32("tip_height")}
	case "descriptor_range":
		return &pb.DescriptorRange{
			Descriptor_: o.text("descriptor"), Start: o.u32("start"), GapLimit: o.u32("gap_limit"), ExtendFrom: o.u32("extend_from"),
			SearchedFrom: o.u32("searched_from"), Short: o.flag("short"), Error: o.text("error"),
		}
	case "rescan_complete":
		return &pb.RescanComplete{FromHeight: o.u32("from_height"), ToHeight: o.u32("to_height"), Matches: o.u64("matches")}
	}
	o.fail("unknown category %q", kind)
	return nil
}

func decodeAddRejected(o object) *pb.WatchAddRejected {
	m := &pb.WatchAddRejected{
		Kind:     enum[pb.WatchAddRejected_Kind](o, "kind", "", pb.WatchAddRejected_Kind_value),
		Reason:   enum[pb.WatchAddRejected_Reason](o, "reason", "", pb.WatchAddRejected_Reason_value),
		Required: o.u64("required"), Held: o.u64("held"), Quota: o.u64("quota"), RetryAfterSecs: o.u32("retry_after_secs"),
	}
	switch m.Kind {
	case pb.WatchAddRejected_SCRIPTS:
		m.Scripthashes = o.hexes("scripthashes")
	case pb.WatchAddRejected_OUTPOINTS:
		m.Outpoints = list(o, "outpoints", func(o object) *pb.Outpoint {
			return &pb.Outpoint{Txid: o.display("txid"), Vout: o.u32("vout")}
		})
	case pb.WatchAddRejected_TRANSACTIONS:
		for _, txid := range o.hexes("txids") {
			m.Txids = append(m.Txids, reversed(txid))
		}
	case pb.WatchAddRejected_DEPTH_ALARMS:
		m.DepthAlarms = list(o, "depth_alarms", func(o object) *pb.WatchDepthAlarm {
			return &pb.WatchDepthAlarm{Txid: o.display("txid"), Depth: o.u32("depth")}
		})
	case pb.WatchAddRejected_DESCRIPTOR:
		m.Descriptor_, m.DescriptorKept = o.text("descriptor"), o.flag("descriptor_kept")
		m.GapLimit, m.Start = o.u32("gap_limit"), o.u32("start")
	case pb.WatchAddRejected_SCRIPT_PREFIXES:
		m.Prefixes = list(o, "prefixes", decodePrefix)
	case pb.WatchAddRejected_SILENT_PAYMENTS:
		m.ScanPubkeys = o.hexes("scan_pubkeys")
	default:
		o.fail("unexpected kind %s", m.Kind)
	}
	return m
}
