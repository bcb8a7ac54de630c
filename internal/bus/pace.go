package bus

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// paceDelay is the round trip up to which replies may fill a link. The log waits no longer behind them.
	paceDelay = 400 * time.Millisecond
	// A connection may always have minParts on their way, and never more than maxParts.
	minParts, maxParts = 2, 32
)

// pace bounds the parts of replies that one connection has asked for and not yet received.
//
// The server sends all that it has for a link in order, so the log, pings and leases wait behind
// those parts. The bound is therefore what the link has lately carried in paceDelay. Connections
// that share a link see the same delay, and so keep its queue short without knowing of each other.
type pace struct {
	mu      sync.Mutex
	extra   int // the bound, less minParts
	flying  int
	landed  time.Time       // when a part last came
	waiting []chan struct{} // in order of arrival; at most one for each call
}

// flight is a part that is on its way.
type flight struct {
	asked  time.Time
	queued int // it, and the parts ahead of it
}

// try starts a flight if there is room and nobody is waiting for that.
func (p *pace) try() (f flight, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) > 0 || p.flying >= minParts+p.extra {
		return f, false
	}
	if p.flying == 0 && time.Since(p.landed) > paceDelay {
		p.extra = 0 // others may have filled the link meanwhile
	}
	p.flying++
	return flight{time.Now(), p.flying}, true
}

// start waits its turn for a flight. The caller must have no other, or it could wait for itself.
func (p *pace) start(ctx context.Context) (flight, error) {
	if f, ok := p.try(); ok {
		return f, nil
	}
	given := make(chan struct{})
	p.mu.Lock()
	p.waiting = append(p.waiting, given)
	p.give()
	p.mu.Unlock()
	select {
	case <-given:
	case <-ctx.Done():
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiting, given); i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
		return flight{}, context.Cause(ctx)
	}
	return flight{time.Now(), p.flying}, nil
}

// land ends a flight whose part has come.
func (p *pace) land(f flight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.landed = time.Now()
	took := max(p.landed.Sub(f.asked), 1)
	// A short queue says little of a long one, so the bound at most doubles in a round trip.
	fits := min(int(paceDelay*time.Duration(f.queued)/took), 2*f.queued, maxParts)
	if extra := max(fits-minParts, 0); took > paceDelay {
		p.extra = min(p.extra, extra)
	} else {
		p.extra = max(p.extra, extra)
	}
	p.flying--
	p.give()
}

// abandon ends flights whose parts are no longer wanted.
func (p *pace) abandon(flights int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flying -= flights
	p.give()
}

// give hands out the room that there is. The caller holds mu.
func (p *pace) give() {
	for ; len(p.waiting) > 0 && p.flying < minParts+p.extra; p.flying++ {
		close(p.waiting[0])
		p.waiting = slices.Delete(p.waiting, 0, 1)
	}
}
