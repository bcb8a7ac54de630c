package main

import "slices"

type bound string

const (
	atLeast  bound = "≥"
	atMost   bound = "≤"
	noTarget bound = ""
)

// row is one figure and its target.
type row struct {
	name    string
	measure func(*trial) float64
	bound   bound
	target  float64
	unit    string
}

var rows = []row{
	{"ws-burst", wsBurst, atLeast, 3, "×"},
	{"ws-burst-tls", wsBurstTLS, atLeast, 3, "×"},
	{"ws-trickle", wsTrickle, atLeast, 1.35, "×"},
	{"grpc-burst", grpcBurst, atLeast, 4, "×"},
	{"grpc-batched", grpcBatched, atLeast, 10, "×"},
	{"idle", idle, atMost, 0.25, "×"},
	{"block-path", blockPath, atMost, 4, "×"},
	{"block-cpu", blockCPU, atMost, 2, "×"},
	{"match", match, noTarget, 0, "×"},
	{"shard-memory", shardMemory, atMost, 24, " bytes"},
	{"gateway-memory", gatewayMemory, atMost, 56, " bytes"},
	{"gateway-resident", gatewayResident, atMost, 64, " bytes"},
	{"descriptor-memory", descriptorMemory, atMost, 80, " bytes"},
	{"block-latency", blockLatency, atMost, 3, "×"},
	{"growth", growth, atMost, 1.5, "×"},
	{"restore", restore, atMost, 12, "×"},
	{"shards", shards, atMost, 0.35, "×"},
	{"mempool", mempool, atMost, 1.5, "×"},
	{"rescan", rescan, atMost, 12, "×"},
	{"history", history, atLeast, 100, "×"},
	{"history-growth", historyGrowth, atMost, 1.5, "×"},
	{"history-pages", historyPages, atMost, 1.5, "×"},
	{"index-size", indexSize, atMost, 14, " bytes"},
	{"index-build", indexBuild, atMost, 3, "×"},
	{"sync", syncCPU, atMost, 3.5, "×"},
	{"fleet", fleetSize, noTarget, 0, " s"},
	{"overload", overload, atMost, 2, "×"},
	{"bystander", bystander, atMost, 3, "×"},
	// These come last, since the databases that they share stay until the run ends.
	{"ledger-block", ledgerBlock, atMost, 1.5, "×"},
	{"ledger-memory", ledgerMemory, atMost, 1.2, "×"},
	{"ledger-start", ledgerStart, atMost, 1.5, "×"},
	{"ledger-takeover", ledgerTakeover, atMost, 5, " s"},
	{"ledger-readers", ledgerReaders, atMost, 1.2, "×"},
	{"ledger-add", ledgerAdd, atMost, 3, "×"},
	{"ledger-balance", ledgerBalance, atMost, 2, "×"},
}

func (r row) holds(value float64) bool {
	if r.bound == atLeast {
		return value >= r.target
	}
	return value <= r.target || r.bound == noTarget
}

// samples are one quantity's measurements.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// percentile returns the least sample that so many in a hundred do not exceed.
func (s samples) percentile(p int) float64 {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

// contender is something to measure, once for each call.
type contender struct {
	name    string
	measure func() float64
}

// takeTurns returns each contender's samples. They take turns, so that a machine whose speed drifts
// favours none, and a first round warms them up.
func (t *trial) takeTurns(unit string, contenders ...contender) []samples {
	all := make([]samples, len(contenders))
	for range 1 + t.rounds {
		for i, c := range contenders {
			all[i] = append(all[i], c.measure())
		}
	}
	for i, c := range contenders {
		all[i] = all[i][1:]
		t.note("%s: %.4g %s (%.4g to %.4g)", c.name, all[i].median(), unit, slices.Min(all[i]), slices.Max(all[i]))
	}
	return all
}

// compare returns each contender's median.
func (t *trial) compare(unit string, contenders ...contender) (medians []float64) {
	for _, s := range t.takeTurns(unit, contenders...) {
		medians = append(medians, s.median())
	}
	return medians
}

// figure is a value, with the least and the most that a round gave. Those are 0 if it has no rounds.
type figure struct{ value, low, high float64 }

// over divides the median by another contender's.
func (s samples) over(other samples) figure {
	var rounds samples
	for i := range s {
		rounds = append(rounds, s[i]/other[i])
	}
	return figure{s.median() / other.median(), slices.Min(rounds), slices.Max(rounds)}
}

// ratio returns the first contender's median over the second's.
func (t *trial) ratio(unit string, contenders ...contender) float64 {
	all := t.takeTurns(unit, contenders...)
	t.latest = all[0].over(all[1])
	return t.latest.value
}
