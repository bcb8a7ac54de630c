package stream_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/record"
)

// modelIndexes is how many indexes of each descriptor the model's windows range over.
const modelIndexes = 6

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// modelDescriptors overlap: the second is the first branch of the first.
var modelDescriptors = sync.OnceValue(func() []string {
	key := orPanic(orPanic(hdkeychain.NewMaster(make([]byte, 32), &chaincfg.RegressionNetParams)).Neuter())
	return []string{fmt.Sprintf("wpkh(%s/<0;1>/*)", key), fmt.Sprintf("wpkh(%s/0/*)", key)}
})

var derivedScripts = sync.OnceValue(func() (all [][]descriptor.Derived) {
	for _, text := range modelDescriptors() {
		d := orPanic(descriptor.Parse(text, &chaincfg.RegressionNetParams))
		all = append(all, orPanic(d.Expand(context.Background(), 0, modelIndexes)))
	}
	return all
})

// item is one watch of any kind. Number is a vout, a depth or a prefix's bits.
type item struct {
	kind   itemKind
	hash   chainhash.Hash
	number uint32
}

type itemKind int

const (
	scriptItem itemKind = iota
	outpointItem
	lifecycleItem
	alarmItem
	prefixItem
)

func scriptOf(h chain.ScriptHash) item { return item{kind: scriptItem, hash: chainhash.Hash(h)} }

func outpointOf(o wire.OutPoint) item { return item{outpointItem, o.Hash, o.Index} }

func prefixOf(h chain.ScriptHash, bits uint32) item {
	i := item{kind: prefixItem, number: bits}
	binary.BigEndian.PutUint32(i.hash[:], binary.BigEndian.Uint32(h[:])>>(32-bits)<<(32-bits))
	return i
}

func (i item) price() uint64 {
	if i.kind == prefixItem {
		return 1 << (32 - i.number)
	}
	return 1
}

var modelPrefixBits = []uint32{30, 32}

type window struct{ start, count uint32 }

// model is a watch-set that is worked out afresh for each question.
type model struct {
	direct  map[item]uint64 // to a floor or an auto-close depth
	windows map[int]window  // by descriptor
}

func newModel() model { return model{map[item]uint64{}, map[int]window{}} }

func (m model) clone() model { return model{maps.Clone(m.direct), maps.Clone(m.windows)} }

// entries maps each watch to the places in descriptors that derive it.
func (m model) entries() map[item][]string {
	entries := map[item][]string{}
	for i := range m.direct {
		entries[i] = nil
	}
	for d, w := range m.windows {
		for _, s := range derivedScripts()[d] {
			if i := scriptOf(chain.HashScript(s.Script)); s.Index >= w.start && s.Index < w.start+w.count {
				entries[i] = append(entries[i], fmt.Sprint(d, "/", s.Branch, "/", s.Index))
			}
		}
	}
	return entries
}

func (m model) units() (units uint64) {
	for i := range m.entries() {
		units += i.price()
	}
	return units
}

// matches returns what the transactions yield; a height of 0 is the mempool.
func (m model) matches(txs []record.Tx, height uint32) (lines []string) {
	entries := m.entries()
	say := func(i item, format string, args ...any) {
		if _, watched := entries[i]; watched {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	script := func(tx record.Tx, c record.Coin, output bool) {
		if i := scriptOf(c.ScriptHash); c.Amount >= m.direct[i] {
			say(i, "script %.4x tx %.4x out=%t %d confirmed=%t %v", c.ScriptHash[:], tx.ID[:], output, c.Amount, height > 0, slices.Sorted(slices.Values(entries[i])))
		}
		for _, bits := range modelPrefixBits {
			p := prefixOf(c.ScriptHash, bits)
			say(p, "prefix %x/%d out=%t at %d", p.hash[:4], bits, output, height)
		}
	}
	for _, tx := range txs {
		say(outpointOf(tx.Outpoints[0]), "spent %d by %.4x confirmed=%t", tx.Outpoints[0].Index, tx.ID[:], height > 0)
		script(tx, tx.Outputs[0], true)
		say(item{kind: lifecycleItem, hash: tx.ID}, "seen %.4x at %d", tx.ID[:], height)
	}
	for _, tx := range txs {
		script(tx, tx.Prevouts[0], false)
	}
	return lines
}

// departure returns what a lifecycle watch hears when its transaction leaves the mempool or a block.
func (m model) departure(how string, tx record.Tx) []string {
	if _, watched := m.direct[item{kind: lifecycleItem, hash: tx.ID}]; watched {
		return []string{fmt.Sprintf("%s %.4x", how, tx.ID[:])}
	}
	return nil
}

// fire removes the watches that are deep enough under a tip, and returns their events.
func (m model) fire(tip *block) (lines []string) {
	depth := func(i item) uint32 { return cmp.Or(i.number, uint32(m.direct[i])) }
	var due []item
	for i := range m.direct {
		if i.kind != alarmItem && i.kind != lifecycleItem {
			continue
		}
		if b := tip.holding(i.hash); b != nil && depth(i) > 0 && tip.ref.Height-b.ref.Height+1 >= depth(i) {
			due = append(due, i)
		}
	}
	height := func(i item) uint32 { return tip.holding(i.hash).ref.Height }
	slices.SortFunc(due, func(a, b item) int {
		return cmp.Or(cmp.Compare(height(a), height(b)), bytes.Compare(a.hash[:], b.hash[:]), cmp.Compare(b.kind, a.kind), cmp.Compare(a.number, b.number))
	})
	for _, i := range due {
		lines = append(lines, fmt.Sprintf("deep %.4x %d from %d final=%t", i.hash[:], depth(i), height(i), i.kind == lifecycleItem))
		delete(m.direct, i)
	}
	return lines
}
