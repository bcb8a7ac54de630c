// Package tenant decides who may open a stream and what the stream may then do.
//
// It joins the token file to the quota counts, and keeps open sessions in step with the file: a
// changed limit applies at once, and a revoked or expired token's sessions are ended.
package tenant

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/edge-gateway/internal/quota"
	"github.com/satcast/satcast/internal/reload"
	"github.com/satcast/satcast/internal/token"
	"github.com/satcast/satcast/internal/wake"
)

// checkEvery is how often the token file is looked at and sessions are checked for expiry.
const checkEvery = 500 * time.Millisecond

// The reasons for which a session is refused or ended. Errors that wrap them add a cause that is
// fit to show to the client.
var (
	ErrUnauthenticated  = errors.New("unauthenticated")
	ErrPermissionDenied = errors.New("permission denied")
	ErrRateLimited      = errors.New("rate limit exceeded")
)

// Config configures a Registry.
type Config struct {
	AuthFile string                // Empty admits everyone, with no limits.
	RedisURL string                // Empty counts in this gateway alone.
	RedisTLS quota.TLSFiles        // For a URL that asks for TLS.
	Log      *slog.Logger          // Nil discards.
	Metrics  prometheus.Registerer // Nil registers nothing.
	// StoresRevoked says that SetRevoked will be called. No signed token is admitted before that.
	StoresRevoked bool
	// OpenAdmin gives everyone the capability admin too, if there is no AuthFile.
	OpenAdmin bool
}

// Registry admits sessions. It is safe for concurrent use.
type Registry struct {
	log       *slog.Logger
	metrics   *metrics
	counter   *quota.Counter
	path      string
	openAdmin bool
	refusals  refusals

	poller  *reload.Poller // Its lock is taken before mu.
	fileBad atomic.Bool    // The last reload failed.

	// table is nil without a token file. A reload replaces it before it reviews the sessions, and
	// a session is checked against it as it joins them, so none misses a reload.
	table atomic.Pointer[token.Table]
	// revoked is replaced in the same way. It is nil until revokedKnown is closed.
	revoked      atomic.Pointer[map[Subject]bool]
	revokedKnown chan struct{}

	mu       sync.Mutex
	sessions map[*Session]struct{} // Those with a token, until they are ended or closed.
	expiries expiries
}

// Open loads the token file. A bad file or Redis URL is an error; an unreachable Redis is not.
func Open(cfg Config) (*Registry, error) {
	r := &Registry{
		log: cfg.Log, path: cfg.AuthFile, openAdmin: cfg.OpenAdmin, sessions: map[*Session]struct{}{},
		refusals: refusals{counts: map[string]uint64{}}, revokedKnown: make(chan struct{}),
	}
	if !cfg.StoresRevoked {
		r.SetRevoked(nil)
	}
	if r.log == nil {
		r.log = slog.New(slog.DiscardHandler)
	}
	if r.path != "" {
		r.poller = r.newPoller()
		if err := r.load(r.poller.First()[0]); err != nil {
			return nil, fmt.Errorf("token file %s: %w", r.path, err)
		}
	}
	var err error
	if r.counter, err = quota.New(quota.Config{RedisURL: cfg.RedisURL, RedisTLS: cfg.RedisTLS, Log: r.log, Metrics: cfg.Metrics}); err != nil {
		return nil, err
	}
	r.metrics = newMetrics(cfg.Metrics)
	return r, nil
}

// Run reloads the token file when it changes, ends expired sessions and renews the lease in Redis.
// When ctx ends it gives up the lease, closes Redis and returns nil.
func (r *Registry) Run(ctx context.Context) error {
	var counting sync.WaitGroup
	defer counting.Wait()
	counting.Go(func() { r.counter.Run(ctx) })
	if r.path == "" {
		return nil
	}

	wake.Every(ctx, checkEvery, func() {
		r.poller.Poll()
		r.endExpired()
	})
	return nil
}

// Admit authenticates a token, checks that it may subscribe, and spends one rate token. Only then does
// it take the name, if there is one. Its errors wrap one of the package's sentinels and never hold the
// token. The caller must Close the session.
//
// end is called at most once, from any goroutine, if the session must not go on: with
// ErrUnauthenticated when the token is revoked or expires, with ErrPermissionDenied when it loses
// stream:subscribe, or loses stream:watch while holding units, and with ErrReplaced when another
// session takes its name. It must not block.
func (r *Registry) Admit(ctx context.Context, text string, name Name, end func(error)) (*Session, error) {
	s := &Session{registry: r, end: end, need: token.Subscribe}
	table := r.table.Load()
	if table == nil {
		s.entry.Store(everybody)
	} else if err := r.admit(ctx, s, table, text); err != nil {
		r.metrics.countRefusal(err)
		return nil, err
	}
	if err := s.takeName(ctx, name); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (r *Registry) admit(ctx context.Context, s *Session, table *token.Table, text string) error {
	credential, entry, err := r.authenticate(ctx, table, text, token.Subscribe)
	if err != nil {
		return err
	}
	s.credential, s.latest = credential, credential
	s.entry.Store(entry)
	if s.Spend(ctx) > 0 {
		return r.refuse(credential, entry, ErrRateLimited)
	}
	return r.enrol(s)
}

// authenticate comes before any rate is spent, so that a revoked subject cannot use up its tenant's.
func (r *Registry) authenticate(ctx context.Context, table *token.Table, text string, need token.Capability) (none token.Credential, _ *token.Entry, _ error) {
	credential, entry, err := table.Authenticate(text, time.Now())
	if err != nil {
		return none, nil, fmt.Errorf("%w: %w", ErrUnauthenticated, err)
	}
	if entry.Signs() {
		if err := r.awaitRevoked(ctx); err != nil {
			return none, nil, err
		}
	}
	switch {
	case r.isRevoked(credential, entry):
		return none, nil, r.refuse(credential, entry, errSubjectRevoked)
	case need != AnyToken && !entry.Can(need):
		return none, nil, r.refuse(credential, entry, lacks(need))
	}
	return credential, entry, nil
}

// enrol checks a session again, since the file may have been reloaded after its token was.
func (r *Registry) enrol(s *Session) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := s.refreshLocked(time.Now()); err != nil {
		return err
	}
	r.sessions[s] = struct{}{}
	return nil
}

func lacks(c token.Capability) error {
	return fmt.Errorf("%w: the token lacks %s", ErrPermissionDenied, c)
}

func (r *Registry) endExpired() {
	now := time.Now()
	r.review(func(yield func(*Session) bool) { r.takeDue(now, yield) }, now)
}

// review brings the sessions, which it goes through under mu, up to date, and ends those that cannot go on.
func (r *Registry) review(sessions iter.Seq[*Session], now time.Time) {
	ended := map[*Session]error{}
	r.mu.Lock()
	for s := range sessions {
		if err := s.refreshLocked(now); err != nil {
			ended[s] = err
			delete(r.sessions, s)
		}
	}
	r.mu.Unlock()
	for s, err := range ended {
		s.terminate(err)
	}
}
