package main

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/satcast/satcast/client"
)

var errOvertaken = errors.New("another follower is crediting this database")

// deposit is a payment to an account.
type deposit struct{ account, paymentID, outpoint string }

func depositOf(p client.LedgerPayment) deposit {
	return deposit{p.Label, p.PaymentID, client.Outpoint{Txid: p.Txid, Vout: p.Index}.String()}
}

// entry is a row of the journal.
type entry struct {
	deposit
	amount int64
}

func (e *entry) columns() []any { return []any{&e.account, &e.paymentID, &e.outpoint, &e.amount} }

func (e entry) String() string {
	return fmt.Sprintf("%q %+d sat for %s", e.account, e.amount, e.outpoint)
}

func (b bank) place() (at client.FeedPlace, _ error) {
	err := b.db.QueryRow(`SELECT seq, id FROM place`).Scan(&at.Seq, &at.ID)
	return at, err
}

// commit adds the entries and moves the place, or does neither. It refuses if the place is no longer the one that the
// entries follow, so a second follower cannot credit them again.
func (b bank) commit(was, now client.FeedPlace, entries ...entry) error {
	return transact(b.db, func(tx *sql.Tx) error {
		err := tx.QueryRow(`UPDATE place SET seq = ?, id = ? WHERE seq = ? AND id = ? RETURNING one`, now.Seq, now.ID, was.Seq, was.ID).Scan(new(int))
		if errors.Is(err, sql.ErrNoRows) {
			return errOvertaken
		} else if err != nil {
			return err
		}
		for _, e := range entries {
			_, err := tx.Exec(`INSERT INTO journal (account, payment_id, outpoint, amount) VALUES (?, ?, ?, ?)`, e.account, e.paymentID, e.outpoint, e.amount)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (b bank) printJournal() error {
	entries, err := collect(b.db, `SELECT account, payment_id, outpoint, amount FROM journal ORDER BY id`, (*entry).columns)
	for _, e := range entries {
		fmt.Println(e)
	}
	return err
}
