package stream

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/schedule"
)

// Bearer returns the token of an Authorization header, or "" if it has none.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Admit checks a token and returns a stream, which the caller must Close. The address is the client's.
func (e *Engine) Admit(ctx context.Context, transport Transport, address, token string, name tenant.Name) (*Stream, error) {
	s := &Stream{engine: e, transport: transport, life: life{id: ID(rand.Uint64()), address: address, opened: time.Now()}}
	s.out, s.firehose = outbox{engine: e, life: &s.life, stream: s}, firehose{out: &s.out}
	err := s.life.begin(ctx, e.cfg.Tenants, token, name, s.noteEnd)
	if err != nil {
		e.logRefusal(Info{ID: s.life.id, Transport: transport, Address: address}, err)
		err = cmp.Or(e.caps.streams[transport].Check(), err) // as in satd, the cap comes first
	} else if err = s.life.takeShare(e, transport); err == nil {
		err = e.streams.join(s)
	}
	if err != nil {
		s.life.finish(err)
		e.metrics.countRefusal(err)
		return nil, err
	}
	return s, nil
}

// life is a stream's time, from the check of its token to the return of its quota.
type life struct {
	id      ID
	address string
	opened  time.Time

	session *tenant.Session
	// ctx ends the work, and the first cause that end is given stands.
	ctx context.Context
	end context.CancelCauseFunc
	// over ends later, with the same cause, once the quota is back. A client that hears of the end may
	// add its watches on another gateway at once, so transports go by this one.
	over context.Context
	// noted is closed between the two, once the end has been recorded.
	noted chan struct{}

	// The stream's share of the gateway, once its owner is known.
	client *schedule.Client
	memory *limit.Account
	places [2]*limit.Place
}

func (l *life) begin(ctx context.Context, tenants *tenant.Registry, token string, name tenant.Name, note func(error)) (err error) {
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.over = l.ctx
	if l.session, err = tenants.Admit(ctx, token, name, l.end); err != nil {
		return err
	}
	var tell context.CancelCauseFunc
	l.over, tell = context.WithCancelCause(context.Background())
	work := l.ctx
	l.noted = make(chan struct{})
	context.AfterFunc(work, func() { // finish waits for it
		note(context.Cause(work))
		close(l.noted)
		l.session.Close()
		tell(context.Cause(work))
	})
	return nil
}

func (l *life) takeShare(e *Engine, transport Transport) (err error) {
	owner := l.session.Owner()
	l.client, l.memory = e.cfg.Scheduler.Join(owner), e.caps.memory.Open(owner)
	l.ctx = l.client.Context(l.ctx)
	if err := l.memory.Keep(streamBytes); err != nil {
		return err
	}
	for i, places := range []*limit.Places{e.caps.streams[transport], e.caps.files} {
		if l.places[i], err = places.Take(owner, l.end); err != nil {
			return err
		}
	}
	return nil
}

// finish ends the work, if nothing else has, waits until the quota is back, and gives up the share.
func (l *life) finish(cause error) {
	l.end(cause)
	<-l.over.Done()
	if l.client != nil {
		l.places[0].Release()
		l.places[1].Release()
		l.memory.Close()
		l.client.Close()
	}
}

func (l *life) ended() bool { return l.ctx.Err() != nil }

// cause returns why the work has ended, or nil.
func (l *life) cause() error { return context.Cause(l.ctx) }
