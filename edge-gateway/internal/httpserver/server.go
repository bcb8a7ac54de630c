// Package httpserver serves the JSON form of the protocol, on /ws and the read-only /sse, a live page
// that uses it, and the request API.
package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/idle"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/version"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	maxHeaderBytes = 16 << 10
	// writeTimeout is how long a client may take over one write before it is dropped.
	writeTimeout = 90 * time.Second
	// farewellTimeout is how long it gets once its stream has ended.
	farewellTimeout = time.Second
)

// Config is what a server works with.
type Config struct {
	Engine *stream.Engine
	API    http.Handler // the request API, in JSON
	TLS    *tls.Config  // nil serves plaintext
	Log    *slog.Logger
	// Origins are the foreign web origins that may connect, as CheckOrigin takes them.
	Origins []string

	Gate limit.Gate
	// These are 0 for no limit of their own.
	MaxMessageBytes uint32
	MaxEntries      uint64
}

type server struct {
	cfg      Config
	tooLarge *limit.Complaint
	spool    spool
	poller   *idle.Poller

	// open counts the streams. Neither an upgraded one nor one cut off at shutdown is waited for by net/http.
	open    sync.WaitGroup
	mu      sync.Mutex // orders additions to open before the wait for it
	stopped bool
}

// Serve serves until ctx ends and the engine has ended its streams.
func Serve(ctx context.Context, l net.Listener, cfg Config) error {
	poller, err := idle.Start()
	if err != nil {
		return err
	}
	defer poller.Close()
	s := &server{cfg: cfg, poller: poller, tooLarge: cfg.Gate.Complaint("--streamwsmaxmessagebytes", fmt.Sprint(cfg.MaxMessageBytes, " bytes in a message"))}
	defer s.spool.close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", pageHandler())
	mux.HandleFunc("GET /ws", s.allowOrigin(s.serveWebSocket))
	mux.HandleFunc("GET /sse", s.allowOrigin(s.serveSSE))
	mux.HandleFunc("OPTIONS /sse", s.allowOrigin(preflight))
	mux.HandleFunc(apiPrefix, s.allowOrigin(withPreflight(cfg.API)))
	mux.HandleFunc("/openapi.json", s.allowOrigin(withPreflight(cfg.API)))

	if l = cfg.Gate.Listener(l); cfg.TLS != nil {
		l = tls.NewListener(corkListener{l}, cfg.TLS)
	}
	err = listen.ServeHTTP(ctx, &http.Server{
		Handler: withinCap(mux), MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: listen.HeaderTimeout, IdleTimeout: listen.HeaderTimeout,
		ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelDebug),
	}, l)
	if err != nil {
		return err // the engine ends the streams only after it has heard of this
	}
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.open.Wait()
	return nil
}

// withinCap refuses every request on a connection that is over the cap.
func withinCap(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := limit.Refusal(limit.LocalAddr(r)); err != nil {
			w.Header().Set("Connection", "close")
			turnAway(w, r, err, http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func preflight(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Access-Control-Allow-Methods", http.MethodGet)
	w.Header().Set("Access-Control-Allow-Headers", "Authorization, Last-Event-ID, Cache-Control")
	w.WriteHeader(http.StatusNoContent)
}

// admitted is an open stream.
type admitted struct {
	*stream.Stream
	unclaim func()
	open    *sync.WaitGroup
}

func (a *admitted) release() {
	a.Close()
	a.unclaim()
	a.open.Done()
}

// admit returns a stream, which the caller must release, and the cursor at its place. Or it answers the request, and returns nil.
func (s *server) admit(ctx context.Context, w http.ResponseWriter, r *http.Request, transport stream.Transport, req stream.Request) (_ *admitted, head *eventsv1.Cursor) {
	if err := s.countStream(); err != nil {
		refuse(w, err)
		return nil, nil
	}
	query := r.URL.Query()
	token := cmp.Or(stream.Bearer(r.Header.Get("Authorization")), protocolToken(r.Header), query.Get("access_token"))
	sub, err := s.cfg.Engine.Admit(ctx, transport, r.RemoteAddr, token, tenant.Name{Session: query["session"], Attempt: query["session_attempt"]})
	if err != nil {
		s.open.Done()
		refuse(w, err)
		return nil, nil
	}
	a := &admitted{Stream: sub, unclaim: limit.Claim(limit.LocalAddr(r)), open: &s.open}
	req.Conn = limit.LocalAddr(r)
	if head, err = sub.Open(req); err != nil {
		a.release()
		refuse(w, err)
		return nil, nil
	}
	w.Header().Set("Satd-Version", version.Satd)
	w.Header().Set("Satd-Events-Schema", fmt.Sprint(version.Schema))
	w.Header().Set("Satcast-Version", version.Satcast)
	return a, head
}

func (s *server) countStream() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return stream.ErrShutdown
	}
	s.open.Add(1)
	return nil
}

func refuse(w http.ResponseWriter, cause error) {
	code := http.StatusServiceUnavailable
	switch {
	case errors.Is(cause, tenant.ErrUnauthenticated):
		code = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", "Bearer")
	case errors.Is(cause, tenant.ErrPermissionDenied):
		code = http.StatusForbidden
	case errors.Is(cause, tenant.ErrRateLimited):
		code = http.StatusTooManyRequests
	case errors.Is(cause, tenant.ErrBadName):
		code = http.StatusBadRequest
	case errors.Is(cause, chainview.ErrUnknownBlock), errors.Is(cause, tenant.ErrReplaced):
		code = http.StatusConflict
	case errors.Is(cause, disk.ErrDamaged):
		code = http.StatusInternalServerError
	}
	if code == http.StatusServiceUnavailable {
		w.Header().Set("Connection", "close") // so that the next try may reach another gateway
	}
	http.Error(w, cause.Error(), code)
}
