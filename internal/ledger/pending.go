package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/record"
)

// PendingTx is the transaction of a pending payment. Its inputs tell a conflict with it when no mempool has it.
type PendingTx struct {
	ID     chainhash.Hash
	Inputs []wire.OutPoint
	// MissingSince is zero while the mempool has it.
	MissingSince time.Time
	// Orphaned says that it is not pending yet, but in a block that a reorg takes.
	Orphaned bool
}

// PendingTxs returns all of them. Only the leader changes them, so it needs no transaction.
func (s *Store) PendingTxs(ctx context.Context) ([]PendingTx, error) {
	return s.collectTxs(ctx, `SELECT txid, inputs, missing_since, FALSE FROM pending_txs`)
}

func (s *Store) collectTxs(ctx context.Context, query string, args ...any) ([]PendingTx, error) {
	return collect(ctx, s.direct(), func(r *sql.Rows, tx *PendingTx) (err error) {
		var inputs []byte
		var since *int64
		if err := r.Scan(hashColumn{&tx.ID}, &inputs, &since, &tx.Orphaned); err != nil {
			return err
		}
		if since != nil {
			tx.MissingSince = time.Unix(*since, 0)
		}
		tx.Inputs, err = record.DecodeOutpoints(inputs)
		return err
	}, query, args...)
}

// SetPending stores some transactions, each named once, and forgets others.
func (t *LeaderTx) SetPending(ctx context.Context, txs []PendingTx, gone []chainhash.Hash) error {
	rows := make([][]any, len(txs))
	for i := range txs {
		var since any
		if !txs[i].MissingSince.IsZero() {
			since = txs[i].MissingSince.Unix()
		}
		rows[i] = []any{txs[i].ID[:], record.EncodeOutpoints(txs[i].Inputs), since}
	}
	err := t.insert(ctx, "pending_txs", []string{"txid", "inputs", "missing_since"}, rows, `ON CONFLICT (txid) DO UPDATE SET missing_since = excluded.missing_since`)
	for some := range slices.Chunk(gone, maxParameters) {
		if err != nil {
			break
		}
		places, txids := make([]string, len(some)), make([]any, len(some))
		for i := range some {
			places[i], txids[i] = fmt.Sprint("$", i+1), some[i][:]
		}
		_, err = t.exec(ctx, `DELETE FROM pending_txs WHERE txid IN (`+strings.Join(places, ", ")+`)`, txids...)
	}
	return err
}

// notePending keeps the table level with the payments that become pending, or cease to be.
func (t *LeaderTx) notePending(ctx context.Context, changes []Change) error {
	var txs []PendingTx
	var gone []chainhash.Hash
	noted := map[string]bool{}
	for _, c := range changes {
		pending := c.Body.Status == string(payment.Pending)
		if pending == c.wasPending || noted[c.Body.Txid] {
			continue
		}
		noted[c.Body.Txid] = true
		txid, err := chainhash.NewHashFromStr(c.Body.Txid)
		if err != nil {
			return err
		} else if pending {
			txs = append(txs, PendingTx{ID: *txid, Inputs: c.Inputs})
		} else {
			gone = append(gone, *txid)
		}
	}
	return t.SetPending(ctx, txs, gone)
}
