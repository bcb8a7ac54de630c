package subscription

import (
	"errors"
	"math"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// afterTweaks is the tx_index of a cursor whose client has had its block's tweaks.
const afterTweaks = math.MaxUint32

// ErrNoTweakIndex refuses a stream of tweaks.
var ErrNoTweakIndex = errors.New("tweaks need the publisher's --silentpaymentindex")

// TweakOptions shape a stream's tweaks.
type TweakOptions struct {
	// DustLimit drops the entries whose largest taproot output is smaller.
	DustLimit uint64
	// Compact leaves txids and values out of blocks' entries.
	Compact bool
	// Mempool also sends each admission's tweak.
	Mempool bool
	// Outputs adds the taproot outputs to blocks' entries.
	Outputs bool
	// UnspentOnly drops the entries whose taproot outputs are all spent by now.
	UnspentOnly bool
}

// sendTweaks sends what follows a live event, given its transactions, on a stream of tweaks.
func (s *Subscription) sendTweaks(cause *eventsv1.NodeEvent, txs []record.Tx) error {
	block := cause.GetChain().GetBlockConnected()
	if block == nil && s.req.Tweaks.Mempool && cause.GetMempool().GetEnter() != nil {
		return s.sendMempoolTweak(txs)
	}
	if block == nil || block.Height < s.hub.chain.Load().taprootHeight {
		return nil
	}
	s.flush()
	entries, err := s.hub.cfg.Curve.Entries(s.ctx, txs)
	if err != nil {
		return err
	}
	e, err := s.blockTweaks(history.Row{Block: blockRef(block.Hash, block.Height), Entries: entries}, txs, cause.Cursor)
	if err == nil {
		s.send(e)
	}
	return err
}

func (s *Subscription) sendMempoolTweak(txs []record.Tx) error {
	entries, err := s.hub.cfg.Curve.Entries(s.ctx, txs)
	if len(entries) == 1 && entries[0].MaxValue >= s.req.Tweaks.DustLimit {
		s.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_MempoolTweak{
			MempoolTweak: &eventsv1.MempoolTweak{Entry: tweakEntry(&entries[0], false, bip352.Outputs(&txs[0]))},
		}})
	}
	return err
}

// replayedTweaks reads a block's tweaks from the index.
func (s *Subscription) replayedTweaks(rows *history.Rows, height uint32, plan *history.Replay) (*event.Event, error) {
	row, err := rows.At(s.ctx, height)
	if err != nil {
		return nil, err
	}
	var txs []record.Tx
	if o := s.req.Tweaks; (o.Outputs || o.UnspentOnly) && len(row.Entries) > 0 {
		s.flush()
		// For a block that is gone, the protocol has the entries go out whole and without outputs.
		if txs, err = s.hub.history.Block(s.ctx, row.Block); err != nil && !errors.Is(err, bus.ErrNotFound) {
			return nil, err
		}
	}
	return s.blockTweaks(row, txs, plan.Cursor(row.Block))
}

// blockTweaks applies the stream's options to a row. Txs is nil if the block could not be read.
func (s *Subscription) blockTweaks(row history.Row, txs []record.Tx, block *eventsv1.Cursor) (*event.Event, error) {
	o := s.req.Tweaks
	kept := slices.DeleteFunc(slices.Clone(row.Entries), func(e bip352.Entry) bool { return e.MaxValue < o.DustLimit })
	var outputs map[chainhash.Hash][]bip352.Output
	if o.Outputs || o.UnspentOnly {
		outputs = taprootOutputs(txs)
	}
	if o.UnspentOnly {
		var err error
		if kept, err = s.cutThrough(kept, outputs); err != nil {
			return nil, err
		}
	}
	if !o.Outputs {
		outputs = nil
	}
	msg := &eventsv1.BlockTweaks{BlockHash: row.Block.Hash[:], Height: row.Block.Height, Filtered: len(kept) < len(row.Entries)}
	msg.Entries = each(kept, func(e *bip352.Entry) *eventsv1.TweakEntry { return tweakEntry(e, o.Compact, outputs[e.Txid]) })
	cursor := proto.CloneOf(block)
	cursor.TxIndex = afterTweaks
	return s.hub.cfg.Stamper.Synthetic(&eventsv1.NodeEvent{Cursor: cursor, Body: &eventsv1.NodeEvent_BlockTweaks{BlockTweaks: msg}}), nil
}

