package watchset

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

func hashOf(n int) (h chain.ScriptHash) {
	binary.BigEndian.PutUint32(h[:], uint32(n))
	return h
}

func wantScripts(t rapid.TB, set *scripts, want members[chain.ScriptHash]) {
	t.Helper()
	listed := 0
	for h := range set.all() {
		if listed++; !want.has(h) || !set.has(h) {
			t.Fatalf("%x is listed; it is wanted: %v, and found: %v", h, want.has(h), set.has(h))
		}
	}
	if listed != len(want) || set.len() != len(want) {
		t.Fatalf("%d listed and %d counted, want %d", listed, set.len(), len(want))
	}
}

func TestDirectScriptsAgreeWithAMap(t *testing.T) {
	span := func(t *rapid.T, each func(chain.ScriptHash)) {
		first := rapid.IntRange(0, 4*pageSize).Draw(t, "first")
		for n := range rapid.SampledFrom([]int{1, 2, 9, 100, pageSize - 1, pageSize, 2 * pageSize}).Draw(t, "length") {
			each(hashOf(first + n))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		set, want := &scripts{}, members[chain.ScriptHash]{}
		copied, wantCopied := set.clone(), maps.Clone(want)
		for range 6 {
			switch rapid.SampledFrom([]string{"add", "add", "remove", "clone"}).Draw(t, "step") {
			case "add":
				span(t, func(h chain.ScriptHash) {
					if got := set.add(h); got != want.add(h) {
						t.Fatalf("add(%x) = %v", h, got)
					}
				})
			case "remove":
				span(t, func(h chain.ScriptHash) {
					if got := set.remove(h); got != want.remove(h) || set.has(h) {
						t.Fatalf("remove(%x) = %v", h, got)
					}
				})
			case "clone":
				copied, wantCopied = set.clone(), maps.Clone(want)
			}
			wantScripts(t, set, want)
		}
		wantScripts(t, copied, wantCopied)
	})
}

// A set this large has many tables, and hashes that share a tag.
func TestALargeSetLosesNoScript(t *testing.T) {
	set, want := &scripts{}, members[chain.ScriptHash]{}
	for n := range 10 * splitAt {
		if h := hashOf(n); set.add(h) != want.add(h) {
			t.Fatalf("hash %d was taken for another", n)
		}
		if h := hashOf(n / 2); n%3 == 0 && set.remove(h) != want.remove(h) {
			t.Fatalf("hash %d was lost", n/2)
		}
	}
	wantScripts(t, set, want)
}

// The windows overlap each other, themselves and the direct scripts.
func TestWindowsAgreeWithTheirDefinition(t *testing.T) {
	const hashes = 12
	anyHash := rapid.Map(rapid.IntRange(0, hashes-1), hashOf)
	rapid.Check(t, func(t *rapid.T) {
		set, direct, onShards := New(32), members[chain.ScriptHash]{}, members[record.Fingerprint]{}
		var windows []*Window // the one that was set last comes last
		origins := func(h chain.ScriptHash) (all []Origin) {
			for _, w := range windows {
				for _, script := range w.Scripts {
					if script.Hash == h {
						all = append(all, Origin{w.Descriptor, script.Branch, script.Index})
					}
				}
			}
			return all
		}
		follow := func(t *rapid.T, d Delta) {
			for _, key := range d.Added {
				if !onShards.add(key) || slices.Contains(d.Removed, key) {
					t.Fatalf("%x is added twice, or removed too", key)
				}
			}
			for _, key := range d.Removed {
				if !onShards.remove(key) {
					t.Fatalf("%x is removed twice", key)
				}
			}
		}
		setWindow := func(t *rapid.T, scripts []chain.ScriptHash) {
			w := &Window{Descriptor: fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "descriptor"))}
			for i, h := range scripts {
				w.Scripts = append(w.Scripts, Derived{h, uint32(i % 2), uint32(i)})
			}
			windows = slices.DeleteFunc(windows, func(old *Window) bool { return old.Descriptor == w.Descriptor })
			if scripts == nil {
				follow(t, set.SetWindow(w.Descriptor, nil))
				return
			}
			before := set.Size().Entries
			gained, lost := set.WindowChange(w)
			windows = append(windows, w)
			if follow(t, set.SetWindow(w.Descriptor, w)); set.Size().Entries != before+gained-lost {
				t.Fatalf("%d scripts became %d, with %d gained and %d lost", before, set.Size().Entries, gained, lost)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				h := anyHash.Draw(t, "hash")
				direct.add(h)
				follow(t, set.Add(Items{Scripts: []Script{{Hash: h}}}))
			},
			"remove": func(t *rapid.T) {
				h := anyHash.Draw(t, "hash")
				direct.remove(h)
				follow(t, set.Remove(Items{Scripts: []Script{{Hash: h}}}))
			},
			"set a window":    func(t *rapid.T) { setWindow(t, rapid.SliceOfN(anyHash, 1, 6).Draw(t, "scripts")) },
			"remove a window": func(t *rapid.T) { setWindow(t, nil) },
			"": func(t *rapid.T) {
				want, all := members[chain.ScriptHash]{}, []Derived{}
				for n := range hashes {
					if h := hashOf(n); direct.has(h) || origins(h) != nil {
						want.add(h)
						all = append(all, Derived{Hash: h}, Derived{Hash: h})
					}
				}
				for _, s := range []*Set{set, set.Snapshot(), set.Only(all)} {
					wantScripts(t, s.scripts, want)
					for h := range want {
						if got := s.scripts.derived.origins(h); !slices.Equal(got, origins(h)) {
							t.Fatalf("%x has the origins %v, want %v", h, got, origins(h))
						}
					}
				}
				if !slices.Equal(slices.Sorted(set.Keys()), slices.Sorted(onShards.all())) {
					t.Fatalf("the shards have %v, of %v", onShards, want)
				}
			},
		})
	})
}

func TestMatchesOfOneScriptShareItsManyOrigins(t *testing.T) {
	set := New(32)
	for _, descriptor := range []string{"a", "b"} {
		set.SetWindow(descriptor, &Window{Descriptor: descriptor, Scripts: []Derived{{Hash: hashOf(1)}}})
	}
	tx, lists := &record.Tx{Outputs: slices.Repeat([]record.Coin{{ScriptHash: hashOf(1)}}, 10)}, members[*Origin]{}
	set.Match([]*record.Tx{tx, tx}, AmountsTold, func(m Match) { lists.add(&m.(ScriptMatch).Origins[1]) })
	if len(lists) != 1 {
		t.Errorf("the matches hold %d lists", len(lists))
	}
}
