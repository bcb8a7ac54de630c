// Package record defines what the publisher writes to the log and the other roles read.
package record

import (
	"errors"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Seq counts a run's firehose events. The first is 1, so 0 is the start of the run.
type Seq uint64

// Position is a place in the log: just after an event.
type Position struct {
	Instance Instance
	Seq      Seq
}

// Point is a position between two records, with the tip there.
type Point struct {
	Position
	Tip chain.BlockRef
	// Unsynced says why the source is not in sync there, and is empty if it is.
	Unsynced string
}

// Starting is why the source is not in sync at the start of a run.
const Starting = "the publisher is starting"

// InSync reports whether the chain and the mempool are complete at the point.
func (p Point) InSync() bool { return p.Unsynced == "" }

// SyncError says why they are not, or returns nil.
func (p Point) SyncError() error {
	if p.InSync() {
		return nil
	}
	return errors.New("not in sync: " + p.Unsynced)
}

// Cursor returns the cursor of a client that has seen everything up to the point.
func (p Point) Cursor() *eventsv1.Cursor {
	return &eventsv1.Cursor{
		Height:     p.Tip.Height,
		MempoolSeq: uint64(p.Seq),
		InstanceId: uint64(p.Instance),
		BlockHash:  p.Tip.Hash[:],
	}
}

// Record is one whole step: a heartbeat, a mempool change, a block with its mempool leaves, or
// a reorg. Nothing starts or resumes inside one. It has at least one event.
type Record struct {
	End    Point
	Events []Event
	// Txs are the events' transactions, in the events' order. Shards name hits by index into it.
	Txs []LazyTx
	// Written is the publisher's time, for metrics. It may be zero.
	Written time.Time
}

// Start returns the seq at which the previous record ended.
func (r *Record) Start() Seq { return r.End.Seq - Seq(len(r.Events)) }

// Event is a firehose event.
type Event struct {
	// Msg has a body, and a cursor where the protocol gives it one.
	Msg *eventsv1.NodeEvent
	// TxCount is how many of the record's Txs belong to the event: a connected block's; the txids
	// of a disconnected one; or the one that entered the mempool, or left it unmined.
	TxCount uint32
}

// Tx is a transaction with its keys already hashed. Raw is set only if it entered the mempool
// or a connected block.
type Tx struct {
	ID  chainhash.Hash
	Raw []byte
	// Outpoints and Prevouts run parallel to the inputs, and are empty for a coinbase.
	Outpoints []wire.OutPoint
	Prevouts  []Coin
	Outputs   []Coin
	// BlockTime is the Unix time in the header of its block, or 0 outside a block.
	BlockTime uint32
}

// Coinbase reports whether the transaction is a block's reward.
func (t *Tx) Coinbase() bool { return len(t.Outpoints) == 0 }

// Fee returns what the transaction pays its miner. A coinbase has none.
func (t *Tx) Fee() (fee uint64, ok bool) {
	for i := range t.Prevouts {
		fee += t.Prevouts[i].Amount
	}
	for i := range t.Outputs {
		fee -= min(fee, t.Outputs[i].Amount)
	}
	return fee, !t.Coinbase()
}

// Coin is an output.
type Coin struct {
	ScriptHash chain.ScriptHash
	Amount     uint64
	Script     []byte
}

// Reorg is a change of branch, as the journal keeps it.
type Reorg struct {
	// Disconnected lists the blocks that left the chain, newest first. It is never empty.
	Disconnected []chain.BlockRef
	Fork         chain.BlockRef
	NewTip       chain.BlockRef
}

// JournalEntry is the start of a run, or a reorg at the position of its last BlockDisconnected.
type JournalEntry struct {
	Position
	Reorg *Reorg // nil for a run
	// Previous is how far a run's predecessor had got. It is nil if that is unknown, and its position
	// is zero if only its tip is known.
	Previous *Point
}
