// Package tweaks makes a stream's BIP 352 tweak events: live ones from the log's records, and past ones
// from the publisher's index.
package tweaks

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// afterTweaks is the tx_index of a cursor whose client has had its block's tweaks.
const afterTweaks = math.MaxUint32

// ErrNoIndex refuses a stream of tweaks.
var ErrNoIndex = errors.New("tweaks need the publisher's --silentpaymentindex")

// Options shape a stream's tweaks.
type Options struct {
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

// Feed is one stream's tweaks.
type Feed struct {
	Options
	View  *chainview.View
	Curve *bip352.Pool
	// Flush is called before anything that may take long.
	Flush func()
}

// After returns the message that follows a live event, or nil.
func (f *Feed) After(ctx context.Context, change *ring.Item) (*eventsv1.NodeEvent, error) {
	if f.Mempool && change.Entered() {
		return f.admission(ctx, record.Decoded(change.Txs))
	}
	block, connected := change.Connected()
	if !connected || block.Height < f.View.Network().TaprootHeight {
		return nil, nil
	}
	f.Flush()
	txs := change.Block()
	entries, err := f.Curve.Entries(ctx, txs)
	if err != nil {
		return nil, err
	}
	return f.block(ctx, chainview.Row{Block: block, Entries: entries}, txs, change.Msg.Cursor)
}

func (f *Feed) admission(ctx context.Context, txs []record.Tx) (*eventsv1.NodeEvent, error) {
	entries, err := f.Curve.Entries(ctx, txs)
	if len(entries) == 0 || entries[0].MaxValue < f.DustLimit {
		return nil, err
	}
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_MempoolTweak{
		MempoolTweak: &eventsv1.MempoolTweak{Entry: entryMessage(&entries[0], false, bip352.Outputs(&txs[0]))},
	}}, err
}

// block applies the options to a row. Txs is nil if the block could not be read.
func (f *Feed) block(ctx context.Context, row chainview.Row, txs []record.Tx, at *eventsv1.Cursor) (*eventsv1.NodeEvent, error) {
	kept := slices.DeleteFunc(slices.Clone(row.Entries), func(e bip352.Entry) bool { return e.MaxValue < f.DustLimit })
	var outputs map[chainhash.Hash][]bip352.Output
	if f.Outputs || f.UnspentOnly {
		outputs = taprootOutputs(txs)
	}
	if f.UnspentOnly {
		var err error
		if kept, err = f.cutThrough(ctx, kept, outputs); err != nil {
			return nil, err
		}
	}
	if !f.Outputs {
		outputs = nil
	}
	msg := &eventsv1.BlockTweaks{BlockHash: row.Block.Hash[:], Height: row.Block.Height, Filtered: len(kept) < len(row.Entries)}
	for i := range kept {
		msg.Entries = append(msg.Entries, entryMessage(&kept[i], f.Compact, outputs[kept[i].Txid]))
	}
	cursor := proto.CloneOf(at)
	cursor.TxIndex = afterTweaks
	return &eventsv1.NodeEvent{Cursor: cursor, Body: &eventsv1.NodeEvent_BlockTweaks{BlockTweaks: msg}}, nil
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
func (f *Feed) cutThrough(ctx context.Context, entries []bip352.Entry, outputs map[chainhash.Hash][]bip352.Output) ([]bip352.Entry, error) {
	var outpoints []wire.OutPoint
	for _, e := range entries {
		for _, o := range outputs[e.Txid] {
			outpoints = append(outpoints, wire.OutPoint{Hash: e.Txid, Index: o.Vout})
		}
	}
	unspent, err := f.View.Unspent(ctx, outpoints)
	if err != nil {
		return nil, err
	}
	alive := map[chainhash.Hash]bool{}
	for i, o := range outpoints {
		alive[o.Hash] = alive[o.Hash] || unspent[i]
	}
	return slices.DeleteFunc(entries, func(e bip352.Entry) bool { return outputs[e.Txid] != nil && !alive[e.Txid] }), nil
}

func entryMessage(e *bip352.Entry, compact bool, outputs []bip352.Output) *eventsv1.TweakEntry {
	entry := &eventsv1.TweakEntry{Tweak: e.Tweak[:]}
	if !compact {
		entry.Txid, entry.MaxValue = e.Txid[:], e.MaxValue
	}
	for i := range outputs {
		o := &outputs[i]
		entry.TaprootOutputs = append(entry.TaprootOutputs, &eventsv1.TaprootOutput{Vout: o.Vout, OutputPubkey: o.Key[:], Value: o.Amount})
	}
	return entry
}
