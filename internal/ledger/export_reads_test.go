package ledger

import "context"

// Tamper runs a statement, as time or a restore would.
func (s *Store) Tamper(ctx context.Context, query string, args ...any) error {
	_, err := s.direct().exec(ctx, query, args...)
	return err
}

// Count runs a query for one number.
func (s *Store) Count(ctx context.Context, query string) (n int64, _ error) {
	err := s.direct().row(ctx, query).Scan(&n)
	return n, err
}
