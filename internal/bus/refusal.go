package bus

import (
	"sync"
	"time"
)

// refusalLife outlasts the time between two attempts of anything that retries on the bus.
const refusalLife = 2 * leafTimeout

// refusal is why the last attempt to work with a peer failed, although the peer was there.
type refusal struct {
	mu    sync.Mutex
	cause error
	at    time.Time
}

func (r *refusal) note(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cause, r.at = cause, time.Now()
}

// recent returns nil once attempts no longer reach the peer.
func (r *refusal) recent() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.at) > refusalLife {
		return nil
	}
	return r.cause
}
