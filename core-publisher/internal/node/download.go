package node

import (
	"context"
	"errors"
	"math/big"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// Download is a block from a peer. It has passed CheckBody.
type Download struct {
	Block *btcutil.Block
	// Assumed spares its scripts their checks. Set it only for an ancestor of a trusted block.
	Assumed bool
}

// CheckBody rejects transactions that are not the ones to which the header commits. Anyone can
// make such a copy of a good block, so a failure says nothing about the block's hash.
func CheckBody(block *btcutil.Block) *Rejection {
	txs := block.Transactions()
	if len(txs) == 0 || blockchain.CalcMerkleRoot(txs, false) != block.MsgBlock().Header.MerkleRoot {
		return &Rejection{"bad-txnmrklroot", "its transactions do not match its header"}
	}
	// Repeating the last transactions keeps the merkle root.
	seen := make(map[chainhash.Hash]bool, len(txs))
	for _, tx := range txs {
		if seen[*tx.Hash()] {
			return &Rejection{"bad-txns-duplicate", "it holds " + tx.Hash().String() + " twice"}
		}
		seen[*tx.Hash()] = true
	}
	// So does passing off the tree's inner nodes as transactions, of which none is a coinbase.
	if !blockchain.IsCoinBase(txs[0]) {
		return &Rejection{"bad-cb-missing", "its first transaction is not a coinbase"}
	}
	if !hasWitness(block) {
		return nil
	}
	rejection, _ := asRejection(blockchain.ValidateWitnessCommitment(block)) // it gives only rule errors
	return rejection
}

func hasWitness(block *btcutil.Block) bool {
	return slices.ContainsFunc(block.MsgBlock().Transactions, (*wire.MsgTx).HasWitness)
}

// AddBlocks offers blocks, parents first, in one change that shares an fsync. It stops at the first
// that is rejected, and returns how many came before it.
func (n *Node) AddBlocks(blocks []Download) (added int, rejection *Rejection, err error) {
	err = n.change(byRedoLog, func() (all []source.Step, err error) {
		for _, d := range blocks {
			trusted := trustNothing
			if d.Assumed {
				trusted = trustScripts
			}
			v, steps, err := n.accept(d.Block, trusted)
			if all, rejection = append(all, steps...), v.rejection; rejection != nil || err != nil {
				return all, err
			}
			added++
		}
		return all, nil
	})
	return added, rejection, err
}

// Pace waits while the sink is behind. A download that is catching up calls it between batches.
func (n *Node) Pace(ctx context.Context) error { return n.pace(ctx) }

// Locate returns the height of a stored block of any branch, and the work of the chain that ends
// in it. An unknown block gives source.ErrNotFound.
func (n *Node) Locate(hash chainhash.Hash) (chain.BlockRef, *big.Int, error) {
	r, err := getRow(n.store.read, hash)
	return r.BlockRef, r.work, err
}

// BlockHeader returns a stored block's header from memory.
func (n *Node) BlockHeader(hash chainhash.Hash) (wire.BlockHeader, error) {
	return n.chain.HeaderByHash(&hash)
}

// Refuses reports whether a stored block has failed or been invalidated.
func (n *Node) Refuses(hash chainhash.Hash) (refused bool, err error) {
	err = n.change(byRedoLog, func() ([]source.Step, error) {
		rejection, err := n.recheckHeader(hash)
		refused = rejection != nil
		return nil, err
	})
	return refused, err
}

// HashesAfter lists up to limit blocks of the active chain. They follow the first block of the
// locator that is on it, or else the genesis block, and end early at stop.
func (n *Node) HashesAfter(locator []*chainhash.Hash, stop chainhash.Hash, limit int) ([]chainhash.Hash, error) {
	active := *n.active.Load()
	after := active[1:]
	for _, hash := range locator {
		r, err := getRow(n.store.read, *hash)
		if err != nil && !errors.Is(err, source.ErrNotFound) {
			return nil, err
		}
		if err == nil && active.has(r.BlockRef) {
			after = active[r.Height+1:]
			break
		}
	}
	after = after[:min(limit, len(after))]
	if i := slices.Index(after, stop); i >= 0 {
		after = after[:i+1]
	}
	return slices.Clone(after), nil
}
