package node_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/node/redo"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/regtest"
)

// crashed opens what a kill would leave of the node's folder.
func (r *rig) crashed() *rig {
	r.t.Helper()
	after := &rig{t: r.t, cfg: r.cfg, names: r.names}
	after.cfg.Dir = r.cfg.Dir + "-crashed"
	check(r.t, os.CopyFS(after.cfg.Dir, os.DirFS(r.cfg.Dir)))
	after.Node, after.sink = nodetest.Open(r.t, after.cfg)
	return after
}

func (r *rig) assume(block *wire.MsgBlock) (reason string) {
	r.t.Helper()
	_, rejection, err := r.AddBlocks([]node.Download{{Block: btcutil.NewBlock(block), Assumed: true}})
	if check(r.t, err); rejection != nil {
		return rejection.Reason
	}
	return ""
}

func (r *rig) theft(coin regtest.Coin) *regtest.Tx {
	tx := r.spend("", coin)
	tx.Msg.TxIn[0].Witness = wire.TxWitness{{0}}
	return tx
}

func TestAnAssumedBlockSurvivesACrash(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins := r.fund(2)
	if reason := r.assume(r.child(r.Tip(), r.theft(coins[0]))); reason != "" {
		t.Fatalf("the block was refused: %s", reason)
	}
	expectVerdict(t, []judge{judgeOf(t, r.Node)}, "the next block", r.child(r.Tip(), r.theft(coins[1])), badScript)
	r.crashed().expectTip(r.Tip())
}

func TestAnAssumedBlockIsSparedOnlyItsScripts(t *testing.T) {
	r := newRig(t, t.TempDir())
	coin := r.fund(1)[0]
	tip := r.Tip()
	for _, c := range []struct {
		reason string
		spoil  func(*regtest.Tx)
	}{
		{"bad-txns-in-belowout", func(tx *regtest.Tx) { tx.Msg.TxOut[0].Value = coin.Amount + 1 }},
		{"bad-cb-amount", func(tx *regtest.Tx) { tx.Fee++ }},
		{"bad-txns-inputs-missingorspent", func(tx *regtest.Tx) { tx.Msg.TxIn[0].PreviousOutPoint.Index = 99 }},
		{"bad-txns-nonfinal", func(tx *regtest.Tx) { tx.Msg.LockTime, tx.Msg.TxIn[0].Sequence = 1000, 0 }},
		{"bad-txns-nonfinal", func(tx *regtest.Tx) { tx.Msg.TxIn[0].Sequence = 5 }},
	} {
		tx := r.theft(coin)
		c.spoil(tx)
		if got := r.assume(r.child(tip, tx)); got != c.reason {
			t.Errorf("got %q, want %q", got, c.reason)
		}
	}
	r.expectTip(tip)
	r.crashed().expectTip(tip)
}

// The first release checked nothing of an assumed block's transactions, and followed it with a 1.
func TestAWhollyTrustedBlockInTheRedoLogStillConnects(t *testing.T) {
	r := newRig(t, t.TempDir())
	tx := r.theft(r.fund(1)[0])
	tx.Fee++
	block := r.child(r.Tip(), tx)
	check(t, r.Close())
	log, _, err := redo.Open(filepath.Join(r.cfg.Dir, "redo.log"), slog.New(slog.DiscardHandler))
	check(t, err)
	log.Append(append(serialize(t, block), 1))
	check(t, log.Sync())
	check(t, log.Close())
	if r.restart(); r.Tip().Hash != block.BlockHash() {
		t.Errorf("the tip is %s", r.Tip())
	}
}
