// Package mempool holds unconfirmed transactions. It makes its changes in Bitcoin Core's order,
// and numbers them with Core's mempool sequence.
package mempool

import (
	"container/heap"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// Coin is an unspent output.
type Coin struct {
	wire.TxOut
	Height   uint32
	Coinbase bool
}

// Chain is the confirmed state that transactions are checked against.
type Chain interface {
	Height() uint32
	// MedianTime returns the median time past of the chain's block at a height.
	MedianTime(height uint32) (time.Time, error)
	// Coin returns nil for an output that is spent or never existed.
	Coin(wire.OutPoint) (*Coin, error)
}

// Config is a pool's options.
type Config struct {
	Params *chaincfg.Params
	// MaxBytes bounds the pool's estimate of its memory.
	MaxBytes int64
	Expiry   time.Duration
	Now      func() time.Time
	// AcceptNonStandard turns off the same rules as Core's -acceptnonstdtxn.
	AcceptNonStandard bool
	// SigCache is shared with block validation, which then skips the signatures checked here.
	SigCache *txscript.SigCache
}

// Stats is a pool's totals.
type Stats struct {
	Count           int
	VSize           int64
	Fees            int64
	Usage, MaxUsage int64
}

// Pool is not safe for concurrent use. Each method that changes it returns the changes, in order.
type Pool struct {
	cfg      Config
	graph    graph
	queue    evictionQueue
	stats    Stats
	floor    floor
	sequence uint64 // the last number taken
}

// New returns an empty pool.
func New(cfg Config) *Pool {
	return &Pool{cfg: cfg, graph: newGraph(), stats: Stats{MaxUsage: cfg.MaxBytes}}
}

// Stats returns the pool's totals.
func (p *Pool) Stats() Stats { return p.stats }

// Entry returns a transaction of the pool, or nil.
func (p *Pool) Entry(txid chainhash.Hash) *Entry { return p.graph.byID[txid] }

// Spends reports whether a transaction of the pool spends the output.
func (p *Pool) Spends(out wire.OutPoint) bool { return p.graph.spenders[out] != nil }

// Snapshot returns the pool's present content.
func (p *Pool) Snapshot() Snapshot {
	return Snapshot{slices.Clone(p.queue), p.sequence + 1}
}

// Expire removes the transactions that have waited too long, with their descendants.
func (p *Pool) Expire() source.Step {
	cutoff := p.expiryCutoff()
	old := p.filter(func(e *Entry) bool { return e.Time.Before(cutoff) })
	return p.evict(old, source.Left{Reason: source.Expired})
}

func (p *Pool) expiryCutoff() time.Time { return p.cfg.Now().Add(-p.cfg.Expiry) }

// filter returns the entries that match, in order of arrival.
func (p *Pool) filter(match func(*Entry) bool) []*Entry {
	var found []*Entry
	for _, e := range p.queue {
		if match(e) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, bySequence)
	return found
}

// evict removes the entries with their descendants, for the cause in why.
func (p *Pool) evict(roots []*Entry, why source.Left) source.Step {
	family := p.graph.Descendants(roots...)
	p.unlink(family...)
	return p.announceLeft(family, why)
}

func (p *Pool) announceLeft(entries []*Entry, why source.Left) (step source.Step) {
	for _, e := range entries {
		p.sequence++
		why.Tx, why.Sequence = e.Tx, p.sequence
		step = append(step, why)
	}
	return step
}

// link and unlink take no sequence numbers, so that one can undo the other.
func (p *Pool) link(entries ...*Entry) {
	for _, e := range entries {
		p.graph.add(e)
		e.score = e.rate()
		heap.Push(&p.queue, e)
		p.count(e, 1)
	}
	p.rescore(entries)
}

func (p *Pool) unlink(entries ...*Entry) {
	for _, e := range entries {
		p.graph.remove(e)
		heap.Remove(&p.queue, e.slot)
		p.count(e, -1)
	}
	var parents []*Entry
	for _, e := range entries {
		parents = append(parents, p.graph.Parents(e.Tx)...)
	}
	p.rescore(parents)
}

func (p *Pool) count(e *Entry, sign int64) {
	p.stats.Count += int(sign)
	p.stats.VSize += sign * e.VSize
	p.stats.Fees += sign * e.Fee
	p.stats.Usage += sign * e.usage
}
