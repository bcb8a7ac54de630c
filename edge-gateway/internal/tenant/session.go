package tenant

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/quota"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/token"
)

// QuotaError reports that a Hold did not fit. Held is what the token or the subject, whichever
// has the Quota that refused, held on all gateways before the call.
type QuotaError = quota.ExceededError

var errClosed = errors.New("the session is closed")

// Session is one stream's standing. It is safe for concurrent use.
type Session struct {
	registry   *Registry
	end        func(error)
	credential token.Credential // Zero without a token file.
	need       token.Capability
	tenant     string // Empty unless it reads what a tenant has stored.
	entry      atomic.Pointer[token.Entry]
	claim      *quota.Claim // Nil without a name.
	ending     sync.Once

	// holding is held over a change of units, which may wait for Redis. It is taken before registry.mu.
	holding sync.Mutex
	closed  bool
	// units is written under both locks, since reloads read it under registry.mu.
	units uint64

	expiry expiry // Under registry.mu.
	// latest is credential, or the one that Renew has put in its place. It is under registry.mu.
	latest token.Credential
}

// Owner says whose share of the gateway the session uses.
func (s *Session) Owner() limit.Owner {
	return limit.Owner{Tenant: s.credential.ID, Subject: s.credential.Subject}
}

// CanWatch reports whether the token has stream:watch.
func (s *Session) CanWatch() bool { return s.entry.Load().Can(token.Watch) }

// CanReadStatus reports whether the token has rpc:read.
func (s *Session) CanReadStatus() bool { return s.entry.Load().Can(token.ReadStatus) }

// Spend takes one rate token and returns 0, or returns how long it is until there is one.
func (s *Session) Spend(ctx context.Context) (retryAfter time.Duration) {
	return s.registry.counter.Spend(ctx, s.account(), s.limits())
}

// Hold sets the total units that the session holds, all or nothing.
//
// Lowering always succeeds. Raising returns a *QuotaError if the units do not fit, ErrReplaced, or ctx's
// error; a token without stream:watch has a quota of 0. Raising can take seconds, when the units in
// its way belong to a gateway that may have died.
func (s *Session) Hold(ctx context.Context, units uint64) error {
	s.holding.Lock()
	defer s.holding.Unlock()
	return s.holdLocked(ctx, units)
}

func (s *Session) holdLocked(ctx context.Context, units uint64) error {
	counter := s.registry.counter
	switch {
	case units == s.units || s.credential.ID == "":
		return nil
	case units < s.units:
		counter.Release(ctx, s.account(), s.limits(), s.units-units)
	case s.closed:
		return errClosed
	case !s.CanWatch():
		return &QuotaError{Held: s.units}
	default:
		if err := counter.Acquire(ctx, s.account(), s.limits(), units-s.units); err != nil {
			return err
		}
	}
	s.setUnits(units)
	return nil
}

// setUnits also ends the session if a reload took stream:watch while its first units were being
// granted, when that reload saw none.
func (s *Session) setUnits(units uint64) {
	r := s.registry
	r.mu.Lock()
	s.units = units
	_, open := r.sessions[s]
	denied := open && units > 0 && !s.CanWatch()
	if denied {
		delete(r.sessions, s)
	}
	r.mu.Unlock()
	if denied {
		s.terminate(lacks(token.Watch))
	}
}

// Close returns the session's units and its name, once a Hold in progress is over. It may be called more than once.
func (s *Session) Close() {
	s.holding.Lock()
	defer s.holding.Unlock()
	s.closed = true
	s.registry.mu.Lock()
	delete(s.registry.sessions, s)
	s.registry.expiries.set(s, time.Time{})
	s.registry.mu.Unlock()
	_ = s.holdLocked(context.Background(), 0) // Lowering cannot fail.
	if s.claim != nil {
		s.registry.counter.Drop(s.claim)
	}
}

func (s *Session) account() quota.Account {
	return quota.Account{Token: s.credential.ID, Subject: s.credential.Subject, Claim: s.claim}
}

func (s *Session) limits() quota.Limits { return limitsOf(s.entry.Load()) }

// refreshLocked brings the session up to date with the table, or returns why it must end. An ended
// session keeps its last entry, so that its client sees the end and not a run of refused adds.
func (s *Session) refreshLocked(now time.Time) error {
	entry, err := s.registry.table.Load().Check(s.latest, now)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrUnauthenticated, err)
	case s.registry.isRevoked(s.latest, entry):
		return errSubjectRevoked
	case !entry.Can(s.need):
		return lacks(s.need)
	case s.tenant != "" && s.tenant != entry.Tenant:
		return fmt.Errorf("%w: the token is now another tenant's", ErrPermissionDenied)
	case !entry.Can(token.Watch) && s.units > 0:
		return lacks(token.Watch)
	}
	s.entry.Store(entry)
	s.registry.expiries.set(s, s.latest.Expires(entry))
	return nil
}

func (s *Session) terminate(cause error) {
	s.ending.Do(func() {
		s.registry.metrics.ended.WithLabelValues(reason(cause)).Inc()
		s.end(cause)
	})
}
