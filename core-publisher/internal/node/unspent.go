package node

import (
	"context"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"
)

// unspentBatch is how many look-ups, each perhaps a read from disk, a block may have to wait for.
const unspentBatch = 64

// Unspent implements source.History.
func (n *Node) Unspent(ctx context.Context, outpoints []wire.OutPoint) ([]bool, error) {
	unspent := make([]bool, 0, len(outpoints))
	for batch := range slices.Chunk(outpoints, unspentBatch) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		err := n.whileReady(func() error {
			for _, out := range batch {
				coin, err := n.coins().Coin(out)
				if err != nil {
					return err
				}
				unspent = append(unspent, coin != nil)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return unspent, nil
}
