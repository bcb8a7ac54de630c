package tweakindex

import (
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/internal/chain"
)

const MaxWaiting = maxWaiting

func (x *Index) SetPatience(d time.Duration) { x.patience = d }

func (x *Index) Waiting() int { return len(x.waiting) + len(x.waitingRPCs) }

func (x *Index) Head() chain.BlockRef {
	if head := x.mark.Load().head; head != nil {
		return *head
	}
	return chain.BlockRef{}
}

func (x *Index) Put(rows ...Row) error { return x.store.put(rows) }

func (r Row) Encode() []byte { return r.encode() }

func (x *Index) DB() *bolt.DB { return x.store.db.Unguarded }

// Overwrite replaces what is stored for a block. A nil value deletes it.
func (x *Index) Overwrite(block chain.BlockRef, value []byte) error {
	return x.store.db.Update(func(tx *bolt.Tx) error {
		if value == nil {
			return tx.Bucket(rowBucket).Delete(rowKey(block))
		}
		return tx.Bucket(rowBucket).Put(rowKey(block), value)
	})
}
