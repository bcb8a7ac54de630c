package logwriter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/testkit/chaintest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/logtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type rig struct {
	Config
	t     *testing.T
	chain *chaintest.Chain
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	j, err := journal.Open(t.TempDir(), chain.Regtest)
	bustest.Check(t, err)
	t.Cleanup(func() { bustest.Check(t, j.Close()) })
	b, c := bustest.Start(t, 16<<20), chaintest.New()
	return &rig{Config{Source: c, Journal: j, Server: b.Server, Conn: b.Conn, Log: bustest.Quiet}, t, c}
}

func (r *rig) start() (*Writer, Head) {
	w, err := Start(r.t.Context(), r.Config)
	bustest.Check(r.t, err)
	w.pause = time.Millisecond
	head, err := w.Head()
	bustest.Check(r.t, err)
	return w, head
}

func (r *rig) awaitNextRun(w *Writer, old Head) (head Head) {
	bustest.Await(r.t, "a new run", func() bool {
		head, _ = w.Head()
		return head.Instance != 0 && head.Instance != old.Instance
	})
	return head
}

// read returns a run's first n records that keep passes.
func (r *rig) read(run Head, n int, keep func(*record.Record) bool) (records []*record.Record) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	bustest.Check(r.t, r.Conn.ReadLog(ctx, record.Position{Instance: run.Instance}, func(rec *record.Record) bool {
		if keep(rec) {
			records = append(records, rec)
		}
		return len(records) < n
	}))
	return records
}

// wantLog checks how a run's log starts, but for heartbeats and the cursors that they would shift.
func (r *rig) wantLog(run Head, want ...string) {
	r.t.Helper()
	var got []string
	for _, rec := range r.read(run, len(want), func(rec *record.Record) bool { return describe(rec) != "heartbeat" }) {
		for _, e := range rec.Events {
			e.Msg.Cursor = nil
		}
		got = append(got, describe(rec))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the log has %q, want %q", got, want)
	}
}

func (r *rig) wantJournal(want string) {
	r.t.Helper()
	page, err := r.Journal.Page(0)
	bustest.Check(r.t, err)
	var got []string
	for _, e := range page.Entries {
		word := "run"
		if len(e.Disconnected) > 0 {
			word = fmt.Sprintf("reorg(%d>%d)", e.Disconnected[0].Height, e.NewTip.Height)
		}
		got = append(got, word)
	}
	tip, _, err := r.Journal.Tip()
	if got := strings.Join(got, " "); got != want || tip != r.chain.Tip() || err != nil {
		r.t.Fatalf("the journal has %q, want %q; its tip is %s: %v", got, want, tip, err)
	}
}

func TestStepsReachTheLogInOrder(t *testing.T) {
	r := newRig(t)
	r.chain.Change(0, 5)
	w, run := r.start()
	r.chain.Change(0, 1)
	bustest.Go(t, w.Run)
	r.chain.Admit(chaintest.Tx(100))
	r.chain.Change(1, 2)
	r.chain.Change(1, 0)
	r.wantLog(run, "+6", "enter", "reorg(6>7) -6 +6 +7", "reorg(7>6) -7")
	r.wantJournal("run reorg(6>7) reorg(7>6)")
	bustest.Await(t, "the head", func() bool {
		head, _ := w.Head()
		return head.Tip == r.chain.Tip() && head.FirstTip.Height == 5
	})
}

func TestReorgThatComesBackInOneBatchIsJournalled(t *testing.T) {
	r := newRig(t)
	w, run := r.start()
	r.chain.Change(0, 1)
	r.chain.Change(1, 0)
	bustest.Go(t, w.Run)
	r.wantLog(run, "+1", "reorg(1>0) -1")
	r.wantJournal("run reorg(1>0)")
}

func TestRestartBeginsWithWhatChangedMeanwhile(t *testing.T) {
	r := newRig(t)
	w, first := r.start()
	stop := bustest.Go(t, w.Run)
	r.chain.Change(0, 1)
	r.chain.Change(0, 1)
	r.wantLog(first, "+1", "+2")
	stop()

	published := r.chain.Tip()
	r.chain.Change(1, 3)
	r.chain.Admit(chaintest.Tx(100))
	w, second := r.start()
	if second.Instance == first.Instance || second.Tip != published || second.FirstTip != published {
		t.Fatalf("%+v follows %+v", second, first)
	}
	r.chain.Change(0, 1)
	bustest.Go(t, w.Run)
	r.wantLog(second, "reorg(2>3) -2 +2 +3", "+4", "enter", "+5")
	r.wantJournal("run run reorg(2>3)")
}

func TestANodeThatLostPublishedBlocksIsWaitedFor(t *testing.T) {
	r := newRig(t)
	r.chain.Change(0, 3)
	r.start()
	// The same chain, as far as block 1.
	r.chain = chaintest.New()
	r.chain.Change(0, 1)
	r.Source = r.chain
	w, err := Start(t.Context(), r.Config)
	bustest.Check(t, err)
	bustest.Go(t, w.Run)
	if err := w.Ready(); !errors.Is(err, errNodeBehind) {
		t.Fatalf("Ready gives %v", err)
	}
	r.chain.Change(0, 3)
	r.wantLog(r.awaitNextRun(w, Head{}), "+4")
}

func TestBlocksThatTheNodeLostAreDisconnectedForARivalChain(t *testing.T) {
	r := newRig(t)
	r.chain.Change(0, 3)
	r.start()
	r.chain = chaintest.New()
	r.chain.Change(0, 2)
	r.chain.Change(1, 0)
	r.chain.Change(0, 2) // Block 3 is never made again, and block 2 is stale.
	r.Source = r.chain
	w, run := r.start()
	bustest.Go(t, w.Run)
	r.wantLog(run, "reorg(3>3) -3 -2 +2 +3")
}

