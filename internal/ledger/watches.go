package ledger

import (
	"context"
	"database/sql"
	"slices"

	"github.com/satcast/satcast/internal/record"
)

// Rules is what the leader needs of a ledger.
type Rules struct {
	ID ID
	Name
	Confirmations uint32
	MinCredit     int64
}

// Watch is one reason for which a ledger wants a key.
type Watch struct {
	Ledger Rules
	Label  string
	// Live is false if it was removed, or if the leader has yet to take its add. It then only follows recorded payments.
	Live bool
	// Payments in blocks up to Since are historic, and those below FromHeight are not recorded.
	Since, FromHeight uint32
	CreditHistory     bool
	// Wallet is 0 unless one derives the key.
	Wallet        ID
	Branch, Index uint32
}

// Watches returns every ledger's with the fingerprints, in one query.
func (s *Store) Watches(ctx context.Context, fingerprints []record.Fingerprint) (map[Key][]Watch, error) {
	type keyed struct {
		key []byte
		Watch
	}
	if len(fingerprints) == 0 {
		return nil, nil
	}
	// The limit keeps either planner from starting with any other table.
	rows, err := collect(ctx, s.direct(), func(r *sql.Rows, w *keyed) error {
		l := &w.Ledger
		return r.Scan(&w.key, &l.ID, &l.Tenant, &l.Ledger, &l.Confirmations, &l.MinCredit, &w.Label,
			&w.Live, &w.Since, &w.FromHeight, &w.CreditHistory, &w.Wallet, &w.Branch, &w.Index)
	}, `SELECT w.key, l.id, l.tenant, l.name, l.confirmations, l.min_credit, `+labelOfWatch+`,
			removed_at IS NULL AND since IS NOT NULL, coalesce(since, 0), CASE WHEN from_height <= since THEN from_height ELSE coalesce(since + 1, 0) END,
			credit_history, coalesce(wallet_id, 0), coalesce(branch, 0), coalesce(derivation, 0)
		FROM (SELECT *, (SELECT since FROM adds WHERE id = add_id) AS since FROM watches WHERE fingerprint = ANY($1) LIMIT 9223372036854775807) w
			JOIN ledgers l ON l.id = w.ledger_id
		WHERE l.name IS NOT NULL`, slices.Compact(slices.Sorted(slices.Values(numbers(fingerprints)))))
	watches := make(map[Key][]Watch, len(rows))
	for _, w := range rows {
		watches[Key(w.key)] = append(watches[Key(w.key)], w.Watch)
	}
	return watches, err
}
