package tenant

import "github.com/satcast/satcast/internal/token"

// Identity is who has a session, as an operator may see it.
type Identity struct {
	Tenant string
	// Subject is empty unless the token is signed. Without a token file the others are empty too.
	Subject, TokenID string
	// AdmittedBy is the key of the token's entry that admits it.
	AdmittedBy string
}

// Identity follows the token file and Renew.
func (s *Session) Identity() Identity {
	if s.credential.ID == "" {
		return Identity{Tenant: SoleTenant}
	}
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	entry := s.entry.Load()
	return Identity{entry.Tenant, s.credential.Subject, s.credential.ID, entry.Admitting(s.latest)}
}

// Tenant is Identity's, and takes no lock.
func (s *Session) Tenant() string { return s.entry.Load().Tenant }

// entries returns the token file's, or the one that stands for everybody.
func (r *Registry) entries() []*token.Entry {
	if table := r.table.Load(); table != nil {
		return table.Entries
	}
	return []*token.Entry{everybody}
}

// everybody admits streams while there is no token file.
var everybody = &token.Entry{Tenant: SoleTenant, Capabilities: []token.Capability{token.Subscribe, token.Watch, token.ReadStatus}}
