package main

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/satcast/satcast/internal/testkit/pgtest"
)

func needPostgres(t *testing.T) {
	if pgtest.Programs() == "" {
		t.Skip("needs PostgreSQL")
	}
}

// dump returns every table's rows, without times and random ids, and its indexes.
func (t *trial) dump(e *exchange) map[string]string {
	rows, _ := e.sql.Query(t.ctx, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`) // CollectRows gives the error
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	t.check(err)
	varying := map[string][]string{
		"ledgers": {"id", "last_read"}, "adds": {"id"}, "chain": {"epoch", "version"}, "lease": {"beats", "holder"},
		"attendance": {"since", "latest"}, "goose_db_version": {"tstamp"},
	}
	all := map[string]string{}
	for _, table := range tables {
		var text string
		t.check(e.sql.QueryRow(t.ctx, `
			SELECT concat((SELECT jsonb_agg(kept ORDER BY kept) FROM (SELECT to_jsonb(t) - $1::text[] AS kept FROM `+table+` t) rows),
				(SELECT jsonb_agg(indexdef ORDER BY indexdef) FROM pg_indexes WHERE tablename = $2))`,
			append(varying[table], "ledger_id", "add_id"), table).Scan(&text))
		all[table] = text
	}
	return all
}

func TestFillingGivesTheSameTablesAsTheAPI(t *testing.T) {
	t.Parallel()
	needPostgres(t)
	const customers = 500
	same := row{name: "same", measure: func(t *trial) float64 {
		filled, added := t.startFilled(customers), t.startExchange()
		for _, b := range t.batches(customers) {
			t.addItems(added, b.request(deposits))
		}
		added.customers = customers
		t.startLeader(added).Stop(t)
		got := t.dump(filled)
		for table, want := range t.dump(added) {
			if got[table] != want {
				t.Errorf("%s is\n%.1000s\nand by the API\n%.1000s", table, got[table], want)
			}
		}
		const joined = `SELECT count(*) FROM watches w JOIN adds a ON a.id = add_id JOIN items i ON i.id = item_id
			JOIN ledgers l ON l.id = ALL (ARRAY[w.ledger_id, a.ledger_id, i.ledger_id])`
		if n := t.number(filled, joined); n != customers {
			t.Errorf("the ids of %d watches lead to their add, item and ledger, want %d", n, customers)
		}
		return 0
	}}
	if err := run(tiny, []row{same}, t.Output(), t.Output()); err != nil {
		t.Fatal(err)
	}
}
