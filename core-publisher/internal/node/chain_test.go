package node_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

func TestReorgIsOneStepInCoresOrder(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins, fork := r.fund(3), r.Tip()
	back, doomed, victim := r.spend("back", coins[0]), r.spend("doomed", coins[1]), r.spend("victim", coins[2])
	r.extend(r.extend(fork, "a1", back), "a2", doomed)
	check(t, r.SendTx(r.spend("orphaned", doomed.Change()).Msg, 0))
	check(t, r.SendTx(victim.Msg, 0))
	r.expect("C:a1", "C:a2", "+orphaned", "+victim")

	b2 := r.extend(r.extend(fork, "b1", doomed.Rival()), "b2", victim.Rival())
	r.expect()
	r.extend(b2, "b3")
	r.expect("D:a2 D:a1 -victim:conflict +back -orphaned:reorged C:b1 C:b2 C:b3")
}

func TestReorgEndsAtTheFirstBlockToBeatTheOldTip(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins, fork := r.fund(2), r.Tip()
	later, loser := r.spend("later", coins[0]), r.spend("loser", coins[1])
	a1 := r.extend(fork, "a1")
	r.extend(r.extend(r.extend(a1, "a2"), "a3", later), "a4", loser.Rival())
	check(t, r.Invalidate(a1.Hash))
	r.extend(fork, "b1", later, loser)
	r.sink.Take()

	// Both return to the mempool at a2, though the final chain has spent their coins.
	check(t, r.Reconsider(a1.Hash))
	r.expect("D:b1 +later +loser C:a1 C:a2", "-later:mined C:a3", "-loser:conflict C:a4")
}

func TestInvalidateReadmitsTenBlocksOneAtATime(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins, fork := r.fund(10), r.Tip()
	deep := r.spend("deep", coins[0])
	first := r.extend(r.extend(fork, "", r.spend("", coins[1])), "11", deep)
	r.extend(first, "10", r.spend("child", deep.Change()))
	want := "D:10 +child D:11 -child:reorged D:"
	for i := 9; i > 0; i-- {
		r.extend(r.Tip(), fmt.Sprint(i))
		want = fmt.Sprintf("D:%d %s", i, want)
	}
	r.sink.Take()
	target, _ := r.HashAt(int64(fork.Height + 1))
	check(t, r.Invalidate(target))
	r.expect(want)
}

func TestInvalidateKeepsTheParentOverAnEqualRival(t *testing.T) {
	r := newRig(t, t.TempDir())
	fork := r.Tip()
	parent := r.extend(fork, "parent")
	r.extend(fork, "rival")
	r.extend(fork, "late rival")
	tip := r.extend(parent, "tip")
	r.sink.Take()
	check(t, r.Invalidate(tip.Hash))
	r.expect("D:tip")
	check(t, r.Invalidate(parent.Hash))
	r.expect("D:parent C:rival")
}

func TestMiningAgainAfterInvalidateGivesAnotherBlock(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.SetMockTime(1_700_000_000)
	first := r.mine("first")
	check(t, r.Invalidate(first.Hash))
	if second := r.mine("second"); second.Height != first.Height || second.Hash == first.Hash {
		t.Fatalf("mined %s, then %s", first, second)
	}
}

func TestReconsiderClearsAncestorsAndDescendants(t *testing.T) {
	for _, name := range []string{"ancestor", "descendant"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, t.TempDir())
			low := r.mine("low")
			high := r.mine("high")
			top := r.mine("top")
			check(t, r.Invalidate(high.Hash))
			r.mine("short branch")
			check(t, r.Invalidate(low.Hash))
			check(t, r.Reconsider(map[string]chain.BlockRef{"ancestor": low, "descendant": top}[name].Hash))
			r.expectTip(top)
		})
	}
}

func TestMarksSurviveARestart(t *testing.T) {
	r := newRig(t, t.TempDir())
	a1 := r.mine("a1")
	r.restart()
	check(t, r.Invalidate(a1.Hash))
	r.restart()
	_, err := r.SubmitBlock(r.child(a1))
	expectRejection(t, err, "bad-prevblk")

	b1 := r.mine("b1")
	check(t, r.Reconsider(a1.Hash)) // a tie, so the tip stays
	r.restart()
	r.expectTip(b1)
	r.expectTip(r.extend(a1, "a2"))
}

func expectRejection(t *testing.T, err error, reason string) {
	t.Helper()
	if rejection, ok := errors.AsType[*node.Rejection](err); !ok || rejection.Reason != reason {
		t.Fatalf("got %v, want the rejection %s", err, reason)
	}
}

