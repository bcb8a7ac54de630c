package node_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
)

// The test binary runs as the victim, a node that is to be killed, when these are set.
const (
	victimDir   = "SATCAST_TEST_VICTIM_DIR"
	victimSteps = "SATCAST_TEST_VICTIM_STEPS"
)

// victim prints the tip after each step, and kills its process within the last Offer.
type victim struct {
	*nodetest.Recorder
	steps int
}

func (v *victim) Offer(step source.Step) {
	v.Recorder.Offer(step)
	tip, _ := v.State()
	fmt.Println(tip.Height, tip.Hash)
	if v.steps--; v.steps == 0 {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		time.Sleep(time.Minute)
	}
}

type victimT struct{}

func (victimT) Helper()                           {}
func (victimT) Cleanup(func())                    {}
func (victimT) Errorf(format string, args ...any) { log.Fatalf(format, args...) }
func (victimT) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// runVictim makes six steps a round: a block, another, a reorg, a rollback, its undoing and a block.
// They are dated tomorrow, which a restarted node would refuse of a new block.
func runVictim(dir string) {
	r := newRig(victimT{}, dir)
	steps, err := strconv.Atoi(os.Getenv(victimSteps))
	check(r.t, err)
	r.Attach(&victim{r.sink, steps})
	r.SetMockTime(time.Now().Add(24 * time.Hour).Unix())
	for {
		fork := r.mine("")
		r.mine("")
		rival := r.extend(r.extend(fork, ""), "")
		check(r.t, r.Invalidate(rival.Hash))
		check(r.t, r.Reconsider(rival.Hash))
		r.mine("")
	}
}

// crash runs a victim until it has offered that many steps, and returns the tips that it announced.
// With outside, it is killed from here instead, wherever it has got to by then.
func crash(t *testing.T, dir string, steps int, outside bool) (tips []chain.BlockRef) {
	t.Helper()
	limit := steps
	if outside {
		limit = -1
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), victimDir+"="+dir, fmt.Sprint(victimSteps, "=", limit))
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var tip chain.BlockRef
		var hash string
		check(t, errOf(fmt.Sscan(lines.Text(), &tip.Height, &hash)))
		check(t, chainhash.Decode(&tip.Hash, hash))
		if tips = append(tips, tip); outside && len(tips) == steps {
			check(t, cmd.Process.Kill())
		}
	}
	if err := cmd.Wait(); len(tips) < steps {
		t.Fatalf("the victim ended after %d steps: %v", len(tips), err)
	}
	return tips
}

func TestAnOfferedStepSurvivesKill(t *testing.T) {
	for i, last := range []string{"first block", "second block", "reorg", "invalidation", "reconsideration", "block after it"} {
		t.Run(last, func(t *testing.T) {
			dir := t.TempDir()
			tip := crash(t, dir, i+1, false)[i]
			r := newRig(t, dir)
			r.expectTip(tip)
			block, err := r.Block(t.Context(), tip)
			check(t, err)
			coinbase := block.Txs[0].ID
			if found, err := r.TxBlocks(t.Context(), tip, []chainhash.Hash{coinbase}); err != nil || found[coinbase] != tip {
				t.Errorf("the index places the tip's coinbase in %v, %v", found, err)
			}
			if coin, _, err := r.Coin(wire.OutPoint{Hash: coinbase}, false); coin == nil {
				t.Errorf("the tip's reward is not a coin: %v", err)
			}
		})
	}
}

func TestRepeatedKillsLoseNoBlock(t *testing.T) {
	dir := t.TempDir()
	var announced []chain.BlockRef
	for steps := range 6 {
		announced = append(announced, crash(t, dir, steps+1, true)...)
	}
	r := newRig(t, dir)
	for _, ref := range announced {
		check(t, errOf(r.StaleBlock(t.Context(), ref)))
	}
	for height := range r.Tip().Height + 1 {
		hash, _ := r.HashAt(int64(height))
		check(t, errOf(r.Block(t.Context(), chain.BlockRef{Hash: hash, Height: height})))
	}
}

func TestRedoLogIsBounded(t *testing.T) {
	r := newRig(t, t.TempDir())
	script := append([]byte{txscript.OP_RETURN, txscript.OP_PUSHDATA4, 0, 0, 0x0f, 0}, make([]byte, 0x0f0000)...)
	var largest int64
	for range node.MaxRedoBytes/len(script) + 2 {
		check(t, errOf(r.Mine(context.Background(), script)))
		info, err := os.Stat(filepath.Join(r.cfg.Dir, "redo.log"))
		check(t, err)
		largest = max(largest, info.Size())
		r.sink.Take()
	}
	if largest < node.MaxRedoBytes/2 || largest > node.MaxRedoBytes {
		t.Errorf("the log reached %d bytes, and its limit is %d", largest, node.MaxRedoBytes)
	}
	tip := r.Tip()
	r.restart()
	r.expectTip(tip)
}
