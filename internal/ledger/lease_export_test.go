package ledger

import "context"

// HangInCopy leaves the database waiting for a row until hang returns, as a process that is paused there would.
func (t *txn) HangInCopy(ctx context.Context, hang func()) error {
	return t.dialect.copyRows(ctx, t, "blocks", []string{"height", "hash"}, 1, func(int) []any {
		hang()
		return []any{int64(1), []byte{1}}
	})
}

// HangInAdd does that with a ledger's lock.
func (s *Store) HangInAdd(ctx context.Context, name Name, hang func()) error {
	return s.write(ctx, func(t *txn) error {
		if _, err := t.lock(ctx, name); err != nil {
			return err
		}
		return t.HangInCopy(ctx, hang)
	})
}
