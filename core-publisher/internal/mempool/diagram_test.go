package mempool

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// earned draws the curve a virtual byte at a time. Sizes divide 12, so twelfths are exact.
func earned(d diagram, vsize int64) (twelfths int64) {
	for _, group := range d {
		part := min(vsize, group.size)
		twelfths, vsize = twelfths+12*group.fee*part/group.size, vsize-part
	}
	return twelfths
}

func TestCoversComparesAtEverySize(t *testing.T) {
	groups := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) feeRate {
		return feeRate{rapid.Int64Range(0, 9).Draw(t, "fee"), rapid.Int64Range(1, 4).Draw(t, "vsize")}
	}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		a, b, want := diagram(groups.Draw(t, "a")), diagram(groups.Draw(t, "b")), true
		for _, d := range []diagram{a, b} {
			slices.SortFunc(d, func(x, y feeRate) int { return y.compare(x) })
		}
		for vsize := range int64(17) {
			want = want && earned(a, vsize) >= earned(b, vsize)
		}
		if a.covers(b) != want {
			t.Fatalf("%v covers %v: want %t", a, b, want)
		}
	})
}

func TestChildrenShareTheirParentsChunk(t *testing.T) {
	p, l := newPool(1<<30, time.Now)
	parent, alone := spend(0, l.mint()), spend(500, l.mint())
	add(t, p, l, parent, spend(1000, output(parent, 0)))
	add(t, p, l, spend(900, output(parent, 1)))
	add(t, p, l, alone)
	size := p.Entry(alone.TxHash()).Weight
	if got, want := diagramOf(p.queue), (diagram{{1900, 3 * size}, {500, size}}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
