package mempool

import (
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// Mirror is a copy of another node's mempool. It judges nothing and has no limit of its own: it
// is told what that node holds, and works out what follows for the rest. Like a Pool, it is not
// safe for concurrent use, and returns its changes in order.
type Mirror struct{ pool *Pool }

// NewMirror returns an empty mirror.
func NewMirror() Mirror { return Mirror{New(Config{Now: time.Now})} }

// Tx returns a transaction of the mirror, or nil.
func (m Mirror) Tx(txid chainhash.Hash) *source.Tx {
	if e := m.pool.Entry(txid); e != nil {
		return e.Tx
	}
	return nil
}

// Totals returns the number of transactions and the sum of their fees.
func (m Mirror) Totals() (count int, fees int64) { return m.pool.stats.Count, m.pool.stats.Fees }

// Snapshot returns the mirror's present content.
func (m Mirror) Snapshot() Snapshot { return m.pool.Snapshot() }

// Filter returns the entries whose ids match, in order of arrival.
func (m Mirror) Filter(match func(chainhash.Hash) bool) []*Entry {
	return m.pool.filter(func(e *Entry) bool { return match(e.Tx.ID) })
}

// Lineage returns those of the transactions that the mirror has, with all their ancestors.
func (m Mirror) Lineage(txids []chainhash.Hash) []*Entry {
	return m.pool.graph.Ancestors(m.entries(txids)...)
}

// Progeny returns those of the transactions that the mirror has, with all their descendants.
func (m Mirror) Progeny(txids []chainhash.Hash) []*Entry {
	return m.pool.graph.Descendants(m.entries(txids)...)
}

func (m Mirror) entries(txids []chainhash.Hash) []*Entry {
	var found entrySet
	for _, id := range txids {
		found.add(m.pool.Entry(id))
	}
	return found.list
}

// Add admits a new transaction, which replaces whatever spends the same outputs. It sets Sequence.
func (m Mirror) Add(entered source.Entered) source.Step {
	p := m.pool
	step := p.evict(p.graph.conflicts(entered.Tx), source.Left{Reason: source.Replaced, ReplacedBy: entered.Tx.ID})
	p.sequence++
	entered.Sequence = p.sequence
	p.link(&Entry{Entered: entered})
	return append(step, entered)
}

// Confirm removes what a newly connected block holds, and what it conflicts with.
func (m Mirror) Confirm(block *source.Block) source.Step { return m.pool.Confirm(block) }

// Excerpt returns a block with only those of its transactions that Confirm would act on.
func (m Mirror) Excerpt(block *source.Block) *source.Block {
	excerpt := &source.Block{Ref: block.Ref}
	for _, tx := range block.Txs {
		if len(m.pool.graph.conflicts(tx)) > 0 { // one that the mirror has conflicts with itself
			excerpt.Txs = append(excerpt.Txs, withoutPrevouts(tx))
		}
	}
	return excerpt
}

// HasChild reports whether the mirror has a transaction that spends from tx.
func (m Mirror) HasChild(tx *source.Tx) bool { return len(m.pool.graph.Children(tx)) > 0 }

// Orphan removes what descends from a transaction that a reorg took away.
func (m Mirror) Orphan(tx *source.Tx) source.Step {
	return m.pool.evict(m.pool.graph.Children(tx), source.Left{Reason: source.Reorged})
}

// OrphanByID is Orphan for transactions of which only the ids are known.
func (m Mirror) OrphanByID(txids map[chainhash.Hash]bool) source.Step {
	children := m.pool.filter(func(e *Entry) bool {
		return slices.ContainsFunc(e.Tx.Msg.TxIn, func(in *wire.TxIn) bool { return txids[in.PreviousOutPoint.Hash] })
	})
	return m.pool.evict(children, source.Left{Reason: source.Reorged})
}

// Evict removes those of the transactions that the mirror has, with their descendants.
func (m Mirror) Evict(txids []chainhash.Hash, reason source.Reason) source.Step {
	return m.pool.evict(m.entries(txids), source.Left{Reason: reason})
}
