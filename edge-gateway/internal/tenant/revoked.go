package tenant

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/internal/token"
)

// revokedPatience is how long a signed token waits for a gateway that has just started to read who is revoked.
const revokedPatience = 3 * time.Second

// ErrRevokedUnknown refuses a signed token for now. To admit it would undo every revocation at a restart.
var ErrRevokedUnknown = errors.New("the gateway has not reached the database, which says whose signed tokens are revoked")

var errSubjectRevoked = fmt.Errorf("%w: %w", ErrUnauthenticated, token.ErrSubjectRevoked)

// Subject is one of a tenant's, as its signed tokens name it.
type Subject struct{ Tenant, Name string }

// SetRevoked replaces the subjects that are revoked beside those of the token file, and ends their sessions.
// It takes the map over. Calls must not overlap.
func (r *Registry) SetRevoked(subjects map[Subject]bool) {
	if r.revoked.Swap(&subjects) == nil {
		close(r.revokedKnown)
	}
	r.review(func(yield func(*Session) bool) {
		for s := range r.sessions {
			if r.isRevoked(s.credential, s.entry.Load()) && !yield(s) {
				return
			}
		}
	}, time.Now())
}

// Signs reports whether the token file admits signed tokens of the tenant's.
func (r *Registry) Signs(tenant string) bool {
	for _, entry := range r.entries() {
		if entry.Tenant == tenant && entry.Signs() {
			return true
		}
	}
	return false
}

func (r *Registry) isRevoked(c token.Credential, entry *token.Entry) bool {
	subjects := r.revoked.Load()
	return subjects != nil && (*subjects)[Subject{entry.Tenant, c.Subject}]
}

func (r *Registry) awaitRevoked(ctx context.Context) error {
	if r.revoked.Load() != nil {
		return nil
	}
	select {
	case <-r.revokedKnown:
		return nil
	case <-time.After(revokedPatience):
		return ErrRevokedUnknown
	case <-ctx.Done():
		return ctx.Err()
	}
}
