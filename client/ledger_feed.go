package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// feedSilence is three of a feed's heartbeats.
const feedSilence = 30 * time.Second

// ErrFeedGone is wrapped by the error of a feed that cannot go on from a place: the next event is no longer kept, or the
// database was restored from a backup. List the [Ledger.Payments], set your credit for each to its Credited and for
// any other to zero, and go on from that list's AsOf.
var ErrFeedGone = errors.New("the feed cannot go on from there")

// FeedPlace is just after an event. Store it in the transaction that credits the event. The zero value is a feed's start.
type FeedPlace struct {
	Seq uint64 `json:"seq"`
	ID  string `json:"id"`
}

// LedgerEvent is a change in how a payment stands.
type LedgerEvent struct {
	FeedPlace
	Ledger string `json:"ledger"`
	// Credit is what to add to the label's account. It is negative if a reorg has undone a final payment.
	Credit int64 `json:"credit_sat"`
	LedgerPayment
}

// EventPage is a stretch of a feed.
type EventPage struct {
	Events []LedgerEvent
	// End is where the next stretch begins. More says that it is there already.
	End  FeedPlace
	More bool
}

// eventPageOf refuses events that do not follow a place, which would be credited twice or never.
func eventPageOf(m *api.EventsResponse, after FeedPlace) (*EventPage, error) {
	var hashes hashReader
	page := &EventPage{End: FeedPlace{m.Seq, m.Id}, More: m.NextPage != ""}
	for _, e := range m.Events {
		if after.Seq++; e.GetSeq() != after.Seq {
			return nil, fmt.Errorf("the server sent event %d in place of %d", e.GetSeq(), after.Seq)
		}
		page.Events = append(page.Events, LedgerEvent{FeedPlace{e.GetSeq(), e.GetId()}, e.GetLedger(), e.GetCreditSat(), hashes.ledgerPayment(e)})
	}
	if m.Seq != after.Seq {
		return nil, fmt.Errorf("the server's feed is at event %d, and not %d", m.Seq, after.Seq)
	}
	return page, hashes.err
}

// LedgerFeed is the events of one ledger, or of all of a tenant's. Each feed numbers them from 1. It is safe for concurrent use.
type LedgerFeed struct {
	client *Client
	ledger *Ledger // nil for the tenant's
}

// Feed returns the ledger's. It does not connect.
func (l *Ledger) Feed() LedgerFeed { return LedgerFeed{l.client, l} }

// TenantFeed returns that of all of the tenant's ledgers. A signed token cannot read it.
func (c *Client) TenantFeed() LedgerFeed { return LedgerFeed{client: c} }

// Newest returns the feed's end, for a reader that wants only what follows.
func (f LedgerFeed) Newest(ctx context.Context) (FeedPlace, error) {
	if f.ledger != nil {
		_, end, err := f.ledger.Balance(ctx, LedgerFilter{})
		return end, err
	}
	m, err := callLedgers(ctx, f.client, services.ListLedgers, &api.ListLedgersRequest{Limit: 1})
	return FeedPlace{m.GetSeq(), m.GetId()}, err
}

// Read returns up to 1,000 of the events after a place. If there is none, it waits that long for one, up to 100 s.
func (f LedgerFeed) Read(ctx context.Context, after FeedPlace, wait time.Duration) (*EventPage, error) {
	seconds := uint32(min(max(wait, 0), time.Hour).Round(time.Second) / time.Second)
	var m *api.EventsResponse
	var err error
	if f.ledger == nil {
		m, err = callLedgers(ctx, f.client, services.TenantEvents, &api.TenantEventsRequest{After: after.Seq, AfterId: after.ID, Wait: seconds})
	} else {
		m, err = callLedgers(ctx, f.client, services.Events, &api.EventsRequest{Name: f.ledger.name, After: after.Seq, AfterId: after.ID, Wait: seconds})
	}
	if err != nil {
		return nil, err
	}
	return eventPageOf(m, after)
}

// Follow yields each event after a place once, in order. It reconnects by itself, and ends only with an error, such as
// [ErrFeedGone] or [ErrNoLedger], or when the loop is left.
func (f LedgerFeed) Follow(ctx context.Context, after FeedPlace) iter.Seq2[LedgerEvent, error] {
	return func(yield func(LedgerEvent, error) bool) {
		cfg, line, at := &f.client.cfg, caller{client: f.client}, after
		defer line.hangUp()
		pace := redials{len(cfg.Servers), f.client.newBackoff()}
		for failures := 0; ; {
			opened := false
			err := line.attempt(ctx, func(ctx context.Context) error {
				return f.receive(ctx, line.services(), at, func(page *EventPage) bool {
					opened, at = true, page.End
					return !slices.ContainsFunc(page.Events, func(e LedgerEvent) bool { return !yield(e, nil) })
				})
			})
			if failures++; opened {
				failures = 0
			}
			if opened && cfg.FreshToken != nil && status.Code(err) == codes.Unauthenticated {
				err = passing{err}
			}
			switch cause, retry := errors.AsType[passing](err); {
			case err == nil:
				return
			case ctx.Err() != nil:
				err = ctx.Err()
			case !retry:
			case f.client.givesUp(failures):
				err = fmt.Errorf("%s: %w", cfg.Servers[line.server], cause.error)
			default:
				err = line.moveOn(ctx, "satcast stream interrupted", err, pace.wait(failures))
			}
			if err != nil {
				yield(LedgerEvent{}, markLedger(err))
				return
			}
		}
	}
}

var (
	errFeedSilent = status.Error(codes.Unavailable, "the feed has gone silent")
	errFeedEnded  = status.Error(codes.Unavailable, "the server ended the feed")
)

// receive reads one stream. It returns nil only if take reports false.
func (f LedgerFeed) receive(ctx context.Context, s services, after FeedPlace, take func(*EventPage) bool) (err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	patience := max(f.client.cfg.SilenceLimit, feedSilence)
	silence := time.AfterFunc(patience, func() { end(errFeedSilent) })
	defer silence.Stop()
	var stream grpc.ServerStreamingClient[api.EventsResponse]
	if f.ledger == nil {
		stream, err = s.FollowTenantEvents(ctx, &api.TenantEventsRequest{After: after.Seq, AfterId: after.ID})
	} else {
		stream, err = s.FollowEvents(ctx, &api.EventsRequest{Name: f.ledger.name, After: after.Seq, AfterId: after.ID})
	}
	for err == nil {
		var m *api.EventsResponse
		if m, err = stream.Recv(); err != nil {
			break
		}
		silence.Stop() // time in the caller's loop does not count
		page, err := eventPageOf(m, after)
		if err != nil || !take(page) {
			return err
		}
		after = page.End
		silence.Reset(patience)
	}
	if errors.Is(err, io.EOF) {
		return errFeedEnded
	}
	return cmp.Or(context.Cause(ctx), err)
}
