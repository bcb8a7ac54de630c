package integration

import (
	"encoding/hex"
	"fmt"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// BenchmarkSizing measures what the manual's sizing rests on. Run it with -benchtime 1x.
func BenchmarkSizing(b *testing.B) {
	rss := func(p *cluster.Process) float64 { return p.Metric(b, "process_resident_memory_bytes") }

	b.Run("at rest", func(b *testing.B) {
		r := startRegions(b)
		for role, p := range map[string]*cluster.Process{"relay": r.relay, "shard": r.shard, "gateway": r.gateway.Process} {
			b.ReportMetric(rss(p)/1e6, role+"-MB")
		}
	})

	for _, c := range watchers {
		b.Run(fmt.Sprint(c, " streams"), func(b *testing.B) {
			const streams = 3000
			r := startRegions(b, "--streamwsmaxconns", "0", "--streamwsmaxsockets", "0", "--eventsgrpcmaxconns", "0", "--eventsgrpcmaxsubscriptions", "0")
			before := rss(r.gateway.Process)
			for range streams {
				c.Open(b, r.gateway.Endpoint, matchesOnly).Apply(b, addScripts(newAddresses(1)...))
			}
			b.ReportMetric((rss(r.gateway.Process)-before)/streams/1e3, "KB/stream")
		})
	}

	b.Run("full block", func(b *testing.B) {
		block := readFullBlock(b, "866342")
		publisher := cluster.StartPublisher(b, b.TempDir(), "--fixture", "--network", "mainnet", "--leaf-listen", cluster.AnyPort)
		relay := cluster.StartRelay(b, publisher.Addr(b, "leaf"))
		shard := cluster.StartMatcher(b, relay.Addr(b, "bus"))
		check(b, publisher.RPC.Call(b.Context(), nil, "feedblock", block.Height, hex.EncodeToString(block.raw), block.prevouts))
		shard.AwaitMetric(b, `satcast_log_height{role="shard"}`, float64(block.Height))
		b.ReportMetric(relay.Metric(b, "satcast_relay_copied_bytes_total")/1e6, "log-MB")
		b.ReportMetric(float64(len(block.raw))/1e6, "raw-MB")
	})
}
