package render

import (
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxUnplaced is how many txids an Ack names, which keeps it well under what clients can read.
const maxUnplaced = 10_000

var unplacedReasons = map[chain.Extent]eventsv1.Unplaced_Reason{
	chain.Unfinished:  eventsv1.Unplaced_SEARCHING,
	chain.RecentOnly:  eventsv1.Unplaced_NO_INDEX,
	chain.PartOfIndex: eventsv1.Unplaced_INDEX_BUILDING,
}

// Departure is for a lifecycle watch, when a firehose event takes its transaction out of the chain, or
// out of the mempool unmined.
func Departure(txid chainhash.Hash, cause *eventsv1.NodeEvent) *eventsv1.NodeEvent {
	msg := &eventsv1.NodeEvent{}
	if block := cause.GetChain().GetBlockDisconnected(); block != nil {
		msg.Body = &eventsv1.NodeEvent_TxidUnconfirmed{TxidUnconfirmed: &eventsv1.TxidUnconfirmed{Txid: txid[:], PrevHeight: block.Height}}
	} else if replaced := cause.GetMempool().GetLeaveReplaced(); replaced != nil {
		msg.Body = &eventsv1.NodeEvent_TxidReplaced{TxidReplaced: &eventsv1.TxidReplaced{Txid: txid[:], ReplacingTxid: replaced.ReplacingTxid}}
	} else {
		reason := record.EvictReason(cause.GetMempool().GetLeaveEvicted().GetReason())
		msg.Body = &eventsv1.NodeEvent_TxidEvicted{TxidEvicted: &eventsv1.TxidEvicted{Txid: txid[:], Reason: reason}}
	}
	return msg
}

// Retraction is for an assured client, when a transaction leaves the mempool unmined.
func Retraction(txid chainhash.Hash, cause *eventsv1.MempoolEvent) *eventsv1.NodeEvent {
	m := &eventsv1.MatchRetracted{Txid: txid[:], Reason: record.EvictReason(cause.GetLeaveEvicted().GetReason())}
	if replaced := cause.GetLeaveReplaced(); replaced != nil {
		m.Reason, m.ReplacingTxid = "replaced", replaced.ReplacingTxid
	}
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_MatchRetracted{MatchRetracted: m}}
}

// Burial is for an alarm or an auto-close.
func Burial(b watchset.Burial, cursor *eventsv1.Cursor) *eventsv1.NodeEvent {
	msg := &eventsv1.NodeEvent{Cursor: cursor}
	if b.Closes {
		msg.Body = &eventsv1.NodeEvent_TxidFinalized{TxidFinalized: &eventsv1.TxidFinalized{Txid: b.Txid[:], Depth: b.Depth, Height: b.Height}}
	} else {
		msg.Body = &eventsv1.NodeEvent_TxidDepthReached{TxidDepthReached: &eventsv1.TxidDepthReached{Txid: b.Txid[:], Depth: b.Depth, Height: b.Height}}
	}
	return msg
}

// Unplaced is the part of an Ack that names transactions which a search has not found.
func Unplaced(txids []chainhash.Hash, searched chain.Extent) *eventsv1.Unplaced {
	notice := &eventsv1.Unplaced{Count: uint32(len(txids)), Reason: unplacedReasons[searched], RecentBlocks: chain.RecentBlocks}
	for i := range min(len(txids), maxUnplaced) {
		notice.Txids = append(notice.Txids, txids[i][:])
	}
	return notice
}
