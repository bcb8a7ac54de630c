package node_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

const (
	heavyBlock = 900_000
	// mostHeld is a source's allowance for whole blocks, and one more.
	mostHeld = 18 << 20
)

// heavyBranch adds a large block for each coin, named by the prefix and its number. It puts extra
// transactions in the blocks of those numbers.
func (r *rig) heavyBranch(parent chain.BlockRef, prefix string, coins []regtest.Coin, extra map[int][]*regtest.Tx) (blocks []chain.BlockRef) {
	for i, coin := range coins {
		parent = r.extend(parent, fmt.Sprint(prefix, i), append(extra[i], r.spend("", coin).Padded(heavyBlock))...)
		blocks = append(blocks, parent)
	}
	return blocks
}

func (r *rig) words(verb string, blocks []chain.BlockRef) (words []string) {
	for _, b := range blocks {
		words = append(words, verb+r.names[b.Hash])
	}
	if verb == "D:" {
		slices.Reverse(words)
	}
	return words
}

// expectLight is expect for steps that must not hold all their blocks. It reads each again.
func (r *rig) expectLight(t *testing.T, want ...string) {
	t.Helper()
	steps := r.sink.Take()
	changes := slices.Concat(steps...)
	if held := nodetest.Held(changes); held > mostHeld {
		t.Errorf("the steps hold %d bytes of blocks", held)
	}
	for _, change := range changes {
		if c, ok := change.(source.Connected); ok {
			block, err := c.Block.Whole(t.Context())
			check(t, err)
			if n := len(block.Txs); n != len(c.Block.Txs)+int(c.Block.ShelvedTxs) || len(block.Txs[n-1].Prevouts) != 1 {
				t.Errorf("block %s is not whole", block.Ref)
			}
		}
	}
	r.compare(steps, want...)
}

func TestADeepReorgHoldsFewBlocksAndRepairsTheMempool(t *testing.T) {
	const depth = 25 // Core's limit on what returns falls in block 22
	r := newRig(t, t.TempDir())
	coins := r.fund(depth + 7)
	fork, spare := r.Tip(), coins[depth+1:]
	back, lost, moved := r.spend("back", spare[0]), r.spend("lost", spare[1]), r.spend("moved", spare[2])
	mined, outbid := r.spend("mined", spare[3]), r.spend("outbid", spare[4])
	old := r.heavyBranch(fork, "a", coins[:depth], map[int][]*regtest.Tx{21: {back}, 24: {lost, moved}})
	for _, tx := range []*regtest.Tx{r.spend("orphan", lost.Change()), r.spend("kept", moved.Change()), mined, outbid} {
		check(t, r.SendTx(tx.Msg, 0))
	}
	r.sink.Take()

	rival := r.heavyBranch(fork, "b", coins[:depth+1], map[int][]*regtest.Tx{23: {moved, mined, outbid.Rival()}})
	repairs := []string{"-mined:mined", "-outbid:conflict", "+back", "-orphan:reorged"}
	r.expectLight(t, strings.Join(slices.Concat(r.words("D:", old), repairs, r.words("C:", rival)), " "))
	found, err := r.TxBlocks(t.Context(), r.Tip(), []chainhash.Hash{moved.ID()})
	if check(t, err); found[moved.ID()] != rival[23] {
		t.Errorf("the index has %v", found)
	}
}

// The mempool must be judged by the chain at the reorg's end, though btcd is already far beyond it.
func TestAReconsideredBranchHoldsFewBlocks(t *testing.T) {
	const length = 24
	r := newRig(t, t.TempDir())
	coins := r.fund(length + 1)
	fork, back := r.Tip(), r.spend("back", coins[length])
	long := r.heavyBranch(fork, "a", coins[:length], map[int][]*regtest.Tx{length - 1: {back.Rival()}})
	check(t, r.Invalidate(long[0].Hash))
	r.extend(fork, "b", back)
	r.sink.Take()

	check(t, r.Reconsider(long[0].Hash))
	want := append([]string{"D:b +back C:a0 C:a1"}, r.words("C:", long[2:])...)
	want[len(want)-1] = "-back:conflict " + want[len(want)-1]
	r.expectLight(t, want...)
}

// growth returns the most by which the live heap grew during a call.
func growth(call func()) uint64 {
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, done := live(), make(chan struct{})
	peak := before
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for tick := time.Tick(time.Millisecond); ; peak = max(peak, live()) {
			select {
			case <-done:
				return
			case <-tick:
			}
		}
	})
	call()
	close(done)
	sampling.Wait()
	return peak - before
}

func TestADeepInvalidationNeedsLessMemoryThanItsBlocks(t *testing.T) {
	const depth = 100
	r := newRig(t, t.TempDir())
	coins := r.fund(depth)
	blocks := r.heavyBranch(r.Tip(), "a", coins, nil)
	r.sink.Take()
	grown := growth(func() { check(t, r.Invalidate(blocks[0].Hash)) })
	if t.Logf("the heap grew by %d bytes", grown); grown > depth*heavyBlock {
		t.Errorf("that is more than its %d blocks", depth)
	}
	r.expectLight(t, strings.Join(r.words("D:", blocks), " "))
}
