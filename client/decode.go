package client

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/satcast/satcast/client/internal/bitcoin"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

var errNoCursor = errors.New("its cursor is missing")

// answer is the server's reply to a control. The caller never sees one.
type answer struct {
	envelope
	unplaced *Unplaced // of an Ack; may be nil
}

// checkpointed is the protocol's Checkpoint, which reaches the caller as a [Batch].
type checkpointed struct {
	envelope
	live bool
}

// decode fails rather than hand over a hash or a key that is cut short.
func decode(msg *pb.NodeEvent) (Event, error) {
	d := decoder{cursor: msg.GetCursor()}
	d.optionalHash(d.cursor.GetBlockHash())
	event := d.body(msg)
	if event == nil {
		event = &Unknown{}
	}
	event.wrap(msg)
	return event, d.err
}

// decoder remembers the first problem.
type decoder struct {
	cursor *pb.Cursor
	err    error
}

func (d *decoder) body(msg *pb.NodeEvent) Event {
	switch body := msg.Body.(type) {
	case *pb.NodeEvent_Mempool:
		return d.mempool(body.Mempool)
	case *pb.NodeEvent_Chain:
		return d.chain(body.Chain)
	case *pb.NodeEvent_Heartbeat:
		return &Heartbeat{Uptime: time.Duration(body.Heartbeat.UptimeNs)}
	case *pb.NodeEvent_Status:
		m := body.Status
		return &Status{
			Kind: enumName(m.Kind, "STATUS_KIND_"), State: enumName(m.State, "STATUS_STATE_"),
			Severity: Severity(m.Severity), Message: m.Message, Details: m.Details,
		}
	case *pb.NodeEvent_BlockTweaks:
		m := body.BlockTweaks
		return &BlockTweaks{BlockHash: d.hash(m.BlockHash), Height: m.Height, Tweaks: each(m.Entries, d.tweak), Filtered: m.Filtered}
	case *pb.NodeEvent_MempoolTweak:
		return &MempoolTweak{Tweak: d.tweak(body.MempoolTweak.Entry)}
	case *pb.NodeEvent_Lagged:
		d.need(body.Lagged.ResumeCursor)
		return &Lagged{Dropped: body.Lagged.DroppedCount, From: cursorOf(body.Lagged.ResumeCursor)}

	case *pb.NodeEvent_ScriptMatched:
		return d.script(body.ScriptMatched)
	case *pb.NodeEvent_PrefixMatched:
		return d.prefix(body.PrefixMatched)
	case *pb.NodeEvent_SilentPaymentMatched:
		return d.silentPayment(body.SilentPaymentMatched)
	case *pb.NodeEvent_OutpointSpent:
		m := body.OutpointSpent
		return &OutpointSpent{Match: d.match(m.SpendingTxid, m.Confirmed, 0, m.BlockTime, m.Fee), Outpoint: Outpoint{d.hash(m.OutpointTxid), m.OutpointVout}, Vin: m.SpendingVin}
	case *pb.NodeEvent_TxidMatched:
		m := body.TxidMatched
		return &TxMatched{Match: d.match(m.Txid, m.Confirmed, m.Height, m.BlockTime, m.Fee)}
	case *pb.NodeEvent_TxidReplaced:
		return &TxReplaced{Txid: d.hash(body.TxidReplaced.Txid), ReplacedBy: d.hash(body.TxidReplaced.ReplacingTxid)}
	case *pb.NodeEvent_TxidEvicted:
		return &TxEvicted{Txid: d.hash(body.TxidEvicted.Txid), Reason: body.TxidEvicted.Reason}
	case *pb.NodeEvent_TxidUnconfirmed:
		return &TxUnconfirmed{Txid: d.hash(body.TxidUnconfirmed.Txid), Height: body.TxidUnconfirmed.PrevHeight}
	case *pb.NodeEvent_TxidDepthReached:
		m := body.TxidDepthReached
		return &DepthReached{Txid: d.hash(m.Txid), Depth: m.Depth, Height: m.Height}
	case *pb.NodeEvent_TxidFinalized:
		m := body.TxidFinalized
		return &TxFinalized{Txid: d.hash(m.Txid), Depth: m.Depth, Height: m.Height}
	case *pb.NodeEvent_RescanComplete:
		m := body.RescanComplete
		return &RescanEnded{From: m.FromHeight, To: m.ToHeight, Matches: m.Matches}

	case *pb.NodeEvent_Rewound:
		return &Rewound{Height: d.need(d.cursor).GetHeight()}
	case *pb.NodeEvent_MatchRetracted:
		m := body.MatchRetracted
		return &Retracted{Txid: d.hash(m.Txid), Reason: m.Reason, ReplacedBy: d.optionalHash(m.ReplacingTxid)}
	case *pb.NodeEvent_Checkpoint:
		d.need(d.cursor)
		return &checkpointed{live: body.Checkpoint.Live}
	case *pb.NodeEvent_Ack, *pb.NodeEvent_WatchAddRejected, *pb.NodeEvent_SetCursorResult, *pb.NodeEvent_SetWatchSetResult, *pb.NodeEvent_RescanResult,
		*pb.NodeEvent_DescriptorRange:
		return &answer{unplaced: d.unplaced(msg)}
	}
	return nil
}

