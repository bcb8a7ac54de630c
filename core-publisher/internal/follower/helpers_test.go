package follower

import (
	"context"
	"errors"
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	"github.com/satcast/satcast/internal/testkit/logtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose others
	_ = flag.Set("rapid.checks", "40")
	goleak.VerifyTestMain(m)
}

var (
	owner = regtest.NamedAddress("owner")
	ctx   = context.Background()
)

// rig is a stand-in for Core and a follower of it. A test takes rounds by hand, or calls run.
type rig struct {
	t       nodetest.T
	core    *coretest.Core
	log     logtest.Log
	journal *journal.Journal
	*Follower
	seen *auditor
	// coins are confirmed, and no transaction has been made from them.
	coins []regtest.Coin
}

func check(t nodetest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// newCore mines two blocks, the second of which makes that many coins.
func newCore(t nodetest.T, settings coretest.Settings, coins int) *rig {
	r := &rig{t: t, core: coretest.Start(t, settings)}
	dir, err := os.MkdirTemp("", "follower")
	check(t, err)
	r.journal, err = journal.Open(dir, chain.Regtest)
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(r.journal.Close(), os.RemoveAll(dir))) })
	first, err := r.core.RPC.Block(ctx, r.mine().Hash)
	check(t, err)
	split := regtest.NewTx(regtest.CoinsOf(first.Transactions[0], owner), owner, slices.Repeat([]*wire.TxOut{owner.Output(1_000_003)}, coins)...)
	r.mine(split)
	r.coins = regtest.CoinsOf(split.Msg, owner)
	return r
}

func newRig(t nodetest.T, settings coretest.Settings) *rig {
	r := newCore(t, settings, 20)
	r.open(r.config())
	return r
}

func (r *rig) config() Config {
	return Config{
		Options: Options{RPC: r.core.URL, Cookie: r.core.CookiePath, Poll: time.Millisecond}, Network: chain.Regtest, Log: r.log.Logger(),
		Journal: r.journal, Judge: insync.NewJudge(insync.Options{Wait: time.Hour}, chain.Regtest, r.log.Logger()),
	}
}

func (r *rig) open(cfg Config) {
	r.t.Helper()
	f, err := Open(ctx, cfg)
	check(r.t, err)
	r.t.Cleanup(f.Close)
	r.Follower, r.seen = f, newAuditor(r.t, f, r.core.RPC)
}

// publish does the log's part: it journals a tip and the blocks that led to it.
func (r *rig) publish(tip chain.BlockRef, changes ...source.Change) {
	var blocks []*source.Block
	for _, change := range changes {
		if c, ok := change.(source.Connected); ok {
			blocks = append(blocks, c.Block)
		}
	}
	check(r.t, r.journal.Commit(record.Point{Tip: tip}, nil, blocks...))
}

// unsynced returns the judge's last verdict.
func (r *rig) unsynced() string {
	return r.cfg.Judge.Watch(unattached{}).Attach(source.Discard{}).Unsynced
}

type unattached struct{ source.Source }

func (unattached) Attach(source.Sink) source.Snapshot { return source.Snapshot{} }

func (r *rig) run() {
	running, stop := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { r.Run(running) })
	r.t.Cleanup(func() { stop(); done.Wait() })
}

// settle polls until the follower has nothing left to do, and returns the changes since the last call.
func (r *rig) settle() (changes source.Step) {
	r.t.Helper()
	for check(r.t, r.round(ctx, true)); r.pending() > 0 || r.work.load == fetched; {
		check(r.t, r.round(ctx, r.pending() > 0))
	}
	return slices.Concat(r.seen.Take()...)
}

func (r *rig) draft() *regtest.Tx {
	coin := r.coins[0]
	r.coins = r.coins[1:]
	return regtest.NewTx([]regtest.Coin{coin}, owner)
}

func child(parent *regtest.Tx) *regtest.Tx {
	return regtest.NewTx([]regtest.Coin{parent.Change()}, owner)
}

func (r *rig) send(tx *regtest.Tx) *regtest.Tx {
	check(r.t, r.core.RPC.Send(ctx, tx))
	return tx
}

func (r *rig) coreTip() chain.BlockRef {
	tip, err := r.core.RPC.Tip(ctx)
	check(r.t, err)
	return tip
}

func (r *rig) mine(txs ...*regtest.Tx) chain.BlockRef {
	_, err := r.core.RPC.MineOnly(ctx, owner, txs...)
	check(r.t, err)
	return r.coreTip()
}

func (r *rig) extend(parent chain.BlockRef, n int, txs ...*regtest.Tx) []chain.BlockRef {
	branch, err := r.core.RPC.Extend(ctx, parent, n, owner, txs...)
	check(r.t, err)
	return branch
}

// before makes a change just before Core's nth call of a method from now on.
func (r *rig) before(method string, n int, change func()) {
	r.core.Set(func(s *coretest.Settings) {
		s.OnCall = func(called, _ string) string {
			if called == method {
				if n--; n == 0 {
					change()
				}
			}
			return ""
		}
	})
}

