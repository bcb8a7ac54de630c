package bip352

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
)

func scan(t *testing.T, target Target, key *ScanKey) []Match {
	return must(NewPool().Scan(t.Context(), []Target{target}, []*ScanKey{key}))
}

func TestConcurrentScansAgreeWithBtcec(t *testing.T) {
	pool, wallets := newPool(3, 1), []wallet{newWallet("a"), newWallet("b"), newWallet("c")}
	labels := []uint32{0, 7, 1<<32 - 1}
	var keys []*ScanKey
	for _, w := range wallets {
		keys = append(keys, w.key(t, pool, labels...))
	}
	var want []Match
	targets := make([]Target, 16)
	for i := range targets {
		targets[i] = newTarget(i)
		targets[i].Outputs = []Output{{}} // not a point
		for j, w := range wallets {
			for k := range (i + j) % 4 {
				m := Match{Target: i, Key: j, K: uint32(k)}
				if l := (i/4 + k) % 4; l < len(labels) {
					m.HasLabel, m.Label = true, labels[l]
				}
				want = append(want, w.pay(&targets[i], m))
			}
		}
		slices.Reverse(targets[i].Outputs)
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if got, err := pool.Scan(t.Context(), targets, keys); err != nil || !slices.Equal(got, want) {
				t.Errorf("got error %v and matches\n%v, want\n%v", err, got, want)
			}
		})
	}
	wg.Wait()
}

func TestScanStopsAtALabelThatWasNotGiven(t *testing.T) {
	w, target := newWallet("shop"), newTarget()
	all := []Match{w.pay(&target, Match{}), w.pay(&target, Match{K: 1, HasLabel: true}), w.pay(&target, Match{K: 2})}
	equal(t, "matches with label 1", scan(t, target, w.key(t, NewPool(), 1)), all[:1])
	equal(t, "matches with label 0", scan(t, target, w.key(t, NewPool(), 0)), all)
}

func TestFirstOutputThatFitsAKIsTheMatch(t *testing.T) {
	w, plain, labelled := newWallet("shop"), Match{}, Match{HasLabel: true, Label: 5}
	for _, pair := range [][2]Match{{plain, labelled}, {labelled, plain}, {plain, plain}} {
		target := newTarget()
		first, _ := w.pay(&target, pair[0]), w.pay(&target, pair[1])
		equal(t, "matches", scan(t, target, w.key(t, NewPool(), 5)), []Match{first})
	}
}

func TestScanStopsAtKMax(t *testing.T) {
	w, target := newWallet("shop"), newTarget()
	var want []Match
	for k := range uint32(2324) {
		want = append(want, w.pay(&target, Match{K: k}))
	}
	if got := scan(t, target, w.key(t, NewPool())); !slices.Equal(got, want[:2323]) {
		t.Errorf("got %d matches, want the first 2323", len(got))
	}
}

// A client chooses its spend key, and can make P_0 the point at infinity.
func TestInfinityMatchesNothing(t *testing.T) {
	w, target := newWallet("shop"), newTarget()
	w.spend.Key = *w.offset(target.Tweak, Match{}).Negate()
	target.Outputs = []Output{{}}
	equal(t, "matches", scan(t, target, w.key(t, NewPool())), nil)
}

func TestScanThatCannotBeDoneIsAnError(t *testing.T) {
	pool := NewPool()
	keys := []*ScanKey{newWallet("shop").key(t, pool)}
	if _, err := pool.Scan(t.Context(), []Target{newTarget(), {}}, keys); err == nil {
		t.Error("a tweak that is not a point was scanned")
	}
	keys[0].Wipe()
	if _, err := pool.Scan(t.Context(), []Target{newTarget()}, keys); !errors.Is(err, errWiped) {
		t.Errorf("a wiped key gave error %v", err)
	}
}

func BenchmarkScan(b *testing.B) {
	for _, c := range []struct{ labels, outputs, matches int }{
		{0, 2, 0}, {1, 2, 0}, {maxLabels, 2, 0}, {maxLabels, 23_000, 0}, {maxLabels, 23_000, kMax},
	} {
		b.Run(fmt.Sprintf("%+v", c), func(b *testing.B) {
			pool, w, target := NewPool(), newWallet("shop"), newTarget()
			for i := range c.outputs - c.matches {
				target.Outputs = append(target.Outputs, Output{Key: [32]byte{byte(i), byte(i >> 8)}})
			}
			for k := range c.matches {
				w.pay(&target, Match{K: uint32(k)})
			}
			keys := []*ScanKey{w.key(b, pool, count(c.labels)...)}
			for b.Loop() {
				must(pool.Scan(b.Context(), []Target{target}, keys))
			}
		})
	}
}
