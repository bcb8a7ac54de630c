package ledger

import "context"

// HangInCopy leaves the database waiting for a row until hang returns, as a leader that is paused there would.
func (t *LeaderTx) HangInCopy(ctx context.Context, hang func()) error {
	return t.dialect.copyRows(ctx, t.txn, "blocks", []string{"height", "hash"}, 1, func(int) []any {
		hang()
		return []any{int64(1), []byte{1}}
	})
}
