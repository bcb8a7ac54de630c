package tenant

import (
	"sync"

	"github.com/satcast/satcast/internal/token"
)

// refusals counts by tenant. Only the token file can name one, which bounds the map.
type refusals struct {
	mu     sync.Mutex
	counts map[string]uint64
}

// Tally is how often a tenant has been refused since the gateway started.
type Tally struct {
	Tenant   string
	Refusals uint64
}

// CountRefusal is for a refusal that comes after Admit or Authorize, which count their own.
func (r *Registry) CountRefusal(tenant string) {
	r.refusals.mu.Lock()
	defer r.refusals.mu.Unlock()
	r.refusals.counts[tenant]++
}

// Tallies has each tenant of the token file once, in the file's order.
func (r *Registry) Tallies() (tallies []Tally) {
	seen := map[string]bool{}
	for _, entry := range r.entries() {
		if !seen[entry.Tenant] {
			seen[entry.Tenant], tallies = true, append(tallies, Tally{Tenant: entry.Tenant})
		}
	}
	r.refusals.mu.Lock()
	defer r.refusals.mu.Unlock()
	for i := range tallies {
		tallies[i].Refusals = r.refusals.counts[tallies[i].Tenant]
	}
	return tallies
}

// Refusal is an error of Admit's or Authorize's about a token that is genuine. It reads as its cause.
type Refusal struct {
	error
	Identity
}

func (r Refusal) Unwrap() error { return r.error }

func (r *Registry) refuse(c token.Credential, entry *token.Entry, cause error) error {
	r.CountRefusal(entry.Tenant)
	return Refusal{cause, Identity{entry.Tenant, c.Subject, c.ID, entry.Admitting(c)}}
}
