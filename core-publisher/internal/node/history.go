package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/database"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// checkRef gives source.ErrNotFound unless the block is stored, at that height.
func (n *Node) checkRef(ref chain.BlockRef) error {
	if n.active.Load().has(ref) {
		return nil
	}
	r, err := getRow(n.store.read, ref.Hash)
	if err == nil && r.BlockRef != ref {
		return source.ErrNotFound
	}
	return err
}

// findPath is pathTo for a tip that has not been checked.
func (n *Node) findPath(tip chain.BlockRef) (path, error) {
	if err := n.checkRef(tip); err != nil {
		return path{}, err
	}
	return n.pathTo(tip, *n.active.Load())
}

// Hashes implements source.History.
func (n *Node) Hashes(_ context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error) {
	if from > to || to > tip.Height {
		return nil, fmt.Errorf("cannot list heights %d to %d under %s", from, to, tip)
	}
	p, err := n.findPath(tip)
	if err != nil {
		return nil, err
	}
	hashes := make([]chainhash.Hash, to-from+1)
	for i := range hashes {
		hashes[i] = p.at(from + uint32(i)).Hash
	}
	return hashes, nil
}

// Branch implements source.History.
func (n *Node) Branch(_ context.Context, block chainhash.Hash, tip chain.BlockRef) (stale []chain.BlockRef, fork chain.BlockRef, err error) {
	p, err := n.findPath(tip)
	if err != nil {
		return nil, fork, err
	}
	r, err := getRow(n.store.read, block)
	if err != nil {
		return nil, fork, err
	}
	return n.walkBack(r.BlockRef, p.has)
}

// Block implements source.History. Only the active chain has prevouts.
func (n *Node) Block(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	block, err := n.Unhashed(ctx, ref)
	return block.Hashed(), err
}

// Parts implements source.Archive. btcd decodes a block's prevouts only beside the whole block.
func (n *Node) Parts(ctx context.Context, ref chain.BlockRef, parts []source.Part) ([]*source.Tx, error) {
	return source.PartsOf(ctx, n, ref, parts)
}

// Unhashed implements source.Archive.
func (n *Node) Unhashed(_ context.Context, ref chain.BlockRef) (*source.Block, error) {
	active := n.active.Load().has(ref) // first, since it may arrive meanwhile
	msg, err := n.ReadBlock(ref.Hash)
	if active && errors.Is(err, source.ErrNotFound) {
		return nil, n.damagedRecord(ref, err)
	} else if err != nil {
		return nil, err
	}
	spent, err := n.Spent(ref, msg)
	if err != nil {
		return nil, err
	}
	return withPrevouts(source.NewUnhashed(msg, ref.Height), spent)
}

// StaleBlock implements source.History.
func (n *Node) StaleBlock(_ context.Context, ref chain.BlockRef) (*source.Block, error) {
	if err := n.checkRef(ref); err != nil {
		return nil, err
	}
	msg, err := n.ReadBlock(ref.Hash)
	if err != nil {
		return nil, err
	}
	return source.NewBlock(msg, ref.Height), nil
}

// ReadBlock returns a block of any branch, source.ErrNotFound or disk.ErrDamaged.
func (n *Node) ReadBlock(hash chainhash.Hash) (*wire.MsgBlock, error) {
	return n.readBlock(n.store.read, hash)
}

// readBlock reads through view, as getRow does.
func (n *Node) readBlock(view func(func(database.Tx) error) error, hash chainhash.Hash) (*wire.MsgBlock, error) {
	var raw []byte
	var damagedFile string
	err := view(func(tx database.Tx) error {
		stored, err := tx.FetchBlock(&hash)
		raw = bytes.Clone(stored) // it is valid only in the transaction
		if isDamage(err) {
			damagedFile = n.store.blockFile(tx, hash)
		}
		return err
	})
	switch {
	case hasCode(err, database.ErrBlockNotFound):
		return nil, source.ErrNotFound
	case damagedFile != "":
		return nil, n.damaged(hash, damagedFile, err)
	case err != nil:
		return nil, err
	}
	msg := new(wire.MsgBlock)
	return msg, msg.Deserialize(bytes.NewReader(raw))
}

// Spent returns the coins that a block's inputs spend, in order. Off the active chain it gives
// source.ErrNotFound.
func (n *Node) Spent(ref chain.BlockRef, msg *wire.MsgBlock) ([]blockchain.SpentTxOut, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.Ready(); err != nil {
		return nil, err
	}
	if !n.working.has(ref) {
		return nil, source.ErrNotFound
	}
	spent, err := n.chain.FetchSpendJournal(btcutil.NewBlock(msg))
	if _, missing := errors.AsType[blockchain.AssertError](err); missing || isDamage(err) {
		return nil, n.damagedRecord(ref, err)
	}
	return spent, err
}

func withPrevouts(block *source.Block, spent []blockchain.SpentTxOut) (*source.Block, error) {
	prevouts := make([]wire.TxOut, len(spent))
	for i, coin := range spent {
		prevouts[i] = wire.TxOut{Value: coin.Amount, PkScript: coin.PkScript}
	}
	return block, block.SetPrevouts(prevouts)
}
