package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/greedy"
	"github.com/satcast/satcast/internal/chain"
)

// The rows start dozens of servers, whose concurrency the integration tests cover.
func TestMain(m *testing.M) { os.Exit(cluster.MainWithoutRace(m)) }

var tiny = options{json: true, scale: 0.002, rounds: 1}

// At this size the figures mean nothing. Each row still checks that every event arrived.
func TestEveryRowRuns(t *testing.T) {
	cluster.Slow(t)
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs Linux")
	}
	runs := map[string][]row{}
	for _, r := range rows {
		name := r.name
		if (name == "ledger-takeover" || name == "ledger-add") && os.Getenv("SATCAST_LONG") == "" { // each starts many roles
			continue
		}
		if name == "sync" && os.Getenv("SATCAST_BITCOIND") == "" {
			continue
		}
		if strings.HasPrefix(name, "ledger-") { // they share their databases
			name = "ledgers"
		}
		runs[name] = append(runs[name], r)
	}
	for name, chosen := range runs {
		t.Run(name, func(t *testing.T) {
			if t.Parallel(); name == "ledgers" {
				needPostgres(t)
			}
			var out bytes.Buffer
			if err := run(tiny, chosen, &out, t.Output()); err != nil {
				t.Fatal(err)
			}
			printed := map[string]result{}
			for line := range strings.Lines(out.String()) {
				var got result
				if err := json.Unmarshal([]byte(line), &got); err != nil {
					t.Fatal(err)
				}
				printed[got.Name] = got
			}
			for _, r := range chosen {
				if got := printed[r.name]; got.Name == "" || got.Target != r.target || got.OK != r.holds(got.Value) {
					t.Errorf("printed %q for %s", &out, r.name)
				}
			}
		})
	}
}

// replay is a client that reads these txids, and then is cut off.
type replay []chainhash.Hash

func (r *replay) next() (txid chainhash.Hash, _ error) {
	if len(*r) == 0 {
		return txid, io.EOF
	}
	txid, *r = (*r)[0], (*r)[1:]
	return txid, nil
}

func (*replay) await() error             { return nil }
func (*replay) encoded() ([]byte, error) { return nil, nil }
func (*replay) close()                   {}

func TestARowWithAMissedEventHasNoResult(t *testing.T) {
	sent := []chainhash.Hash{{1}, {2}, {3}}
	for want, second := range map[string]replay{"client 1, event 2 of 3": {{1}, {3}}, "client 1, event 3 of 3": {{1}, {2}}} {
		first := replay(sent)
		lossy := row{name: "lossy", measure: func(t *trial) float64 {
			t.deliver(crowd{&first, &second}, sent, func() {})
			return 1
		}}
		var out bytes.Buffer
		if err := run(tiny, []row{lossy}, &out, t.Output()); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("printed %q with the error %v, want only an error about %s", &out, err, want)
		}
	}
}

func TestAClientWhoseTokenIsRefusedHasNotMisbehaved(t *testing.T) {
	t.Parallel()
	err := attempt(tiny, "meek", io.Discard, func(trial *trial) {
		file, _ := trial.writeTokens(map[string]*uint64{"another": nil})
		p, g := cluster.Run(trial, trial.TempDir(), "--authfile", file)
		m := trial.startMob(trial.buildMob(), greedy.Plan{GRPC: g.GRPC, HTTP: g.HTTP, RPC: p.Addr(trial, "rpc"), Metrics: p.Addr(trial, "metrics")})
		m.Await(trial, "every client to have tried", func() bool {
			return !slices.ContainsFunc(trial.ask(m, "/"), func(c greedy.Tally) bool { return c.Acts+len(c.Setbacks) == 0 })
		})
		trial.awaitMischief(m, 0)
	})
	for name := range greedy.Quotas() {
		if err == nil || !strings.Contains(err.Error(), `"`+name+" map[") {
			t.Errorf("got the error %v, want it to name %s", err, name)
		}
	}
}

func TestTheGeneratedBlockHasTheRealOnesShape(t *testing.T) {
	if os.Getenv("SATCAST_VECTORS") == "" {
		t.Skip("SATCAST_VECTORS is not set")
	}
	err := attempt(options{scale: 1}, "shape", t.Output(), func(trial *trial) {
		for name, b := range map[string]*block{"real": trial.fullBlock(), "generated": generateBlock(mainnetShape)} {
			all, distinct := trial.scripts(b), map[chain.ScriptHash]bool{}
			for _, script := range all {
				distinct[script] = true
			}
			got := shape{len(b.msg.Transactions), len(b.prevouts), len(all) - len(b.prevouts), len(distinct), mainnetShape.witnessBytes}
			if got != mainnetShape {
				t.Errorf("the %s block is %+v, want %+v", name, got, mainnetShape)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
