package mempool

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/regtest"
)

// model drives a pool, and rebuilds it from its changes alone.
type model struct {
	pool   *Pool
	chain  *coinChain
	now    time.Time
	coins  []regtest.Coin // every output ever made, spent or not
	blocks []modelBlock

	versions []int32
	reorged  bool

	told     map[chainhash.Hash]source.Entered
	sequence uint64
}

type modelBlock struct {
	txs    []*source.Tx
	before map[wire.OutPoint]*Coin
}

func (m *model) apply(t *rapid.T, step source.Step) {
	for _, change := range step {
		m.sequence++
		switch c := change.(type) {
		case source.Entered:
			if _, there := m.told[c.Tx.ID]; there || c.Sequence != m.sequence {
				t.Fatalf("%s entered with sequence %d, want %d; it was there: %t", c.Tx.ID, c.Sequence, m.sequence, there)
			}
			m.told[c.Tx.ID] = c
		case source.Left:
			if _, there := m.told[c.Tx.ID]; !there || c.Sequence != m.sequence {
				t.Fatalf("%s left with sequence %d, want %d; it was there: %t", c.Tx.ID, c.Sequence, m.sequence, there)
			}
			delete(m.told, c.Tx.ID)
		}
	}
}

// draft spends one or two coins, most often ones that the chain or the pool has.
func (m *model) draft(t *rapid.T) *wire.MsgTx {
	coins := slices.Clone(m.coins)
	if rapid.IntRange(0, 9).Draw(t, "care") > 0 {
		coins = slices.DeleteFunc(coins, func(c regtest.Coin) bool {
			return m.chain.coins[c.OutPoint] == nil && m.pool.Entry(c.OutPoint.Hash) == nil
		})
	}
	slices.Reverse(coins) // rapid favours the first, and the newest make families
	inputs := rapid.SliceOfNDistinct(rapid.SampledFrom(coins), 1, 2, func(c regtest.Coin) wire.OutPoint { return c.OutPoint }).Draw(t, "inputs")
	return m.build(t, rapid.SampledFrom(m.versions).Draw(t, "version"), inputs...)
}

func (m *model) build(t *rapid.T, version int32, inputs ...regtest.Coin) *wire.MsgTx {
	msg := spend(50*rapid.Int64Range(0, 100).Draw(t, "fee"), inputs...)
	msg.Version = version
	msg.TxIn[0].Sequence = rapid.SampledFrom([]uint32{0, 0, 0, 1}).Draw(t, "lock")
	if made := regtest.CoinsOf(msg, owner); !slices.Contains(m.coins, made[0]) {
		m.coins = append(m.coins, made...)
	}
	return msg
}

func (m *model) send(t *rapid.T) { m.submit(t, m.draft(t)) }

func (m *model) sendPackage(t *rapid.T) {
	parent := m.draft(t)
	m.submit(t, parent, m.build(t, parent.Version, output(parent, 0)))
}

// sendSibling spends an output of an entry whose other output is spent.
func (m *model) sendSibling(t *rapid.T) {
	parents := m.pool.filter(func(e *Entry) bool { return len(m.pool.graph.Children(e.Tx)) > 0 })
	if len(parents) == 0 {
		t.Skip("no parent")
	}
	parent := rapid.SampledFrom(parents).Draw(t, "parent").Tx.Msg
	m.submit(t, m.build(t, parent.Version, output(parent, 1)))
}

// submit checks that all enter or none, and that the newcomers pay for what they replace.
func (m *model) submit(t *rapid.T, msgs ...*wire.MsgTx) {
	floor := m.pool.MinFeeRate()
	step, err := offer(m.pool, m.chain, msgs...)
	if err != nil {
		if !isRefusal(err) || len(step) > 0 || m.pool.MinFeeRate() != floor {
			t.Fatalf("got %v with %d changes, and the floor went from %d to %d", err, len(step), floor, m.pool.MinFeeRate())
		}
		return
	}
	var paid feeRate
	var replacedFees int64
	for _, change := range step {
		switch c := change.(type) {
		case source.Entered:
			paid = paid.plus(m.pool.Entry(c.Tx.ID).rate())
			for _, parent := range m.pool.graph.Parents(c.Tx) {
				if parent.Sequence > c.Sequence {
					t.Fatalf("%s entered before its parent", c.Tx.ID)
				}
				// Only a reorg may leave a parent of version 3 with a second child.
				if parent.Tx.Msg.Version == 3 && !m.reorged && len(m.pool.graph.clusters(parent)) != 2 {
					t.Fatalf("%s is not the only relative of its parent", c.Tx.ID)
				}
			}
		case source.Left:
			if c.Reason == source.Replaced {
				replacedFees += m.told[c.Tx.ID].Fee
				if m.pool.Entry(c.ReplacedBy) == nil {
					t.Fatalf("%s gave way to %s, which is not there", c.Tx.ID, c.ReplacedBy)
				}
			}
		}
	}
	if paid.fee < max(feeAt(floor, paid.size), replacedFees+feeAt(MinFeeRate, paid.size)) {
		t.Fatalf("%v was enough at a floor of %d, to replace fees of %d", paid, floor, replacedFees)
	}
	if i := slices.IndexFunc(msgs, func(msg *wire.MsgTx) bool { return m.pool.Entry(msg.TxHash()) == nil }); i >= 0 {
		t.Fatalf("transaction %d of %d did not enter", i+1, len(msgs))
	}
	m.apply(t, step)
}

