package index

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// key is the leading bits of a scripthash, or with 64 of them the script itself.
type key struct {
	hash uint64
	bits uint8
}

func (k key) fingerprint() record.Fingerprint {
	var h chain.ScriptHash
	binary.BigEndian.PutUint64(h[:], k.hash)
	if k.bits == 64 {
		return record.ScriptFingerprint(h)
	}
	return record.ScriptFingerprint(h).Prefix(k.bits)
}

// script numbers scripts so that they crowd two partitions and share prefixes.
func script(n int) key { return key{uint64(n%2)<<56 | uint64(n%7)<<46 | uint64(n)<<28, 64} }

type pair struct {
	key
	w Watcher
}

func matches(x *Index, f record.Fingerprint) (got []Watcher) {
	x.Match([]record.Fingerprint{f}, func(_ int, w Watcher) { got = append(got, w) })
	slices.Sort(got)
	return got
}

func TestIndexAgreesWithAList(t *testing.T) {
	const scripts = 60
	anyWatcher := rapid.Map(rapid.Uint32Max(3), func(n uint32) Watcher { return Watcher(n) })
	anyPair := rapid.Custom(func(t *rapid.T) pair {
		hash, bits := script(rapid.IntRange(0, scripts-1).Draw(t, "script")).hash, rapid.SampledFrom([]uint8{64, 64, 64, 8, 17, 32}).Draw(t, "bits")
		return pair{key{hash >> (64 - bits) << (64 - bits), bits}, anyWatcher.Draw(t, "watcher")}
	})
	rapid.Check(t, func(t *rapid.T) {
		x := New()
		seed := rapid.Uint64().Draw(t, "seed")
		for i := range x.tables {
			x.tables[i].seed = seed
		}
		counts := map[pair]int{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, p := range rapid.SliceOfN(anyPair, 1, 40).Draw(t, "pairs") {
					x.Add(p.fingerprint(), p.w)
					counts[p]++
				}
			},
			"remove": func(t *rapid.T) {
				for _, p := range rapid.SliceOfN(anyPair, 1, 40).Draw(t, "pairs") {
					if got := x.Remove(p.fingerprint(), p.w); got != (counts[p] > 0) {
						t.Fatalf("Remove(%+v) = %v, with %d held", p, got, counts[p])
					}
					if counts[p]--; counts[p] <= 0 {
						delete(counts, p)
					}
				}
			},
			"remove a watcher": func(t *rapid.T) {
				gone := anyWatcher.Draw(t, "watcher")
				x.RemoveWatchers(func(w Watcher) bool { return w == gone })
				maps.DeleteFunc(counts, func(p pair, _ int) bool { return p.w == gone })
			},
			"": func(t *rapid.T) {
				held := slices.Collect(maps.Keys(counts))
				for n := range scripts {
					s := script(n)
					var want []Watcher
					for _, p := range held {
						if (p.hash^s.hash)>>(64-p.bits) == 0 {
							want = append(want, p.w)
						}
					}
					slices.Sort(want)
					if got := matches(x, s.fingerprint()); !slices.Equal(got, want) {
						t.Fatalf("script %d matches %v, want %v", n, got, want)
					}
				}
			},
		})
		x.RemoveWatchers(func(Watcher) bool { return true })
		if keys, _ := x.Size(); keys+len(x.shared) > 0 || x.prefixLengths != 0 {
			t.Fatal("an emptied index still holds something")
		}
	})
}

func TestPrefixesMatchOnlyScripts(t *testing.T) {
	x := New()
	x.Add(key{0, 8}.fingerprint(), 1)
	if got := matches(x, record.TxFingerprint([32]byte{})); got != nil {
		t.Errorf("a txid matched the prefix of %v", got)
	}
}

func TestTableKeepsItsKeysAndItsBoundAsItGrowsAndShrinks(t *testing.T) {
	const keys, kept = 20_000, 100
	x := New()
	f := func(n int) record.Fingerprint { return key{uint64(n) << 2, 64}.fingerprint() }
	for n := range keys {
		x.Add(f(n), Watcher(n))
		if slots := len(x.table(f(0)).keys); slots > max(minSlots, 2*(n+1)) {
			t.Fatalf("%d slots for %d keys", slots, n+1)
		}
	}
	for n := kept; n < keys; n++ {
		if !x.Remove(f(n), Watcher(n)) {
			t.Fatalf("key %d was lost", n)
		}
	}
	for n := range keys {
		if got := matches(x, f(n)); slices.Equal(got, []Watcher{Watcher(n)}) != (n < kept) {
			t.Fatalf("key %d matches %v", n, got)
		}
	}
	if slots := len(x.table(f(0)).keys); slots > 8*kept {
		t.Errorf("%d slots for %d keys", slots, kept)
	}
}

func TestMatchNamesTheKeysInOrderAcrossBatches(t *testing.T) {
	x := New()
	var keys []record.Fingerprint
	var want, got []int
	for n := range 2*batchSize + 7 {
		if keys = append(keys, script(n).fingerprint()); n < batchSize+2 || n%3 == 0 {
			x.Add(keys[n], Watcher(n))
			want = append(want, n)
		}
	}
	x.Match(keys, func(key int, w Watcher) {
		if got = append(got, key); Watcher(key) != w {
			t.Errorf("key %d matched watcher %d", key, w)
		}
	})
	if !slices.Equal(got, want) {
		t.Errorf("matched %v, want %v", got, want)
	}
}

func TestFilterStillTurnsKeysAwayAfterChurn(t *testing.T) {
	const held, replaced = 1000, 20_000
	script := func(n int) record.Fingerprint {
		hash := chain.HashScript([]byte(strconv.Itoa(n)))
		hash[0] = 0 // one partition
		return record.ScriptFingerprint(hash)
	}
	x := New()
	for n := range held + replaced {
		x.Add(script(n), 0)
		if n >= held {
			x.Remove(script(n-held), 0)
		}
	}
	absent := make([]record.Fingerprint, batchSize)
	for n := range absent {
		absent[n] = script(held + replaced + n)
	}
	if passed := len(x.sift(absent, new([batchSize]uint16))); passed > len(absent)/10 {
		t.Errorf("the filter passed %d of %d absent keys", passed, len(absent))
	}
}

// RemoveWatchers goes in this order. A long run of slots would make it quadratic, and stall the shard.
func TestTableStaysSpreadWhenKeysLeaveInSlotOrder(t *testing.T) {
	tab, random := newTable(), rand.New(rand.NewPCG(1, 2))
	for range 40_000 {
		tab.insert(record.Fingerprint(random.Uint64()|1), 0)
	}
	for _, key := range slices.Clone(tab.keys) {
		if key == 0 {
			continue
		}
		slot, _ := tab.find(key)
		if tab.delete(slot); tab.stale > 0 {
			continue
		}
		run := 0
		for _, key := range tab.keys {
			// At 4/7 full, the chance of a run this long is below 1e-20.
			if run = (run + 1) * oneIf(key != 0); run > 500 {
				t.Fatalf("with %d keys left, over 500 slots in a row are taken", tab.count)
			}
		}
	}
}
