package ledger

import (
	"context"
	"database/sql"
	"time"
)

// MaxRevoked bounds the revoked subjects, which every gateway holds in memory.
const MaxRevoked = 100_000

// RevokedTopic says that a subject has been revoked or restored.
const RevokedTopic Topic = "revoked"

// Revoked is a subject whose signed tokens are refused.
type Revoked struct {
	Tenant, Subject string
	Since           int64 // in Unix seconds
}

// Revoke keeps the first time of a subject that is revoked already.
func (s *Store) Revoke(ctx context.Context, tenant, subject string) error {
	return s.write(ctx, func(t *txn) error {
		added, err := t.exec(ctx, `INSERT INTO revoked_subjects (tenant, subject, since) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			[]byte(tenant), []byte(subject), time.Now().Unix())
		if err != nil || added == 0 {
			return err
		}
		t.wake(RevokedTopic)
		var count int
		if err = t.row(ctx, `SELECT count(*) FROM revoked_subjects`).Scan(&count); err == nil && count > MaxRevoked {
			return refuse(ErrConflict, "%d subjects are revoked already: restore those whose tokens have expired", MaxRevoked)
		}
		return err
	})
}

// Restore undoes Revoke. Repeating is no error.
func (s *Store) Restore(ctx context.Context, tenant, subject string) error {
	return s.write(ctx, func(t *txn) error {
		t.wake(RevokedTopic)
		_, err := t.exec(ctx, `DELETE FROM revoked_subjects WHERE tenant = $1 AND subject = $2`, []byte(tenant), []byte(subject))
		return err
	})
}

// ListRevoked goes by tenant, and then by subject.
func (s *Store) ListRevoked(ctx context.Context, page Page) (list Listed[Revoked], err error) {
	var after struct{ Tenant, Subject string }
	if err := page.decode(&after); err != nil {
		return list, err
	}
	list.Rows, err = collect(ctx, s.direct(), func(r *sql.Rows, v *Revoked) error { return r.Scan(&v.Tenant, &v.Subject, &v.Since) },
		`SELECT tenant, subject, since FROM revoked_subjects WHERE (tenant, subject) > ($1, $2) ORDER BY tenant, subject LIMIT $3`,
		[]byte(after.Tenant), []byte(after.Subject), page.Limit+1)
	list.cut(page, func(last Revoked) any { after.Tenant, after.Subject = last.Tenant, last.Subject; return after })
	return list, err
}

// StoredScripts returns how many scripts each tenant's ledgers store.
func (s *Store) StoredScripts(ctx context.Context) (map[string]uint64, error) {
	stored := map[string]uint64{}
	_, err := collect(ctx, s.direct(), func(r *sql.Rows, tenant *string) error {
		var scripts uint64
		err := r.Scan(tenant, &scripts)
		stored[*tenant] = scripts
		return err
	}, `SELECT tenant, scripts FROM tenants`)
	return stored, err
}
