package ledger

import (
	"context"
	"errors"
	"time"
)

// LeaseFresh is how long after its last renewal a leader still counts as live. It allows for clocks that differ.
const LeaseFresh = 15 * time.Second

// ErrDeposed means that another keeper leads, or that the database is not as this one left it.
var ErrDeposed = errors.New("this keeper no longer leads")

// Lease says who leads. Its holder keeps raising Beats, so no clocks are compared.
type Lease struct {
	Epoch ID // 0 if nobody does
	Beats int64
}

// Lease returns the lease as it is now.
func (s *Store) Lease(ctx context.Context) (l Lease, _ error) {
	err := s.direct().row(ctx, `SELECT epoch, beats FROM lease`).Scan(&l.Epoch, &l.Beats)
	return l, err
}

// Claim takes over a lease that has not changed, and shuts its holder out. It returns the new epoch, or ErrDeposed.
func (s *Store) Claim(ctx context.Context, seen Lease) (ID, error) {
	epoch := newID()
	return epoch, s.write(ctx, func(t *txn) error {
		if err := s.dialect.evict(ctx, t, seen, s.id); err != nil {
			return err
		}
		err := t.must(ctx, `UPDATE lease SET epoch = $3, renewed = $4, holder = $5 WHERE epoch = $1 AND beats = $2`,
			seen.Epoch, seen.Beats, epoch, time.Now().Unix(), s.id)
		if err == nil {
			_, err = t.exec(ctx, `UPDATE chain SET epoch = $1, in_sync = FALSE`, epoch)
		}
		return err
	})
}

// Renew shows that the leader is alive, or gives ErrDeposed.
func (s *Store) Renew(ctx context.Context, epoch ID) error {
	return s.write(ctx, func(t *txn) error {
		return t.must(ctx, `UPDATE lease SET beats = beats + 1, renewed = $2 WHERE epoch = $1`, epoch, time.Now().Unix())
	})
}

// Resign lets a standby take over at once.
func (s *Store) Resign(ctx context.Context, epoch ID) error {
	return s.write(ctx, func(t *txn) error {
		return t.must(ctx, `UPDATE lease SET epoch = 0, renewed = 0 WHERE epoch = $1`, epoch)
	})
}

// EndHung rolls back the transactions that others wait for, of processes that have hung within a statement for that long.
// It returns how many there were.
func (s *Store) EndHung(ctx context.Context, patience time.Duration) (int64, error) {
	return s.dialect.endHung(ctx, s.direct(), patience)
}

// must gives ErrDeposed if a statement changes no row.
func (t *txn) must(ctx context.Context, query string, args ...any) error {
	changed, err := t.exec(ctx, query, args...)
	if err == nil && changed == 0 {
		return ErrDeposed
	}
	return err
}