// connect confirms some of the pool, and perhaps a transaction that conflicts with the rest.
func (m *model) connect(t *rapid.T) {
	candidates, _ := m.pool.Select(rapid.Int64Range(0, 3000).Draw(t, "weight"), 0)
	block := modelBlock{before: maps.Clone(m.chain.coins)}
	m.chain.height++
	for _, msg := range append([]*wire.MsgTx{m.draft(t)}, candidates...) {
		if slices.ContainsFunc(msg.TxIn, func(in *wire.TxIn) bool { return m.chain.coins[in.PreviousOutPoint] == nil }) {
			continue
		}
		for _, in := range msg.TxIn {
			delete(m.chain.coins, in.PreviousOutPoint)
		}
		for i, out := range msg.TxOut {
			m.chain.coins[wire.OutPoint{Hash: msg.TxHash(), Index: uint32(i)}] = &Coin{TxOut: *out, Height: m.chain.height}
		}
		block.txs = append(block.txs, &source.Tx{ID: msg.TxHash(), Msg: msg})
	}
	m.blocks = append(m.blocks, block)
	m.apply(t, m.pool.Confirm(&source.Block{Txs: block.txs}))
}

func (m *model) disconnect(t *rapid.T) {
	if len(m.blocks) == 0 {
		t.Skip("no block")
	}
	block := m.blocks[len(m.blocks)-1]
	m.blocks, m.chain.coins = m.blocks[:len(m.blocks)-1], block.before
	m.chain.height--
	m.reorged = true
	returning := rapid.IntRange(0, len(block.txs)).Draw(t, "returning")
	step, err := m.pool.Reorganize(m.chain, block.txs[:returning], block.txs[returning:])
	if err != nil {
		t.Fatal(err)
	}
	m.apply(t, step)
}

func (m *model) wait(t *rapid.T) {
	m.now = m.now.Add(25 * time.Minute)
	m.apply(t, m.pool.Expire())
	for _, e := range m.told {
		if m.now.Sub(e.Time) > time.Hour {
			t.Fatalf("%s has waited since %s", e.Tx.ID, e.Time)
		}
	}
}

// check spends the pool, in its own order, from a copy of the chain's coins.
func (m *model) check(t *rapid.T) {
	coins, want := maps.Clone(m.chain.coins), Stats{MaxUsage: m.pool.cfg.MaxBytes}
	for _, e := range m.pool.Snapshot().Index().Entries {
		var fee int64
		for i, in := range e.Tx.Msg.TxIn {
			coin := coins[in.PreviousOutPoint]
			if coin == nil || coin.Value != e.Tx.Prevouts[i].Value || in.Sequence == 1 && coin.Height > m.chain.height {
				t.Fatalf("input %d of %s cannot spend %+v", i, e.Tx.ID, coin)
			}
			fee += coin.Value
			delete(coins, in.PreviousOutPoint)
		}
		for i, out := range e.Tx.Msg.TxOut {
			coins[wire.OutPoint{Hash: e.Tx.ID, Index: uint32(i)}] = &Coin{TxOut: *out, Height: m.chain.height + 1}
			fee -= out.Value
		}
		if told := m.told[e.Tx.ID]; told != e.Entered || told.Fee != fee {
			t.Fatalf("%s pays %d, and was announced as %+v", e.Tx.ID, fee, told)
		}
		if family := totalRate(m.pool.graph.Descendants(e)); e.score.compare(slices.MaxFunc([]feeRate{family, e.rate()}, feeRate.compare)) != 0 {
			t.Fatalf("%s has the score %v, with a family of %v", e.Tx.ID, e.score, family)
		}
		if e.score.compare(m.pool.queue[0].score) < 0 {
			t.Fatalf("%s is cheaper than the next to be evicted", e.Tx.ID)
		}
		want.Count, want.VSize, want.Fees, want.Usage = want.Count+1, want.VSize+e.VSize, want.Fees+fee, want.Usage+e.usage
	}
	if got := m.pool.Stats(); got != want || got.Count != len(m.told) || got.Usage > got.MaxUsage {
		t.Fatalf("the totals are %+v, want %+v; %d were announced", got, want, len(m.told))
	}
}

// Whatever happens, the pool is valid on its chain, within its size, and equal to its changes.
func TestAnyHistoryKeepsThePoolSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{now: epoch, told: map[chainhash.Hash]source.Entered{}}
		m.pool, m.chain = newPool(rapid.Int64Range(3000, 15_000).Draw(t, "size"), func() time.Time { return m.now })
		m.versions = rapid.SampledFrom([][]int32{{2}, {3}, {2, 3}}).Draw(t, "versions")
		for range 6 {
			m.coins = append(m.coins, m.chain.mint())
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": m.send, "send again": m.send, "package": m.sendPackage, "sibling": m.sendSibling,
			"connect": m.connect, "disconnect": m.disconnect, "wait": m.wait, "": m.check,
		})
	})
}
