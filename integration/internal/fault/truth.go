package fault

import (
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/audit"
)

// Truth reads the final chain from the node, and every other block that a client was told of.
// The workload must have finished.
func (w *Workload) Truth(t testing.TB, recordings []audit.Recording) *audit.Truth {
	t.Helper()
	node := w.cluster.Node.Load()
	tip, err := node.Tip(t.Context())
	check(t, err)
	var final []chainhash.Hash
	wanted := map[chainhash.Hash]bool{}
	for height := w.Base.Height; height <= tip.Height; height++ {
		ref, err := node.BlockAt(t.Context(), height)
		check(t, err)
		final, wanted[ref.Hash] = append(final, ref.Hash), true
	}
	for _, r := range recordings {
		for _, e := range r.Events {
			if e.Kind == audit.Connected || e.Kind == audit.Disconnected {
				wanted[e.ID] = true
			}
		}
	}
	var blocks []*wire.MsgBlock
	for hash := range wanted {
		block, err := w.History.Block(t.Context(), node, hash)
		if err != nil {
			t.Fatalf("block %s was announced, but the node does not have it: %v", hash, err)
		}
		blocks = append(blocks, block)
	}
	truth := audit.NewTruth(w.Base.Height, final, blocks, w.History.Sent())
	truth.Standby = w.cluster.pair != nil
	return truth
}
