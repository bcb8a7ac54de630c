package journal

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/btcsuite/btcd/chainhash/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// A node that crashes forgets its last blocks, and never learns one again that has gone stale
// meanwhile. The journal remembers enough of those that were published to tell their disconnection.
const (
	// parentDepth is how far below the tip a block's parent is remembered: as far as a cursor resumes.
	parentDepth = 10_000
	// txidDepth is the same for its txids, at about 130 KB a block. Core forgets up to 70 minutes.
	txidDepth = 144
	// SeedDepth is how many blocks Seed reads.
	SeedDepth = 1_000
)

// The keys of both are a big-endian height and then a block's hash.
var parentBucket, txidBucket = []byte("parents"), []byte("txids")

const heightSize = 4

func blockKey(b chain.BlockRef) []byte {
	return append(binary.BigEndian.AppendUint32(nil, b.Height), b.Hash[:]...)
}

func rememberBlocks(tx *bolt.Tx, tip chain.BlockRef, connected []*source.Block) error {
	parents, txids := tx.Bucket(parentBucket), tx.Bucket(txidBucket)
	for _, b := range connected {
		ids := make([]chainhash.Hash, len(b.Txs))
		for i, t := range b.Txs {
			ids[i] = t.ID
		}
		key := blockKey(b.Ref)
		if err := errors.Join(parents.Put(key, b.Header.PrevBlock[:]), txids.Put(key, record.EncodeHashes(ids))); err != nil {
			return err
		}
	}
	return errors.Join(forgetBelow(parents, tip.Height-min(tip.Height, parentDepth)), forgetBelow(txids, tip.Height-min(tip.Height, txidDepth)))
}

func forgetBelow(bucket *bolt.Bucket, height uint32) error {
	c := bucket.Cursor()
	for key, _ := c.First(); key != nil && binary.BigEndian.Uint32(key) < height; key, _ = c.First() {
		if err := c.Delete(); err != nil {
			return err
		}
	}
	return nil
}

// Seed remembers the chain under a tip that the journal did not see connect, such as its first.
func (j *Journal) Seed(ctx context.Context, node source.History, tip chain.BlockRef) error {
	if tip.Height == 0 {
		return nil
	}
	if _, err := j.StaleBlock(tip); !errors.Is(err, source.ErrNotFound) {
		return err
	}
	from := tip.Height - min(tip.Height, SeedDepth)
	hashes, err := node.Hashes(ctx, tip, from, tip.Height)
	if err != nil {
		return err
	}
	return j.db.Update(func(tx *bolt.Tx) error { return rememberChain(tx, from, hashes) })
}

// rememberChain is for the blocks from a height upwards.
func rememberChain(tx *bolt.Tx, from uint32, hashes []chainhash.Hash) (err error) {
	for i := 1; i < len(hashes) && err == nil; i++ {
		err = tx.Bucket(parentBucket).Put(blockKey(chain.BlockRef{Hash: hashes[i], Height: from + uint32(i)}), hashes[i-1][:])
	}
	return err
}

// StaleBlock returns what is remembered of a published block, or source.ErrNotFound. That is its
// parent and, for a recent one, its transactions' ids.
func (j *Journal) StaleBlock(ref chain.BlockRef) (*source.Block, error) {
	b := &source.Block{Ref: ref, Forgotten: true}
	return b, j.db.View(func(tx *bolt.Tx) error {
		parent := tx.Bucket(parentBucket).Get(blockKey(ref))
		if parent == nil {
			return source.ErrNotFound
		}
		ids, err := record.DecodeHashes(tx.Bucket(txidBucket).Get(blockKey(ref)))
		for _, id := range ids {
			b.Txs = append(b.Txs, &source.Tx{ID: id})
		}
		return errors.Join(err, b.Header.PrevBlock.SetBytes(parent))
	})
}

// find gives a remembered block's height.
func (j *Journal) find(hash chainhash.Hash) (ref chain.BlockRef, _ error) {
	err := j.db.View(func(tx *bolt.Tx) error {
		parents := tx.Bucket(parentBucket)
		if parents == nil { // OpenToRead does not add it to an older file
			return source.ErrNotFound
		}
		c := parents.Cursor()
		for key, _ := c.Last(); key != nil; key, _ = c.Prev() {
			if bytes.Equal(key[heightSize:], hash[:]) {
				ref = chain.BlockRef{Hash: hash, Height: binary.BigEndian.Uint32(key)}
				return nil
			}
		}
		return source.ErrNotFound
	})
	return ref, err
}

// BranchFunc is source.History's Branch.
type BranchFunc func(ctx context.Context, block chainhash.Hash, tip chain.BlockRef) (stale []chain.BlockRef, fork chain.BlockRef, err error)

// Branch is the node's, but it walks by memory through the published blocks that the node does not know.
func (j *Journal) Branch(ctx context.Context, node BranchFunc, block chainhash.Hash, tip chain.BlockRef) ([]chain.BlockRef, chain.BlockRef, error) {
	stale, fork, err := node(ctx, block, tip)
	if !errors.Is(err, source.ErrNotFound) {
		return stale, fork, err
	}
	// A node that does not know the tip itself would send the walk through every block.
	if _, _, err := node(ctx, tip.Hash, tip); err != nil {
		return nil, fork, err
	}
	var forgotten []chain.BlockRef
	ref, err := j.find(block)
	for err == nil {
		var b *source.Block
		if b, err = j.StaleBlock(ref); err != nil {
			break
		}
		forgotten, ref = append(forgotten, ref), b.Parent()
		if stale, fork, err := node(ctx, ref.Hash, tip); !errors.Is(err, source.ErrNotFound) {
			return append(forgotten, stale...), fork, err
		}
	}
	return nil, fork, err
}

// Backs returns a source whose Branch and StaleBlock also know the published blocks that it has forgotten.
func (j *Journal) Backs(s source.Source) source.Source { return backed{s, j} }

type backed struct {
	source.Source
	journal *Journal
}

func (b backed) Branch(ctx context.Context, block chainhash.Hash, tip chain.BlockRef) ([]chain.BlockRef, chain.BlockRef, error) {
	return b.journal.Branch(ctx, b.Source.Branch, block, tip)
}

func (b backed) StaleBlock(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	block, err := b.Source.StaleBlock(ctx, ref)
	if errors.Is(err, source.ErrNotFound) {
		return b.journal.StaleBlock(ref)
	}
	return block, err
}
