package ledger

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
)

// KeptBlocks is how many of the leader's recent blocks are stored, for a publisher that never saw its tip.
const KeptBlocks = 1_000

// ErrStale means that the database has not got the checkpoint that the leader has: a commit that seemed to fail
// did not, or a backup was restored. The leader must read it again.
var ErrStale = errors.New("the checkpoint has changed")

// Checkpoint is how far the leader has got.
type Checkpoint struct {
	// Tip has no hash in a new database.
	Tip    chain.BlockRef
	InSync bool

	epoch   ID
	version int64
}

// Checkpoint reads the leader's, or gives ErrDeposed.
func (s *Store) Checkpoint(ctx context.Context, epoch ID) (c Checkpoint, _ error) {
	err := s.direct().row(ctx, `SELECT epoch, version, height, hash, in_sync FROM chain`).
		Scan(&c.epoch, &c.version, &c.Tip.Height, hashColumn{&c.Tip.Hash}, &c.InSync)
	if err == nil && c.epoch != epoch {
		return c, ErrDeposed
	}
	return c, err
}

// RecentBlocks returns the stored blocks of the leader's chain, newest first.
func (s *Store) RecentBlocks(ctx context.Context) ([]chain.BlockRef, error) {
	return collect(ctx, s.direct(), func(r *sql.Rows, b *chain.BlockRef) error { return r.Scan(&b.Height, hashColumn{&b.Hash}) },
		`SELECT height, hash FROM blocks ORDER BY height DESC`)
}

// HasLedgers reports whether there are any, deleted ones included.
func (s *Store) HasLedgers(ctx context.Context) (some bool, _ error) {
	err := s.direct().row(ctx, `SELECT EXISTS (SELECT 1 FROM ledgers) OR EXISTS (SELECT 1 FROM events)`).Scan(&some)
	return some, err
}

// Progress returns the height up to which the ledgers are written, and whether a live leader has them level with the source.
func (s *Store) Progress(ctx context.Context) (height uint32, level bool, _ error) {
	err := s.direct().row(ctx, `SELECT height, in_sync AND (SELECT renewed FROM lease) >= $1 FROM chain`, time.Now().Add(-LeaseFresh).Unix()).Scan(&height, &level)
	return height, level, err
}

// HasLiveWatches reports whether the leader has taken any add. Until then no block can matter.
func (s *Store) HasLiveWatches(ctx context.Context) (some bool, _ error) {
	err := s.direct().row(ctx, `SELECT EXISTS (SELECT 1 FROM adds WHERE since IS NOT NULL)`).Scan(&some)
	return some, err
}

// LeaderTx is one of the leader's transactions.
type LeaderTx struct {
	*txn
	checkpoint Checkpoint
}

// Lead commits work and returns the new checkpoint. It gives ErrStale unless the stored one is still from, which
// is the fence: a leader that was paused can write nothing once another has claimed the lease.
func (s *Store) Lead(ctx context.Context, from Checkpoint, work func(*LeaderTx) error) (Checkpoint, error) {
	t := &LeaderTx{checkpoint: from}
	t.checkpoint.version = int64(newID())
	err := s.write(ctx, func(inner *txn) error {
		t.txn = inner
		if s.Shared() { // a standby waits for this transaction's locks
			if _, err := t.exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = '3s'`); err != nil {
				return err
			}
		}
		err := t.must(ctx, `UPDATE chain SET version = $3 WHERE epoch = $1 AND version = $2`, from.epoch, from.version, t.checkpoint.version)
		if errors.Is(err, ErrDeposed) {
			return ErrStale
		} else if err != nil {
			return err
		}
		return work(t)
	})
	return t.checkpoint, err
}

// Move sets the checkpoint. The blocks are the newest of tip's chain that it did not have, oldest first.
func (t *LeaderTx) Move(ctx context.Context, tip chain.BlockRef, blocks []chain.BlockRef, inSync bool) error {
	moved := tip != t.checkpoint.Tip
	t.checkpoint.Tip, t.checkpoint.InSync = tip, inSync
	_, err := t.exec(ctx, `UPDATE chain SET height = $1, hash = $2, in_sync = $3`, tip.Height, tip.Hash[:], inSync)
	if err != nil || !moved {
		return err
	}
	top := int64(tip.Height)
	if _, err := t.exec(ctx, `DELETE FROM blocks WHERE height > $1 OR height <= $2`, top-int64(len(blocks)), top-KeptBlocks); err != nil {
		return err
	}
	rows := make([][]any, len(blocks))
	for i := range blocks {
		rows[i] = []any{blocks[i].Height, blocks[i].Hash[:]}
	}
	return t.insert(ctx, "blocks", []string{"height", "hash"}, rows, "")
}

// hashColumn scans a hash, and leaves it zero for NULL.
type hashColumn struct{ hash *chainhash.Hash }

func (c hashColumn) Scan(value any) error {
	if value == nil {
		return nil
	}
	bytes, _ := value.([]byte)
	return c.hash.SetBytes(bytes)
}