func (d *decoder) mempool(msg *pb.MempoolEvent) Event {
	switch body := msg.Body.(type) {
	case *pb.MempoolEvent_Enter:
		m := body.Enter
		return &MempoolEntered{Txid: d.hash(m.Txid), Fee: m.Fee, VSize: m.Vsize, FeeRate: m.FeeRateSatPerKvb, Time: time.Unix(int64(m.Time), 0)}
	case *pb.MempoolEvent_LeaveConfirmed:
		m := body.LeaveConfirmed
		return &MempoolConfirmed{Txid: d.hash(m.Txid), BlockHash: d.hash(m.BlockHash), Height: m.Height}
	case *pb.MempoolEvent_LeaveEvicted:
		return &MempoolEvicted{Txid: d.hash(body.LeaveEvicted.Txid), Reason: enumName(body.LeaveEvicted.Reason, "EVICT_REASON_")}
	case *pb.MempoolEvent_LeaveReplaced:
		return &MempoolReplaced{Txid: d.hash(body.LeaveReplaced.Txid), ReplacedBy: d.hash(body.LeaveReplaced.ReplacingTxid)}
	}
	return nil
}

func (d *decoder) chain(msg *pb.ChainEvent) Event {
	switch body := msg.Body.(type) {
	case *pb.ChainEvent_BlockConnected:
		return &BlockConnected{Hash: d.hash(body.BlockConnected.Hash), Height: body.BlockConnected.Height}
	case *pb.ChainEvent_BlockDisconnected:
		return &BlockDisconnected{Hash: d.hash(body.BlockDisconnected.Hash), Height: body.BlockDisconnected.Height}
	case *pb.ChainEvent_Reorg:
		m := body.Reorg
		return &Reorg{OldTip: d.hash(m.OldTip), NewTip: d.hash(m.NewTip), OldHeight: m.FromHeight, NewHeight: m.ToHeight}
	}
	return nil
}

func (d *decoder) tweak(m *pb.TweakEntry) Tweak {
	return Tweak{
		Point: d.key(m.GetTweak()), Txid: d.optionalHash(m.GetTxid()), MaxAmount: m.GetMaxValue(),
		Outputs: each(m.GetTaprootOutputs(), func(o *pb.TaprootOutput) TaprootOutput {
			return TaprootOutput{Vout: o.Vout, Key: d.hash(o.OutputPubkey), Amount: o.Value}
		}),
	}
}

