package main

import (
	"slices"
	"sync"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/greedy"
	"github.com/satcast/satcast/internal/regtest"
)

// clientMemory is the gateway's budget, in MB.
const clientMemory = "1000"

// scene is a region with a token file and default limits, and one tenant's wallets.
type scene struct {
	*region
	purse  *purse
	quarry *quarry
	fleet  *fleet
	secret string  // the wallets' token
	old    payment // in the plan's BusyBlock
	plan   greedy.Plan
	mob    *mob // nil while the wallets are alone
}

// bystander measures the wallets alone first. If the two took turns, what the greedy clients leave behind
// would slow the wallets alone, and flatter the ratio.
func bystander(t *trial) float64 {
	program, s := t.buildMob(), t.setScene(t.scaled(1000))
	alone := t.phase(s, "alone")
	s.mineFull(t) // The gateway keeps recent blocks whoever its clients are.
	resident := t.peakRSS(s.gateway.Process)

	s.mob = t.startMob(program, s.plan)
	beside := t.phase(s, "beside the greedy")
	t.noteTallies(s.mob)
	t.note("the ratio is %.3g", beside/alone)
	t.checkHarm(s, resident)
	return beside / alone
}

func (t *trial) setScene(wallets int) *scene {
	const tenant = "wallets"
	s := &scene{region: &region{publisher: cluster.StartPublisher(t, t.TempDir())}}
	t.keepRPCOpen(s.publisher)
	s.purse = t.newPurse(s.region, 1+2*wallets*(1+t.rounds))
	s.quarry = t.newQuarry(s.purse)

	payee := regtest.NewAddress()
	paid := s.quarry.spend(payee.Output(0))
	s.old = payment{payee.ScriptHash(), paid.ID()}
	busy := s.quarry.MineOnly(t, paid, s.quarry.spend(slices.Repeat([]*wire.TxOut{greedy.BusyScript().Output(0)}, t.capped(10_000))...))
	wide := s.quarry.mineWide(t, t.capped(24_000))

	quotas := greedy.Quotas()
	quotas[tenant] = nil
	file, secrets := t.writeTokens(quotas)
	s.shards = append(s.shards, cluster.StartMatcher(t, s.publisher.Bus))
	s.gateway = cluster.StartGateway(t, s.publisher.Bus, "--authfile", file, "--client-memory", clientMemory)
	s.gateway.AwaitShards(t, 1)
	s.awaitHeight(t, wide.Height)

	s.secret = secrets[tenant]
	s.fleet = t.openFleet(s.region, s.secret, wallets)
	s.plan = greedy.Plan{
		GRPC: s.gateway.GRPC, HTTP: s.gateway.HTTP, RPC: s.publisher.Addr(t, "rpc"), Metrics: s.publisher.Addr(t, "metrics"),
		Tokens: secrets, BusyBlock: busy.Height, WideBlock: wide.Height, Scale: min(1, t.scale),
	}
	return s
}

func (s *scene) awaitHeight(t *trial, height uint32) {
	s.gateway.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(height))
}

// keepRPCOpen keeps the connection that payments go by from idling, and so from losing its place to the
// greedy. Real payments come from peers, and wait for no place.
func (t *trial) keepRPCOpen(p *cluster.Publisher) {
	var caller sync.WaitGroup
	t.Cleanup(caller.Wait)
	caller.Go(func() {
		for ; t.ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			_ = p.RPC.Call(t.ctx, nil, "getblockcount") // A payment would fail likewise, and say why.
		}
	})
}

// phase returns the median of its rounds' 99th-percentile delays.
func (t *trial) phase(s *scene, name string) float64 {
	var rounds []round
	p99 := t.compare("ms", contender{"99th percentile, " + name, func() float64 {
		if s.mob != nil {
			t.rouse(s)
		}
		if s.mob != nil && len(rounds) == 1 {
			// Not the publisher, whose listener would give the request's place to an idle connection.
			t.profile("shard", s.shards[0])
			t.profile("gateway", s.gateway.Process)
		}
		rounds = append(rounds, t.play(s))
		return rounds[len(rounds)-1].delays.percentile(99)
	}})[0]
	last := rounds[len(rounds)-1]
	t.note("the last round, %s: a median of %.4g ms; the RPC calls alone %.4g ms, and %.4g ms at the 99th percentile",
		name, last.delays.median(), last.calls.median(), last.calls.percentile(99))
	t.note("the last round, %s: cores used: %s", name, last.cores)
	for i, n := range newcomers {
		var slowest time.Duration
		for _, r := range rounds {
			slowest = max(slowest, r.arrivals[i].took)
			if err := r.arrivals[i].err; err != nil {
				t.Errorf("%s, %s, did not get through: %v", n.name, name, err)
			}
		}
		t.note("%s, %s: at most %v", n.name, name, slowest.Round(time.Millisecond))
	}
	return p99
}

// round is what came of paying each wallet once.
type round struct {
	delays, calls samples
	arrivals      []arrival
	cores         string
}

// play ends its round with a block, which also pays the script that a greedy client spells in many ways.
func (t *trial) play(s *scene) (r round) {
	processes := map[string]*cluster.Process{"publisher": s.publisher.Process, "shard": s.shards[0], "gateway": s.gateway.Process}
	if s.mob != nil {
		processes["greedy clients"] = s.mob.Process
	}
	var txs []*regtest.Tx
	r.arrivals = t.amidNewcomers(s, func() {
		r.cores = t.coresOver(func() { txs, r.delays, r.calls = t.payEach(s.fleet, s.purse) }, processes)
	})
	s.quarry.MineOnly(t, append(txs, s.quarry.spend(wire.NewTxOut(0, greedy.LongScript())))...)
	t.expectEach(s.fleet, txs, true)
	return r
}

// rouse returns once all the greedy clients are at work. The laggard needs new blocks whenever it has started again.
func (t *trial) rouse(s *scene) {
	if !t.awaitMischief(s.mob, patience) {
		return
	}
	began := time.Now()
	s.mineFull(t)
	t.note("the laggard sat out its blocks in %v", time.Since(began).Round(time.Second))
	t.ask(s.mob, "/resume")
}

func (s *scene) mineFull(t *trial) {
	for range t.capped(40) {
		s.awaitHeight(t, s.quarry.mineFull(t).Height)
	}
}

// checkHarm fails the row for any harm but delay. The gateway had that many resident bytes with the wallets alone.
func (t *trial) checkHarm(s *scene, resident float64) {
	g := s.gateway.Process
	peak, budget := t.peakRSS(g), g.Metric(t, "satcast_gateway_client_memory_limit_bytes")
	t.note("the gateway's resident memory: %.0f MB alone, and at most %.0f MB; it counts %.0f MB as its clients' now",
		resident/1e6, peak/1e6, g.Metric(t, "satcast_gateway_client_memory_bytes")/1e6)
	t.checkNothingLost(s.region, s.fleet)
	t.require(peak-resident <= budget, "resident memory grew by %.0f MB, against a budget of %.0f MB", (peak-resident)/1e6, budget/1e6)
}
