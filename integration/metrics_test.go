package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestMetricsFollowTheCluster(t *testing.T) {
	t.Parallel()
	r := startRegions(t, "--streamwsmaxconns", "3", "--eventsgrpcmaxwatches", "1")
	g, shop := r.watchShop(t)
	r.payAndMine(t, shop)(g)
	g[0].Ask(t, addScripts(newAddresses(1)...))
	g[0].Ask(t, &pb.RescanBlocks{FromHeight: 2, ToHeight: 1})
	sse.Refused(t, r.gateway.Endpoint, probe.Request{From: &pb.Cursor{Height: 1, BlockHash: make([]byte, 32)}}, probe.UnknownBlock)
	r.gateway.AwaitMetric(t, `satcast_gateway_refused_streams_total{reason="unknown_block"}`, 1)
	extra := sse.Open(t, r.gateway.Endpoint, blocksOnly)
	sse.Refused(t, r.gateway.Endpoint, blocksOnly, probe.Full)
	extra.Close()

	height := float64(r.Tip(t).Height)
	wants := map[*cluster.Process]map[string]float64{
		r.publisher.Process: {
			`satcast_log_height{role="publisher"}`:                                height,
			`satcast_history_requests_total{method="branch",outcome="not_found"}`: 1,
		},
		r.relay: {"satcast_relay_upstream_connected": 1, `satcast_bus_connected{role="relay"}`: 1},
		r.shard: {
			`satcast_log_height{role="shard"}`: height,
			"satcast_shard_keys":               1, "satcast_shard_partitions": 1, "satcast_shard_gateways": 1,
		},
		r.gateway.Process: {
			`satcast_log_height{role="gateway"}`:                                              height,
			`satcast_gateway_streams{transport="grpc"}`:                                       2,
			`satcast_gateway_streams{transport="websocket"}`:                                  1,
			`satcast_gateway_streams{transport="sse"}`:                                        1,
			`satcast_gateway_watches`:                                                         2,
			`satcast_gateway_partitions{shard="0"}`:                                           256,
			`satcast_gateway_match_latency_seconds_count`:                                     4,
			`satcast_gateway_refused_streams_total{reason="full"}`:                            1,
			`satcast_gateway_refused_controls_total{control="add",reason="cap_exceeded"}`:     1,
			`satcast_gateway_refused_controls_total{control="rescan",reason="invalid_range"}`: 1,
		},
	}
	manual, err := os.ReadFile("../docs/reference/metrics.md")
	check(t, err)
	for p, series := range wants {
		p.AwaitMetric(t, "satcast_ready", 1)
		for name, value := range series {
			p.AwaitMetric(t, name, value)
		}
		_, page := p.Get(t, "/metrics")
		for _, m := range regexp.MustCompile(`# TYPE (satcast_\w+)`).FindAllStringSubmatch(page, -1) {
			if !strings.Contains(string(manual), "`"+m[1]+"`") {
				t.Errorf("the manual lacks %s", m[1])
			}
		}
	}
	for role, p := range map[string]*cluster.Process{"publisher": r.publisher.Process, "relay": r.relay, "shard": r.shard, "gateway": r.gateway.Process} {
		for _, name := range []string{"satcast_log_seq", "satcast_log_delay_seconds", "satcast_log_silence_seconds"} {
			if value := p.Metric(t, fmt.Sprintf("%s{role=%q}", name, role)); !(value > 0) {
				t.Errorf("the %s's %s is %v", role, name, value)
			}
		}
	}

	g.Close()
	r.gateway.AwaitMetric(t, "satcast_gateway_watches", 0)
	r.gateway.AwaitMetric(t, `satcast_gateway_streams{transport="grpc"}`, 0)
	r.shard.AwaitMetric(t, "satcast_shard_keys", 0)
}

func TestLogsCanBeJSON(t *testing.T) {
	t.Parallel()
	p := cluster.Start(t, cluster.Args("run", "--log-format", "json")...)
	p.AwaitLog(t, `"msg":"shards changed"`)
	p.Stop(t)
	for line := range strings.Lines(p.Log()) {
		var entry struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" || entry.Level == "" || entry.Msg == "" {
			t.Errorf("the line %q is no entry: %v", line, err)
		}
	}
}
