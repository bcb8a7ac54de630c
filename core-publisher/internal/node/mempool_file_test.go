package node_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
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

// copyFiles returns a copy of the node's folder, as kill -9 would leave it now.
func (r *rig) copyFiles(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(r.cfg.Dir)))
	return dir
}

// moveTo goes on with a node in another folder.
func (r *rig) moveTo(dir string) {
	r.t.Helper()
	r.cfg.Dir = dir
	r.restart()
}

func (r *rig) expectRestored(want ...string) {
	r.t.Helper()
	check(r.t, r.RestoreMempool(context.Background()))
	r.expect(want...)
}

func TestTheMempoolOutlastsAStopOrACrash(t *testing.T) {
	for _, crash := range []bool{false, true} {
		r := newRig(t, t.TempDir())
		coins, start := r.fund(6), time.Now().Truncate(time.Second)
		r.SetMockTime(start.Unix() - 1)
		r.pool(r.spend("expired", coins[0]))
		r.SetMockTime(start.Unix())
		kept, mined, replaced := r.spend("kept", coins[1]), r.spend("mined", coins[2]), r.spend("replaced", coins[3])
		bump := replaced.Rival()
		r.names[bump.ID()] = "bump"
		r.pool(kept, mined, r.spend("heir", mined.Change()), replaced, bump, r.spend("beaten", coins[5]))
		r.poolPackage(coins[4])

		if crash {
			r.cfg.Dir = r.copyFiles(t)
		}
		r.restart()
		r.extend(r.Tip(), "", mined, r.spend("", coins[5]))
		r.SetMockTime(start.Add(r.cfg.MempoolExpiry).Unix())
		r.sink.Take()
		r.expectRestored("+kept", "+heir", "+bump", "+parent", "+child")
		for _, e := range r.Mempool().Entries {
			if !e.Time.Equal(start) {
				t.Errorf("%s came back with the time %s, want %s", r.names[e.Tx.ID], e.Time, start)
			}
		}

		r.moveTo(r.copyFiles(t)) // by this one's clock, nothing has expired
		r.expectRestored("+kept", "+heir", "+bump", "+parent", "+child")
	}
}

func TestWhatLeftStaysOut(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins := r.fund(3)
	r.pool(r.spend("expired", coins[0]))
	r.SetMockTime(time.Now().Add(2 * r.cfg.MempoolExpiry).Unix())
	r.SetMockTime(0)
	// The replacement is replaced in turn, which frees the first one's coin.
	both := regtest.NewTx(coins[1:], miner).Rival()
	last := r.spend("", coins[2]).Rival().Rival().Rival()
	r.names[last.ID()] = "last"
	r.pool(r.spend("replaced", coins[1]), both, last)
	r.moveTo(r.copyFiles(t))
	r.expectRestored("+last")
}

// hookedSink calls pace in place of waiting, and offered before each step.
type hookedSink struct {
	*nodetest.Recorder
	pace    func() error
	offered func()
}

func (s hookedSink) Pace(context.Context) error { return s.pace() }

func (s hookedSink) Offer(step source.Step) {
	s.offered()
	s.Recorder.Offer(step)
}

func TestAStepIsSavedBeforeItIsOffered(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins := r.fund(2)
	fork, free := r.Tip(), r.spend("", coins[0])
	free.Msg.TxOut[0].Value += free.Fee
	free.Fee = 0
	r.names[free.ID()] = "free"
	r.extend(fork, "", free)
	var crashes []string
	r.Attach(hookedSink{Recorder: r.sink, offered: func() { crashes = append(crashes, r.copyFiles(t)) }})
	r.pool(r.spend("child", free.Change()))
	r.extend(r.extend(fork, ""), "")

	r.moveTo(crashes[0])
	r.expectRestored("+child")
	r.moveTo(crashes[1])
	r.expectRestored("+free", "+child")
}

// The reorg returns one transaction and conflicts with another.
func TestEitherFileMayBeTheLastWritten(t *testing.T) {
	for name, tc := range map[string]struct {
		breakRedoLog bool
		want         string
	}{"the mempool's": {true, "+beaten"}, "the chain's": {false, "+returned"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, t.TempDir())
			coins := r.fund(2)
			fork := r.Tip()
			r.extend(fork, "", r.spend("returned", coins[0]))
			r.pool(r.spend("beaten", coins[1]))
			winner := r.child(r.extend(fork, "", r.spend("", coins[1])))
			if tc.breakRedoLog {
				check(t, r.BreakRedoLog())
			}
			if _, err := r.SubmitBlock(winner); (err != nil) != tc.breakRedoLog {
				t.Fatalf("the reorg gave %v", err)
			}
			dir := r.copyFiles(t)
			_ = r.Close() // it reports a broken log
			if !tc.breakRedoLog {
				path := filepath.Join(dir, "mempool.dat")
				info, err := os.Stat(path)
				check(t, err)
				check(t, os.Truncate(path, info.Size()-1)) // this tears the leaves
			}
			r.moveTo(dir)
			r.expectRestored(tc.want)
		})
	}
}

