package stream

import (
	"context"
	"strings"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
)

// Bearer returns the token of an Authorization header, or "" if it has none.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Admit checks a token and returns a stream, which the caller must Close.
func (e *Engine) Admit(ctx context.Context, transport Transport, token string, name tenant.Name) (*Stream, error) {
	s := &Stream{engine: e, transport: transport}
	s.out, s.firehose = outbox{engine: e, life: &s.life}, firehose{out: &s.out}
	err := s.life.begin(ctx, e.cfg.Tenants, token, name)
	if err == nil {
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
	session *tenant.Session
	// ctx ends the work, and the first cause that end is given stands.
	ctx context.Context
	end context.CancelCauseFunc
	// over ends later, with the same cause, once the quota is back. A client that hears of the end may
	// add its watches on another gateway at once, so transports go by this one.
	over context.Context
}

func (l *life) begin(ctx context.Context, tenants *tenant.Registry, token string, name tenant.Name) (err error) {
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.over = l.ctx
	if l.session, err = tenants.Admit(ctx, token, name, l.end); err != nil {
		return err
	}
	var tell context.CancelCauseFunc
	l.over, tell = context.WithCancelCause(context.Background())
	context.AfterFunc(l.ctx, func() { // finish waits for it
		l.session.Close()
		tell(context.Cause(l.ctx))
	})
	return nil
}

// finish ends the work, if nothing else has, and waits until the quota is back.
func (l *life) finish(cause error) {
	l.end(cause)
	<-l.over.Done()
}

func (l *life) ended() bool { return l.ctx.Err() != nil }

// cause returns why the work has ended, or nil.
func (l *life) cause() error { return context.Cause(l.ctx) }