func taprootOutputs(txs []record.Tx) map[chainhash.Hash][]bip352.Output {
	outputs := map[chainhash.Hash][]bip352.Output{}
	for i := range txs {
		if bip352.Candidate(&txs[i]) {
			outputs[txs[i].ID] = bip352.Outputs(&txs[i])
		}
	}
	return outputs
}

// cutThrough drops the entries whose outputs are known, and all spent. One that stays keeps them
// all, since a scan stops at the first output that it lacks.
func (s *Subscription) cutThrough(entries []bip352.Entry, outputs map[chainhash.Hash][]bip352.Output) ([]bip352.Entry, error) {
	var outpoints []wire.OutPoint
	for _, e := range entries {
		for _, o := range outputs[e.Txid] {
			outpoints = append(outpoints, wire.OutPoint{Hash: e.Txid, Index: o.Vout})
		}
	}
	unspent, err := s.hub.history.Unspent(s.ctx, outpoints)
	if err != nil {
		return nil, err
	}
	alive := map[chainhash.Hash]bool{}
	for i, o := range outpoints {
		alive[o.Hash] = alive[o.Hash] || unspent[i]
	}
	return slices.DeleteFunc(entries, func(e bip352.Entry) bool { return outputs[e.Txid] != nil && !alive[e.Txid] }), nil
}

func tweakEntry(e *bip352.Entry, compact bool, outputs []bip352.Output) *eventsv1.TweakEntry {
	entry := &eventsv1.TweakEntry{Tweak: e.Tweak[:], TaprootOutputs: each(outputs, func(o *bip352.Output) *eventsv1.TaprootOutput {
		return &eventsv1.TaprootOutput{Vout: o.Vout, OutputPubkey: o.Key[:], Value: o.Amount}
	})}
	if !compact {
		entry.Txid, entry.MaxValue = e.Txid[:], e.MaxValue
	}
	return entry
}

// checkIndex refuses a replay of tweaks from an index that has not reached the stream's place.
func (s *Subscription) checkIndex() error {
	tip := s.place.Tip
	if tip.Height < s.hub.chain.Load().taprootHeight {
		return nil
	}
	_, err := s.hub.history.Rows(tip, tip.Height).At(s.ctx, tip.Height)
	return err
}

// tweakReplay yields the tweaks of a replay, a stretch at a time.
type tweakReplay struct {
	sub  *Subscription
	plan *history.Replay
	rows *history.Rows
	next uint32
}

func (s *Subscription) newTweakReplay(plan *history.Replay, mask event.Categories) *tweakReplay {
	next := plan.Earliest
	switch {
	case mask&(event.Chain|event.Mempool) == 0:
		next = plan.Needed // nothing else is replayed, so nothing is clamped
	case mask&event.Chain != 0 && !plan.Clamped && s.req.From.TxIndex != afterTweaks && next == s.req.From.Height+1:
		next-- // the client may have been cut off between its last block and that block's tweaks
	}
	tip := s.place.Tip
	return &tweakReplay{s, plan, s.hub.history.Rows(tip, tip.Height), max(next, s.hub.chain.Load().taprootHeight)}
}

// through yields the tweaks up to a height, and reports whether to go on. A nil replay has none.
func (r *tweakReplay) through(height uint32, yield func(*event.Event) bool) bool {
	for ; r != nil && r.next <= height; r.next++ {
		e, err := r.sub.replayedTweaks(r.rows, r.next, r.plan)
		if err != nil {
			r.sub.end(err)
		}
		if err != nil || !yield(e) {
			return false
		}
	}
	return true
}
