package node

import (
	"cmp"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const (
	// readmitDepth is how many invalidated blocks return their transactions to the mempool, as in Core.
	readmitDepth = 10
	// rollbackStride is how many of the rest btcd disconnects in one call. It holds those in memory,
	// and goes through its whole index for each call.
	rollbackStride = 8
)

// Invalidate marks a block and its descendants as invalid, and moves to the best chain that is
// left. An unknown block gives source.ErrNotFound.
func (n *Node) Invalidate(hash chainhash.Hash) error {
	target, err := getRow(n.store.read, hash)
	if err != nil {
		return err
	}
	if target.Height == 0 {
		return errors.New("the genesis block cannot be invalidated")
	}
	return n.change(byFlush, func() ([]source.Step, error) {
		if !n.working.has(target.BlockRef) {
			return nil, n.chain.InvalidateBlock(&hash)
		}
		// btcd would jump to any rival that so much as ties, before the mempool has seen the
		// chain in between. So rivals sit out the rollback.
		rivals, err := n.benchRivals(n.working[target.Height-1])
		if err != nil {
			return nil, err
		}
		rollback, err := n.rollBack(target.BlockRef)
		if err != nil {
			return nil, err
		}
		if err := n.revive(rivals); err != nil {
			return nil, err
		}
		steps, err := n.follow()
		return []source.Step{append(rollback, slices.Concat(steps...)...)}, err
	})
}

// rollBack disconnects the active chain's blocks from the tip to target. Each is followed by its
// changes to the mempool.
func (n *Node) rollBack(target chain.BlockRef) (step source.Step, err error) {
	for depth := 0; n.working.has(target); depth++ {
		last, readmit := n.working.tip(), depth < readmitDepth
		if !readmit {
			last = n.working.at(last.Height - min(last.Height-target.Height, rollbackStride-1))
		}
		if err := n.chain.InvalidateBlock(&last.Hash); err != nil {
			return nil, err
		}
		m, err := n.takeMoves()
		if err != nil {
			return nil, err
		}
		if len(m.connected) > 0 || n.working.tip().Height != last.Height-1 {
			return nil, errors.New("btcd did not stop at the parent of invalidated block " + last.String())
		}
		for _, held := range m.disconnected {
			block, err := n.unshelve(held)
			if err != nil {
				return nil, err
			}
			returning, lost := block.Txs, []*source.Tx(nil)
			if !readmit {
				returning, lost = nil, block.Txs
			}
			repairs, err := n.pool.Reorganize(n.coins(), returning, lost)
			if err != nil {
				return nil, err
			}
			step = append(append(step, source.Disconnected{Block: held, Invalidated: true}), repairs...)
		}
	}
	return step, nil
}

// Reconsider clears the invalid marks of a block, its ancestors and its descendants, and moves to
// the best chain. An unknown block gives source.ErrNotFound.
func (n *Node) Reconsider(hash chainhash.Hash) error {
	target, err := getRow(n.store.read, hash)
	if err != nil {
		return err
	}
	return n.change(byFlush, func() ([]source.Step, error) {
		family, err := n.sideFamily(target.BlockRef)
		if err != nil {
			return nil, err
		}
		if err := n.revive(family); err != nil {
			return nil, err
		}
		// Where the family forks, btcd has taken any one of its branches.
		rivals, err := n.benchRivals(n.chain.BestSnapshot().Hash)
		if err != nil {
			return nil, err
		}
		if err := n.revive(rivals); err != nil {
			return nil, err
		}
		return n.follow()
	})
}

// sideFamily lists a block's ancestors and descendants that are off the active chain, and the
// block itself if it is, with parents first.
func (n *Node) sideFamily(of chain.BlockRef) (family []chainhash.Hash, err error) {
	listed := map[chainhash.Hash]bool{}
	for _, leaf := range n.chain.ChainTips() {
		p, err := n.pathTo(chain.BlockRef{Hash: leaf.BlockHash, Height: uint32(leaf.Height)}, n.working)
		if err != nil {
			return nil, err
		}
		if !p.has(of) {
			continue
		}
		for _, ref := range slices.Backward(p.side) {
			if !listed[ref.Hash] {
				listed[ref.Hash] = true
				family = append(family, ref.Hash)
			}
		}
	}
	return family, nil
}

// benchRivals marks as invalid the ends of side branches that have at least a block's work, and
// returns them for revive: the most work first, and of equals the earliest.
func (n *Node) benchRivals(of chainhash.Hash) ([]chainhash.Hash, error) {
	bar, err := getRow(n.store.View, of)
	if err != nil {
		return nil, err
	}
	var rivals []row
	for _, leaf := range n.chain.ChainTips() {
		r, err := getRow(n.store.View, leaf.BlockHash)
		if err != nil {
			return nil, err
		}
		if leaf.Status == blockchain.StatusValidFork && r.work.Cmp(bar.work) >= 0 {
			rivals = append(rivals, r)
		}
	}
	slices.SortFunc(rivals, func(a, b row) int { return cmp.Or(b.work.Cmp(a.work), cmp.Compare(a.arrival, b.arrival)) })
	hashes := make([]chainhash.Hash, len(rivals))
	for i, r := range rivals {
		hashes[i] = r.Hash
		if err := n.chain.InvalidateBlock(&r.Hash); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// revive clears the blocks' marks in turn. btcd moves to each one's branch if it has more work.
func (n *Node) revive(blocks []chainhash.Hash) error {
	for _, hash := range blocks {
		if err := n.reconsiderBlock(hash); err != nil {
			return err
		}
	}
	// Where btcd does not move, it leaves the cleared marks unwritten. It writes them when it is
	// shown a header that is off its best header chain, which cannot hold both of two rivals.
	for _, hash := range append(blocks, n.chain.BestSnapshot().Hash) {
		if _, err := n.recheckHeader(hash); err != nil {
			return err
		}
	}
	return nil
}
