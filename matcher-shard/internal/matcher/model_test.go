package matcher

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// watch is a key that a gateway has registered and not removed.
type watch struct {
	watcher, after uint64
	tx             int
	number         uint64 // of its registration
}

type hitAt struct {
	watcher, seq uint64
	tx           uint32
}

// gateway is one epoch of a link, as the gateway knows it.
type gateway struct {
	id      string
	epoch   uint64
	sent    [][]*clusterv1.KeyChange
	watches []watch
	last    *clusterv1.Report
	hits    map[hitAt]bool
	lost    map[uint64]uint64
}

func newGateway(id string, epoch uint64) *gateway {
	return &gateway{id: id, epoch: epoch, sent: [][]*clusterv1.KeyChange{nil}, hits: map[hitAt]bool{}, lost: map[uint64]uint64{}}
}

// receive checks the link's promise: every hit up to a report's progress has come, or a loss has.
func (g *gateway) receive(t *rapid.T, r *rig, report *clusterv1.Report) {
	if report.Number != g.last.GetNumber()+1 || report.ThroughSeq < g.last.GetThroughSeq() || report.Applied < g.last.GetApplied() {
		t.Fatalf("%v follows %v", report, g.last)
	}
	g.last = report
	for _, hits := range report.Hits {
		for _, tx := range hits.Txs {
			g.hits[hitAt{hits.Watcher, hits.Seq, tx}] = true
			key := uint64(record.TxFingerprint(r.log[hits.Seq/stride-1].Txs[tx].ID()))
			if !slices.ContainsFunc(slices.Concat(g.sent...), func(c *clusterv1.KeyChange) bool {
				return c.Watcher == hits.Watcher && slices.Contains(c.Added, key)
			}) {
				t.Fatalf("%v is a hit on a key that the watcher never had", hits)
			}
		}
	}
	for _, loss := range report.Losses {
		g.lost[loss.Watcher] = max(g.lost[loss.Watcher], loss.ThroughSeq)
		if r.cfg.WindowBytes == roomy && r.oldest == 0 {
			t.Fatalf("%v, though nothing was dropped", loss)
		}
	}
	for _, w := range g.watches {
		for _, rec := range r.log[:report.ThroughSeq/stride] {
			for i, tx := range record.Decoded(rec.Txs) {
				seq := uint64(rec.End.Seq)
				owed := w.number <= report.Applied && tx.ID == txid(w.tx) && seq > max(w.after, g.lost[w.watcher])
				if owed && !g.hits[hitAt{w.watcher, seq, uint32(i)}] {
					t.Fatalf("%+v missed transaction %d at %d", w, i, seq)
				}
			}
		}
	}
}

func TestProgressNeverPassesAMissedHit(t *testing.T) {
	anyTx := rapid.IntRange(0, 4)
	anyTxs := rapid.SliceOfN(anyTx, 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		window := rapid.SampledFrom([]int{roomy, 400, 1}).Draw(t, "window")
		r := newRig(t, window, rapid.SliceOfN(anyTxs, 0, 6).Draw(t, "before")...)
		gateways := map[string]*gateway{"g": newGateway("g", 1), "h": newGateway("h", 1)}
		ids := slices.Sorted(maps.Keys(gateways))
		pick := func(t *rapid.T) *gateway { return gateways[rapid.SampledFrom(ids).Draw(t, "gateway")] }
		deliver := func(g *gateway, from, to int) {
			for i := from; i < to; i++ {
				r.register(g.id, g.epoch, uint64(i+1), g.sent[i]...)
			}
		}
		flush := func(t *rapid.T) {
			for _, id := range ids {
				for _, report := range r.take(id) {
					if g := gateways[id]; report.Epoch == g.epoch && report.Session != 0 {
						g.receive(t, r, report)
					}
				}
			}
		}
		edit := func(t *rapid.T) {
			g := pick(t)
			var changes []*clusterv1.KeyChange
			for range rapid.IntRange(1, 4).Draw(t, "changes") {
				if i := rapid.IntRange(0, 3*len(g.watches)).Draw(t, "removed"); i < len(g.watches) {
					changes = append(changes, remove(g.watches[i].watcher, g.watches[i].tx))
					g.watches = slices.Delete(g.watches, i, i+1)
					continue
				}
				after := uint64(rapid.IntRange(0, len(r.log)+1).Draw(t, "after") * stride)
				w := watch{rapid.Uint64Max(2).Draw(t, "watcher"), after, anyTx.Draw(t, "tx"), uint64(len(g.sent) + 1)}
				changes, g.watches = append(changes, add(w.watcher, w.after, w.tx)), append(g.watches, w)
			}
			g.sent = append(g.sent, changes)
			// The bus may drop earlier ones, and the gateway may repeat them.
			deliver(g, rapid.IntRange(0, len(g.sent)).Draw(t, "from"), len(g.sent))
		}
		t.Repeat(map[string]func(*rapid.T){
			"record":     func(t *rapid.T) { r.Append(r.write(anyTxs.Draw(t, "txs")...).Keys()) },
			"edit":       edit,
			"edit again": edit,
			"flush":      flush,
			"new epoch":  func(t *rapid.T) { g := pick(t); gateways[g.id] = newGateway(g.id, g.epoch+1) },
			"lease ends": func(t *rapid.T) {
				g := pick(t)
				r.now += awake.Time(2 * bus.LinkLease)
				for _, other := range gateways {
					if other != g {
						deliver(other, 0, 1)
					}
				}
				r.Expire(r.now)
				gateways[g.id] = newGateway(g.id, g.epoch+1)
			},
			// The tests' keys are in the first few tables, and a round of all is about 8,000 entries.
			"forget":    func(t *rapid.T) { r.Forget(rapid.SampledFrom([]int{1, 7, 16, 40, 8100}).Draw(t, "entries")) },
			"log ages":  func(*rapid.T) { r.oldest = min(r.oldest+stride, r.end()) },
			"bus fails": func(t *rapid.T) { r.failure = rapid.SampledFrom([]error{nil, errors.New("no bus")}).Draw(t, "failure") },
		})

		r.failure = nil
		for _, id := range ids {
			deliver(gateways[id], 0, len(gateways[id].sent))
		}
		flush(t)
		for _, g := range gateways {
			if g.last.GetApplied() != uint64(len(g.sent)) || len(g.watches) > 0 && g.last.GetThroughSeq() != uint64(r.end()) {
				t.Fatalf("after %d registrations and seq %d, the link stands at %v", len(g.sent), r.end(), g.last)
			}
		}
		if r.Forget(1 << 15) {
			t.Fatal("several rounds of the index left dropped keys")
		}
		txs, watchers := map[int]bool{}, map[[2]any]bool{}
		for _, g := range gateways {
			for _, w := range g.watches {
				txs[w.tx], watchers[[2]any{g, w.watcher}] = true, true
			}
		}
		if keys, places := r.Load().Keys, len(r.watchers)-len(r.free); keys != len(txs) || places != len(watchers) {
			t.Fatalf("%d keys and %d watchers are held, want %d and %d", keys, places, len(txs), len(watchers))
		}
	})
}