// agrees reports whether what was published adds up to Core's state.
func (r *rig) agrees() bool {
	want, err := r.core.RPC.Mempool(ctx)
	check(r.t, err)
	tip, pool := r.seen.State()
	return tip == r.coreTip() && maps.Equal(setOf(pool), setOf(want))
}

// told is a change, as a test foresees it.
type told struct {
	What   string
	Hash   chainhash.Hash
	Reason source.Reason
	By     chainhash.Hash
}

func entered(tx *regtest.Tx) told        { return told{What: "entered", Hash: tx.ID()} }
func connected(b chain.BlockRef) told    { return told{What: "connected", Hash: b.Hash} }
func disconnected(b chain.BlockRef) told { return told{What: "disconnected", Hash: b.Hash} }
func replaced(tx, by *regtest.Tx) told   { return told{"left", tx.ID(), source.Replaced, by.ID()} }
func left(tx *regtest.Tx, why source.Reason) told {
	return told{What: "left", Hash: tx.ID(), Reason: why}
}

func (r *rig) expect(want ...told) {
	r.t.Helper()
	r.compare(r.settle(), want...)
}

func (r *rig) compare(changes source.Step, want ...told) {
	r.t.Helper()
	var got []told
	for _, change := range changes {
		switch c := change.(type) {
		case source.Entered:
			got = append(got, told{What: "entered", Hash: c.Tx.ID})
		case source.Left:
			got = append(got, told{"left", c.Tx.ID, c.Reason, c.ReplacedBy})
		case source.Connected:
			got = append(got, connected(c.Block.Ref))
		case source.Disconnected:
			got = append(got, disconnected(c.Block.Ref))
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("\n got %v\nwant %v", got, want)
	}
}

// auditor is a sink that keeps the published coins and mempool, and checks each step against them.
type auditor struct {
	*nodetest.Recorder
	t       nodetest.T
	outputs map[wire.OutPoint]wire.TxOut // all that were ever shown
	mined   map[chainhash.Hash]*wire.MsgTx
	pool    map[chainhash.Hash]*wire.MsgTx
}

func newAuditor(t nodetest.T, f *Follower, node *regtest.Client) *auditor {
	a := &auditor{
		Recorder: nodetest.NewRecorder(t, f.Tip()), t: t,
		outputs: map[wire.OutPoint]wire.TxOut{}, mined: map[chainhash.Hash]*wire.MsgTx{}, pool: map[chainhash.Hash]*wire.MsgTx{},
	}
	for hash := f.Attach(a).Tip.Hash; hash != (chainhash.Hash{}); {
		block, err := node.Block(ctx, hash)
		check(t, err)
		for _, tx := range block.Transactions {
			a.show(a.mined, &source.Tx{ID: tx.TxHash(), Msg: tx})
		}
		hash = block.Header.PrevBlock
	}
	return a
}

func (a *auditor) show(in map[chainhash.Hash]*wire.MsgTx, tx *source.Tx) {
	for i, prevout := range tx.Prevouts {
		if want := a.outputs[tx.Msg.TxIn[i].PreviousOutPoint]; !reflect.DeepEqual(prevout, want) {
			a.t.Errorf("input %d of %s has the prevout %v, want %v", i, tx.ID, prevout, want)
		}
	}
	for i, out := range tx.Msg.TxOut {
		a.outputs[wire.OutPoint{Hash: tx.ID, Index: uint32(i)}] = *out
	}
	in[tx.ID] = tx.Msg
}

func (a *auditor) Offer(step source.Step) {
	a.Recorder.Offer(step)
	for _, change := range step {
		switch c := change.(type) {
		case source.Entered:
			a.show(a.pool, c.Tx)
		case source.Left:
			delete(a.pool, c.Tx.ID)
		case source.Connected:
			block, err := c.Block.Whole(ctx)
			check(a.t, err)
			for _, tx := range block.Txs {
				a.show(a.mined, tx)
			}
		case source.Disconnected:
			block, err := c.Block.Bare(ctx)
			check(a.t, err)
			for _, tx := range block.Txs {
				delete(a.mined, tx.ID)
			}
		}
	}
	for _, change := range step {
		if c, ok := change.(source.Left); ok && (c.Reason == source.Mined) != (a.mined[c.Tx.ID] != nil) {
			a.t.Errorf("%s left for reason %d, and its being mined is %t", c.Tx.ID, c.Reason, a.mined[c.Tx.ID] != nil)
		}
	}
	spent := map[wire.OutPoint]bool{}
	for _, txs := range []map[chainhash.Hash]*wire.MsgTx{a.mined, a.pool} {
		for id, tx := range txs {
			for _, in := range tx.TxIn {
				out := in.PreviousOutPoint
				if out.Hash != (chainhash.Hash{}) && (spent[out] || a.mined[out.Hash] == nil && a.pool[out.Hash] == nil) {
					a.t.Errorf("%s spends %s, which is spent or missing", id, out)
				}
				spent[out] = true
			}
		}
	}
}
