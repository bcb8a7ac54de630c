package stream_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// searches is a world's side of TxBlocks. The zero value has a complete index.
type searches struct {
	limit  *chain.Coverage
	hidden func(height uint32) bool // with a limit, the blocks that it leaves out
	fault  error

	asked, polled int // txids, and questions without any
}

func (w *world) txBlocks(req *clusterv1.TxBlocksRequest) (*clusterv1.TxBlocksReply, error) {
	txids, err := record.DecodeHashes(req.Txids)
	tip := w.find(req.Tip)
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &w.searches
	if s.asked += len(txids); len(txids) == 0 {
		s.polled++
	}
	reply := &clusterv1.TxBlocksReply{Extent: uint32(chain.Exhaustive)}
	if s.limit != nil {
		reply.Extent, reply.Progress = uint32(s.limit.Extent), s.limit.Progress
	}
	for _, txid := range txids {
		if b := tip.holding(txid); b != nil && (s.limit == nil || !s.hidden(b.ref.Height)) {
			reply.Found = append(reply.Found, &clusterv1.TxBlocksReply_Found{Txid: txid[:], Block: record.EncodeBlockRef(b.ref)})
		}
	}
	return reply, errors.Join(err, s.fault)
}

func (w *world) withSearches(use func(*searches)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	use(&w.searches)
}

// cover makes searches find only what is in the blocks of those heights.
func (w *world) cover(extent chain.Extent, progress uint32, heights ...uint32) {
	w.withSearches(func(s *searches) {
		s.limit, s.hidden = &chain.Coverage{Extent: extent, Progress: progress}, func(h uint32) bool { return !slices.Contains(heights, h) }
	})
}

// awaitPolls returns how many txids had been asked about once the gateway has polled that often again.
func (w *world) awaitPolls(n int) (asked int) {
	w.withSearches(func(s *searches) { s.polled = 0 })
	await(w.t, "the gateway's polls", func() (done bool) {
		w.withSearches(func(s *searches) { done, asked = s.polled >= n, s.asked })
		return done
	})
	return asked
}

func txidList(txs ...record.Tx) (txids [][]byte) {
	for _, tx := range txs {
		txids = append(txids, tx.ID[:])
	}
	return txids
}

func alarmsAt(depth uint32, txs ...record.Tx) *eventsv1.AddTransactions {
	return &eventsv1.AddTransactions{Txids: txidList(txs...), MinDepths: []uint32{depth}}
}

// unplacedBy sends a control with an id, and checks that its Ack names exactly those transactions.
func (c *client) unplacedBy(msg proto.Message, reason eventsv1.Unplaced_Reason, txs ...record.Tx) {
	c.t.Helper()
	request := control(msg)
	request.RequestId = 7
	c.send(request)
	events := c.until(func(e *eventsv1.NodeEvent) bool { return e.GetAck() != nil })
	want := &eventsv1.Ack{RequestId: 7, Applied: true}
	if len(txs) > 0 {
		want.Unplaced = &eventsv1.Unplaced{Reason: reason, Txids: txidList(txs...), Count: uint32(len(txs)), RecentBlocks: chain.RecentBlocks}
	}
	if got := events[len(events)-1].GetAck(); !proto.Equal(got, want) {
		c.t.Fatalf("got %v, want %v", got, want)
	}
}

// await expects events that no record or control brings about, up to the last of them.
func (c *client) await(want ...string) []*eventsv1.NodeEvent {
	c.t.Helper()
	events := c.until(func(e *eventsv1.NodeEvent) bool { return describe(e) == want[len(want)-1] })
	if got := describeAll(events); !slices.Equal(got, want) {
		c.t.Fatalf("got\n%q, want\n%q", got, want)
	}
	return events
}

func someTxs(n int) (txs []record.Tx) {
	for range n {
		txs = append(txs, payment(newScript(), 1))
	}
	return txs
}

func TestAckNamesWhatCannotBePlaced(t *testing.T) {
	g, txs := newGateway(t, 100), someTxs(4)
	old, recent, pending, unsent := txs[0], txs[1], txs[2], txs[3]
	g.mine(old)
	g.mine(recent)
	g.enter(pending)
	g.awaitMempool()

	complete := g.watcher("free")
	complete.unplacedBy(alarmsAt(2, txs...), 0)
	complete.expect("depth 2 from 1")

	g.cover(chain.RecentOnly, 0, 2)
	c := g.watcher("free")
	c.unplacedBy(alarmsAt(1, txs...), eventsv1.Unplaced_NO_INDEX, old, unsent)
	c.expect("depth 1 from 2")
	g.mine(unsent)
	c.expect("depth 1 from 3")

	other := g.watcher("free")
	other.unplacedBy(&eventsv1.AddTransactions{Txids: txidList(old)}, 0) // a lifecycle has no use for the past
	other.unplacedBy(&eventsv1.AddTransactions{Txids: txidList(old), AutoCloseDepth: 1}, eventsv1.Unplaced_NO_INDEX, old)
	other.unplacedBy(&eventsv1.SetWatchSet{Categories: muted, DepthAlarms: []*eventsv1.WatchDepthAlarm{{Txid: old.ID[:], Depth: 1}}}, eventsv1.Unplaced_NO_INDEX, old)
}