func TestAFirstStartWarnsOfNothing(t *testing.T) {
	r := newRig(t)
	var log logtest.Log
	r.Log = log.Logger()
	if r.start(); log.Count("WARN") > 0 {
		t.Error(log.String())
	}
}

func TestTheLogSaysWhenTheSourceIsInSync(t *testing.T) {
	r := newRig(t)
	judge := insync.NewJudge(insync.Options{Wait: time.Hour}, chain.Regtest, bustest.Quiet)
	r.Source = judge.Watch(r.chain)
	r.chain.Admit(chaintest.Tx(100))
	w, run := r.start()
	r.chain.Admit(chaintest.Tx(101))
	judge.Report(insync.Facts{MempoolWhole: true})
	r.chain.Change(0, 1)
	judge.Fail(errors.New("lost"))
	judge.Fail(errors.New("still lost"))
	r.chain.Change(0, 1)
	bustest.Go(t, w.Run)
	var got []string
	for _, rec := range r.read(run, 6, func(*record.Record) bool { return true }) {
		rec.Events[0].Msg.Cursor = nil
		got = append(got, describe(rec)+": "+rec.End.Unsynced)
	}
	want := []string{"enter: " + record.Starting, "enter: " + record.Starting, "heartbeat: ", "+1: ", "heartbeat: lost", "+2: still lost"}
	if !slices.Equal(got, want) {
		t.Fatalf("the log has %q, want %q", got, want)
	}
}

func TestFlushReturnsOnceTheLogHasTheSteps(t *testing.T) {
	r := newRig(t)
	w, _ := r.start()
	bustest.Go(t, w.Run)
	for range 20 {
		r.chain.Change(0, 1)
		end, err := w.Flush(t.Context())
		if head, _ := w.Head(); err != nil || head.Tip != r.chain.Tip() || end.Instance != head.Instance || end.Seq < record.Seq(head.Tip.Height) {
			t.Fatalf("Flush gave %v and %v, with the head at %v", end, err, head.Point)
		}
	}
}

func TestOverflowIsReadBackFromTheChain(t *testing.T) {
	r := newRig(t)
	w, first := r.start()
	w.first.queue.Offer(stepOfWeight(maxWeight))
	r.chain.Change(0, 2)
	bustest.Go(t, w.Run)
	r.wantLog(r.awaitNextRun(w, first), "+1", "+2")
}

func TestFailedWriteEndsTheRunAndKeepsItsReorg(t *testing.T) {
	r := newRig(t)
	r.chain.Change(0, 1)
	w, first := r.start()
	_, err := r.Server.CreateLog(t.Context(), r.Conn, first.Instance+1) // deletes the writer's log
	bustest.Check(t, err)
	w.first.at.Unsynced = "" // so that the reorg is the first thing to be written
	r.chain.Change(1, 2)
	bustest.Go(t, w.Run)
	second := r.awaitNextRun(w, first)
	r.chain.Change(0, 1)
	r.wantLog(second, "+3")
	r.wantJournal("run reorg(1>2) run")
}

func TestUnreadableBlockIsRetriedAndNotSkipped(t *testing.T) {
	r := newRig(t)
	r.start()
	r.chain.Change(0, 2)
	r.chain.SetFault(errors.New("the disk failed"))
	w, first := r.start()
	bustest.Go(t, w.Run)
	r.awaitNextRun(w, first)
	r.chain.SetFault(nil)
	var head Head
	bustest.Await(t, "the blocks", func() bool { head, _ = w.Head(); return head.Tip == r.chain.Tip() })
	r.wantLog(head, "+1", "+2")
}

func TestNothingIsPublishedBeforeItIsJournalled(t *testing.T) {
	r := newRig(t)
	w, run := r.start()
	bustest.Check(t, r.Journal.Close())
	w.first.at.Unsynced = "" // so that the block is the first thing to be written
	r.chain.Change(0, 1)
	if err := w.first.write(t.Context()); err == nil {
		t.Fatal("the run went on without its journal")
	}
	marker := batch{end: run.Point}
	marker.addHeartbeat()
	bustest.Check(t, w.first.log.Append(t.Context(), marker.records))
	if got := describe(r.read(run, 1, func(*record.Record) bool { return true })[0]); got != "heartbeat" {
		t.Fatalf("the log has %s", got)
	}
}

// ailing fails its first check, and notes how far the log had got at each.
type ailing struct {
	*chaintest.Chain
	writer *Writer
	seqs   []record.Seq
}

func (a *ailing) Ready() error {
	head, _ := a.writer.Head()
	if a.seqs = append(a.seqs, head.Seq); len(a.seqs) == 1 {
		return errors.New("not following the chain")
	}
	return nil
}

func TestHeartbeatsNeedAHealthySource(t *testing.T) {
	r := newRig(t)
	src := &ailing{Chain: r.chain}
	r.Source = src
	src.writer, _ = r.start()
	stop := bustest.Go(t, src.writer.Run)
	var head Head
	// The first record says that the source is in sync.
	bustest.Await(t, "a heartbeat", func() bool { head, _ = src.writer.Head(); return head.Seq > 1 })
	stop()
	got := describe(r.read(head, 1, func(*record.Record) bool { return true })[0])
	if got != "heartbeat" || len(src.seqs) < 2 || src.seqs[1] != 1 {
		t.Fatalf("got %s, after checks at %v", got, src.seqs)
	}
}
