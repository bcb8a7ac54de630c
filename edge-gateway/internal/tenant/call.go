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

var errAdminClosed = fmt.Errorf("%w: this gateway may be reached from other machines, so administration needs --authfile and a token with %s",
	ErrPermissionDenied, token.Admin)

// RateError is an ErrRateLimited that says how long it is until there is a rate token.
type RateError struct{ RetryAfter time.Duration }

func (RateError) Error() string { return ErrRateLimited.Error() }
func (RateError) Unwrap() error { return ErrRateLimited }

// SoleTenant owns the ledgers of a gateway that has no token file.
const SoleTenant = "default"

// Caller is who makes a call.
type Caller struct {
	// Tenant owns what the call stores. Subject is empty unless the token is signed.
	Tenant, Subject string
	// The most scripts that the tenant's ledgers, and the subject's, may store. Nil is unlimited.
	StoredQuota, SubjectStoredQuota *uint64

	credential token.Credential // Zero without a token file.
	need       token.Capability
}

// Owner says whose share of the gateway the call uses.
func (c Caller) Owner() limit.Owner { return limit.Owner{Tenant: c.credential.ID, Subject: c.Subject} }

// Authorize is Admit for one call of the request API, which is too short to need a session. It spends a
// rate token from the same buckets.
func (r *Registry) Authorize(ctx context.Context, text string, need token.Capability) (none Caller, _ error) {
	table := r.table.Load()
	if table == nil && need == token.Admin && !r.openAdmin {
		return none, errAdminClosed
	} else if table == nil {
		return Caller{Tenant: SoleTenant}, nil
	}
	credential, entry, err := r.authenticate(ctx, table, text, need)
	if err != nil {
		return none, err
	}
	account := quota.Account{Token: credential.ID, Subject: credential.Subject}
	if wait := r.counter.Spend(ctx, account, limitsOf(entry)); wait > 0 {
		return none, r.refuse(credential, entry, RateError{wait})
	}
	return Caller{entry.Tenant, credential.Subject, entry.StoredQuota, entry.SubjectStoredQuota, credential, need}, nil
}

// Monitor is for a call that lasts. Until stop, it calls end as Admit does if the caller's token is revoked,
// expires, loses the call's capability, or is given to another tenant.
func (r *Registry) Monitor(c Caller, end func(error)) (stop func(), _ error) {
	if r.table.Load() == nil {
		return func() {}, nil
	}
	s := &Session{registry: r, end: end, credential: c.credential, latest: c.credential, need: c.need, tenant: c.Tenant}
	if err := r.enrol(s); err != nil {
		return nil, err
	}
	return s.Close, nil
}

func limitsOf(entry *token.Entry) quota.Limits {
	return quota.Limits{Token: quota.Limit(entry.Limits), Subject: quota.Limit(entry.SubjectLimits)}
}