// match takes the block from the cursor, and height where there is none.
func (d *decoder) match(txid []byte, confirmed bool, height, blockTime uint32, fee *uint64) Match {
	m := Match{Txid: d.hash(txid), Confirmed: confirmed}
	if confirmed {
		m.Height, m.BlockHash = cmp.Or(height, d.cursor.GetHeight()), d.optionalHash(d.cursor.GetBlockHash())
	}
	if blockTime != 0 {
		m.BlockTime = time.Unix(int64(blockTime), 0).UTC()
	}
	if fee != nil {
		m.Fee, m.HasFee = *fee, true
	}
	return m
}

func (d *decoder) script(m *pb.ScriptMatched) Event {
	return &ScriptMatched{
		Match: d.match(m.Txid, m.Confirmed, 0, m.BlockTime, m.Fee), ScriptHash: ScriptHash(d.hash(m.Scripthash)), Address: m.Address,
		IsOutput: m.IsOutput, Index: m.Index, Amount: m.Amount, HasAmount: m.HasAmount, Coinbase: m.Coinbase, RawTx: m.RawTx,
		Spent: Outpoint{d.optionalHash(m.SpentTxid), m.SpentVout},
		Derivations: each(m.DescriptorMatches, func(at *pb.DescriptorMatch) Derivation {
			return Derivation{Descriptor: at.Descriptor_, Branch: at.Branch, Index: at.DerivationIndex}
		}),
	}
}

func (d *decoder) prefix(m *pb.PrefixMatched) Event {
	var id, lead ScriptHash
	if tx, err := bitcoin.ParseTx(m.RawTx); err != nil {
		d.err = cmp.Or(d.err, err)
	} else {
		id = tx.ID
	}
	copy(lead[:], m.Prefix.GetPrefix())
	return &PrefixMatched{
		Match: d.match(id[:], m.Confirmed, m.Height, m.BlockTime, m.Fee), Prefix: lead.Prefix(int(m.Prefix.GetBits())), RawTx: m.RawTx,
		Prevouts: each(m.MatchedPrevouts, func(p *pb.SpentPrevout) Prevout {
			return Prevout{Outpoint: Outpoint{d.hash(p.OutpointTxid), p.OutpointVout}, Script: p.ScriptPubkey, Amount: p.Amount, HasAmount: p.HasAmount}
		}),
	}
}

func (d *decoder) silentPayment(m *pb.SilentPaymentMatched) Event {
	return &SilentPaymentMatched{
		Match: d.match(m.Txid, m.Confirmed, m.Height, m.BlockTime, m.Fee), ScanKey: d.key(m.ScanPubkey), Vout: m.Vout, OutputKey: d.hash(m.OutputPubkey),
		Amount: m.Amount, Tweak: d.key(m.Tweak), K: m.K, Label: m.Label, HasLabel: m.HasLabel, RawTx: m.RawTx,
	}
}

// need is for a cursor whose absence must not pass for height 0.
func (d *decoder) need(cursor *pb.Cursor) *pb.Cursor {
	if cursor == nil {
		d.err = cmp.Or(d.err, errNoCursor)
	}
	return cursor
}

func (d *decoder) fill(dst, src []byte) {
	if copy(dst, src); len(src) != len(dst) && d.err == nil {
		d.err = fmt.Errorf("a hash or key has %d bytes, not %d", len(src), len(dst))
	}
}

func (d *decoder) hash(b []byte) (h Hash) {
	d.fill(h[:], b)
	return h
}

func (d *decoder) optionalHash(b []byte) Hash {
	if len(b) == 0 {
		return Hash{}
	}
	return d.hash(b)
}

func (d *decoder) key(b []byte) (k PublicKey) {
	d.fill(k[:], b)
	return k
}

// enumName returns a value's name as JSON has it, or its number if it has none.
func enumName(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}

func each[From, To any](list []From, convert func(From) To) (converted []To) {
	for _, v := range list {
		converted = append(converted, convert(v))
	}
	return converted
}