func TestAckNamesABoundedNumber(t *testing.T) {
	g := newGateway(t, 100)
	g.cover(chain.RecentOnly, 0)
	c, request := g.watcher("free"), control(alarmsAt(1, someTxs(maxUnplaced+1)...))
	request.RequestId = 1
	c.send(request)
	if u := c.await("ack true")[0].GetAck().Unplaced; len(u.GetTxids()) != maxUnplaced || u.GetCount() != maxUnplaced+1 {
		t.Errorf("%d of %d are named", len(u.GetTxids()), u.GetCount())
	}
}

func TestAlarmsFireAsTheIndexGrows(t *testing.T) {
	g, txs := newGateway(t, 100), someTxs(2)
	g.mine(txs[0])
	g.mine(txs[1])
	g.awaitMempool()
	g.cover(chain.PartOfIndex, 0)
	c := g.watcher("free")
	c.unplacedBy(alarmsAt(3, txs...), eventsv1.Unplaced_INDEX_BUILDING, txs...)
	if asked := g.awaitPolls(2); asked != len(txs) {
		t.Errorf("%d txids were asked about, though the index stood still", asked)
	}

	g.mineEmpty(2)
	c.expect()
	g.cover(chain.PartOfIndex, 25, 1)
	c.await("depth 3 from 1")
	g.withSearches(func(s *searches) { s.limit = nil })
	c.await("depth 3 from 2")
	c.expect()
}

func TestASearchThatFailsIsRepeated(t *testing.T) {
	g, tx := newGateway(t, 100), someTxs(1)[0]
	g.mine(tx)
	g.withSearches(func(s *searches) { s.fault = errors.New("there is no answer from Core") })
	c, dropped := g.watcher("free"), g.watcher("free")
	c.unplacedBy(alarmsAt(1, tx), eventsv1.Unplaced_SEARCHING, tx)
	dropped.ask(alarmsAt(1, tx))
	dropped.ask(&eventsv1.RemoveTransactions{Txids: txidList(tx), MinDepths: []uint32{1}})
	g.withSearches(func(s *searches) { s.fault = nil })
	c.await("depth 1 from 1")
	dropped.expect()
}

func TestAssureFindsMinedTransactions(t *testing.T) {
	g, txs := newGateway(t, 100), someTxs(4)
	old, recent, missed, later := txs[0], txs[1], txs[2], txs[3]
	g.mine(old)
	g.mine(recent, later)
	from := g.at.Cursor()
	from.TxIndex = wholeBlock
	g.mine(missed)
	g.awaitMempool()
	g.cover(chain.RecentOnly, 0, 2, 3)

	const matched = "*eventsv1.NodeEvent_TxidMatched"
	inBlock := func(e *eventsv1.NodeEvent, tx record.Tx, height uint32) {
		t.Helper()
		if !proto.Equal(e.GetTxidMatched(), &eventsv1.TxidMatched{Txid: tx.ID[:], Confirmed: true, Height: height}) ||
			e.Cursor.Height != height || chainhash.Hash(e.Cursor.BlockHash) != g.tip().ancestor(height).ref.Hash {
			t.Errorf("got %v, want %s at height %d", e, tx.ID, height)
		}
	}
	plain := g.watcher("free")
	plain.ask(&eventsv1.AddTransactions{Txids: txidList(old, recent)})
	plain.ask(&eventsv1.Assure{}, "replay from 4", "rewound to 3", "live at 3")

	c := g.watcher("free")
	c.ask(&eventsv1.AddTransactions{Txids: txidList(old, recent, missed)})
	c.unplacedBy(&eventsv1.Assure{Cursor: from, FindMined: true}, eventsv1.Unplaced_NO_INDEX, old)
	events := c.expect("rewound to 2", matched, "through 3", matched, "live at 3")
	inBlock(events[1], missed, 3)
	inBlock(events[3], recent, 2)

	inBlock(c.ask(&eventsv1.AddTransactions{Txids: txidList(later)}, "live at 3", matched, "live at 3")[1], later, 2)
	g.withSearches(func(s *searches) { s.limit = nil })
	inBlock(c.await(matched, "live at 3")[0], old, 1)

	g.reorg(2, nil, []record.Tx{recent}, nil)
	events = c.drain()
	inBlock(events[slices.IndexFunc(events, func(e *eventsv1.NodeEvent) bool { return e.GetTxidMatched() != nil })], recent, 3)
	c.expect()
}
