package logwriter

import (
	"cmp"
	"slices"
	"time"

	"github.com/btcsuite/btcd/blockchain"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/version"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var evictReasons = map[source.Reason]eventsv1.EvictReason{
	source.BlockConflict: eventsv1.EvictReason_EVICT_REASON_BLOCK_CONFLICT,
	source.FullPool:      eventsv1.EvictReason_EVICT_REASON_FULL_POOL,
	source.Expired:       eventsv1.EvictReason_EVICT_REASON_EXPIRY,
	source.Policy:        eventsv1.EvictReason_EVICT_REASON_POLICY,
	source.Reorged:       eventsv1.EvictReason_EVICT_REASON_REORG,
}

// batch turns steps into the records that follow a point, and the journal entries that must be
// stored before them.
type batch struct {
	end     record.Point
	records []*record.Record
	reorgs  []record.JournalEntry
	blocks  []*source.Block // connected
	// blanks stand in the records for the transactions of each of blocks, until fill.
	blanks [][]record.Tx
	moves  []move
	size   int           // of the blocks
	uptime time.Duration // for heartbeats
}

func (b *batch) addHeartbeat() {
	b.open()
	b.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Heartbeat{Heartbeat: &eventsv1.Heartbeat{UptimeNs: uint64(b.uptime)}}})
}

// addVerdict tells a change with a heartbeat, since a record needs an event. A new cause alone waits
// for the next record.
func (b *batch) addVerdict(v source.Verdict) {
	wasInSync := b.end.InSync()
	if b.end.Unsynced = v.Unsynced; b.end.InSync() != wasInSync {
		b.addHeartbeat()
	}
}

func (b *batch) addStep(step source.Step) {
	if len(step) == 0 {
		return
	}
	if verdict, ok := step[0].(source.Verdict); ok {
		b.addVerdict(verdict)
		return
	}
	b.open()
	reorg := findReorg(step)
	if reorg != nil {
		b.emit(reorg.Event())
	}
	for _, change := range minedFirst(step) {
		switch c := change.(type) {
		case source.Entered:
			tx := c.Tx.Record()
			b.emit(enterEvent(c, len(tx.Raw)), tx)
			b.moves = append(b.moves, move{b.end.Seq, c.Tx, true})
		case source.Left:
			if c.Reason == source.Mined { // the block carries its keys
				b.emit(leaveEvent(c))
			} else {
				b.emit(leaveEvent(c), c.Tx.Keys())
			}
			b.moves = append(b.moves, move{b.end.Seq, c.Tx, false})
		case source.Connected:
			b.end.Tip, b.blocks = c.Block.Ref, append(b.blocks, c.Block)
			blanks := make([]record.Tx, len(c.Block.Txs))
			b.blanks = append(b.blanks, blanks)
			b.emit(record.ConnectedEvent(b.next()), blanks...)
		case source.Disconnected:
			b.disconnect(c.Block, reorg)
		}
	}
}

// fill completes the records, with one of a block's two ways to fill them. That is most of their cost, and is done
// while the journal waits for the disk.
func (b *batch) fill(with func(*source.Block, []record.Tx)) {
	for i, block := range b.blocks {
		with(block, b.blanks[i])
	}
}

func (b *batch) disconnect(block *source.Block, reorg *record.Reorg) {
	b.end.Tip = block.Parent()
	event := record.DisconnectedEvent(block.Ref)
	if b.end.Tip == reorg.Fork {
		// A client that holds this cursor has seen the whole rollback; any earlier one is told again.
		event.Cursor = b.next().Cursor()
		b.reorgs = append(b.reorgs, record.JournalEntry{Position: b.next().Position, Reorg: reorg})
	}
	txids := make([]record.Tx, len(block.Txs))
	for i, tx := range block.Txs {
		txids[i].ID = tx.ID
	}
	b.emit(event, txids...)
}

func (b *batch) open() { b.records = append(b.records, &record.Record{}) }

// next returns the point that the next event will have.
func (b *batch) next() record.Point {
	p := b.end
	p.Seq++
	return p
}

func (b *batch) emit(msg *eventsv1.NodeEvent, txs ...record.Tx) {
	msg.SchemaVersion = version.Schema
	b.end = b.next()
	r := b.records[len(b.records)-1]
	r.End = b.end
	r.Events = append(r.Events, record.Event{Msg: msg, TxCount: uint32(len(txs))})
	r.Txs = append(r.Txs, record.Lazy(txs...)...)
}

// findReorg returns the step's reorg, or nil if it disconnects nothing.
func findReorg(step source.Step) *record.Reorg {
	var r record.Reorg
	for _, change := range step {
		switch c := change.(type) {
		case source.Disconnected:
			r.Disconnected = append(r.Disconnected, c.Block.Ref)
			r.Fork = c.Block.Parent()
			r.NewTip = r.Fork
		case source.Connected:
			r.NewTip = c.Block.Ref
		}
	}
	if r.Disconnected == nil {
		return nil
	}
	return &r
}

// minedFirst puts each block's confirmations before its conflicts, as the protocol has them.
// Core's order interleaves the two.
func minedFirst(step source.Step) source.Step {
	step = slices.Clone(step)
	cause := func(i int) (chain.BlockRef, bool) {
		left, _ := step[i].(source.Left)
		return left.Block, left.Reason == source.Mined || left.Reason == source.BlockConflict
	}
	for start, end := 0, 0; start < len(step); start = end {
		block, byBlock := cause(start)
		for end = start + 1; byBlock && end < len(step); end++ {
			if next, ok := cause(end); !ok || next != block {
				break
			}
		}
		slices.SortStableFunc(step[start:end], func(a, b source.Change) int {
			return cmp.Compare(a.(source.Left).Reason, b.(source.Left).Reason)
		})
	}
	return step
}

func enterEvent(c source.Entered, size int) *eventsv1.NodeEvent {
	const scale = blockchain.WitnessScaleFactor
	weight := c.Tx.Msg.SerializeSizeStripped()*(scale-1) + size
	vsize := uint64(weight+scale-1) / scale
	return mempoolEvent(&eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_Enter{Enter: &eventsv1.MempoolEnter{
		Txid:             c.Tx.ID[:],
		Fee:              uint64(c.Fee),
		Vsize:            vsize,
		FeeRateSatPerKvb: uint64(c.Fee) * 1000 / vsize,
		Time:             uint64(c.Time.Unix()),
	}}})
}

func leaveEvent(c source.Left) *eventsv1.NodeEvent {
	e, txid := &eventsv1.MempoolEvent{}, c.Tx.ID[:]
	switch c.Reason {
	case source.Mined:
		e.Body = &eventsv1.MempoolEvent_LeaveConfirmed{LeaveConfirmed: &eventsv1.MempoolLeaveConfirmed{
			Txid: txid, BlockHash: c.Block.Hash[:], Height: c.Block.Height,
		}}
	case source.Replaced:
		e.Body = &eventsv1.MempoolEvent_LeaveReplaced{LeaveReplaced: &eventsv1.MempoolLeaveReplaced{
			Txid: txid, ReplacingTxid: c.ReplacedBy[:],
		}}
	default:
		e.Body = &eventsv1.MempoolEvent_LeaveEvicted{LeaveEvicted: &eventsv1.MempoolLeaveEvicted{
			Txid: txid, Reason: evictReasons[c.Reason],
		}}
	}
	return mempoolEvent(e)
}

func mempoolEvent(e *eventsv1.MempoolEvent) *eventsv1.NodeEvent {
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Mempool{Mempool: e}}
}
