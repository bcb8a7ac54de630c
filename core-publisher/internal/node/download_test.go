package node_test

import (
	"os"
	"testing"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
)

func TestAnAssumedBlockSurvivesACrash(t *testing.T) {
	r := newRig(t, t.TempDir())
	theft := r.spend("", r.fund(1)[0])
	theft.Msg.TxIn[0].Witness = wire.TxWitness{{0}}
	added, rejection, err := r.AddBlocks([]node.Download{{Block: btcutil.NewBlock(r.child(r.Tip(), theft)), Assumed: true}})
	if added != 1 || err != nil {
		t.Fatalf("the block was not added: %v, %v", rejection, err)
	}
	crashed := t.TempDir()
	check(t, os.CopyFS(crashed, os.DirFS(r.cfg.Dir)))
	newRig(t, crashed).expectTip(r.Tip())
}
