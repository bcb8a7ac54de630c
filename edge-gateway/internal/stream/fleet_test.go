package stream_test

import (
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// readBooks keeps books until the stream is live at the tip.
func (c *client) readBooks() books {
	b := newBooks()
	for _, e := range c.untilLive() {
		b.enter(e)
	}
	return b
}

func TestAFleetThatResumesAtOnceSharesItsReads(t *testing.T) {
	const wallets, blocks = 288, 144
	g, own := newGateway(t, 1000), newScript()
	from, scripts, txs := g.checkpoint(), make([][]byte, wallets), make([]record.Tx, wallets)
	for i := range scripts {
		scripts[i] = newScript()
		txs[i] = payment(scripts[i], 1)
	}
	for i := range blocks {
		g.mine(txs[i*wallets/blocks : (i+1)*wallets/blocks]...)
	}
	live, fleet := g.assured(own), make([]*client, wallets)
	for i := range fleet {
		fleet[i] = g.watcher("free")
		fleet[i].send(control(addScripts(scripts[i])))
	}

	var reads [blocks + 1]atomic.Int32
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	g.setOnRead(func(b chain.BlockRef) error {
		if reads[b.Height].Add(1); b.Height == blocks {
			<-gate
		}
		return nil
	})
	for _, c := range fleet {
		c.send(control(assureFrom(from)))
	}
	await(t, "the fleet's last block", func() bool { return reads[blocks].Load() > 0 })
	g.enter(payment(own, 1))
	live.expect("script 1", "live at 144")
	release()

	for i, c := range fleet {
		if got := c.readBooks().confirmed; len(got) != 1 || got[txs[i].ID] != g.tip().holding(txs[i].ID).ref.Hash {
			t.Fatalf("wallet %d has %v", i, got)
		}
	}
	for height := 1; height <= blocks; height++ {
		if n := reads[height].Load(); n != 1 {
			t.Errorf("block %d was read %d times", height, n)
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what pools held
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It is not parallel, since it measures the heap.
func TestAClientThatStopsReadingCostsNoMoreAsItFallsBehind(t *testing.T) {
	const blocks, rawBytes = 5000, 8 << 10
	g, script := gatewayOf(newWorld(t), 16), newScript()
	c := g.assured(script)
	c.ask(&eventsv1.SetWatchOptions{IncludeRawTx: true})
	resume := c.stall()

	// The world's transactions share their bytes. The gateway decodes a copy of each.
	raw, want := make([]byte, rawBytes), map[chainhash.Hash]chainhash.Hash{}
	_, _ = rand.Read(raw)
	fallBehind := func(n int) int64 {
		for range n / 10 {
			g.publish(func(r *record.Record) {
				for range 10 {
					tx := payment(script, 1)
					tx.Raw = raw
					g.connectBlock(r, []record.Tx{tx})
					want[tx.ID] = g.at.Tip.Hash
				}
			})
			g.settle()
		}
		g.purgeLog()
		g.stopShard() // it keeps a window of its own, in this process
		defer g.startShard()
		return liveHeap()
	}
	before := fallBehind(blocks / 5)
	if grown := fallBehind(blocks*4/5) - before; grown > blocks*rawBytes/4 {
		t.Errorf("the heap grew by %d bytes, as if the matches were queued", grown)
	}

	resume()
	got := c.readBooks().confirmed
	for txid, block := range want {
		if got[txid] != block || len(got) != blocks {
			t.Fatalf("the books have %d payments, and %v in block %v", len(got), txid, got[txid])
		}
	}
}

// BenchmarkResume has 1,000 wallets of 200 scripts resume at once, over blocks of 100 transactions.
func BenchmarkResume(b *testing.B) {
	for _, c := range []struct{ blocks, cacheMB int }{{144, 256}, {10_000, 256}, {10_000, 50}, {10_000, 10}} {
		b.Run(fmt.Sprintf("blocks=%d/cache=%dMB", c.blocks, c.cacheMB), func(b *testing.B) {
			for b.Loop() {
				benchmarkResume(b, c.blocks, c.cacheMB)
			}
		})
	}
}

func benchmarkResume(b *testing.B, blocks, cacheMB int) {
	b.StopTimer()
	w, own := newWorld(b), newScript()
	w.digestBytes = cacheMB * 1_000_000
	sets := make([][][]byte, 1000)
	for i := range sets {
		for range 200 {
			sets[i] = append(sets[i], newScript())
		}
	}
	for height := range blocks {
		txs := make([]record.Tx, 100)
		for i := range txs {
			txs[i] = payment(newScript(), 1)
			txs[i].Outpoints, txs[i].Prevouts = []wire.OutPoint{{Hash: randomHash()}}, []record.Coin{coin(newScript(), 2)}
		}
		txs[0].Outputs[0] = coin(sets[height%len(sets)][0], 1)
		w.mine(txs...)
	}
	var reads atomic.Int64
	w.setOnRead(func(chain.BlockRef) error { reads.Add(1); return nil })
	g := gatewayOf(w, 1000)
	live, fleet := g.assured(own), make([]*client, len(sets))
	for i := range fleet {
		fleet[i] = g.watcher("free")
		fleet[i].ask(addScripts(sets[i]...))
	}

	b.StartTimer()
	for i, c := range fleet {
		from := 0
		if blocks > 144 { // scattered
			from = i * blocks / len(fleet)
		}
		c.send(control(assureFrom(&eventsv1.Cursor{Height: uint32(from)})))
	}
	var waits []time.Duration
	for len(fleet) > 0 {
		start := time.Now()
		g.enter(payment(own, 1))
		live.untilLive()
		waits = append(waits, time.Since(start))
		time.Sleep(20 * time.Millisecond)
		fleet = slices.DeleteFunc(fleet, func(c *client) bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return len(c.received) > 0 && c.received[len(c.received)-1].GetCheckpoint().GetLive()
		})
	}
	slices.Sort(waits)
	b.ReportMetric(float64(reads.Load())/float64(blocks), "reads/block")
	b.ReportMetric(g.gauge("satcast_gateway_digest_cache_bytes")/1e6, "cached-MB")
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "live-median-ms")
	b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "live-worst-ms")
}
