package logwriter

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/chaintest"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// describe writes a record's events on one line: each with its height, and its cursor after an @.
func describe(r *record.Record) string {
	var words []string
	for _, e := range r.Events {
		var word string
		switch c, m := e.Msg.GetChain(), e.Msg.GetMempool(); {
		case c.GetBlockConnected() != nil:
			word = fmt.Sprint("+", c.GetBlockConnected().Height)
		case c.GetBlockDisconnected() != nil:
			word = fmt.Sprint("-", c.GetBlockDisconnected().Height)
		case c.GetReorg() != nil:
			word = fmt.Sprintf("reorg(%d>%d)", c.GetReorg().FromHeight, c.GetReorg().ToHeight)
		case m != nil:
			word = string(m.ProtoReflect().WhichOneof(m.ProtoReflect().Descriptor().Oneofs().Get(0)).Name())
		case e.Msg.GetHeartbeat() != nil:
			word = "heartbeat"
		}
		if c := e.Msg.Cursor; c != nil {
			word += fmt.Sprintf("@%d:%d", c.Height, c.MempoolSeq)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func build(step source.Step) (*record.Record, []record.JournalEntry) {
	b := batch{end: record.Point{Position: record.Position{Instance: 7, Seq: 10}}}
	b.addStep(nil)
	b.addStep(step)
	b.fill((*source.Block).FillKeys)
	b.fill((*source.Block).FillRaw)
	return b.records[0], b.reorgs
}

func txids(txs []record.Tx) (ids []chainhash.Hash) {
	for _, tx := range txs {
		ids = append(ids, tx.ID)
	}
	return ids
}

func TestReorgIsOneRecordWithItsCursorAtTheFork(t *testing.T) {
	c := chaintest.New()
	c.Change(0, 1)
	fork := c.Tip()
	old := c.Change(0, 2)
	step := append(c.Change(2, 3), source.Entered{Tx: chaintest.Tx(100)})
	r, journalled := build(step)

	if got, want := describe(r), "reorg(3>4) -3 -2@1:13 +2@2:14 +3@3:15 +4@4:16 enter"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if r.Start() != 10 || r.End.Tip != c.Tip() || chainhash.Hash(r.Events[2].Msg.Cursor.BlockHash) != fork.Hash {
		t.Errorf("the record runs from %d to %+v, with the cursor %v", r.Start(), r.End, r.Events[2].Msg.Cursor)
	}
	second, third := old[0].(source.Connected).Block, old[1].(source.Connected).Block
	if got := txids(record.Decoded(r.Txs[:2])); !slices.Equal(got, []chainhash.Hash{third.Txs[0].ID, second.Txs[0].ID}) {
		t.Errorf("the disconnected blocks carry %v", got)
	}
	want := record.JournalEntry{Position: record.Position{Instance: 7, Seq: 13}, Reorg: &record.Reorg{Fork: fork, NewTip: c.Tip()}}
	want.Reorg.Disconnected = append(want.Reorg.Disconnected, third.Ref, second.Ref)
	if !reflect.DeepEqual(journalled, []record.JournalEntry{want}) {
		t.Errorf("journalled %+v, want %+v", journalled, want)
	}
}

func TestInvalidationEndsAtTheSurvivingParent(t *testing.T) {
	c := chaintest.New()
	c.Change(0, 2)
	r, journalled := build(c.Change(1, 0))
	if got := describe(r); got != "reorg(2>1) -2@1:12" || r.End.Tip != c.Tip() || len(journalled) != 1 {
		t.Errorf("got %s, ending at %s, with %d reorgs", got, r.End.Tip, len(journalled))
	}
}

func TestEachBlocksConfirmationsComeBeforeItsConflicts(t *testing.T) {
	blocks := chaintest.New().Change(0, 2)
	left := func(n uint32, reason source.Reason, block int) source.Change {
		return source.Left{Tx: chaintest.Tx(n), Reason: reason, Block: blocks[block].(source.Connected).Block.Ref}
	}
	step := source.Step{
		left(3, source.BlockConflict, 0), left(1, source.Mined, 0), left(4, source.BlockConflict, 0), left(2, source.Mined, 0),
		left(6, source.BlockConflict, 1), left(5, source.Mined, 1), blocks[0], blocks[1],
	}
	given := slices.Clone(step)
	r, _ := build(step)
	for i, e := range r.Events[:6] {
		m := e.Msg.GetMempool()
		if got := slices.Concat(m.GetLeaveConfirmed().GetTxid(), m.GetLeaveEvicted().GetTxid()); chainhash.Hash(got) != chaintest.Tx(uint32(i+1)).ID {
			t.Errorf("event %d is %v", i, m)
		}
	}
	if !slices.Equal(step, given) {
		t.Error("the source's step was changed")
	}
}

func TestMempoolEventsCarryWhatMatchingNeeds(t *testing.T) {
	tx, other := chaintest.Tx(5), chaintest.Tx(6)
	// 64 bytes, and 13 of witness, weigh 269.
	tx.Msg.TxIn[0].Witness = wire.TxWitness{make([]byte, 9)}
	r, _ := build(source.Step{source.Entered{Tx: tx, Fee: 100, Time: time.Unix(1800000000, 0)}})
	want := &eventsv1.MempoolEnter{Txid: tx.ID[:], Fee: 100, Vsize: 68, FeeRateSatPerKvb: 1470, Time: 1800000000}
	if got := r.Events[0].Msg; !proto.Equal(got.GetMempool().GetEnter(), want) || got.SchemaVersion != 1 || len(r.Txs[0].Tx().Raw) != 77 {
		t.Errorf("got %v with %d bytes", got, len(r.Txs[0].Tx().Raw))
	}

	r, _ = build(source.Step{source.Left{Tx: tx, Reason: source.Replaced, ReplacedBy: other.ID}})
	if got := r.Events[0].Msg.GetMempool().GetLeaveReplaced(); chainhash.Hash(got.ReplacingTxid) != other.ID || !reflect.DeepEqual(record.Decoded(r.Txs), []record.Tx{tx.Keys()}) {
		t.Errorf("got %v with %+v", got, record.Decoded(r.Txs))
	}
	for reason, name := range map[source.Reason]string{
		source.BlockConflict: "BLOCK_CONFLICT", source.FullPool: "FULL_POOL", source.Expired: "EXPIRY", source.Policy: "POLICY", source.Reorged: "REORG",
	} {
		r, _ = build(source.Step{source.Left{Tx: tx, Reason: reason}})
		if got := r.Events[0].Msg.GetMempool().GetLeaveEvicted(); got.Reason.String() != "EVICT_REASON_"+name || !reflect.DeepEqual(record.Decoded(r.Txs), []record.Tx{tx.Keys()}) {
			t.Errorf("%s: got %v with %+v", name, got, record.Decoded(r.Txs))
		}
	}
	if r, _ = build(source.Step{source.Left{Tx: tx, Reason: source.Mined}}); len(r.Txs) > 0 {
		t.Error("a mined transaction would be matched apart from its block")
	}
}
