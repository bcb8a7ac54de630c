package ledger

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Name is how users name a ledger.
type Name struct{ Tenant, Ledger string }

// Settings apply to the payments that are found, and the wallets that are added, from then on.
type Settings struct {
	Confirmations, Gap uint32
	MinCredit          int64
	IdleDays           uint32 // 0 for never
}

// Put makes a ledger, or changes its settings.
func (s *Store) Put(ctx context.Context, name Name, settings Settings) error {
	return s.write(ctx, func(t *txn) error {
		t.wake(WorkTopic)
		_, err := t.exec(ctx, `
			INSERT INTO ledgers (id, tenant, name, confirmations, gap, min_credit, idle_days, last_read) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (tenant, name) DO UPDATE SET confirmations = $4, gap = $5, min_credit = $6, idle_days = $7, last_read = $8`,
			newID(), name.Tenant, name.Ledger, settings.Confirmations, settings.Gap, settings.MinCredit, settings.IdleDays, time.Now().Unix())
		return err
	})
}

// locked is a ledger whose items nobody else can change until the transaction ends.
type locked struct {
	id                ID
	tenant            string
	scripts, lastItem int64
}

// lock comes before any lock on the ledger's wallets or its tenant.
func (t *txn) lock(ctx context.Context, name Name) (l locked, _ error) {
	err := t.row(ctx, `UPDATE ledgers SET items = items WHERE tenant = $1 AND name = $2 RETURNING id, tenant, scripts, last_item`,
		name.Tenant, name.Ledger).Scan(&l.id, &l.tenant, &l.scripts, &l.lastItem)
	return l, orNoLedger(err)
}

func orNoLedger(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNoLedger
	}
	return err
}

// count changes how many items and scripts the ledger has, and returns how many scripts its tenant has now.
func (t *txn) count(ctx context.Context, l locked, items, scripts int64) (ofTenant int64, _ error) {
	_, err := t.exec(ctx, `UPDATE ledgers SET items = items + $2, scripts = scripts + $3, last_item = $4 WHERE id = $1`, l.id, items, scripts, l.lastItem)
	if err != nil {
		return 0, err
	}
	err = t.row(ctx, `
		INSERT INTO tenants (tenant, scripts) VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET scripts = tenants.scripts + $2 RETURNING scripts`,
		l.tenant, scripts).Scan(&ofTenant)
	return ofTenant, err
}
