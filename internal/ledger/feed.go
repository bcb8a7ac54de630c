package ledger

import (
	"context"
	"database/sql"
	"errors"

	"google.golang.org/protobuf/proto"

	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// ErrGone is wrapped if a feed cannot go on from a place without a gap. Its reader must list the payments.
var ErrGone = errors.New("the feed cannot go on from there")

// Feed names the events of one ledger, or of all of a tenant's. Each feed numbers them from 1.
type Feed struct {
	Tenant string
	Ledger ID // 0 for the tenant's
}

// Topic is woken when the feed has new events, or its ledger has been deleted.
func (f Feed) Topic() Topic {
	if f.Ledger == 0 {
		return TenantTopic(f.Tenant)
	}
	return FeedTopic(f.Ledger)
}

// Place is just after an event of a feed. The zero value is the feed's start.
type Place struct {
	Seq uint64
	// ID is that event's, or empty if that is not known.
	ID string
}

// Events is a stretch of a feed.
type Events struct {
	// Events are oldest first, and each has its seq in this feed.
	Events []*satcastv1.LedgerPayment
	// End is where the next stretch begins.
	End Place
	// Newest is the seq of the feed's last event.
	Newest uint64
}

// Events returns up to limit of those that follow the event after, which must have afterID unless that is empty.
// It gives ErrGone, or ErrNoLedger once the feed's ledger is deleted.
//
// The event itself need not be kept any more, provided that all the later ones are. Otherwise every
// quiet ledger's reader, which has missed nothing, would be refused when its last event grew old.
func (s *Store) Events(ctx context.Context, f Feed, after uint64, afterID string, limit int) (e Events, _ error) {
	err := s.read(ctx, func(t *txn) (err error) {
		e, err = t.events(ctx, f, Place{after, afterID}, limit)
		return err
	})
	return e, err
}

// Newest returns the end of a feed.
func (s *Store) Newest(ctx context.Context, f Feed) (end Place, _ error) {
	err := s.read(ctx, func(t *txn) (err error) {
		end, err = t.newest(ctx, f)
		return err
	})
	return end, err
}

func (t *txn) events(ctx context.Context, f Feed, after Place, limit int) (e Events, err error) {
	const restored = "the database was restored from a backup, or the ledger was made anew"
	if e.Newest, err = t.newestSeq(ctx, f); err != nil {
		return e, err
	} else if after.Seq > e.Newest {
		return e, refuse(ErrGone, "after is %d, and the newest event is %d: %s", after.Seq, e.Newest, restored)
	}
	last := min(e.Newest, after.Seq+uint64(limit))
	found, err := t.eventsBetween(ctx, f, after.Seq, last)
	if err != nil {
		return e, err
	}
	if e.End.Seq = after.Seq; len(found) > 0 && found[0].GetSeq() == after.Seq {
		e.End.ID, found = found[0].GetId(), found[1:]
	} else if e.End.ID, err = t.expiredID(ctx, f, after.Seq); err != nil {
		return e, err
	}
	if last > after.Seq && (len(found) == 0 || found[0].GetSeq() != after.Seq+1) {
		return e, refuse(ErrGone, "event %d is no longer kept", after.Seq+1)
	}
	if after.ID != "" && after.ID != e.End.ID {
		return e, refuse(ErrGone, "after_id is not the id of event %d: %s", after.Seq, restored)
	}
	for _, event := range found {
		if event.GetSeq() != e.End.Seq+1 {
			break
		}
		e.Events, e.End = append(e.Events, event), Place{event.GetSeq(), event.GetId()}
	}
	return e, nil
}

func (t *txn) newest(ctx context.Context, f Feed) (end Place, err error) {
	if end.Seq, err = t.newestSeq(ctx, f); err != nil {
		return end, err
	}
	found, err := t.eventsBetween(ctx, f, end.Seq, end.Seq)
	if len(found) > 0 {
		end.ID = found[0].GetId()
	} else if err == nil {
		end.ID, err = t.expiredID(ctx, f, end.Seq)
	}
	return end, err
}

// expiredID is for the newest event that is no longer kept.
func (t *txn) expiredID(ctx context.Context, f Feed, seq uint64) (id string, err error) {
	switch {
	case seq == 0:
	case f.Ledger == 0:
		err = t.row(ctx, `SELECT expired_id FROM tenant_totals WHERE tenant = $1`, f.Tenant).Scan(&id)
	default:
		err = t.row(ctx, `SELECT expired_id FROM ledger_totals WHERE ledger_id = $1`, f.Ledger).Scan(&id)
	}
	return id, err
}

func (t *txn) newestSeq(ctx context.Context, f Feed) (seq uint64, err error) {
	if f.Ledger == 0 {
		err = t.row(ctx, `SELECT coalesce((SELECT seq FROM tenant_totals WHERE tenant = $1), 0)`, f.Tenant).Scan(&seq)
	} else {
		err = t.row(ctx, `SELECT coalesce((SELECT seq FROM ledger_totals WHERE ledger_id = $1), 0) FROM ledgers WHERE id = $1 AND name IS NOT NULL`, f.Ledger).Scan(&seq)
	}
	return seq, orNoLedger(err)
}

// eventsBetween includes both ends.
func (t *txn) eventsBetween(ctx context.Context, f Feed, first, last uint64) ([]*satcastv1.LedgerPayment, error) {
	query, owner := `SELECT seq, body FROM events WHERE ledger_id = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`, any(f.Ledger)
	if f.Ledger == 0 {
		query, owner = `SELECT tenant_seq, body FROM events WHERE tenant = $1 AND tenant_seq BETWEEN $2 AND $3 ORDER BY tenant_seq`, f.Tenant
	}
	return collect(ctx, t, func(r *sql.Rows, event **satcastv1.LedgerPayment) error {
		var seq uint64
		var body []byte
		if err := r.Scan(&seq, &body); err != nil {
			return err
		}
		*event = &satcastv1.LedgerPayment{Seq: &seq}
		return proto.UnmarshalOptions{Merge: true}.Unmarshal(body, *event)
	}, query, owner, int64(first), int64(last))
}

// FeedOf returns a ledger's, or ErrNoLedger. A ledger that is deleted and made again has another.
func (s *Store) FeedOf(ctx context.Context, name Name) (Feed, error) {
	f := Feed{Tenant: name.Tenant}
	err := s.direct().row(ctx, `SELECT id FROM ledgers WHERE tenant = $1 AND name = $2`, name.Tenant, name.Ledger).Scan(&f.Ledger)
	return f, orNoLedger(err)
}
