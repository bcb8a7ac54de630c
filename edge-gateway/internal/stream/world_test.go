package stream_test

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func must(t interface{ Fatalf(string, ...any) }, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func randomHash() (h chainhash.Hash) {
	_, _ = rand.Read(h[:])
	return h
}

// world is a publisher on a real bus whose chain the test writes, and whose history can be made to fail.
type world struct {
	t      testing.TB
	server *bus.Server
	conn   *bus.Conn
	log    *bus.LogWriter
	dial   func() (*bus.Conn, error)
	// These are for the gateways that are started.
	digestBytes int
	limits      stream.Limits

	mu         sync.Mutex
	at         record.Point
	firstTip   chain.BlockRef
	previous   record.Instance
	blocks     map[chainhash.Hash]*block
	journal    []record.JournalEntry
	tweakIndex bool
	oldest     uint32 // the first height that is not pruned
	// searches says what a search for transactions can find.
	searches searches
	// onRead is called before a block is read from history.
	onRead func(chain.BlockRef) error

	mempool []pooled // oldest first
	pageTxs int
	// onPage is called before the mempool's entries after a seq are listed.
	onPage func(record.Seq) error
}

type pooled struct {
	record.Tx
	entered record.Seq
}

type block struct {
	ref    chain.BlockRef
	parent *block
	txs    []record.Tx
}

func newWorld(t testing.TB) *world {
	b := bustest.Start(t, 64<<20)
	genesis := &block{ref: chain.BlockRef{Hash: randomHash()}}
	w := &world{t: t, server: b.Server, conn: b.Conn, dial: b.Server.Connect, blocks: map[chainhash.Hash]*block{genesis.ref.Hash: genesis}}
	w.at.Tip, w.pageTxs, w.digestBytes = genesis.ref, 2, 1<<20
	w.limits = stream.Limits{Memory: 1 << 32, Rescans: maxRescans}
	w.newRun()
	serve(w, bus.Head, w.head)
	serve(w, bus.Hashes, w.hashes)
	serve(w, bus.TxBlocks, w.txBlocks)
	serve(w, bus.Journal, w.journalPage)
	serve(w, bus.PeerBlock, func(*clusterv1.PeerBlockRequest) (*clusterv1.PeerBlockReply, error) { return nil, bus.ErrNotFound })
	serve(w, bus.PeerReorgs, func(*clusterv1.JournalRequest) (*clusterv1.JournalReply, error) {
		return &clusterv1.JournalReply{}, nil
	})
	serve(w, bus.AwaitsCopy, func(*clusterv1.Position) (*clusterv1.Position, error) { return nil, bus.ErrNotFound })
	serve(w, bus.Block, w.readBlock)
	serve(w, bus.Branch, w.branch)
	serve(w, bus.Mempool, w.mempoolPage)
	return w
}

func (w *world) connect() *bus.Conn {
	conn, err := w.dial()
	must(w.t, err)
	w.t.Cleanup(conn.Close)
	return conn
}

// start runs a task until the test ends, or until the result is called.
func (w *world) start(task func(context.Context) error) (stop func()) {
	return bustest.Go(w.t, func(ctx context.Context) {
		if err := task(ctx); err != nil {
			w.t.Error(err)
		}
	})
}

// newRun is a restart of the publisher, which loses the mempool.
func (w *world) newRun() {
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.at
	w.previous = w.at.Instance
	w.at.Position, w.firstTip = record.Position{Instance: record.NewInstance()}, w.at.Tip
	w.journal, w.mempool = append(w.journal, record.JournalEntry{Position: w.at.Position, Previous: &previous}), nil
	var err error
	w.log, err = w.server.CreateLog(w.t.Context(), w.conn, w.at.Instance)
	must(w.t, err)
}

// restore takes the publisher back to a backup of its journal's first entries, and restarts it.
func (w *world) restore(entries int, saved record.Point) {
	w.mu.Lock()
	w.journal, w.at = w.journal[:entries], saved
	w.mu.Unlock()
	w.newRun()
}

// judge writes a heartbeat that says why the source is not in sync, or for "" that it is.
func (w *world) judge(unsynced string) {
	w.publish(func(r *record.Record) {
		w.at.Seq, w.at.Unsynced = w.at.Seq+1, unsynced
		addEvent(r, &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Heartbeat{Heartbeat: &eventsv1.Heartbeat{}}})
	})
}

