package tracker_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var scanKey *bip352.ScanKey

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	_ = flag.Set("rapid.checks", "2000")
	secret, public := btcec.PrivKeyFromBytes([]byte{1})
	var err error
	if scanKey, err = bip352.NewPool().NewScanKey(context.Background(), secret.Serialize(), public.SerializeCompressed(), nil); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Context() context.Context
}

// books is what a client keeps by the four rules, for transactions that have one match each.
type books struct {
	confirmed   map[chainhash.Hash]chain.BlockRef
	unconfirmed map[chainhash.Hash]bool
}

func (b books) clone() books { return books{maps.Clone(b.confirmed), maps.Clone(b.unconfirmed)} }

// client drives a tracker as a stream does, and is its Watches and its Output.
type client struct {
	t       tester
	world   *world
	set     *watchset.Set
	tracker *tracker.Tracker
	read    int // in the world's log

	books
	indexes      uint32 // of the wallet, as last announced
	heard        []string
	onCheckpoint func(at *eventsv1.Cursor, live bool)
	onRewound    func(to chain.BlockRef)
}

func newClient(t tester, w *world) *client {
	c := &client{t: t, world: w, set: watchset.New(32), read: len(w.log) - 1}
	c.books = books{map[chainhash.Hash]chain.BlockRef{}, map[chainhash.Hash]bool{}}
	c.tracker = tracker.New(tracker.Ports{Watches: c, Past: w, Mempool: w, Scanner: w, Out: c}, w.head)
	return c
}

func (c *client) must(err error) {
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *client) place() record.Place { return c.world.log[c.read].end }

// work lets the tracker do all that it can where it is.
func (c *client) work() {
	for tries := 0; c.tracker.Due(); tries++ {
		if tries == 3 {
			c.t.Fatalf("work stays due, and gets nowhere")
		}
		c.must(c.tracker.Work(c.t.Context()))
	}
}

func (c *client) skipTo(index int) {
	c.read = index
	c.must(c.tracker.Skip(c.t.Context(), c.place()))
}

// readOne gives the tracker the next record's events, but only those that it says it needs.
func (c *client) readOne() {
	l := c.world.log[c.read+1]
	if l.Record == nil {
		c.skipTo(c.read + 1)
		return
	}
	c.read++
	if l.Reorgs() {
		c.tracker.Reorg()
	}
	watched := digest.Filter(slices.Collect(c.set.Keys()))
	for change := range l.Changes() {
		e := tracker.Event{Change: change}
		for i := range change.Txs {
			e.Admitted = append(e.Admitted, l.admitted[change.Txs[i].ID()])
			if watched(change.Txs[i].Tx()) {
				e.Hits = append(e.Hits, change.Txs[i].Tx())
			}
		}
		// A block's record has the mempool's leave events in it.
		ofBlock := len(l.Events) > 1 || change.Msg.GetChain() != nil
		if len(e.Hits) > 0 || c.tracker.NeedsEveryTx() || ofBlock && c.tracker.NeedsBlocks() {
			c.must(c.tracker.Apply(c.t.Context(), e))
		}
	}
	c.tracker.Reach(l.end)
}

func (c *client) readAll() {
	for c.work(); c.read < len(c.world.log)-1; c.work() {
		c.readOne()
	}
}

// expect reads the whole log, and compares what has been heard since the last call.
func (c *client) expect(want ...string) {
	c.t.Helper()
	if c.readAll(); !slices.Equal(c.heard, want) {
		c.t.Fatalf("heard\n%q, want\n%q", c.heard, want)
	}
	c.heard = nil
}

func (c *client) assure(from tracker.Told) {
	_, err := c.tracker.Assure(c.t.Context(), from, false)
	c.must(err)
}

func (c *client) revise(r watchset.Revision) *tracker.Unplaced {
	unplaced, err := c.tracker.LookUp(c.t.Context(), r.Txids)
	c.must(err)
	c.must(c.tracker.Revise(c.t.Context(), r))
	return unplaced
}

func (c *client) add(items watchset.Items) *tracker.Unplaced {
	r, known := watchset.Revision{Named: items.Keys(), Narrowed: c.set.Raising(items), Txids: items.Txids()}, len(c.set.ScanKeys())
	c.set.Add(items)
	r.ScanKeys = c.set.ScanKeys()[known:]
	return c.revise(r)
}

