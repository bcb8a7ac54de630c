package fault

import (
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/audit"
	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// recorded returns an event as the checkers read it.
func recorded(msg *pb.NodeEvent) audit.Event {
	e, ok := firehoseEvent(msg)
	if !ok {
		return ownEvent(msg)
	}
	e.Seq, e.Cursor = msg.GetStamp().GetSeq(), fourNumbers(msg.Cursor)
	return e
}

func firehoseEvent(msg *pb.NodeEvent) (audit.Event, bool) {
	if m := msg.GetHeartbeat(); m != nil {
		return audit.Event{Kind: audit.Heartbeat, Number: m.UptimeNs}, true
	}
	if msg.GetStatus() != nil {
		return audit.Event{Kind: audit.Alert}, true
	}
	switch m := msg.GetMempool().GetBody().(type) {
	case *pb.MempoolEvent_Enter:
		return audit.Event{Kind: audit.Entered, ID: hash(m.Enter.Txid), Number: m.Enter.Fee}, true
	case *pb.MempoolEvent_LeaveConfirmed:
		left := m.LeaveConfirmed
		return audit.Event{Kind: audit.Mined, ID: hash(left.Txid), Other: hash(left.BlockHash), Height: left.Height}, true
	case *pb.MempoolEvent_LeaveReplaced:
		return audit.Event{Kind: audit.Replaced, ID: hash(m.LeaveReplaced.Txid), Other: hash(m.LeaveReplaced.ReplacingTxid)}, true
	case *pb.MempoolEvent_LeaveEvicted:
		return audit.Event{Kind: audit.Evicted, ID: hash(m.LeaveEvicted.Txid), Number: uint64(m.LeaveEvicted.Reason)}, true
	}
	switch m := msg.GetChain().GetBody().(type) {
	case *pb.ChainEvent_BlockConnected:
		return audit.Event{Kind: audit.Connected, ID: hash(m.BlockConnected.Hash), Height: m.BlockConnected.Height}, true
	case *pb.ChainEvent_BlockDisconnected:
		return audit.Event{Kind: audit.Disconnected, ID: hash(m.BlockDisconnected.Hash), Height: m.BlockDisconnected.Height}, true
	case *pb.ChainEvent_Reorg:
		r := m.Reorg
		return audit.Event{Kind: audit.Reorg, ID: hash(r.OldTip), Height: r.FromHeight, Other: hash(r.NewTip), To: r.ToHeight}, true
	}
	return audit.Event{}, false
}

// ownEvent is for what a gateway says to one stream.
func ownEvent(msg *pb.NodeEvent) audit.Event {
	if m := msg.GetScriptMatched(); m != nil {
		match := audit.Match{Script: hash(m.Scripthash), Tx: hash(m.Txid), Output: m.IsOutput, Index: m.Index, Amount: m.Amount}
		return audit.Event{Kind: audit.Matched, Match: match, Confirmed: m.Confirmed, Cursor: fourNumbers(msg.Cursor)}
	}
	cursor, rescan, ack := msg.GetSetCursorResult(), msg.GetRescanResult(), msg.GetAck()
	switch {
	case msg.GetLagged() != nil:
		return audit.Event{Kind: audit.Lagged, Cursor: fourNumbers(msg.GetLagged().ResumeCursor)}
	case cursor.GetAccepted() != nil:
		return audit.Event{Kind: audit.Reanchored, Cursor: fourNumbers(cursor.GetAccepted().From)}
	case ack.GetApplied() && ack.Skipped == 0, cursor.GetRejected().GetReason() == pb.CursorRejected_EMPTY_CURSOR:
		return audit.Event{Kind: audit.Acked}
	case rescan.GetAccepted() != nil:
		return audit.Event{Kind: audit.Rescanning, Height: rescan.GetAccepted().FromHeight, To: rescan.GetAccepted().ToHeight}
	case msg.GetRescanComplete() != nil:
		return audit.Event{Kind: audit.Rescanned, Number: msg.GetRescanComplete().Matches}
	// A fault can cause these: a gateway that is paused keeps the units of clients that have left,
	// the tip can fall before a rescan is read, and Lagged can come inside a replay.
	case msg.GetWatchAddRejected().GetReason() == pb.WatchAddRejected_QUOTA_EXCEEDED,
		rescan.GetRejected().GetReason() == pb.RescanRejected_INVALID_RANGE,
		cursor.GetRejected().GetReason() == pb.CursorRejected_CONCURRENT_REANCHOR:
		return audit.Event{Kind: audit.Declined, Text: probe.Describe(msg)}
	}
	return audit.Event{Kind: audit.Unknown, Text: probe.Describe(msg)}
}

func fourNumbers(c *pb.Cursor) audit.Cursor {
	return audit.Cursor{Height: c.GetHeight(), TxIndex: c.GetTxIndex(), Seq: c.GetMempoolSeq(), Run: c.GetInstanceId()}
}

func hash(b []byte) (h chainhash.Hash) {
	copy(h[:], b)
	return h
}
