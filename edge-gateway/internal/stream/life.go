package stream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/schedule"
)

// life is a stream's time, from the check of its token to the return of its quota.
type life struct {
	id      ID
	address string
	opened  time.Time

	session *tenant.Session
	// ctx ends the work, and the first cause that end is given stands.
	ctx    context.Context
	cancel context.CancelCauseFunc
	ending trigger
	// over ends later, with the same cause, once the quota is back. A client that hears of the end may
	// add its watches on another gateway at once, so transports go by this one.
	over   context.Context
	isOver trigger
	// noted is done between the two, once the end has been recorded.
	noted sync.WaitGroup

	// The stream's share of the gateway, once its owner is known.
	client *schedule.Client
	memory *limit.Account
	places [2]*limit.Place
}

func (l *life) begin(ctx context.Context, tenants *tenant.Registry, token string, name tenant.Name, note func(error)) (err error) {
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	l.over = l.ctx
	if l.session, err = tenants.Admit(ctx, token, name, l.end); err != nil {
		return err
	}
	var tell context.CancelCauseFunc
	l.over, tell = context.WithCancelCause(context.Background())
	work := l.ctx
	if ctx.Done() != nil {
		context.AfterFunc(work, l.ending.fire)
	}
	l.noted.Add(1)
	l.ending.then(func() { // finish waits for it
		note(context.Cause(work))
		l.noted.Done()
		l.session.Close()
		tell(context.Cause(work))
		l.isOver.fire()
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

func (l *life) end(cause error) {
	l.cancel(cause)
	l.ending.fire()
}

func (l *life) ended() bool { return l.ending.fired.Load() }

// cause returns why the work has ended, or nil.
func (l *life) cause() error { return context.Cause(l.ctx) }

// trigger does for one function what context.AfterFunc does. That would add a third to an idle stream's memory.
type trigger struct {
	fired atomic.Bool
	mu    sync.Mutex
	next  func()
}

// then has f run in a goroutine of its own, once the trigger has fired.
func (t *trigger) then(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next = f; t.fired.Load() {
		go f()
	}
}

func (t *trigger) fire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.fired.Swap(true) && t.next != nil {
		go t.next()
	}
}
