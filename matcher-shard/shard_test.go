package shard

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	script  = chain.HashScript([]byte("watched"))
	payment = record.Tx{ID: chainhash.Hash{1}, Outputs: []record.Coin{{ScriptHash: script}}}
	spend   = record.Tx{ID: chainhash.Hash{2}, Outpoints: []wire.OutPoint{{Hash: payment.ID}}, Prevouts: payment.Outputs}
	other   = record.Tx{ID: chainhash.Hash{3}}
)

// rig is a running shard, and a gateway's end of the bus.
type rig struct {
	t             *testing.T
	bus           *bustest.Bus
	shard         *Shard
	metrics       *prometheus.Registry
	stop          func()
	announcements chan *clusterv1.Announcement
	reports       chan *clusterv1.Report
}

func start(t *testing.T, b *bustest.Bus) *rig {
	r := &rig{t: t, bus: b, announcements: make(chan *clusterv1.Announcement), reports: make(chan *clusterv1.Report)}
	announcements, err := bus.Announcements.Listen(b.Conn)
	bustest.Check(t, err)
	reports, err := bus.Reports("gateway").Listen(b.Conn)
	bustest.Check(t, err)
	bustest.Go(t, func(ctx context.Context) {
		announcements.Run(ctx, func(a *clusterv1.Announcement) { bustest.Send(ctx, r.announcements, a) })
	})
	bustest.Go(t, func(ctx context.Context) {
		reports.Run(ctx, func(report *clusterv1.Report) { bustest.Send(ctx, r.reports, report) })
	})
	r.metrics = prometheus.NewRegistry()
	r.shard = New(Config{Bus: b.Conn, Log: bustest.Quiet, Metrics: r.metrics})
	r.stop = bustest.Go(t, func(ctx context.Context) {
		if err := r.shard.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *rig) awaitRun(run record.Instance) {
	bustest.Await(r.t, "the shard's run", func() bool { return bustest.Receive(r.t, r.announcements).InstanceId == uint64(run) })
}

// watch gives each key a watcher of its own, from the start of the run.
func (r *rig) watch(run record.Instance, keys ...record.Fingerprint) {
	reg := &clusterv1.Registration{GatewayId: "gateway", Epoch: uint64(run), InstanceId: uint64(run), Number: 1}
	for w, key := range keys {
		reg.Changes = append(reg.Changes, &clusterv1.KeyChange{Watcher: uint64(w), Added: []uint64{uint64(key)}})
	}
	bus.Registrations(r.shard.id).Send(r.bus.Conn, reg)
}

// hit is a watcher, a record's seq and a transaction's index.
type hit [3]uint64

func (r *rig) wantHits(through record.Point, want ...hit) {
	r.t.Helper()
	got := map[hit]bool{}
	for done := false; !done; {
		report := bustest.Receive(r.t, r.reports)
		if len(report.Losses) > 0 {
			r.t.Fatalf("got %v", report)
		}
		for _, hits := range report.Hits {
			for _, tx := range hits.Txs {
				got[hit{hits.Watcher, hits.Seq, uint64(tx)}] = true
			}
		}
		done = report.Epoch == uint64(through.Instance) && report.Applied == 1 && report.ThroughSeq == uint64(through.Seq)
	}
	if sorted := slices.SortedFunc(maps.Keys(got), func(a, b hit) int { return slices.Compare(a[:], b[:]) }); !slices.Equal(sorted, want) {
		r.t.Fatalf("got the hits %v, want %v", sorted, want)
	}
}

func TestEveryKindOfKeyMatchesBeforeAndAfterTheShardStarts(t *testing.T) {
	b := bustest.Start(t, 1<<20)
	log := b.StartLog(t)
	log.Append(other, payment)
	r := start(t, b)
	r.awaitRun(1)
	fingerprint := record.ScriptFingerprint(script)
	r.watch(1, fingerprint, fingerprint.Prefix(12), record.TxFingerprint(payment.ID), record.OutpointFingerprint(spend.Outpoints[0]))
	r.wantHits(log.End, hit{0, 1, 1}, hit{1, 1, 1}, hit{2, 1, 1})
	r.wantHits(log.Append(spend, other).End, hit{0, 2, 0}, hit{1, 2, 0}, hit{3, 2, 0})
}

func TestShardFollowsThePublishersRunsAndThenLeaves(t *testing.T) {
	b := bustest.Start(t, 1<<20)
	r := start(t, b)
	r.awaitRun(0)
	if r.shard.Ready() == nil {
		t.Error("ready without a log")
	}
	log := b.StartLog(t)
	r.awaitRun(1)
	bustest.Check(t, r.shard.Ready())
	r.watch(1, record.ScriptFingerprint(script))
	r.wantHits(log.Append(payment).End, hit{0, 1, 0})

	log.NewRun()
	log.Append(other, spend)
	r.awaitRun(2)
	r.watch(2, record.ScriptFingerprint(script))
	r.wantHits(log.End, hit{0, 1, 1})

	r.stop()
	bustest.Await(t, "the shard to leave", func() bool { return bustest.Receive(t, r.announcements).Leaving })
}

func TestShardReportsNoProgressOverAGap(t *testing.T) {
	b := bustest.Start(t, 1<<20)
	log := b.StartLog(t)
	r := start(t, b)
	r.awaitRun(1)
	r.watch(1, record.ScriptFingerprint(script))
	r.wantHits(log.End)

	log.Next(payment)
	log.Append(other)
	// Like a gateway, the test keeps renewing: the gap may swallow the answer to any one renewal.
	stopRenewing := bustest.Go(t, func(ctx context.Context) {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			bus.Registrations(r.shard.id).Send(b.Conn, &clusterv1.Registration{GatewayId: "gateway", Epoch: 1, InstanceId: 1})
		}
	})
	bustest.Await(t, "the shard to disown the link", func() bool {
		report := bustest.Receive(t, r.reports)
		if report.ThroughSeq > 0 {
			t.Fatalf("got %v", report)
		}
		return report.Session == 0
	})
	stopRenewing()

	r.watch(1, record.ScriptFingerprint(script))
	report := bustest.Receive(t, r.reports)
	for report.Session == 0 {
		report = bustest.Receive(t, r.reports)
	}
	if len(report.Losses) != 1 || report.Losses[0].ThroughSeq != 2 {
		t.Fatalf("got %v, want a loss through 2", report)
	}
}

func (r *rig) keys() int {
	families, err := r.metrics.Gather()
	bustest.Check(r.t, err)
	for _, family := range families {
		if family.GetName() == "satcast_shard_keys" {
			return int(family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	return 0
}

func TestShardForgetsAReplacedLinkUnprompted(t *testing.T) {
	const watches = 20_000
	b := bustest.Start(t, 1<<20)
	log := b.StartLog(t)
	r := start(t, b)
	r.awaitRun(1)
	var old []record.Fingerprint
	for n := range watches {
		old = append(old, record.TxFingerprint(chainhash.Hash{byte(n), byte(n >> 8)}))
	}
	r.watch(1, old...)
	r.wantHits(log.End)
	bustest.Await(t, "the keys", func() bool { return r.keys() == watches })

	bus.Registrations(r.shard.id).Send(b.Conn, &clusterv1.Registration{GatewayId: "gateway", Epoch: 2, InstanceId: 1, Number: 1})
	bustest.Await(t, "the keys to go", func() bool { return r.keys() == 0 })
}
