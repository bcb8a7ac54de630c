// Package digest finds the few transactions, of a block or of the mempool, that may match a
// watch-set. Like a shard's hits its answers are hints, which the set confirms.
package digest

import (
	"iter"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/record"
)

// An entry is the top of a key's fingerprint, a bit that marks a script, and a transaction's number.
const (
	txBits    = 20 // a block has room for under 17,000 transactions
	txMask    = 1<<txBits - 1
	scriptBit = 1 << txBits
	keyMask   = ^uint64(scriptBit | txMask)
)

// maxQueryKeys is more than a full block has, so a longer list would never be used.
const maxQueryKeys = 1 << 16

// Query is the keys to look for.
type Query struct {
	keys []record.Fingerprint
	all  bool
}

// All is the query that finds every transaction.
var All = Query{all: true}

// NewQuery lists keys, unless there are so many that it is cheaper to match every transaction.
func NewQuery(keys iter.Seq[record.Fingerprint]) (q Query) {
	for key := range keys {
		if q.keys = append(q.keys, key); len(q.keys) > maxQueryKeys {
			return All
		}
	}
	return q
}

// Spenders is the query for the transactions that spend some outputs.
func Spenders(outpoints []wire.OutPoint) (q Query) {
	for _, out := range outpoints {
		q.keys = append(q.keys, record.OutpointFingerprint(out))
	}
	return q
}

// Len returns how many keys the query lists.
func (q Query) Len() int { return len(q.keys) }

// Scripts returns the keys, unless any is not a script's or there are too many to list.
func (q Query) Scripts() (keys []record.Fingerprint, ok bool) {
	return q.keys, !q.all && !slices.ContainsFunc(q.keys, func(key record.Fingerprint) bool { return !key.IsScript() })
}

// Index maps the keys of some transactions to their numbers, in 8 bytes a key. It never changes.
type Index struct {
	entries []uint64 // sorted
	txs     uint32
}

// NewIndex numbers count transactions from 0.
func NewIndex(count int, tx func(int) *record.Tx) Index {
	var entries []uint64
	var keys []record.Fingerprint
	for i := range count {
		keys = tx(i).AppendFingerprints(keys[:0])
		for _, key := range keys {
			entries = append(entries, firstEntry(key)|uint64(i))
		}
	}
	slices.Sort(entries)
	return Index{slices.Clone(slices.Compact(entries)), uint32(count)}
}

func firstEntry(key record.Fingerprint) uint64 {
	if key.IsScript() {
		return uint64(key)&keyMask | scriptBit
	}
	return uint64(key) & keyMask
}

// Find returns, in order, the transactions that may have one of the keys. If the query is the
// larger of the two that is all of them, and the caller looks their keys up in its set instead.
func (x Index) Find(q Query) (txs []uint32) {
	if q.all || len(q.keys) > len(x.entries) {
		for i := range x.txs {
			txs = append(txs, i)
		}
		return txs
	}
	for _, key := range q.keys {
		first, spare, needs := firstEntry(key), uint64(txMask), uint64(0)
		if bits := key.PrefixBits(); bits > 0 {
			spare, needs = ^uint64(0)>>bits, scriptBit
		}
		i, _ := slices.BinarySearch(x.entries, first)
		for ; i < len(x.entries) && x.entries[i] <= first|spare; i++ {
			if e := x.entries[i]; e&needs == needs {
				txs = append(txs, uint32(e&txMask))
			}
		}
	}
	slices.Sort(txs)
	return slices.Compact(txs)
}

// Filter returns a test of whether a transaction has one of the keys. It is not safe for concurrent use.
func Filter(keys []record.Fingerprint) func(*record.Tx) bool {
	wanted := make(map[record.Fingerprint]bool, len(keys))
	var prefixLengths []uint8
	for _, key := range keys {
		wanted[key] = true
		if bits := key.PrefixBits(); bits > 0 && !slices.Contains(prefixLengths, bits) {
			prefixLengths = append(prefixLengths, bits)
		}
	}
	var own []record.Fingerprint
	return func(tx *record.Tx) bool {
		own = tx.AppendFingerprints(own[:0])
		return slices.ContainsFunc(own, func(key record.Fingerprint) bool {
			return wanted[key] || key.IsScript() && slices.ContainsFunc(prefixLengths, func(bits uint8) bool { return wanted[key.Prefix(bits)] })
		})
	}
}
