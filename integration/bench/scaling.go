package main

import (
	"fmt"
	"time"

	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// tenfold returns what a job costs at size n, over what it costs at a tenth of that.
func (t *trial) tenfold(n int, things, unit string, prepare func(n int) (measure func() float64)) float64 {
	at := func(n int) contender { return contender{fmt.Sprint(n, " ", things), prepare(n)} }
	return t.ratio(unit, at(n), at(max(1, n/10)))
}

func growth(t *trial) float64 {
	b := t.fullBlock()
	return t.tenfold(t.scaled(usualWatches), "watches", "ms of CPU a block", func(n int) func() float64 { return t.matchingCPU(b, n) })
}

func blockCPU(t *trial) float64 {
	b := t.fullBlock()
	return t.ratio("ms", contender{"a shard and a gateway", t.matchingCPU(b, t.scaled(usualWatches))}, t.decoding(b))
}

// matchingCPU measures the milliseconds that a shard and a gateway spend on a block, among n watches.
func (t *trial) matchingCPU(b *block, n int) func() float64 {
	blocks := t.capped(10) // in each round, so that it has its share of garbage collection
	w := t.watch(t.startRegion(1, fixture...), n, t.payments(b, t.capped(usualPaid)))
	for range t.capped(ringBlocks) {
		t.confirm(w, b)
	}
	t.profileRegion(w.region)
	return func() float64 {
		return t.cpuOver(func() {
			for range blocks {
				t.confirm(w, b)
			}
		}, w.shards[0], w.gateway.Process) * 1000 / float64(blocks)
	}
}

// restore has a new region for each round, as a client finds when its gateway has been replaced.
func restore(t *trial) float64 {
	return t.tenfold(t.scaled(1_000_000), "scripts", "ms", func(n int) func() float64 {
		scripts := madeUp(0, n)
		return func() float64 {
			return t.apart(func(t *trial) float64 {
				r := t.startRegion(1, fixture...)
				s, began := t.openWatch(r), time.Now()
				t.add(s, scripts)
				took := time.Since(began)
				t.awaitKeys(r, n)
				return took.Seconds() * 1000
			})
		}
	})
}

// mempool admits and confirms the same number of payments, beside a large mempool and a small one.
func mempool(t *trial) float64 {
	each := t.capped(1000)
	return t.tenfold(t.scaled(100_000), "waiting", "µs of CPU a payment", func(n int) func() float64 {
		r := t.startRegion(1)
		p := t.newPurse(r, n+each*(1+t.rounds))
		p.pay(t, n)
		p.await(t, r)
		s := probe.Client{Transport: probe.Subscribe}.Open(t, r.gateway.Endpoint, probe.Request{Categories: probe.Mempool | probe.Chain})
		return func() float64 {
			return t.cpuOver(func() {
				if events := s.UntilBlock(t, p.MineOnly(t, p.pay(t, each)...)); len(events) != 2*each+1 {
					t.Fatalf("got %d events for %d payments and their block", len(events), each)
				}
			}, r.publisher.Process, r.shards[0], r.gateway.Process) * 1e6 / float64(each)
		}
	})
}

// longestRescan is what the protocol allows without the address index.
const longestRescan = 10_000

// rescan has a new gateway for each round, whose cache is empty. The blocks are small, since the
// fixture keeps them all in memory.
func rescan(t *trial) float64 {
	r, b := t.startRegion(1, fixture...), generateBlock(smallShape)
	paid := t.payments(b, 1)
	for range t.capped(longestRescan) {
		t.feed(r, b)
	}
	return t.tenfold(int(r.height), "blocks", "ms", func(n int) func() float64 {
		return func() float64 {
			return t.apart(func(t *trial) float64 {
				s, to := t.openWatch(&region{gateway: t.startGateway(r)}), uint32(n)
				t.add(s, append(madeUp(0, walletScripts-1), paid[0].script[:]))
				began := time.Now()
				s.Apply(t, &pb.RescanBlocks{FromHeight: 1, ToHeight: to}, &pb.RescanAccepted{FromHeight: 1, ToHeight: to})
				for range n {
					t.expectMatches(s, paid)
				}
				s.Expect(t, &pb.RescanComplete{FromHeight: 1, ToHeight: to, Matches: uint64(n)})
				return time.Since(began).Seconds() * 1000
			})
		}
	})
}
