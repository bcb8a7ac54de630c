package ledger

import "context"

// Numbers runs a statement that gives one column of them, or nothing.
func (s *Store) Numbers(ctx context.Context, query string) ([]int64, error) {
	return collect(ctx, s.direct(), column[int64], query)
}
