package main

import (
	"database/sql"

	"github.com/satcast/satcast/client"
)

const coinbaseMaturity = 100 // confirmations

// commit stores a batch, and returns what that added to the journal.
func commit(s store, batch *client.Batch) (entries []entry, err error) {
	err = s.transact(func(tx *sql.Tx) (err error) {
		for _, event := range batch.Events {
			if err := record(tx, event); err != nil {
				return err
			}
		}
		// Until the stream has caught up, a deposit that a reorg took away may be in a later block.
		if batch.Live {
			if entries, err = settle(tx, batch.Checkpoint.Cursor.Height); err != nil {
				return err
			}
		}
		return saveCheckpoint(tx, batch.Checkpoint)
	})
	return entries, err
}

// record notes where a deposit is now. It moves no money, so a repeated event does no harm.
func record(tx *sql.Tx, event client.Event) (err error) {
	const withdraw = `UPDATE deposits SET state = 'withdrawn', height = 0, unsettled = TRUE WHERE `
	switch e := event.(type) {
	case *client.Rewound:
		_, err = tx.Exec(withdraw+`state = 'pending' OR state = 'confirmed' AND height > ?`, e.Height)
	case *client.Retracted:
		_, err = tx.Exec(withdraw+`state = 'pending' AND txid = ?`, e.Txid.String())
	case *client.ScriptMatched:
		if !e.IsOutput {
			return nil // Sweeping a deposit does not change what the account is owed.
		}
		state := "pending"
		if e.Confirmed {
			state = "confirmed"
		}
		_, err = tx.Exec(`
			INSERT INTO deposits (outpoint, txid, account, amount, coinbase, state, height)
			VALUES (?, ?, (SELECT account FROM addresses WHERE script_hash = ?), ?, ?, ?, ?)
			ON CONFLICT DO UPDATE SET state = excluded.state, height = excluded.height, unsettled = TRUE`,
			client.Outpoint{Txid: e.Txid, Vout: e.Index}.String(), e.Txid.String(), e.ScriptHash.String(), e.Amount, e.Coinbase, state, e.Height)
	}
	return err
}

type deposit struct {
	outpoint, account             string
	amount                        int64
	height                        uint32
	confirmed, coinbase, credited bool
}

func (d deposit) final(tip uint32) bool {
	needed := *confirmations
	if d.coinbase {
		needed = max(needed, coinbaseMaturity)
	}
	return d.confirmed && uint(d.height)+needed <= uint(tip)+1
}

// settle credits each deposit that has become final, and reverses each that no longer is.
func settle(tx *sql.Tx, tip uint32) (entries []entry, err error) {
	deposits, err := collect(tx, `SELECT outpoint, account, amount, height, state = 'confirmed', coinbase, credited FROM deposits WHERE unsettled`,
		func(d *deposit) []any {
			return []any{&d.outpoint, &d.account, &d.amount, &d.height, &d.confirmed, &d.coinbase, &d.credited}
		})
	if err != nil {
		return nil, err
	}
	for _, d := range deposits {
		final := d.final(tip)
		if final != d.credited {
			e := entry{d.account, d.amount, d.outpoint, tip}
			if !final {
				e.amount = -e.amount
			}
			if _, err := tx.Exec(`INSERT INTO journal (account, amount, outpoint, tip) VALUES (?, ?, ?, ?)`, e.account, e.amount, e.outpoint, e.tip); err != nil {
				return nil, err
			}
			entries = append(entries, e)
		}
		waiting := d.confirmed && !final
		if waiting && !d.credited {
			continue
		}
		if _, err := tx.Exec(`UPDATE deposits SET credited = ?, unsettled = ? WHERE outpoint = ?`, final, waiting, d.outpoint); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
