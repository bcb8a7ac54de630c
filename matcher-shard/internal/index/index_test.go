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

func nobody(Watcher) bool { return false }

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
		counts, gone := map[pair]int{}, map[Watcher]bool{}
		unforgotten := map[Watcher]int{} // the pairs of those that are gone
		x := New(func(w Watcher) bool { return gone[w] }, func(w Watcher, pairs int) {
			if unforgotten[w] -= pairs; unforgotten[w] < 0 {
				t.Fatalf("watcher %d lost more pairs than it had", w)
			}
			gone[w] = unforgotten[w] > 0
		})
		leave := func(w Watcher) {
			for p, n := range counts {
				if p.w == w {
					gone[w], unforgotten[w] = true, unforgotten[w]+n
					delete(counts, p)
				}
			}
		}
		anyPairs := func(t *rapid.T) []pair { return rapid.SliceOfN(anyPair, 1, 40).Draw(t, "pairs") }
		seed := rapid.Uint64().Draw(t, "seed")
		for i := range x.tables {
			x.tables[i].seed = seed
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, p := range anyPairs(t) {
					if !gone[p.w] {
						x.Add(p.fingerprint(), p.w)
						counts[p]++
					}
				}
			},
			"remove": func(t *rapid.T) {
				for _, p := range anyPairs(t) {
					if gone[p.w] {
						continue
					}
					if got := x.Remove(p.fingerprint(), p.w); got != (counts[p] > 0) {
						t.Fatalf("Remove(%+v) = %v, with %d held", p, got, counts[p])
					}
					if counts[p]--; counts[p] <= 0 {
						delete(counts, p)
					}
				}
			},
			"a watcher leaves": func(t *rapid.T) { leave(anyWatcher.Draw(t, "watcher")) },
			"sweep a little":   func(t *rapid.T) { x.Sweep(rapid.IntRange(1, 40).Draw(t, "entries")) },
			"sweep to the scripts": func(*rapid.T) {
				x.sweep = sweep{next: record.Partitions}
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
					got := slices.DeleteFunc(matches(x, s.fingerprint()), func(w Watcher) bool { return gone[w] })
					if !slices.Equal(got, want) {
						t.Fatalf("script %d matches %v, want %v", n, got, want)
					}
				}
			},
		})
		for w := range Watcher(4) {
			leave(w)
		}
		x.Sweep(3 * len(x.tables) * minSlots)
		if slices.Contains(slices.Collect(maps.Values(gone)), true) {
			t.Fatalf("a whole round left pairs unforgotten: %v", unforgotten)
		}
		if keys, _ := x.Size(); keys+len(x.shared) > 0 || x.prefixLengths != 0 {
			t.Fatal("an emptied index still holds something")
		}
	})
}

func TestPrefixesMatchOnlyScripts(t *testing.T) {
	x := New(nobody, nil)
	x.Add(key{0, 8}.fingerprint(), 1)
	if got := matches(x, record.TxFingerprint([32]byte{})); got != nil {
		t.Errorf("a txid matched the prefix of %v", got)
	}
}

func TestTableKeepsItsKeysAndItsBoundAsItGrowsAndShrinks(t *testing.T) {
	const keys, kept = 20_000, 100
	x := New(nobody, nil)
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
	x := New(nobody, nil)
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
	x := New(nobody, nil)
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

// Sweep goes in this order. A long run of slots would make it quadratic, and stall the shard.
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

func TestKeysThatChangeHandsStayOutOfTheSharedMaps(t *testing.T) {
	const keys, old, successor, visitor = 1000, 1, 2, 3
	gone, forgotten := false, 0
	x := New(func(w Watcher) bool { return gone && w == old }, func(_ Watcher, pairs int) { forgotten += pairs })
	for n := range keys {
		x.Add(script(n).fingerprint(), old)
	}
	gone = true
	for n := range keys {
		x.Add(script(n).fingerprint(), successor)
	}
	if len(x.shared) > 0 || forgotten != keys {
		t.Errorf("%d keys are shared with a watcher that is gone, which lost %d", len(x.shared), forgotten)
	}
	for n := range keys {
		x.Add(script(n).fingerprint(), visitor)
		x.Remove(script(n).fingerprint(), visitor)
	}
	if got := matches(x, script(0).fingerprint()); len(x.shared) > 0 || !slices.Equal(got, []Watcher{successor}) {
		t.Errorf("%d keys are still shared, and one matches %v", len(x.shared), got)
	}
}
