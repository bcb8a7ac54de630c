package ledger

import (
	"context"
	"database/sql"
	"time"
)

// ReadGrain is how far a ledger's last_read may lag. A reader that only waits must Visit this often.
const ReadGrain = time.Hour

// Summary is how a ledger stands.
type Summary struct {
	Name string
	Settings
	Items, Scripts uint64
	// Seq is that of its newest event.
	Seq uint64
	// Height is the leader's. InSync says that the leader is live and level with the chain, and has searched for every item.
	Height uint32
	InSync bool
}

// Visit is FeedOf for a user's call, which keeps the ledger from being deleted as idle.
func (s *Store) Visit(ctx context.Context, name Name) (Feed, error) {
	f, now := Feed{Tenant: name.Tenant}, time.Now()
	var due bool
	err := s.direct().row(ctx, `SELECT id, idle_days > 0 AND last_read < $3 FROM ledgers WHERE tenant = $1 AND name = $2`,
		name.Tenant, name.Ledger, now.Add(-ReadGrain).Unix()).Scan(&f.Ledger, &due)
	if err != nil || !due {
		return f, orNoLedger(err)
	}
	return f, s.write(ctx, func(t *txn) error {
		_, err := t.exec(ctx, `UPDATE ledgers SET last_read = $2 WHERE id = $1`, f.Ledger, now.Unix())
		return err
	})
}

// Get returns a ledger's summary, or ErrNoLedger.
func (s *Store) Get(ctx context.Context, name Name) (Summary, error) {
	found, err := s.direct().summaries(ctx, name.Tenant, `name = $3`, name.Ledger)
	if err != nil {
		return Summary{}, err
	} else if len(found) == 0 {
		return Summary{}, ErrNoLedger
	}
	return found[0], nil
}

// List returns a page of a tenant's ledgers by name, and the end of the tenant's feed.
func (s *Store) List(ctx context.Context, tenant string, page Page) (l Listed[Summary], _ error) {
	var after struct{ Name string }
	if err := page.decode(&after); err != nil {
		return l, err
	}
	err := s.read(ctx, func(t *txn) (err error) {
		if l.AsOf, err = t.newest(ctx, Feed{Tenant: tenant}); err == nil {
			l.Rows, err = t.summaries(ctx, tenant, `name > $3 ORDER BY name LIMIT $4`, after.Name, page.Limit+1)
		}
		return err
	})
	l.cut(page, func(last Summary) any { after.Name = last.Name; return after })
	return l, err
}

// summaries takes a clause whose parameters begin at $3.
func (t *txn) summaries(ctx context.Context, tenant, clause string, args ...any) ([]Summary, error) {
	return collect(ctx, t, func(r *sql.Rows, l *Summary) error {
		return r.Scan(&l.Name, &l.Confirmations, &l.Gap, &l.MinCredit, &l.IdleDays, &l.Items, &l.Scripts, &l.Seq, &l.Height, &l.InSync)
	}, `
		SELECT name, confirmations, gap, min_credit, idle_days, items, scripts,
			coalesce((SELECT seq FROM ledger_totals WHERE ledger_id = l.id), 0), (SELECT height FROM chain),
			(SELECT in_sync FROM chain) AND (SELECT renewed FROM lease) >= $2
				AND (SELECT 1 FROM backfills WHERE ledger_id = l.id LIMIT 1) IS NULL
				AND (SELECT 1 FROM wallets WHERE ledger_id = l.id AND derived < needed LIMIT 1) IS NULL
		FROM ledgers l WHERE tenant = $1 AND `+clause, append([]any{tenant, time.Now().Add(-LeaseFresh).Unix()}, args...)...)
}

// Delete frees a ledger's name and its part of the tenant's quota at once. The keeper purges its rows later.
func (s *Store) Delete(ctx context.Context, name Name) error {
	return s.write(ctx, func(t *txn) error {
		l, err := t.lock(ctx, name)
		if err != nil {
			return err
		}
		return t.delete(ctx, l)
	})
}

func (t *txn) delete(ctx context.Context, l locked) error {
	t.wake(FeedTopic(l.id), WorkTopic)
	_, err := t.exec(ctx, `UPDATE ledgers SET name = NULL WHERE id = $1`, l.id)
	if err == nil {
		_, err = t.count(ctx, l, 0, -l.scripts)
	}
	return err
}
