package tenant

import (
	"context"
	"errors"
	"time"
)

var errOtherOwner = errors.New("the token is of another tenant or subject than the stream's")

// Renew replaces the session's token with another of the same tenant and subject, whose expiry and
// revocation count from then on. It spends one rate token. An error leaves the old token in force, and
// never holds either.
func (s *Session) Renew(ctx context.Context, text string) error {
	r := s.registry
	table := r.table.Load()
	if table == nil {
		return nil // as at opening, any token will do
	}
	if s.Spend(ctx) > 0 {
		return ErrRateLimited
	}
	fresh, _, err := table.Authenticate(text, time.Now())
	if err != nil {
		return err
	}
	if fresh.ID != s.credential.ID || fresh.Subject != s.credential.Subject {
		return errOtherOwner
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if _, open := r.sessions[s]; !open {
		return errClosed
	}
	old := s.latest
	s.latest = fresh
	if err = s.refreshLocked(time.Now()); err != nil { // the file may have been reloaded meanwhile
		s.latest = old
	}
	return err
}