// purgeLog drops every record, as the log's size limit does in time.
func (w *world) purgeLog() {
	conn, err := nats.Connect(w.server.Addr().String())
	must(w.t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(w.t, err)
	for name := range js.StreamNames(w.t.Context()).Name() {
		log, err := js.Stream(w.t.Context(), name)
		must(w.t, err)
		must(w.t, log.Purge(w.t.Context()))
	}
}

// tip is for the test's own goroutine, which is the only writer.
func (w *world) tip() *block { return w.blocks[w.at.Tip.Hash] }

// publish writes one record, whose events build adds.
func (w *world) publish(build func(*record.Record)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := &record.Record{}
	build(r)
	r.End = w.at
	must(w.t, w.log.Append(w.t.Context(), []*record.Record{r}))
}

func addEvent(r *record.Record, msg *eventsv1.NodeEvent, txs ...record.Tx) {
	r.Events, r.Txs = append(r.Events, record.Event{Msg: msg, TxCount: uint32(len(txs))}), append(r.Txs, record.Lazy(slices.Clone(txs)...)...)
}

func (w *world) mempoolEvent(r *record.Record, e *eventsv1.MempoolEvent, txs ...record.Tx) {
	w.at.Seq++
	addEvent(r, &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Mempool{Mempool: e}}, txs...)
}

// unpool reports whether the transaction was in the mempool.
func (w *world) unpool(txid chainhash.Hash) bool {
	before := len(w.mempool)
	w.mempool = slices.DeleteFunc(w.mempool, func(tx pooled) bool { return tx.ID == txid })
	return len(w.mempool) < before
}

func (w *world) enter(txs ...record.Tx) {
	w.publish(func(r *record.Record) {
		for _, tx := range txs {
			w.mempoolEvent(r, &eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_Enter{Enter: &eventsv1.MempoolEnter{Txid: tx.ID[:]}}}, tx)
			w.mempool = append(w.mempool, pooled{tx, w.at.Seq})
		}
	})
}

func (w *world) replace(tx record.Tx) {
	w.publish(func(r *record.Record) {
		w.unpool(tx.ID)
		w.mempoolEvent(r, &eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_LeaveReplaced{
			LeaveReplaced: &eventsv1.MempoolLeaveReplaced{Txid: tx.ID[:], ReplacingTxid: tx.ID[:]},
		}}, tx)
	})
}

func (w *world) connectBlock(r *record.Record, txs []record.Tx) {
	b := &block{chain.BlockRef{Hash: randomHash(), Height: w.at.Tip.Height + 1}, w.tip(), txs}
	for _, tx := range txs {
		if w.unpool(tx.ID) {
			w.mempoolEvent(r, &eventsv1.MempoolEvent{Body: &eventsv1.MempoolEvent_LeaveConfirmed{
				LeaveConfirmed: &eventsv1.MempoolLeaveConfirmed{Txid: tx.ID[:]},
			}})
		}
	}
	w.blocks[b.ref.Hash], w.at.Tip = b, b.ref
	w.at.Seq++
	addEvent(r, record.ConnectedEvent(w.at), txs...)
}

func (w *world) mine(txs ...record.Tx) {
	w.publish(func(r *record.Record) { w.connectBlock(r, txs) })
}

func (w *world) mineEmpty(n int) {
	w.publish(func(r *record.Record) {
		for range n {
			w.connectBlock(r, nil)
		}
	})
}

// reorg disconnects depth blocks, and connects one for each list of transactions.
func (w *world) reorg(depth int, blocks ...[]record.Tx) {
	w.publish(func(r *record.Record) {
		reorg := &record.Reorg{}
		addEvent(r, nil)
		w.at.Seq++
		for range depth {
			b := w.tip()
			w.at.Tip, reorg.Disconnected = b.parent.ref, append(reorg.Disconnected, b.ref)
			w.at.Seq++
			addEvent(r, record.DisconnectedEvent(b.ref), b.txs...)
		}
		r.Events[depth].Msg.Cursor, reorg.Fork = w.at.Cursor(), w.at.Tip
		w.journal = append(w.journal, record.JournalEntry{Position: w.at.Position, Reorg: reorg})
		for _, txs := range blocks {
			w.connectBlock(r, txs)
		}
		reorg.NewTip = w.at.Tip
		r.Events[0].Msg = reorg.Event()
	})
}

func coin(script []byte, amount uint64) record.Coin {
	return record.Coin{ScriptHash: chain.HashScript(script), Amount: amount, Script: script}
}

func newScript() []byte { return []byte(rand.Text()) }

func hashOf(script []byte) []byte {
	h := chain.HashScript(script)
	return h[:]
}

func payment(script []byte, amount uint64) record.Tx {
	return record.Tx{ID: randomHash(), Raw: []byte{1}, Outputs: []record.Coin{coin(script, amount)}}
}
