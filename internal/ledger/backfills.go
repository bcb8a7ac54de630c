package ledger

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// MaxListed is the most keys that a backfill lists. For more, every transaction is looked up instead.
const MaxListed = 1 << 16

func (o origin) backfillRow(wallet *ID, keys []record.Fingerprint) []any {
	var listed any
	if len(keys) <= MaxListed {
		listed, _ = binary.Append(nil, binary.BigEndian, keys) // numbers cannot fail
	}
	onlyScripts := !slices.ContainsFunc(keys, func(key record.Fingerprint) bool { return !key.IsScript() })
	return []any{newID(), o.ledger, o.add, o.fromHeight, wallet, onlyScripts, listed}
}

func (t *txn) queue(ctx context.Context, backfills ...[]any) error {
	t.wake(WorkTopic)
	return t.insert(ctx, "backfills", []string{"id", "ledger_id", "add_id", "from_height", "wallet_id", "only_scripts", "fingerprints"}, backfills, "")
}

// Queued is a backfill that the leader has yet to take.
type Queued struct {
	ID, Add ID
	Anchor  chain.BlockRef
	// Since is the last block before the add. It is nil until one of the add's backfills is taken.
	Since      *uint32
	FromHeight *uint32
	// Scan says that it looks for a wallet's used range.
	Scan bool
}

// Queued returns up to limit of them, in no order.
func (s *Store) Queued(ctx context.Context, limit int) ([]Queued, error) {
	return collect(ctx, s.direct(), func(r *sql.Rows, q *Queued) error {
		return r.Scan(&q.ID, &q.Add, &q.Anchor.Height, hashColumn{&q.Anchor.Hash}, &q.Since, &q.FromHeight, &q.Scan)
	}, `SELECT b.id, add_id, anchor_height, anchor_hash, since, from_height, wallet_id IS NOT NULL
		FROM backfills b JOIN adds ON adds.id = add_id WHERE last_height IS NULL LIMIT $1`, limit)
}

// Backfill is one that the leader has taken. It has yet to search the heights from Next to Last, which may be none.
type Backfill struct {
	ID                ID
	Next, Last        uint32
	Scan, OnlyScripts bool
	// Keys is how many it lists, or more than MaxListed.
	Keys int
}

// Backfills returns all that the leader has taken, lowest first.
func (s *Store) Backfills(ctx context.Context) ([]Backfill, error) {
	return collect(ctx, s.direct(), func(r *sql.Rows, b *Backfill) error {
		return r.Scan(&b.ID, &b.Next, &b.Last, &b.Scan, &b.OnlyScripts, &b.Keys)
	}, `
		SELECT id, next_height, last_height, wallet_id IS NOT NULL, only_scripts, coalesce(length(fingerprints) / 8, $1)
		FROM backfills WHERE last_height IS NOT NULL ORDER BY next_height, id`, MaxListed+1)
}

// Sought returns the keys of some backfills. It reports false if they are more than MaxListed.
func (s *Store) Sought(ctx context.Context, ids []ID) (keys []record.Fingerprint, listed bool, _ error) {
	var count int
	err := s.direct().row(ctx, `SELECT coalesce(sum(coalesce(length(fingerprints) / 8, $2)), 0) FROM backfills WHERE id = ANY($1)`,
		numbers(ids), MaxListed+1).Scan(&count)
	if err != nil || count > MaxListed {
		return nil, false, err
	}
	lists, err := collect(ctx, s.direct(), column[[]byte], `SELECT fingerprints FROM backfills WHERE id = ANY($1)`, numbers(ids))
	for key := range slices.Chunk(slices.Concat(lists...), 8) {
		keys = append(keys, record.Fingerprint(binary.BigEndian.Uint64(key)))
	}
	return keys, true, err
}

// Take fixes what a backfill must search: from a height up to the checkpoint, after which the add's watches are live.
func (t *LeaderTx) Take(ctx context.Context, q Queued, since, from uint32) error {
	if _, err := t.exec(ctx, `UPDATE adds SET since = $2 WHERE id = $1 AND since IS NULL`, q.Add, since); err != nil {
		return err
	}
	_, err := t.exec(ctx, `UPDATE backfills SET next_height = $2, last_height = $3 WHERE id = $1`, q.ID, from, t.checkpoint.Tip.Height)
	return err
}

// Advance notes that some backfills have searched up to a height, and deletes those that end there or at top.
// It must follow the transaction's UseWallet.
func (t *LeaderTx) Advance(ctx context.Context, ids []ID, through, top uint32) error {
	if _, err := t.exec(ctx, `UPDATE backfills SET next_height = $2 WHERE id = ANY($1) AND next_height < $2`, numbers(ids), through+1); err != nil {
		return err
	}
	wallets, err := collect(ctx, t.txn, column[int64],
		`DELETE FROM backfills WHERE id = ANY($1) AND (next_height > last_height OR next_height > $2) RETURNING coalesce(wallet_id, 0)`, numbers(ids), top)
	if err != nil || len(wallets) == 0 {
		return err
	}
	_, err = t.exec(ctx, `
		UPDATE wallets SET scanned = TRUE WHERE id = ANY($1) AND derived >= needed
			AND NOT EXISTS (SELECT 1 FROM backfills b WHERE b.ledger_id = wallets.ledger_id AND wallet_id = wallets.id)`, wallets)
	return err
}

// UseWallet notes that a transaction has one of a wallet's scripts.
func (t *LeaderTx) UseWallet(ctx context.Context, wallet ID, branch, index uint32) error {
	return t.useWallet(ctx, wallet, branch, index)
}
