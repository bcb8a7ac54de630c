package api

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/satcast/satcast/internal/ledger"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	// maxWait leaves a long poll time to be answered within a call's.
	maxWait = 100 * time.Second
	// heartbeat is the longest silence of a stream.
	heartbeat = 10 * time.Second
	// streamBatch bounds what a stream's client can leave unread.
	streamBatch = 200
)

// feedRequest is for a ledger's feed or a tenant's.
type feedRequest interface {
	paged
	GetAfter() uint64
	GetAfterId() string
	GetWait() uint32
}

// reader is one call's place in a feed.
type reader struct {
	server ledgersServer
	name   ledger.Name // without a Ledger for the tenant's feed
	feed   ledger.Feed
	at     ledger.Place
	limit  int
}

func (s ledgersServer) openFeed(ctx context.Context, req feedRequest) (*reader, error) {
	page, err := pageOf(req)
	if err != nil {
		return nil, err
	}
	r := &reader{server: s, at: ledger.Place{Seq: req.GetAfter(), ID: req.GetAfterId()}, limit: page.Limit}
	if page.Token != "" {
		if r.at, err = parsePlace("page", page.Token); err != nil {
			return nil, err
		}
	}
	if r.at.Seq == 0 && r.at.ID != "" {
		return nil, invalid("after_id needs after, which is the same event's seq")
	}
	switch named, ok := req.(*satcastv1.EventsRequest); {
	case ok:
		r.name, r.feed, err = s.visit(ctx, named.Name)
	case callerOf(ctx).Subject != "":
		err = errOtherLedger
	default:
		r.name.Tenant = callerOf(ctx).Tenant
		r.feed.Tenant = r.name.Tenant
	}
	return r, err
}

// formatPlace gives an SSE id, or a next_page.
func formatPlace(seq uint64, id string) string {
	return strings.TrimSuffix(fmt.Sprint(seq, ":", id), ":")
}

func parsePlace(what, text string) (ledger.Place, error) {
	digits, id, _ := strings.Cut(text, ":")
	seq, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return ledger.Place{}, invalid("%s must be an event's SEQ:ID", what)
	}
	return ledger.Place{Seq: seq, ID: id}, nil
}

// read moves on by up to a page.
func (r *reader) read(ctx context.Context) (*satcastv1.EventsResponse, error) {
	var found ledger.Events
	s := r.server
	err := s.db.run(ctx, func(ctx context.Context, store *ledger.Store) error {
		query := func(ctx context.Context) (err error) {
			found, err = store.Events(ctx, r.feed, r.at.Seq, r.at.ID, r.limit)
			return err
		}
		return s.woken.wait(ctx, func(ctx context.Context) error {
			return s.readers.do(ctx, r.name, func() error { return s.woken.ask(ctx, query) })
		})
	})
	if err != nil {
		return nil, err
	}
	r.at = found.End
	reply := r.empty()
	if reply.Events = found.Events; r.at.Seq < found.Newest {
		reply.NextPage = formatPlace(r.at.Seq, r.at.ID)
	}
	return reply, nil
}

func (r *reader) empty() *satcastv1.EventsResponse {
	return &satcastv1.EventsResponse{Seq: r.at.Seq, Id: r.at.ID}
}

// subscribe comes before the first read, so that no commit falls between that and the wait.
func (r *reader) subscribe() (changed <-chan struct{}, stop func()) {
	if store := r.server.db.store; store != nil {
		return store.Subscribe(r.feed.Topic())
	}
	return nil, func() {} // the read will say what is wrong
}

// await returns the next events, or none once it has waited that long. It asks the database only when that has news.
func (r *reader) await(ctx context.Context, changed <-chan struct{}, wait time.Duration) (*satcastv1.EventsResponse, error) {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-timer.C:
			return r.empty(), nil
		case <-changed:
		}
		if reply, err := r.read(ctx); err != nil || len(reply.Events) > 0 {
			return reply, err
		}
	}
}

func (s ledgersServer) poll(ctx context.Context, req feedRequest) (*satcastv1.EventsResponse, error) {
	r, err := s.openFeed(ctx, req)
	if err != nil {
		return nil, err
	}
	changed, stop := r.subscribe()
	defer stop()
	reply, err := r.read(ctx)
	if err != nil || len(reply.Events) > 0 || req.GetWait() == 0 {
		return reply, err
	}
	if err := callOf(ctx).park(); err != nil {
		return nil, err
	}
	return r.await(ctx, changed, min(time.Duration(req.GetWait())*time.Second, maxWait))
}

func (s ledgersServer) follow(req feedRequest, out grpc.ServerStreamingServer[satcastv1.EventsResponse]) error {
	ctx := out.Context()
	r, err := s.openFeed(ctx, req)
	if err != nil {
		return err
	}
	r.limit = min(r.limit, streamBatch)
	changed, stop := r.subscribe()
	defer stop()
	reply, err := r.read(ctx)
	if err == nil {
		err = callOf(ctx).park()
	}
	for visited := time.Now(); err == nil; {
		more := reply.NextPage != ""
		if err := out.Send(reply); err != nil {
			return err
		}
		if r.name.Ledger != "" && time.Since(visited) > ledger.ReadGrain {
			if _, _, err := s.visit(ctx, r.name.Ledger); err != nil {
				return err
			}
			visited = time.Now()
		}
		if more {
			reply, err = r.read(ctx)
		} else {
			reply, err = r.await(ctx, changed, heartbeat)
		}
	}
	return err
}

func (s ledgersServer) Events(ctx context.Context, req *satcastv1.EventsRequest) (*satcastv1.EventsResponse, error) {
	return s.poll(ctx, req)
}

func (s ledgersServer) TenantEvents(ctx context.Context, req *satcastv1.TenantEventsRequest) (*satcastv1.EventsResponse, error) {
	return s.poll(ctx, req)
}

func (s ledgersServer) FollowEvents(req *satcastv1.EventsRequest, out grpc.ServerStreamingServer[satcastv1.EventsResponse]) error {
	return s.follow(req, out)
}

func (s ledgersServer) FollowTenantEvents(req *satcastv1.TenantEventsRequest, out grpc.ServerStreamingServer[satcastv1.EventsResponse]) error {
	return s.follow(req, out)
}
