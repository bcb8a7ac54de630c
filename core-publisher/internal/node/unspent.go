package node

import (
	"context"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/database"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// unspentBatch is how many look-ups, each perhaps a read from disk, a block may have to wait for.
const unspentBatch = 64

var (
	// coinBucket is btcd's, and holds the unspent outputs as of its cache's last flush.
	coinBucket = []byte("utxosetv2")

	errNotCached = errors.New("not in the cache of coins")
)

// Unspent implements source.History.
func (n *Node) Unspent(ctx context.Context, outpoints []wire.OutPoint) (unspent []bool, tips []chain.BlockRef, _ error) {
	for batch := range slices.Chunk(outpoints, unspentBatch) {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		err := n.whileReady(func() error {
			tips = append(tips, n.working.tip())
			return n.store.read(func(tx database.Tx) (err error) {
				unspent, err = n.appendUnspent(unspent, tx, batch)
				return err
			})
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return unspent, slices.Compact(tips), nil
}

// appendUnspent asks btcd's cache and then the database, and needs the writer lock.
//
// Left to itself, btcd would cache every answer, even "no such coin", and shrink the cache only at
// a block. A wallet's first scan asks about millions of outputs: it would take memory without
// bound, and make the next block pay for the flush. A look-up that fails is not cached.
func (n *Node) appendUnspent(unspent []bool, tx database.Tx, outpoints []wire.OutPoint) ([]bool, error) {
	stored := tx.Metadata().Bucket(coinBucket)
	if stored == nil {
		return nil, errors.New("the database has no bucket of coins")
	}
	n.store.viewErr = errNotCached
	defer func() { n.store.viewErr = nil }()
	for _, out := range outpoints {
		switch entry, err := n.chain.FetchUtxoEntry(out); {
		case errors.Is(err, errNotCached):
			unspent = append(unspent, stored.Get(coinKey(out)) != nil)
		case err != nil:
			return nil, err
		default:
			unspent = append(unspent, entry != nil && !entry.IsSpent())
		}
	}
	return unspent, nil
}

// coinKey is an output's key in coinBucket: its txid, and its index as Bitcoin Core's VARINT.
func coinKey(out wire.OutPoint) []byte {
	index := []byte{byte(out.Index & 0x7f)}
	for rest := out.Index >> 7; rest > 0; rest >>= 7 {
		rest--
		index = slices.Insert(index, 0, byte(rest)|0x80)
	}
	return slices.Concat(out.Hash[:], index)
}