func (c *client) addFrom(height uint32, items watchset.Items) {
	c.set.Add(items)
	c.set.OwePast(items, height)
	c.revise(watchset.Revision{Named: items.Keys(), Txids: items.Txids()})
}

const wallet, walletGap = "wallet", 2

func walletScript(index uint32) []byte { return fmt.Append(nil, wallet, index) }

func walletWindow(indexes uint32) *watchset.Window {
	w := &watchset.Window{Descriptor: wallet, GapLimit: indexes, Ranged: true}
	for index := range indexes {
		w.Scripts = append(w.Scripts, watchset.Derived{Hash: chain.HashScript(walletScript(index)), Index: index})
	}
	return w
}

func (c *client) addWallet(indexes, since uint32) {
	w := walletWindow(indexes)
	c.set.SetWindow(wallet, w)
	c.set.Extend(wallet, walletGap, since)
	c.revise(watchset.Revision{Named: w.Keys(nil)})
}

// Extend takes no more than the gap needs, so that it happens often.
func (c *client) Extend(context.Context) ([]watchset.Derived, error) {
	c.set.TakeChangedRanges()
	old, x := c.set.Window(wallet), c.set.Extension(wallet)
	w := walletWindow(max(old.GapLimit, x.Needs(old)))
	c.set.SetWindow(wallet, w)
	c.set.OwePastOf(w.Scripts[old.GapLimit:], x.Since)
	c.indexes = w.GapLimit
	c.hear("range %d", c.indexes)
	return w.Scripts[old.GapLimit:], nil
}

func (c *client) remove(items watchset.Items) {
	c.set.Remove(items)
	c.revise(watchset.Revision{Named: items.Keys()})
}

func scriptItem(script []byte, floor uint64) watchset.Items {
	return watchset.Items{Scripts: []watchset.Script{{Hash: chain.HashScript(script), Floor: floor}}}
}

func blockOf(c *eventsv1.Cursor) chain.BlockRef {
	return chain.BlockRef{Hash: chainhash.Hash(c.BlockHash), Height: c.Height}
}

func (c *client) hear(format string, args ...any) {
	c.heard = append(c.heard, fmt.Sprintf(format, args...))
}

func (c *client) Set() *watchset.Set                             { return c.set }
func (c *client) Remove(_ context.Context, items watchset.Items) { c.set.Remove(items) }
func (c *client) KeepAlive()                                     {}
func (c *client) Flush()                                         {}
func (c *client) SpentAmounts() watchset.SpentAmounts            { return watchset.AmountsTold }
func (c *client) Departed(chainhash.Hash, *eventsv1.NodeEvent)   { c.hear("departed") }

func (c *client) Buried(b watchset.Burial, _ *eventsv1.Cursor) {
	c.hear("depth %d from %d", b.Depth, b.Height)
}

func (c *client) Matched(m watchset.Match, block *eventsv1.Cursor) {
	txid := m.Transaction().ID
	if block == nil {
		c.hear("pending")
		c.unconfirmed[txid] = true
		return
	}
	c.hear("match in %d", block.Height)
	c.confirmed[txid] = blockOf(block)
	delete(c.unconfirmed, txid)
}

func (c *client) Recalled(m watchset.Match, block *eventsv1.Cursor) { c.Matched(m, block) }

func (c *client) Retracted(txid chainhash.Hash, _ *eventsv1.MempoolEvent) {
	c.hear("retracted")
	delete(c.unconfirmed, txid)
}

func (c *client) Rewound(to *eventsv1.Cursor) {
	c.hear("rewound to %d", to.Height)
	if c.onRewound != nil {
		c.onRewound(blockOf(to))
	}
	clear(c.unconfirmed)
	maps.DeleteFunc(c.confirmed, func(_ chainhash.Hash, in chain.BlockRef) bool { return in.Height > to.Height })
}

func (c *client) Checkpoint(at *eventsv1.Cursor, live bool) {
	c.hear("%s %d", map[bool]string{true: "live at", false: "through"}[live], at.Height)
	if c.onCheckpoint != nil {
		c.onCheckpoint(at, live)
	}
}
