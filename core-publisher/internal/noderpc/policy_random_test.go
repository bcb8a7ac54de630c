package noderpc

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// traffic makes transactions that build on each other and on each other's inputs.
type traffic struct {
	*scene
	rand *rand.Rand
	// Each seed has its own mix, so that some grow large families and some fight over few coins.
	versions   []int32
	rivalry    int // in a hundred inputs
	maxPadding int64

	confirmed []coin
	made      []draft // whether they entered or not
}

type draft struct {
	id  chainhash.Hash
	msg *wire.MsgTx
}

func TestGeneratedTrafficBesideBitcoinCore(t *testing.T) {
	seeds, steps, verdicts := uint64(6), 150, map[string]int{}
	if os.Getenv("SATCAST_LONG") != "" {
		seeds, steps = 15, 300
	}
	for _, lenient := range []bool{false, true} {
		s := newScene(t, lenient, true)
		for seed := range seeds {
			if lenient != (seed%5 == 4) {
				continue
			}
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				s.T = t
				g := newTraffic(s, seed)
				for range steps {
					verdict, _, _ := strings.Cut(g.step(), "|")
					verdicts[verdict]++
				}
				for len(s.pool) > 0 {
					s.mineAll()
				}
			})
		}
	}
	for _, verdict := range slices.Sorted(maps.Keys(verdicts)) {
		t.Logf("%5d %s", verdicts[verdict], verdict)
	}
	for _, verdict := range []string{"", "dust", "TRUC-violation", "insufficient fee", "replacement-failed", "too-large-cluster", "reorg"} {
		if verdicts[verdict] == 0 {
			t.Errorf("the traffic never came to %q", verdict)
		}
	}
}

func newTraffic(s *scene, seed uint64) *traffic {
	g := &traffic{scene: s, rand: rand.New(rand.NewPCG(seed, 0))}
	g.versions = [][]int32{{2}, {2}, {2, 3, 3, 3}}[seed%3]
	g.rivalry, g.maxPadding = []int{10, 60}[seed%2], []int64{1000, 1000, 6000, 90_000}[seed%4]
	locks := slices.Repeat([]lock{open}, 40)
	for range 8 {
		locks = append(locks, p2wsh(sigOps(g.rand.IntN(300))))
	}
	g.confirmed = s.fund(locks...)
	return g
}

func (g *traffic) chance(percent int) bool { return g.rand.IntN(100) < percent }

func pick[T any](g *traffic, from ...T) T { return from[g.rand.IntN(len(from))] }

func (g *traffic) held() []*wire.MsgTx {
	var held []*wire.MsgTx
	for _, d := range g.made {
		if _, ok := g.pool[d.id.String()]; ok {
			held = append(held, d.msg)
		}
	}
	return held
}

func (g *traffic) step() (verdict string) {
	switch n := g.rand.IntN(200); {
	case n < 2:
		g.confirmSome()
		return "block"
	case n < 4:
		g.confirmSome()
		g.offer(g.draft(pick(g, g.versions...), nil, 3))
		g.reorg()
		return "reorg"
	case n < 40:
		v := pick(g, g.versions...)
		var msgs []*wire.MsgTx
		var inputs []coin
		for range pick(g, 1, 1, 1, 2, 3) {
			parent := g.draft(v, nil, 60)
			msgs, inputs = append(msgs, parent), append(inputs, outputs(parent, 0)...)
			if parent.TxOut[1].Value < 330 && g.chance(70) {
				inputs = append(inputs, outputs(parent, 1)...)
			}
		}
		return g.offer(append(msgs, g.draft(v, inputs, 3))...)
	}
	return g.offer(g.draft(pick(g, g.versions...), nil, 3))
}

// confirmSome mines the oldest of the mempool.
func (g *traffic) confirmSome() {
	held := g.held()
	held = held[:g.rand.IntN(min(len(held), 10)+1)]
	g.mine(held...)
	for _, msg := range held {
		g.confirmed = slices.DeleteFunc(g.confirmed, func(c coin) bool {
			return slices.ContainsFunc(msg.TxIn, func(in *wire.TxIn) bool { return in.PreviousOutPoint == c.at })
		})
	}
}

// draft spends the inputs and some others. Its fee is often within a satoshi of what a rule asks.
// unpaid is the chance in a hundred that it pays none.
func (g *traffic) draft(v int32, inputs []coin, unpaid int) *wire.MsgTx {
	spenders, coins := map[wire.OutPoint]listed{}, slices.Clone(g.confirmed)
	for _, msg := range g.held() {
		for _, in := range msg.TxIn {
			spenders[in.PreviousOutPoint] = g.pool[msg.TxHash().String()]
		}
		for i, out := range msg.TxOut {
			if out.Value > 20_000 || out.Value > 0 && out.Value <= 330 {
				coins = append(coins, outputs(msg, i)...)
			}
		}
	}
	var evicted int64
	for want, tries := pick(g, 1, 1, 2, 3), 0; (len(inputs) < want && tries < 100) || len(inputs) == 0; tries++ {
		c := pick(g, coins...)
		rival, spent := spenders[c.at]
		if (!spent || g.chance(g.rivalry)) && !slices.ContainsFunc(inputs, func(other coin) bool { return other.at == c.at }) {
			inputs, evicted = append(inputs, c), evicted+int64(math.Round(rival.Fees.Descendant*btcutil.SatoshiPerBitcoin))
		}
	}

	msg := version(v, spend(0, inputs))
	change := msg.TxOut[0]
	dusty := g.chance(8)
	for i := range pick(g, 1, 2, 3) {
		value := change.Value / 3
		if dusty && i == 0 {
			value = pick[int64](g, 1, 329, 330)
		}
		msg.AddTxOut(pays(value, open.script))
		change.Value -= value
	}
	if slices.Equal(inputs[0].script, open.script) {
		weighing(weightOf(msg)+80+g.rand.Int64N(pick(g, 100, g.maxPadding)), msg)
	}
	floor := (weightOf(msg) + 39) / 40
	fee := pick(g, floor+pick[int64](g, -1, 0), evicted+floor+pick[int64](g, -1, 0),
		evicted+floor*g.rand.Int64N(30), evicted+floor*g.rand.Int64N(30), evicted+g.rand.Int64N(5000))
	if g.chance(unpaid) || dusty && g.chance(70) {
		fee = 0
	}
	change.Value -= min(fee, max(0, change.Value))
	if id := msg.TxHash(); !slices.ContainsFunc(g.made, func(other draft) bool { return other.id == id }) {
		g.made = append(g.made, draft{id, msg})
	}
	return msg
}
