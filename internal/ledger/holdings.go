package ledger

import (
	"context"
	"database/sql"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// Item is one that a ledger watches.
type Item struct {
	Given
	id int64
}

// maxPageText bounds a page of items, since one descriptor can be very long.
const maxPageText = 1 << 20

// Items returns a page of a ledger's, in the order in which they were added.
func (s *Store) Items(ctx context.Context, f Feed, page Page) (l Listed[Item], _ error) {
	var after struct{ Item int64 }
	if err := page.decode(&after); err != nil {
		return l, err
	}
	err := s.read(ctx, func(t *txn) (err error) {
		if l.AsOf, err = t.newest(ctx, f); err != nil {
			return err
		}
		// It ends with the second row that is over the bound, so that a page has one row and knows of the next.
		l.Rows, err = collect(ctx, t, func(r *sql.Rows, i *Item) error { return r.Scan(&i.id, &i.Item, &i.Label) }, `
			SELECT id, item, label FROM (
				SELECT id, item, label, sum(length(item)) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) AS earlier
				FROM (SELECT id, item, label FROM items WHERE ledger_id = $1 AND id > $2 ORDER BY id LIMIT $3) listed
			) summed WHERE coalesce(earlier, 0) < $4 ORDER BY id`, f.Ledger, after.Item, page.Limit+1, maxPageText)
		return err
	})
	size := 0
	for i, item := range l.Rows {
		if size += len(item.Item); size >= maxPageText {
			page.Limit = min(page.Limit, i+1)
		}
	}
	l.cut(page, func(last Item) any { after.Item = last.id; return after })
	return l, err
}

// Filter picks the payments of one label, or else of one script. The zero value picks all.
type Filter struct {
	Label  *string
	Script []byte
}

// held is the condition of the indexes of receipts that are in a balance.
const held = `(utxo OR confirmed <> 0)`

// query selects from the filter's payments that meet a condition and come after a seq, oldest first.
//
// It writes a range and an order where equality would do, because then only the index that is meant for it fits. A
// planner that has seen one label own most of a table would otherwise go through the whole ledger for every other.
func (f Filter) query(columns, condition string, ledger ID, after, limit int64) (string, []any) {
	query, args := `SELECT `+columns+` FROM payments WHERE ledger_id = $1 AND `+condition, []any{ledger, after, limit}
	switch {
	case f.Label != nil:
		return query + ` AND (label, seq) > ($4, $2) AND label <= $4 ORDER BY label, seq LIMIT $3`, append(args, *f.Label)
	case f.Script != nil:
		return query + ` AND (fingerprint, seq) > ($4, $2) AND fingerprint <= $4 AND script = $5 ORDER BY fingerprint, seq LIMIT $3`,
			append(args, int64(ScriptKey(chain.HashScript(f.Script)).Fingerprint()), f.Script)
	}
	return query + ` AND seq > $2 ORDER BY seq LIMIT $3`, args
}

// Balance returns a ledger's from its totals. That of a label or a script is summed over its coins.
func (s *Store) Balance(ctx context.Context, f Feed, filter Filter) (b Balance, asOf Place, _ error) {
	const parts = `confirmed, pending, immature`
	from, args := `SELECT `+parts+` FROM ledger_totals WHERE ledger_id = $1`, []any{f.Ledger}
	if filter.Label != nil || filter.Script != nil {
		from, args = filter.query(parts, held, f.Ledger, 0, math.MaxInt64)
	}
	err := s.read(ctx, func(t *txn) (err error) {
		if asOf, err = t.newest(ctx, f); err != nil {
			return err
		}
		return t.row(ctx, `SELECT coalesce(sum(confirmed), 0), coalesce(sum(pending), 0), coalesce(sum(immature), 0) FROM (`+from+`) parts`, args...).
			Scan(&b.Confirmed, &b.Pending, &b.Immature)
	})
	return b, asOf, err
}

// Recorded is a payment in a list.
type Recorded struct {
	*satcastv1.LedgerPayment
	Script []byte
	// first and last are the seqs of its events.
	first, last int64
}

func (t *txn) recorded(ctx context.Context, filter Filter, condition string, ledger ID, after int64, page Page) ([]Recorded, error) {
	query, args := filter.query(`seq, last_seq, script, body`, condition, ledger, after, int64(page.Limit)+1)
	return collect(ctx, t, func(r *sql.Rows, p *Recorded) error {
		var body []byte
		if err := r.Scan(&p.first, &p.last, &p.Script, &body); err != nil {
			return err
		}
		p.LedgerPayment = &satcastv1.LedgerPayment{}
		return proto.Unmarshal(body, p.LedgerPayment)
	}, query, args...)
}

// countConfirmations is needed because a final payment is not written again as blocks come.
func countConfirmations(payments []Recorded, tip uint32) {
	for _, p := range payments {
		if p.Height != nil && *p.Height <= tip {
			p.Confirmations = tip - *p.Height + 1
		}
	}
}

// Utxos returns a page of the receipts whose coins nothing spends, oldest first. Each page is as of its own moment.
func (s *Store) Utxos(ctx context.Context, f Feed, filter Filter, page Page) (l Listed[Recorded], _ error) {
	var after struct{ Coin int64 }
	if err := page.decode(&after); err != nil {
		return l, err
	}
	err := s.read(ctx, func(t *txn) (err error) {
		var tip uint32
		if l.AsOf, err = t.newest(ctx, f); err != nil {
			return err
		}
		if err := t.row(ctx, `SELECT height FROM chain`).Scan(&tip); err != nil {
			return err
		}
		l.Rows, err = t.recorded(ctx, filter, held+` AND utxo`, f.Ledger, after.Coin, page)
		countConfirmations(l.Rows, tip)
		return err
	})
	l.cut(page, func(last Recorded) any { after.Coin = last.first; return after })
	return l, err
}
