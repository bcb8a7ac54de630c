package ledger

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

var errOvertaken = refuse(ErrConflict, "the list's pages no longer fit together: start again from the first")

// Statement is a page of a ledger's payments.
type Statement struct {
	Listed[Recorded]
	// TenantSeq is where the tenant's feed was at AsOf.
	TenantSeq uint64
}

// statementMark is the moment of a statement's first page, and how far it has got.
type statementMark struct {
	Ledger    ID
	AsOf      Place
	TenantSeq uint64
	Tip       uint32
	Payment   int64
}

// Statement lists payments in the order of their first events. Every page is as of the first one's moment, so that a
// reader who goes on from AsOf with the feed neither misses a credit nor takes one twice. If that moment cannot be
// told any more, the error is an ErrConflict.
func (s *Store) Statement(ctx context.Context, f Feed, filter Filter, page Page) (st Statement, _ error) {
	var at statementMark
	if err := page.decode(&at); err != nil {
		return st, err
	}
	err := s.read(ctx, func(t *txn) (err error) {
		if page.Token == "" {
			at, err = t.beginStatement(ctx, f)
		} else if _, err = t.events(ctx, f, at.AsOf, 0); errors.Is(err, ErrGone) || err == nil && at.Ledger != f.Ledger {
			err = errOvertaken
		}
		if err != nil {
			return err
		}
		if st.Rows, err = t.recorded(ctx, filter, `TRUE`, f.Ledger, at.Payment, page); err != nil {
			return err
		}
		asOf := int64(at.AsOf.Seq)
		st.Rows = slices.DeleteFunc(st.Rows, func(p Recorded) bool { return p.first > asOf })
		return t.rewind(ctx, f.Ledger, st.Rows, asOf)
	})
	countConfirmations(st.Rows, at.Tip)
	st.AsOf, st.TenantSeq = at.AsOf, at.TenantSeq
	st.cut(page, func(last Recorded) any { at.Payment = last.first; return at })
	return st, err
}

func (t *txn) beginStatement(ctx context.Context, f Feed) (at statementMark, err error) {
	at.Ledger = f.Ledger
	if at.AsOf, err = t.newest(ctx, f); err != nil {
		return at, err
	}
	if at.TenantSeq, err = t.newestSeq(ctx, Feed{Tenant: f.Tenant}); err != nil {
		return at, err
	}
	err = t.row(ctx, `SELECT height FROM chain`).Scan(&at.Tip)
	return at, err
}

// rewind takes each payment that has changed since a seq back along its events, to the last one up to there.
func (t *txn) rewind(ctx context.Context, ledger ID, payments []Recorded, to int64) error {
	type link struct {
		seq, previous int64
		body          []byte
	}
	due := map[int64]*Recorded{} // by the event to read next
	for i := range payments {
		if payments[i].last > to {
			due[payments[i].last] = &payments[i]
		}
	}
	for len(due) > 0 {
		links, err := collect(ctx, t, func(r *sql.Rows, l *link) error { return r.Scan(&l.seq, &l.previous, &l.body) },
			`SELECT seq, previous_seq, body FROM events WHERE ledger_id = $1 AND seq = ANY($2)`, ledger, slices.Collect(maps.Keys(due)))
		if err != nil {
			return err
		} else if len(links) < len(due) {
			return errOvertaken
		}
		earlier := map[int64]*Recorded{}
		for _, l := range links {
			p := due[l.seq]
			if l.seq > to {
				earlier[l.previous] = p
				continue
			}
			p.LedgerPayment = &satcastv1.LedgerPayment{}
			if err := proto.Unmarshal(l.body, p.LedgerPayment); err != nil {
				return err
			}
			p.Id, p.Ledger, p.CreditSat = nil, nil, nil
		}
		due = earlier
	}
	return nil
}
