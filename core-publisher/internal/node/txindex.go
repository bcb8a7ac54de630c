package node

import (
	"bytes"
	"context"
	"encoding/binary"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/database"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// The transaction index maps a txid to the last connected block that held it. A disconnect
// removes nothing: each look-up checks the block against the chain that it asks about.
var (
	txBucket = []byte("satcast-txindex")
	// indexedKey is in the same bucket, and holds the hash of the last block indexed.
	indexedKey = []byte("tip")
)

// place is a big-endian height, and enough of the block's hash to tell it from any rival.
type place [12]byte

func placeOf(ref chain.BlockRef) (p place) {
	binary.BigEndian.PutUint32(p[:], ref.Height)
	copy(p[4:], ref.Hash[:])
	return p
}

// HasTxIndex reports whether TxBlocks can find anything.
func (n *Node) HasTxIndex() bool { return n.cfg.TxIndex }

// TxIndex says how the index stands. Open has completed it.
func (n *Node) TxIndex(context.Context) (source.TxIndex, error) {
	return source.TxIndex{On: n.cfg.TxIndex, Complete: n.cfg.TxIndex}, nil
}

func (n *Node) indexBlock(block *source.Block) error {
	return n.store.Update(func(dbTx database.Tx) error {
		bucket, at := dbTx.Metadata().Bucket(txBucket), placeOf(block.Ref)
		for _, tx := range block.Txs {
			if err := bucket.Put(tx.ID[:], at[:]); err != nil {
				return err
			}
		}
		return bucket.Put(indexedKey, bytes.Clone(block.Ref.Hash[:]))
	})
}

// catchUpIndex adds the blocks that were connected while the index was off, or by the redo log.
func (n *Node) catchUpIndex() error {
	if !n.cfg.TxIndex {
		return nil
	}
	indexed := *n.cfg.Params.GenesisHash
	err := n.store.read(func(tx database.Tx) error {
		copy(indexed[:], tx.Metadata().Bucket(txBucket).Get(indexedKey))
		return nil
	})
	if err != nil {
		return err
	}
	ctx, tip := context.Background(), n.Tip()
	_, fork, err := n.Branch(ctx, indexed, tip)
	if err != nil {
		return err
	}
	reported := time.Now()
	for height := fork.Height + 1; height <= tip.Height; height++ {
		block, err := n.StaleBlock(ctx, n.working.at(height))
		if err != nil {
			return err
		}
		if err := n.indexBlock(block); err != nil {
			return err
		}
		if time.Since(reported) >= progressInterval {
			n.cfg.Log.Info("building the transaction index", "height", height, "of", tip.Height)
			reported = time.Now()
		}
	}
	return nil
}

// TxBlocks implements source.History.
func (n *Node) TxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, error) {
	p, err := n.findPath(tip)
	if err != nil || !n.cfg.TxIndex {
		return nil, err
	}
	found := map[chainhash.Hash]chain.BlockRef{}
	for _, txid := range txids {
		var at place
		err := n.store.read(func(tx database.Tx) error {
			copy(at[:], tx.Metadata().Bucket(txBucket).Get(txid[:]))
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
		// A missing row reads as height 0 with a zero hash, which is no block's place.
		if height := binary.BigEndian.Uint32(at[:]); height <= tip.Height && placeOf(p.at(height)) == at {
			found[txid] = p.at(height)
		}
	}
	return found, nil
}