func TestBadBlocksChangeNothing(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins, tip := r.fund(1), r.Tip()
	greedy := r.spend("", coins[0])
	greedy.Fee++
	overpaid := r.child(tip, greedy)
	tampered := r.child(tip)
	tampered.Transactions[0].LockTime++
	orphan, err := regtest.NewBlock(chain.BlockRef{Height: 7}, time.Now(), miner)
	check(t, err)
	early, err := regtest.NewBlock(tip, time.Now().Add(3*time.Hour), miner)
	check(t, err)

	for _, c := range []struct {
		block  *wire.MsgBlock
		reason string
	}{
		{overpaid, "bad-cb-amount"},
		{overpaid, "duplicate-invalid"},
		{tampered, "bad-txnmrklroot"},
		{orphan, "prev-blk-not-found"},
		{early, "time-too-new"},
		{&wire.MsgBlock{Header: r.child(tip).Header}, "bad-blk-length"},
		{r.child(tip, r.spend("", coins[0]), r.spend("", coins[0])), "bad-txns-inputs-missingorspent"},
	} {
		_, err := r.SubmitBlock(c.block)
		expectRejection(t, err, c.reason)
	}
	_, err = r.MineOnly(t.Context(), miner.Script(), []*wire.MsgTx{r.spend("", greedy.Change()).Msg})
	expectRejection(t, err, "bad-txns-inputs-missingorspent")

	// A longer branch is checked only when it would take over.
	parent, _ := r.HashAt(int64(tip.Height - 1))
	side := r.extend(chain.BlockRef{Hash: parent, Height: tip.Height - 1}, "", r.spend("", coins[0]))
	_, err = r.SubmitBlock(r.child(side))
	expectRejection(t, err, "bad-txns-inputs-missingorspent")

	r.expect()
	r.mine("next")
	r.expect("C:next")
}

func TestGenesisAndUnknownBlocks(t *testing.T) {
	r := newRig(t, t.TempDir())
	genesis := r.Tip()
	if outcome, err := r.SubmitBlock(chaincfg.RegressionNetParams.GenesisBlock); outcome != node.Duplicate || err != nil {
		t.Errorf("submitting genesis gave %v, %v", outcome, err)
	}
	if r.Invalidate(genesis.Hash) == nil {
		t.Error("genesis was invalidated")
	}
	check(t, r.Reconsider(genesis.Hash))
	for _, err := range []error{r.Invalidate([32]byte{1}), r.Reconsider([32]byte{1})} {
		if !errors.Is(err, source.ErrNotFound) {
			t.Errorf("an unknown block gave %v", err)
		}
	}
	check(t, r.Ready())
}

func TestMempoolExpiresByTheNodesClock(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins, start := r.fund(1), time.Now()
	r.SetMockTime(start.Unix())
	old := r.spend("old", coins[0])
	check(t, r.SendTx(old.Msg, 0))
	r.SetMockTime(start.Add(r.cfg.MempoolExpiry).Unix())
	check(t, r.SendTx(r.spend("young", old.Change()).Msg, 0))
	r.expect("+old", "+young")
	r.SetMockTime(start.Add(r.cfg.MempoolExpiry).Unix() + 1)
	r.expect("-old:expired -young:expired")
}

func TestAttachListsParentsFirst(t *testing.T) {
	r := newRig(t, t.TempDir())
	parent := r.spend("parent", r.fund(1)[0])
	block := r.extend(r.Tip(), "", parent)
	child := r.spend("child", parent.Change())
	check(t, r.SendTx(child.Msg, 0))
	check(t, r.Invalidate(block.Hash))
	got := r.Attach(r.sink)
	if len(got.Mempool) != 2 || got.Mempool[0].Tx.ID != parent.ID() || got.Mempool[1].Tx.ID != child.ID() || got.Tip != r.Tip() {
		t.Fatalf("the snapshot is %+v", got)
	}
}

func TestAFailedWriteStopsTheNodeAndOffersNothing(t *testing.T) {
	r := newRig(t, t.TempDir())
	tip := r.mine("")
	r.sink.Take()
	check(t, r.BreakRedoLog())
	if _, err := r.Mine(t.Context(), miner.Script()); !errors.Is(err, os.ErrClosed) {
		t.Fatalf("mining gave %v", err)
	}
	r.expect()
	r.expectTip(tip)
	if err := r.Run(t.Context()); !errors.Is(err, os.ErrClosed) || r.Ready() == nil || r.Invalidate(tip.Hash) == nil {
		t.Fatalf("the node goes on: Run gave %v", err)
	}
	_ = r.Close() // it reports the log's file again
	r.restart()
	r.expectTip(tip)
	r.mine("")
}

func TestOpenNamesWhatItCannotRead(t *testing.T) {
	r := newRig(t, t.TempDir())
	check(t, r.Close())
	other := r.cfg
	other.Params = &chaincfg.MainNetParams
	if _, err := node.Open(other); err == nil || !strings.Contains(err.Error(), "genesis") {
		t.Errorf("another network's chain gave %v", err)
	}
	check(t, os.WriteFile(filepath.Join(r.cfg.Dir, "redo.log"), []byte("satcast redo log 2\n"), 0o600))
	if _, err := node.Open(r.cfg); err == nil || !strings.Contains(err.Error(), "redo log 2") {
		t.Errorf("a newer redo log gave %v", err)
	}
}
