// Package rpc serves JSON-RPC over HTTP in Bitcoin Core's dialect. It knows no methods of its own.
package rpc

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/satcast/satcast/internal/atomicfile"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/listen"
)

const (
	// maxBody is Core's limit. The largest block, in hex and with its prevouts, takes under half.
	maxBody  = 32 << 20
	maxBatch = 10_000
	// workers bounds the bodies in memory. Further requests wait, unread.
	workers = 16
	// ioTimeout keeps a stalled client from holding a worker.
	ioTimeout  = time.Minute
	cookieUser = "__cookie__"
)

// Config is a server's options.
type Config struct {
	Addr string
	// User and Password are the credential. Without a password, a new one is written to CookiePath.
	User, Password string
	CookiePath     string
	Log            *slog.Logger
	Metrics        prometheus.Registerer // may be nil
}

// Server is a bound JSON-RPC listener.
type Server struct {
	methods  Methods
	log      *slog.Logger
	listener net.Listener
	// credential is a hash, so that the time a comparison takes does not give away its length.
	credential [sha256.Size]byte
	workers    *semaphore.Weighted
	close      func() error
}

// Listen binds the address and writes the cookie. The caller must Close the server.
func Listen(cfg Config, methods Methods) (*Server, error) {
	listener, err := net.Listen("tcp", cfg.Addr)
	if err != nil {
		return nil, err
	}
	listener = limit.OperatorGate("--rpc", limit.Reporter{Log: cfg.Log, Metrics: cfg.Metrics}).Listener(listener)
	s := &Server{methods: methods, log: cfg.Log, listener: listener, workers: semaphore.NewWeighted(workers)}
	credential, useCookie := cfg.User+":"+cfg.Password, cfg.Password == ""
	if useCookie {
		credential = cookieUser + ":" + rand.Text()
		if err := atomicfile.Write(cfg.CookiePath, atomicfile.Bytes([]byte(credential))); err != nil {
			return nil, errors.Join(fmt.Errorf("writing the cookie: %w", err), listener.Close())
		}
	}
	s.credential = sha256.Sum256([]byte(credential))
	s.close = sync.OnceValue(func() error {
		_ = listener.Close() // Serve may have closed it
		if !useCookie {
			return nil
		}
		return os.RemoveAll(cfg.CookiePath)
	})
	return s, nil
}

// Addr returns the bound address.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve answers until ctx ends, and returns once no method is running. It may be called once.
func (s *Server) Serve(ctx context.Context) error {
	err := listen.ServeHTTP(ctx, &http.Server{
		Handler:           http.HandlerFunc(s.handle),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: listen.HeaderTimeout,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}, s.listener)
	return errors.Join(err, s.workers.Acquire(context.Background(), workers))
}

// Close releases the address and removes the cookie. It may be called again.
func (s *Server) Close() error { return s.close() }

func (s *Server) authorized(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	given := sha256.Sum256([]byte(user + ":" + password))
	return subtle.ConstantTimeCompare(given[:], s.credential[:]) == 1
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	// Deadlines cannot be refused on net/http's own connections.
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(ioTimeout))
	switch {
	case r.URL.Path != "/":
		http.NotFound(w, r)
		return
	case r.Method != http.MethodPost:
		http.Error(w, "JSONRPC server handles only POST requests", http.StatusMethodNotAllowed)
		return
	case !s.authorized(r):
		w.Header().Set("WWW-Authenticate", `Basic realm="jsonrpc"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	// For good: if the connection were pushed out while idle, the next call could be cut off as it is sent.
	limit.Claim(limit.LocalAddr(r))
	if s.workers.Acquire(r.Context(), 1) != nil {
		http.Error(w, "Request rejected due to shutdown", http.StatusServiceUnavailable)
		return
	}
	defer s.workers.Release(1)

	_ = conn.SetReadDeadline(time.Now().Add(ioTimeout))
	w.Header().Set("Content-Type", "application/json")
	out := replyWriter{w}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		out.refuse(http.StatusRequestEntityTooLarge, Errorf(CodeInvalidRequest, "The request is over the limit of %d MiB", maxBody>>20))
		return
	} else if err != nil {
		out.refuse(http.StatusBadRequest, Errorf(CodeInvalidRequest, "Reading the request: %v", err))
		return
	}
	if requests, batch := parseBody(body); batch {
		s.answerBatch(r.Context(), out, requests)
	} else {
		s.answer(r.Context(), out, &requests[0])
	}
}

func (s *Server) answer(ctx context.Context, out replyWriter, r *request) {
	result, failure := s.methods.call(ctx, r)
	if r.silent() {
		out.WriteHeader(http.StatusNoContent)
		return
	}
	if failure != nil && (!r.v2 || r.err != nil) {
		out.WriteHeader(failure.status())
	}
	out.send("", r.reply(result, failure), "\n")
}

// answerBatch sends each reply as it is made, so a batch takes no more memory than one call.
func (s *Server) answerBatch(ctx context.Context, out replyWriter, requests []request) {
	before := "["
	for _, r := range requests {
		if ctx.Err() != nil {
			panic(http.ErrAbortHandler) // part of a batch must not pass for the whole
		}
		if result, failure := s.methods.call(ctx, &r); !r.silent() {
			out.send(before, r.reply(result, failure), "")
			before = ","
		}
	}
	switch {
	case len(requests) == 0:
		out.send("[", nil, "]\n")
	case before == "[":
		out.WriteHeader(http.StatusNoContent)
	default:
		out.send("", nil, "]\n")
	}
}

type replyWriter struct{ http.ResponseWriter }

// send ignores errors: the client is gone, and net/http cancels its request.
func (w replyWriter) send(before string, reply []byte, after string) {
	conn := http.NewResponseController(w.ResponseWriter)
	_ = conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	_, _ = w.Write(bytes.Join([][]byte{[]byte(before), reply, []byte(after)}, nil))
}

func (w replyWriter) refuse(status int, failure *Error) {
	w.WriteHeader(status)
	w.send("", new(request).reply(nil, failure), "\n")
}
