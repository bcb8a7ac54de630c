package ledger

import (
	"context"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/record"
)

// minedDepth is for how many blocks a payment's inputs are kept. The node that brings a reorg may never have seen the old
// branch, and only the inputs then tell a payment that was double-spent from one that the node merely lacks.
const minedDepth = 144

// Orphans returns the payments' transactions in the recent blocks above a fork, except mining rewards.
func (s *Store) Orphans(ctx context.Context, fork uint32) ([]PendingTx, error) {
	return s.collectTxs(ctx, `SELECT txid, inputs, CAST(NULL AS BIGINT), TRUE FROM mined_txs WHERE height > $1`, int64(fork))
}

// TrimMined forgets the transactions above a fork, and those far below it. It must precede the new blocks' Record.
func (t *LeaderTx) TrimMined(ctx context.Context, fork uint32) error {
	_, err := t.exec(ctx, `DELETE FROM mined_txs WHERE height > $1 OR height <= $2`, int64(fork), int64(fork)-minedDepth)
	return err
}

// noteMined stores the transactions of the payments that have just been found in recent blocks.
func (t *LeaderTx) noteMined(ctx context.Context, changes []Change) error {
	var rows [][]any
	noted := map[string]bool{}
	for _, c := range changes {
		if b := c.Body; b.Height == nil || b.Coinbase || b.Confirmations > minedDepth || len(c.Inputs) == 0 || noted[b.Txid] {
			continue
		}
		noted[c.Body.Txid] = true
		txid, err := chainhash.NewHashFromStr(c.Body.Txid)
		if err != nil {
			return err
		}
		rows = append(rows, []any{txid[:], record.EncodeOutpoints(c.Inputs), int64(*c.Body.Height)})
	}
	return t.insert(ctx, "mined_txs", []string{"txid", "inputs", "height"}, rows, `ON CONFLICT (txid) DO NOTHING`)
}
