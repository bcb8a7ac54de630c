package mempool

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// related makes the entry at a position, as a child of the entries at others.
func related(at int, parents members, fee, weight int64) *Entry {
	msg := new(wire.MsgTx)
	for parent := range parents.all() {
		msg.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: chainhash.Hash{byte(parent)}, Index: uint32(at)}, nil, nil))
	}
	msg.TxOut = make([]*wire.TxOut, MaxCluster)
	return &Entry{Entered: source.Entered{Tx: &source.Tx{ID: chainhash.Hash{byte(at)}, Msg: msg}, Fee: fee}, Weight: weight}
}

// The order is one that a block allows, and no set that a block allows earns more for its weight.
func TestChunksAreTheBestOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []*Entry
		var parents []members
		scale := rapid.SampledFrom([]int64{1, 1 << 45}).Draw(t, "scale")
		for i := range rapid.IntRange(1, 11).Draw(t, "entries") {
			parents = append(parents, members(rapid.Uint64().Draw(t, "parents")&rapid.Uint64().Draw(t, "fewer"))&(1<<i-1))
			entries = append(entries, related(i, parents[i], scale*rapid.Int64Range(0, 20).Draw(t, "fee"), 1000*rapid.Int64Range(1, 30).Draw(t, "weight")))
		}
		var mined members
		for _, c := range chunksOf(entries) {
			for _, e := range c.entries {
				i := slices.Index(entries, e)
				if parents[i]&^mined != 0 || mined&(1<<i) != 0 {
					t.Fatalf("%d comes after %b", i, mined)
				}
				mined |= 1 << i
			}
		}
		if mined != 1<<len(entries)-1 {
			t.Fatalf("only %b are mined", mined)
		}
		d := diagramOf(entries)
		for set := members(1); set <= mined; set++ {
			var rate feeRate
			var needed members
			for i := range set.all() {
				rate, needed = rate.plus(entries[i].miningRate()), needed|parents[i]
			}
			if needed&^set == 0 && !d.covers(diagram{rate}) {
				t.Fatalf("%b earns %v, above %v", set, rate, d)
			}
		}
	})
}

// A replacement orders up to some two hundred clusters, under the node's lock.
func BenchmarkChunksOfATangledCluster(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	var entries []*Entry
	for i := range MaxCluster {
		parents, fee := members(0), r.Int64N(1000)
		if i >= MaxCluster/2 {
			parents, fee = members(r.Uint32()&r.Uint32()&r.Uint32()), r.Int64N(btcutil.SatoshiPerBitcent)
		}
		entries = append(entries, related(i, parents, fee, 400+r.Int64N(5000)))
	}
	for b.Loop() {
		chunksOf(entries)
	}
}
