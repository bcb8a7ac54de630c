package matcher

import (
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	run = 7
	// Each record has this many events, so that seqs and record numbers cannot be confused.
	stride = 2
)

// In these tests a transaction is a number, and its txid its only key.
func txid(n int) chainhash.Hash { return chainhash.Hash{byte(n), byte(n >> 8), byte(n >> 16)} }

func keys(txs ...int) (out []uint64) {
	for _, n := range txs {
		out = append(out, uint64(record.TxFingerprint(txid(n))))
	}
	return out
}

// rig is a matcher, the log that it reads, and the reports that it has sent.
type rig struct {
	*Matcher
	t       rapid.TB
	now     awake.Time
	log     []*record.Record
	oldest  record.Seq // the log has dropped what came before
	failure error      // of reading the log
	reports map[string][]*clusterv1.Report
}

// newRig's matcher starts after the records that are given.
func newRig(t rapid.TB, windowBytes int, before ...[]int) *rig {
	r := &rig{t: t, reports: map[string][]*clusterv1.Report{}}
	for _, txs := range before {
		r.write(txs...)
	}
	r.Matcher = New(Config{
		ID: "shard", WindowBytes: windowBytes, ReadKeys: r.readLog,
		Send: func(gateway string, report *clusterv1.Report) {
			r.reports[gateway] = append(r.reports[gateway], report)
		},
	}, record.Position{Instance: run, Seq: r.end()})
	return r
}

func (r *rig) end() record.Seq { return record.Seq(len(r.log) * stride) }

func (r *rig) write(txs ...int) *record.Record {
	rec := &record.Record{Events: make([]record.Event, stride)}
	rec.End.Position = record.Position{Instance: run, Seq: r.end() + stride}
	for _, n := range txs {
		rec.Txs = append(rec.Txs, record.Lazy(record.Tx{ID: txid(n)})...)
	}
	r.log = append(r.log, rec)
	return rec
}

func (r *rig) readLog(after record.Position, handle func(*record.Keys) bool) error {
	if r.failure != nil {
		return r.failure
	}
	if after.Seq < r.oldest {
		return bus.ErrGap
	}
	if !slices.ContainsFunc(r.log[after.Seq/stride:], func(rec *record.Record) bool { return !handle(rec.Keys()) }) {
		r.t.Fatal("the matcher waits for records that are yet to be written")
	}
	return nil
}

func (r *rig) register(gateway string, epoch, number uint64, changes ...*clusterv1.KeyChange) {
	r.Register(&clusterv1.Registration{GatewayId: gateway, Epoch: epoch, InstanceId: run, Number: number, Changes: changes}, r.now)
}

// take flushes, and returns the gateway's reports since the last take.
func (r *rig) take(gateway string) []*clusterv1.Report {
	r.Flush()
	defer delete(r.reports, gateway)
	return r.reports[gateway]
}
