package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// Each call here changes at most limit rows, and is right whichever keeper makes it, so none needs the leader's fence.

// tidy is write for work that can wait. It gives up on a lock long before PostgreSQL looks for deadlocks, so
// the leader is never the one to be aborted.
func (s *Store) tidy(ctx context.Context, work func(*txn) error) error {
	return s.write(ctx, func(t *txn) error {
		if s.Shared() {
			if _, err := t.exec(ctx, `SET LOCAL lock_timeout = '100ms'; SET LOCAL idle_in_transaction_session_timeout = '1s'`); err != nil {
				return err
			}
		}
		return work(t)
	})
}

// someRows is a condition for at most $2 of the rows that meet another.
func (s *Store) someRows(table, where string) string {
	if s.Shared() {
		return fmt.Sprintf(`ctid = ANY(ARRAY(SELECT ctid FROM %s WHERE %s LIMIT $2))`, table, where)
	}
	return fmt.Sprintf(`rowid IN (SELECT rowid FROM %s WHERE %s LIMIT $2)`, table, where)
}

// TenantsWithEventsBefore returns those whose oldest event is from before a time.
func (s *Store) TenantsWithEventsBefore(ctx context.Context, before time.Time) ([]string, error) {
	return collect(ctx, s.direct(), column[string], `
		SELECT tenant FROM tenant_totals t WHERE (SELECT created FROM events WHERE tenant = t.tenant ORDER BY tenant_seq LIMIT 1) < $1`, before.Unix())
}

// ExpireEvents deletes a tenant's oldest events. It stops at the first that is not from before a time, even if a clock
// has made later ones look older. The tenant's feed has its ledgers' events in their order, so no feed gets a hole.
func (s *Store) ExpireEvents(ctx context.Context, tenant string, before time.Time, limit int) (deleted int64, _ error) {
	err := s.tidy(ctx, func(t *txn) error {
		type event struct{ seq, created int64 }
		oldest, err := collect(ctx, t, func(r *sql.Rows, e *event) error { return r.Scan(&e.seq, &e.created) },
			`SELECT tenant_seq, created FROM events WHERE tenant = $1 ORDER BY tenant_seq LIMIT $2`, tenant, limit)
		n := 0
		for n < len(oldest) && oldest[n].created < before.Unix() {
			n++
		}
		if n > 0 {
			deleted, err = t.expire(ctx, tenant, oldest[0].seq, oldest[n-1].seq)
		}
		return err
	})
	return deleted, err
}

// expire deletes a stretch of a tenant's feed. It keeps the id of each feed's last, which its reader may still send.
func (t *txn) expire(ctx context.Context, tenant string, first, last int64) (int64, error) {
	type event struct {
		ledger    ID
		tenantSeq int64
		body      []byte
	}
	events, err := collect(ctx, t, func(r *sql.Rows, e *event) error { return r.Scan(&e.ledger, &e.tenantSeq, &e.body) },
		`DELETE FROM events WHERE tenant = $1 AND tenant_seq BETWEEN $2 AND $3 RETURNING ledger_id, tenant_seq, body`, tenant, first, last)
	slices.SortFunc(events, func(a, b event) int { return cmp.Compare(b.tenantSeq, a.tenantSeq) })
	noted := map[ID]bool{}
	for i, e := range events {
		if noted[e.ledger] {
			continue
		}
		noted[e.ledger] = true
		var body satcastv1.LedgerPayment
		if err = proto.Unmarshal(e.body, &body); err == nil {
			_, err = t.exec(ctx, `UPDATE ledger_totals SET expired_id = $2 WHERE ledger_id = $1`, e.ledger, body.GetId())
		}
		if err == nil && i == 0 {
			_, err = t.exec(ctx, `UPDATE tenant_totals SET expired_id = $2 WHERE tenant = $1`, tenant, body.GetId())
		}
		if err != nil {
			return 0, err
		}
	}
	return int64(len(events)), err
}

