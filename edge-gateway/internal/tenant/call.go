package tenant

import (
	"context"
	"fmt"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/quota"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/token"
)

// AnyToken is the capability of a call that needs none.
const AnyToken token.Capability = ""

// RateError is an ErrRateLimited that says how long it is until there is a rate token.
type RateError struct{ RetryAfter time.Duration }

func (RateError) Error() string { return ErrRateLimited.Error() }
func (RateError) Unwrap() error { return ErrRateLimited }

// Authorize is Admit for one call of the request API, which is too short to need a session. It spends a
// rate token from the same buckets.
func (r *Registry) Authorize(ctx context.Context, text string, need token.Capability) (none limit.Owner, _ error) {
	table := r.table.Load()
	if table == nil {
		return none, nil
	}
	credential, entry, err := table.Authenticate(text, time.Now())
	if err != nil {
		return none, fmt.Errorf("%w: %w", ErrUnauthenticated, err)
	}
	if need != AnyToken && !entry.Can(need) {
		return none, lacks(need)
	}
	account := quota.Account{Token: credential.ID, Subject: credential.Subject}
	if wait := r.counter.Spend(ctx, account, limitsOf(entry)); wait > 0 {
		return none, RateError{wait}
	}
	return limit.Owner{Tenant: credential.ID, Subject: credential.Subject}, nil
}

func limitsOf(entry *token.Entry) quota.Limits {
	return quota.Limits{Token: quota.Limit(entry.Limits), Subject: quota.Limit(entry.SubjectLimits)}
}
