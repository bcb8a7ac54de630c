package main

import (
	"fmt"
	"sync"

	"github.com/coder/websocket"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
)

func shardMemory(t *trial) float64 {
	live, _ := t.bytesPerWatch(func(r *region) *cluster.Process { return r.shards[0] })
	return live
}

func gatewayMemory(t *trial) float64 {
	live, _ := t.bytesPerWatch(gatewayOf)
	return live
}

func gatewayResident(t *trial) float64 {
	_, resident := t.bytesPerWatch(gatewayOf)
	return resident
}

func gatewayOf(r *region) *cluster.Process { return r.gateway.Process }

// bytesPerWatch gives the most that was resident at any time, before a collection is asked for.
func (t *trial) bytesPerWatch(role func(*region) *cluster.Process) (live, resident float64) {
	r, n := t.startRegion(1, fixture...), t.scaled(usualWatches)
	p := role(r)
	heap, rss := t.liveHeap(p), t.rss(p)
	t.profileRegion(r)
	t.watch(r, n, nil)
	resident = (t.peakRSS(p) - rss) / float64(n)
	live = (t.liveHeap(p) - heap) / float64(n)
	t.note("%.3g bytes a watch are live, and at most %.3g were resident", live, resident)
	return live, resident
}

// descriptorMemory counts all that a gateway holds for the watches of wallets that were connected already.
func descriptorMemory(t *trial) float64 {
	r := t.startRegion(1, fixture...)
	wallets := make([]*wsClient, t.scaled(10_000))
	for i := range wallets {
		wallets[i] = t.dialWebSocket(wsURL(r.gateway, probe.Muted), "")
	}
	before := t.liveHeap(r.gateway.Process)
	const add = `{"type":"add_descriptor","request_id":1,"descriptor":%q,"gap_limit":%d}`
	for i, c := range wallets {
		t.check(c.conn.Write(t.ctx, websocket.MessageText, fmt.Appendf(nil, add, t.newDescriptor(i), walletScripts/2)))
	}
	var readers sync.WaitGroup
	for _, c := range wallets {
		readers.Go(func() {
			_, c.line, _ = c.conn.Read(t.ctx) // expectApplied reports a failure
			c.conn.CloseRead(t.ctx)           // so that it goes on answering pings
		})
	}
	readers.Wait()
	for _, c := range wallets {
		t.expectApplied(c)
	}
	t.awaitKeys(r, len(wallets)*walletScripts)
	return (t.liveHeap(r.gateway.Process) - before) / float64(len(wallets)*walletScripts)
}

// shards has new ones for each round, since their random ids decide how evenly the partitions fall.
func shards(t *trial) float64 {
	largestOf := func(shards int) contender {
		return contender{fmt.Sprint("the largest of ", shards), func() float64 {
			return t.apart(func(t *trial) (largest float64) {
				for _, shard := range t.watch(t.startRegion(shards, fixture...), t.scaled(usualWatches), nil).shards {
					largest = max(largest, t.liveHeap(shard)/1e6)
				}
				return largest
			})
		}}
	}
	return t.ratio("MB", largestOf(4), largestOf(1))
}
