package main

import (
	"database/sql"
	"fmt"
)

// entry is a row of the journal.
type entry struct {
	account  string
	amount   int64
	outpoint string
	tip      uint32
}

func (e entry) String() string {
	return fmt.Sprintf("%q %+d sat for %s at block %d", e.account, e.amount, e.outpoint, e.tip)
}

func printJournal(db *sql.DB) error {
	entries, err := collect(db, `SELECT account, amount, outpoint, tip FROM journal ORDER BY id`,
		func(e *entry) []any { return []any{&e.account, &e.amount, &e.outpoint, &e.tip} })
	for _, e := range entries {
		fmt.Println(e)
	}
	return err
}