// Attend notes that the database is being kept. A gap of more than ReadGrain is an outage, in which nobody could
// read, or a restore, which forgot who did. So every ledger's idle days then start again.
func (s *Store) Attend(ctx context.Context, now time.Time) error {
	return s.tidy(ctx, func(t *txn) error {
		_, err := t.exec(ctx, `UPDATE attendance SET since = CASE WHEN latest < $2 THEN $1 ELSE since END, latest = $1`,
			now.Unix(), now.Add(-ReadGrain).Unix())
		return err
	})
}

// idle is a condition for the ledgers that are idle at $1. The index ledgers_idle has its terms.
const idle = `idle_days > 0 AND name IS NOT NULL AND last_read + idle_days * 86400 < $1
	AND (SELECT since FROM attendance) + idle_days * 86400 < $1`

// DeleteIdle deletes one ledger that has not been read for its idle_days, or gives ErrNoLedger.
func (s *Store) DeleteIdle(ctx context.Context, now time.Time) (name Name, _ error) {
	now = now.Add(-ReadGrain)
	err := s.direct().row(ctx, `SELECT tenant, name FROM ledgers WHERE `+idle+` LIMIT 1`, now.Unix()).Scan(&name.Tenant, &name.Ledger)
	if err != nil {
		return name, orNoLedger(err)
	}
	return name, s.tidy(ctx, func(t *txn) error {
		l, err := t.lock(ctx, name)
		if err == nil { // it may have been read meanwhile
			err = orNoLedger(t.row(ctx, `SELECT id FROM ledgers WHERE `+idle+` AND id = $2`, now.Unix(), l.id).Scan(&l.id))
		}
		if err != nil {
			return err
		}
		return t.delete(ctx, l)
	})
}

// Deleted returns the ledgers that are deleted and not yet purged.
func (s *Store) Deleted(ctx context.Context) ([]ID, error) {
	return collect(ctx, s.direct(), column[ID], `SELECT id FROM ledgers WHERE name IS NULL`)
}

// ledgerTables have rows by ledger_id that go with their ledger. Backfills are first, since they make work and need their adds.
var ledgerTables = []string{"backfills", "wallets", "watches", "items", "addresses", "payments", "adds", "ledger_totals"}

// Purge deletes some of a deleted ledger's rows, and its own once there are no others. Its events and webhooks stay.
func (s *Store) Purge(ctx context.Context, id ID, limit int) (deleted int64, _ error) {
	err := s.tidy(ctx, func(t *txn) error {
		err := t.row(ctx, `SELECT id FROM ledgers WHERE id = $1 AND name IS NULL`, id).Scan(&id)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		for _, table := range ledgerTables {
			var some bool
			if err == nil {
				err = t.row(ctx, `SELECT EXISTS (SELECT 1 FROM `+table+` WHERE ledger_id = $1)`, id).Scan(&some)
			}
			if some {
				deleted, err = t.exec(ctx, `DELETE FROM `+table+` WHERE `+s.someRows(table, `ledger_id = $1`), id, limit)
				return err
			}
		}
		if err == nil {
			deleted, err = t.exec(ctx, `DELETE FROM ledgers WHERE id = $1`, id)
		}
		return err
	})
	return deleted, err
}

// SettleRemoved sees to some of the watches that were removed before a time, and returns how many.
// Those that have payments to follow stay for good, and the others are deleted.
func (s *Store) SettleRemoved(ctx context.Context, before time.Time, limit int) (settled int64, _ error) {
	const paid = `EXISTS (SELECT 1 FROM payments p WHERE p.ledger_id = watches.ledger_id AND p.fingerprint = watches.fingerprint)`
	due := s.someRows("watches", `removed_at > 0 AND removed_at < $1`)
	err := s.tidy(ctx, func(t *txn) error {
		kept, err := t.exec(ctx, `UPDATE watches SET removed_at = 0 WHERE `+due+` AND `+paid, before.Unix(), limit)
		if err == nil {
			settled, err = t.exec(ctx, `DELETE FROM watches WHERE `+due+` AND NOT `+paid, before.Unix(), int64(limit)-kept)
		}
		settled += kept
		return err
	})
	return settled, err
}
