package tweakindex_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/testkit/bustest"
	pb "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func TestBackfillServesNothingUntilItIsCompleteAndResumes(t *testing.T) {
	r := newRig(t)
	r.pay(r.mine(3), 1000, 2000)
	tip, _ := r.pay(r.mine(150), 3000)
	held, _ := r.holdAt(20)
	r.start(time.Hour)
	bustest.Receive(t, held)
	r.expectState(tip, 1, 5, pb.TweaksReply_STATE_INCOMPLETE, 0)
	r.stop()

	held, release := r.holdAt(20)
	r.start(time.Hour)
	bustest.Receive(t, held)
	r.expectState(tip, 1, 5, pb.TweaksReply_STATE_INCOMPLETE, 0) // though these rows are written
	if height, behind := r.metric("height"), r.metric("behind_blocks"); height != 19 || behind != 136 {
		t.Errorf("at height %v and %v behind, want 19 and 136", height, behind)
	}
	release()
	r.awaitIndex()
	r.expectChain(tip)
	r.expectReads(136)
	r.stop()
	if r.log.Count("building the tweak index") < 2 || r.log.Count("index is complete") != 1 || r.log.Count("ERROR") != 0 {
		t.Error(r.log.String())
	}

	// While it is off, the tip is replaced.
	check(t, r.node.Invalidate(tip.Hash))
	tip, _ = r.pay(r.mine(1), 4000)
	r.start(time.Hour)
	r.expectChain(tip)
	r.expectReads(2)
}

func TestEachTipGetsItsOwnBranch(t *testing.T) {
	r := newRig(t)
	r.start(time.Hour)
	fork := r.mine(2)
	old, _ := r.pay(fork, 1000)
	r.expectChain(old)
	rival, _ := r.pay(fork, 2000, 3000)
	tip, _ := r.pay(rival, 4000)
	r.expectChain(tip)
	r.expectChain(old)

	check(t, r.node.Invalidate(rival.Hash))
	r.awaitIndex()
	check(t, r.node.Invalidate(old.Hash)) // a step that only disconnects
	r.awaitIndex()
	check(t, r.node.Reconsider(rival.Hash))
	r.awaitIndex()
	r.expectChain(tip)
	r.expectReads(5)
}

func TestAReorgDuringAReadIsNoFailure(t *testing.T) {
	r := newRig(t)
	fork := r.mine(2)
	r.pay(r.extend(fork), 1000)
	held, release := r.holdAt(4)
	r.start(time.Hour)
	bustest.Receive(t, held)
	rival, _ := r.pay(fork, 2000)
	tip := r.extend(r.extend(rival))
	release()
	r.expectChain(tip)
	if r.metric("failures_total") != 0 {
		t.Error(r.log.String())
	}
}

func TestANodeRestoredToAnEarlierOrAnotherChain(t *testing.T) {
	r := newRig(t)
	shared := r.mine(1)
	block, err := r.node.ReadBlock(shared.Hash)
	check(t, err)
	r.pay(r.mine(5), 1000)
	r.start(time.Hour)
	r.awaitIndex()
	r.stop()

	r.newNode()
	_, err = r.node.SubmitBlock(block)
	check(t, err)
	r.start(time.Hour)
	tip, _ := r.pay(shared, 2000)
	r.expectChain(tip)
	r.expectReads(1)
	r.stop()

	r.newNode()
	tip, _ = r.pay(r.mine(3), 3000)
	r.start(time.Hour)
	r.expectChain(tip)
}

func TestAFailedReadIsRetriedAndNeverSkipped(t *testing.T) {
	r := newRig(t)
	paid, _ := r.pay(r.mine(2), 1000)
	tip := r.mine(2)
	r.beforeRead.Store(new(func(_ context.Context, ref chain.BlockRef) error {
		if ref == paid {
			return errors.New("the disk failed")
		}
		return nil
	}))
	r.start(time.Hour)
	bustest.Await(t, "two attempts", func() bool { return r.log.Count("the disk failed") >= 2 })
	if head := r.index.Head(); head.Height != 2 || r.metric("failures_total") < 2 {
		t.Errorf("the index is at %s after %v failures", head, r.metric("failures_total"))
	}
	r.beforeRead.Store(nil)
	r.expectChain(tip)
}

func TestAFailedWriteIsRetriedAndNeverServed(t *testing.T) {
	r := newRig(t)
	r.start(0)
	before := r.mine(1)
	r.awaitIndex()
	limit := func(bytes int) {
		tx, err := r.index.DB().Begin(true) // writers alone read the limit
		check(t, err)
		r.index.DB().MaxSize = bytes
		check(t, tx.Rollback())
	}
	limit(1)
	tip := r.mine(90)
	bustest.Await(t, "two attempts", func() bool { return r.log.Count("writing "+r.dir) >= 2 })
	if reply, err := r.ask(tip, 1, 1); err == nil {
		t.Errorf("got %v", reply)
	}
	r.expectChain(before)
	limit(0)
	r.awaitIndex()
	r.expectChain(tip)
}
