package watchset

import (
	"encoding/binary"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
)

func TestScriptSetAgreesWithAMap(t *testing.T) {
	const tags = 3 * pageSize
	// Hashes n and n+tags share a tag.
	hash := func(n int) (h chain.ScriptHash) {
		binary.BigEndian.PutUint32(h[:], uint32(n%tags))
		h[31] = byte(n / tags)
		return h
	}
	span := func(t *rapid.T, each func(chain.ScriptHash)) {
		first := rapid.IntRange(0, 2*tags).Draw(t, "first")
		for n := range rapid.SampledFrom([]int{1, 2, pageSize - 1, pageSize, tags}).Draw(t, "length") {
			each(hash(first + n))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		set, want := newScriptSet(), members[chain.ScriptHash]{}
		copied, wantCopied := set.clone(), maps.Clone(want)
		agree := func(set *scriptSet, want members[chain.ScriptHash]) {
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
					want.remove(h)
					if set.remove(h); set.has(h) {
						t.Fatalf("%x is still there", h)
					}
				})
			case "clone":
				copied, wantCopied = set.clone(), maps.Clone(want)
			}
			agree(set, want)
		}
		agree(copied, wantCopied)
	})
}