func TestACrashDuringARestoreKeepsTheRest(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins := r.fund(3)
	r.pool(r.spend("first", coins[0]))
	r.poolPackage(coins[1])
	r.pool(r.spend("last", coins[2]))

	for turns := range 3 {
		r.moveTo(r.copyFiles(t))
		r.Attach(hookedSink{r.sink, func() error {
			r.extend(r.Tip(), "") // blocks go on meanwhile
			if turns--; turns < 0 {
				return context.Canceled
			}
			return nil
		}, func() {}})
		if err := r.RestoreMempool(t.Context()); !errors.Is(err, context.Canceled) || r.MempoolRestored() || !r.RestoringMempool() {
			t.Fatalf("the restore ended with %v", err)
		}
	}
	r.moveTo(r.copyFiles(t))
	r.Attach(hookedSink{r.sink, func() error { return nil }, func() {
		if r.MempoolRestored() {
			t.Error("the restore ended before its last step")
		}
	}})
	r.expectRestored("+first", "+parent", "+child", "+last")
	if !r.MempoolRestored() {
		t.Error("the restore has not ended")
	}
}

func TestANewcomerIsJudgedAgainstWhatIsNotBackYet(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins := r.fund(4)
	replaced, parent, outbid := r.spend("replaced", coins[1]), r.spend("parent", coins[2]), r.spend("outbid", coins[3])
	bump, bid := replaced.Rival(), outbid.Rival()
	r.names[bump.ID()], r.names[bid.ID()] = "bump", "bid"
	r.pool(r.spend("other", coins[0]), replaced, bump, parent, outbid)
	r.restart()
	if err := r.SendTx(replaced.Msg, 0); mempool.KindOf(err) != mempool.LowFee {
		t.Errorf("sending what had been replaced gave %v", err)
	}
	r.pool(r.spend("child", parent.Change()), bid)
	r.expectRestored("+bump", "+parent", "+child", "+outbid", "-outbid:replaced +bid", "+other")
}

func TestTheFileStaysInProportionToTheMempool(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins := r.fund(3)
	r.pool(r.spend("waiting", coins[0]))
	r.restart()
	r.pool(r.spend("pooled", coins[1]))
	var largest int64
	for i := range int64(60) {
		tx := r.spend("", coins[2])
		tx.Msg.TxOut[0].Value -= (i + 1) * 12_000
		tx.Msg.AddTxOut(wire.NewTxOut(0, append([]byte{0x6a}, make([]byte, 50_000)...)))
		r.names[tx.ID()] = fmt.Sprint(i)
		r.pool(tx)
		r.TendMempoolFile()
		info, err := os.Stat(filepath.Join(r.cfg.Dir, "mempool.dat"))
		check(t, err)
		largest = max(largest, info.Size())
	}
	if largest > 1_200_000 {
		t.Errorf("the file reached %d bytes", largest)
	}
	r.moveTo(r.copyFiles(t))
	r.expectRestored("+waiting", "+pooled", "+59")
}

func TestWhatCannotBeSavedIsNotOffered(t *testing.T) {
	r := newRig(t, t.TempDir())
	tx := r.spend("", r.fund(1)[0])
	check(t, r.BreakMempoolFile())
	if err := r.SendTx(tx.Msg, 0); err == nil || mempool.KindOf(err) != mempool.NotRefused || r.Ready() == nil {
		t.Errorf("sending gave %v, and the node says %v", err, r.Ready())
	}
	r.expect()
}

// The folder was written by a release whose mempool.dat had version 1. It has a parent and child,
// a parent with no fee and its child, and one with a dust output.
func TestAVersion1FileIsRestoredWhole(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	r, arrival := newRig(t, dir), time.Unix(1_750_000_000, 0)
	for range 2 {
		r.SetMockTime(arrival.Unix() + 1)
		check(t, r.RestoreMempool(t.Context()))
		entries := r.Mempool().Entries
		if len(entries) != 5 || slices.ContainsFunc(entries, func(e *mempool.Entry) bool { return !e.Time.Equal(arrival) }) {
			t.Fatalf("%d transactions came back, or their times did not", len(entries))
		}
		r.moveTo(r.copyFiles(t))
	}
}
