package node_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
)

// judge returns the name of the rule that a block breaks, or nothing if the block becomes the tip.
type judge func(*wire.MsgBlock) string

func judgeOf(t *testing.T, n *node.Node) judge {
	return func(block *wire.MsgBlock) string {
		outcome, err := n.SubmitBlock(block.Copy())
		if rejection, ok := errors.AsType[*node.Rejection](err); ok {
			return rejection.Reason
		}
		if check(t, err); outcome != node.BecameTip {
			return "not the tip"
		}
		return ""
	}
}

func expectVerdict(t *testing.T, judges []judge, what string, block *wire.MsgBlock, want string) {
	t.Helper()
	for i, verdict := range judges {
		if got := verdict(block); got != want {
			t.Errorf("%s: %s says %q, want %q", what, []string{"the node", "Core"}[i], got, want)
		}
	}
}

func serialize(t *testing.T, block *wire.MsgBlock) []byte {
	var raw bytes.Buffer
	check(t, block.Serialize(&raw))
	return raw.Bytes()
}

// remine gives a changed block a true merkle root and proof of work.
func remine(block *wire.MsgBlock) *wire.MsgBlock {
	block.Header.MerkleRoot = blockchain.CalcMerkleRoot(btcutil.NewBlock(block).Transactions(), false)
	target := blockchain.CompactToBig(block.Header.Bits)
	for blockchain.HashToBig(new(block.BlockHash())).Cmp(target) > 0 {
		block.Header.Nonce++
	}
	return block
}

func newRigWith(t *testing.T, change func(*node.Config)) *rig {
	r := &rig{t: t, cfg: quickConfig(t.TempDir()), names: map[chainhash.Hash]string{}}
	change(&r.cfg)
	r.Node, r.sink = nodetest.Open(t, r.cfg)
	return r
}
