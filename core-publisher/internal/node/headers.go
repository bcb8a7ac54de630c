package node

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/database"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const medianTimeSpan = 11

var (
	// rowBucket maps the hash of each stored block to its row.
	rowBucket = []byte("satcast-blocks")
	// countKey is in the same bucket, and holds the number of rows.
	countKey = []byte("count")
)

// branch is a chain's hashes, by height. Its elements never change, so readers may keep it.
type branch []chainhash.Hash

func (b branch) at(height uint32) chain.BlockRef {
	return chain.BlockRef{Hash: b[height], Height: height}
}
func (b branch) tip() chain.BlockRef { return b.at(uint32(len(b) - 1)) }

func (b branch) has(ref chain.BlockRef) bool {
	return int64(ref.Height) < int64(len(b)) && b[ref.Height] == ref.Hash
}

// row is what btcd knows of a block but does not tell. It is stored as three big-endian
// uint32s, and then the work.
type row struct {
	chain.BlockRef
	txs     uint32
	arrival uint32   // how many blocks were stored before it
	work    *big.Int // of the chain that ends in it
}

// addRow stores a new block's row, and gives it its arrival.
func addRow(tx database.Tx, r row) error {
	be, bucket := binary.BigEndian, tx.Metadata().Bucket(rowBucket)
	if count := bucket.Get(countKey); count != nil {
		r.arrival = be.Uint32(count)
	}
	value := be.AppendUint32(be.AppendUint32(be.AppendUint32(nil, r.Height), r.txs), r.arrival)
	return errors.Join(
		bucket.Put(r.Hash[:], append(value, r.work.Bytes()...)),
		bucket.Put(countKey, be.AppendUint32(nil, r.arrival+1)),
	)
}

// getRow reads through view, which is the store's read, or its View for the writer.
func getRow(view func(func(database.Tx) error) error, hash chainhash.Hash) (r row, err error) {
	err = view(func(tx database.Tx) error {
		value := tx.Metadata().Bucket(rowBucket).Get(hash[:])
		if len(value) < 12 {
			return source.ErrNotFound
		}
		r.BlockRef = chain.BlockRef{Hash: hash, Height: binary.BigEndian.Uint32(value)}
		r.txs, r.arrival = binary.BigEndian.Uint32(value[4:]), binary.BigEndian.Uint32(value[8:])
		r.work = new(big.Int).SetBytes(value[12:])
		return nil
	})
	return r, err
}

func (n *Node) createBuckets(tx database.Tx) error {
	if tx.Metadata().Bucket(rowBucket) != nil {
		return nil
	}
	for _, name := range [][]byte{rowBucket, txBucket} {
		if _, err := tx.Metadata().CreateBucket(name); err != nil {
			return err
		}
	}
	params := n.cfg.Params
	return addRow(tx, row{BlockRef: chain.BlockRef{Hash: *params.GenesisHash}, txs: 1, work: blockchain.CalcWork(params.GenesisBlock.Header.Bits)})
}

// Header describes a stored block of any branch.
type Header struct {
	wire.BlockHeader
	Ref        chain.BlockRef
	TxCount    uint32
	ChainWork  *big.Int
	MedianTime time.Time
	// Confirmations is 1 for the tip, and -1 off the active chain.
	Confirmations int64
	// Next is its child on the active chain, or nil.
	Next *chainhash.Hash
}

// Tip returns the last block of the active chain.
func (n *Node) Tip() chain.BlockRef { return n.active.Load().tip() }

// HashAt returns the active chain's block at a height.
func (n *Node) HashAt(height int64) (chainhash.Hash, bool) {
	active := *n.active.Load()
	if height < 0 || height >= int64(len(active)) {
		return chainhash.Hash{}, false
	}
	return active[height], true
}

// Header looks a block up. An unknown one gives source.ErrNotFound.
func (n *Node) Header(hash chainhash.Hash) (*Header, error) {
	r, err := getRow(n.store.read, hash)
	if err != nil {
		return nil, err
	}
	h := &Header{Ref: r.BlockRef, TxCount: r.txs, ChainWork: r.work, Confirmations: -1}
	if h.BlockHeader, err = n.chain.HeaderByHash(&hash); err != nil {
		return nil, err
	}
	if active := *n.active.Load(); active.has(h.Ref) {
		if h.Confirmations = int64(len(active)) - int64(r.Height); h.Confirmations > 1 {
			h.Next = new(active[r.Height+1])
		}
	}
	h.MedianTime, err = n.medianTime(h.Ref)
	return h, err
}

// SizeOnDisk returns the bytes in the block files.
func (n *Node) SizeOnDisk() (int64, error) { return n.store.size() }

func (n *Node) medianTime(ref chain.BlockRef) (time.Time, error) {
	times := make([]time.Time, min(medianTimeSpan, ref.Height+1))
	for i := range times {
		header, err := n.chain.HeaderByHash(&ref.Hash)
		if err != nil {
			return time.Time{}, err
		}
		times[i], ref.Hash = header.Timestamp, header.PrevBlock
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[len(times)/2], nil
}

// path is the chain that ends in any stored block.
type path struct {
	trunk branch           // the part that is on the active chain
	side  []chain.BlockRef // the rest, newest first
}

func (p path) at(height uint32) chain.BlockRef {
	if above := int(height) - len(p.trunk); above >= 0 {
		return p.side[len(p.side)-1-above]
	}
	return p.trunk.at(height)
}

func (p path) has(ref chain.BlockRef) bool {
	return int64(ref.Height) < int64(len(p.trunk)+len(p.side)) && p.at(ref.Height) == ref
}

// pathTo takes a stored block, at its true height.
func (n *Node) pathTo(tip chain.BlockRef, active branch) (path, error) {
	side, fork, err := n.walkBack(tip, active.has)
	if err != nil {
		return path{}, err
	}
	return path{active[:fork.Height+1], side}, nil
}

// walkBack lists from and its ancestors, up to the first one that is met.
func (n *Node) walkBack(from chain.BlockRef, met func(chain.BlockRef) bool) (passed []chain.BlockRef, end chain.BlockRef, err error) {
	for !met(from) {
		header, err := n.chain.HeaderByHash(&from.Hash)
		if err != nil {
			return nil, end, fmt.Errorf("walking back through %s: %w", from, err)
		}
		passed = append(passed, from)
		from = chain.BlockRef{Hash: header.PrevBlock, Height: from.Height - 1}
	}
	return passed, from, nil
}
