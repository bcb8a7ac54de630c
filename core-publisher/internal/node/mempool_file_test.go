package node_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/node/nodetest"
	"github.com/satcast/satcast/internal/regtest"
)

func (r *rig) pool(txs ...*regtest.Tx) {
	r.t.Helper()
	for _, tx := range txs {
		check(r.t, r.SendTx(tx.Msg, 0))
	}
}

// poolPackage sends a parent with no fee, and a child that pays for it.
func (r *rig) poolPackage(coin regtest.Coin) {
	r.t.Helper()
	parent := r.spend("", coin)
	parent.Msg.TxOut[0].Value += parent.Fee
	r.names[parent.ID()] = "parent"
	check(r.t, r.SendPackage(parent.Msg, r.spend("child", parent.Change()).Msg))
}

func (r *rig) saveAndRestart() {
	r.t.Helper()
	check(r.t, r.Close())
	check(r.t, r.SaveMempool())
	r.restart()
}

func TestTheMempoolOutlastsACleanStop(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins, start := r.fund(5), time.Now().Truncate(time.Second)
	r.SetMockTime(start.Unix() - 1)
	r.pool(r.spend("expired", coins[0]))
	r.SetMockTime(start.Unix())
	kept, mined, outbid := r.spend("kept", coins[1]), r.spend("mined", coins[2]), r.spend("", coins[3])
	r.pool(kept, mined, r.spend("heir", mined.Change()), outbid.Rival())
	r.poolPackage(coins[4])

	r.saveAndRestart()
	r.extend(r.Tip(), "", mined)
	r.SetMockTime(start.Add(r.cfg.MempoolExpiry).Unix())
	r.pool(outbid)
	r.sink.Take()
	check(t, r.RestoreMempool(t.Context()))
	r.expect("+kept", "+heir", "+parent +child")
	for _, e := range r.Mempool().Entries {
		if e.Tx.ID != outbid.ID() && !e.Time.Equal(start) {
			t.Errorf("%s came back with the time %s, want %s", r.names[e.Tx.ID], e.Time, start)
		}
	}

	// Without a save, as after kill -9, the earlier file is not used again.
	r.restart()
	check(t, r.RestoreMempool(t.Context()))
	r.expect()
}

// pacedSink calls pace in place of waiting.
type pacedSink struct {
	*nodetest.Recorder
	pace func() error
}

func (s pacedSink) Pace(context.Context) error { return s.pace() }

func TestAStopDuringARestoreKeepsTheRest(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins := r.fund(3)
	r.pool(r.spend("first", coins[0]))
	r.poolPackage(coins[1])
	r.pool(r.spend("last", coins[2]))
	r.saveAndRestart()
	r.saveAndRestart() // this run never began to restore

	for turns := range 4 {
		r.Attach(pacedSink{r.sink, func() error {
			r.extend(r.Tip(), "") // blocks go on meanwhile
			if turns--; turns < 0 {
				return context.Canceled
			}
			return nil
		}})
		if err := r.RestoreMempool(t.Context()); !errors.Is(err, context.Canceled) || r.MempoolRestored() {
			t.Fatalf("the restore ended with %v", err)
		}
		r.saveAndRestart()
	}
	check(t, r.RestoreMempool(t.Context()))
	r.expect("+first", "+parent +child", "+last")
	if !r.MempoolRestored() {
		t.Error("the restore has not ended")
	}
}

func TestADamagedMempoolFileIsSkipped(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.pool(r.spend("lost", r.fund(1)[0]))
	var log strings.Builder
	r.cfg.Log = slog.New(slog.NewTextHandler(&log, nil))
	r.saveAndRestart()
	check(t, os.Truncate(filepath.Join(r.cfg.Dir, "mempool.dat"), 50))
	check(t, r.RestoreMempool(t.Context()))
	r.expect()
	if !strings.Contains(log.String(), "the file is cut short") {
		t.Errorf("the log is %q", &log)
	}
}

func TestAFailedNodeSavesNoMempool(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.pool(r.spend("doubtful", r.fund(1)[0]))
	check(t, r.BreakRedoLog())
	if _, err := r.SubmitBlock(r.child(r.Tip())); err == nil {
		t.Fatal("the block was written")
	}
	_ = r.Close() // it reports the broken log
	check(t, r.SaveMempool())
	if _, err := os.Stat(filepath.Join(r.cfg.Dir, "mempool.dat")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("looking for the file gave %v", err)
	}
}
