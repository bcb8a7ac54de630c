package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Config says where the gateways are and how to treat their failures. Only Servers is required.
type Config struct {
	// Servers has the gRPC address, as HOST:PORT, of gateways of one cluster. A stream starts with
	// the first, and takes the next whenever it reconnects.
	Servers []string
	// TLS is nil for plaintext. Versions below 1.2 are never used. See [LoadTLS].
	TLS *tls.Config
	// Token is the bearer token, if the gateways want one. It needs TLS or AllowPlaintextToken.
	Token string
	// FreshToken takes the place of Token for signed tokens, which expire. It is called for each
	// connection, and again halfway through a token's life, to keep the stream open. Its tokens must
	// be of one tenant and subject. It must be safe for concurrent use, and its errors are retried.
	FreshToken func(context.Context) (string, error)
	// AllowPlaintextToken lets the token, and the secret of a [ScanKey], be sent without TLS.
	AllowPlaintextToken bool
	// AllowOldServer admits a server that is more than one minor version of the protocol behind.
	AllowOldServer bool

	// MinBackoff is the wait before a retry, 500 ms if zero. It doubles each time that every server
	// has failed, up to MaxBackoff, 30 s if zero. Each wait is cut by up to half at random.
	MinBackoff, MaxBackoff time.Duration
	// MaxAttempts ends a stream once that many connections in a row have brought no event. Zero
	// means never.
	MaxAttempts int
	// MaxFirstAttempts is the same, but only until a server has answered this Client, as one at a
	// wrong address never does. A refusal is an answer.
	MaxFirstAttempts int
	// MaxThrottled is how often an item may be rate-limited on one connection before that counts
	// as a refusal. Zero means 10.
	MaxThrottled int
	// SilenceLimit is how long a stream waits for a connection or an event before it reconnects,
	// 30 s if zero. Gateways send a heartbeat every second. Time spent in your loop does not count.
	SilenceLimit time.Duration

	// Logger is warned of each reconnect and of old servers. Nil means [slog.Default].
	Logger *slog.Logger
	// OnConnect, if set, is called whenever a stream has connected, on the goroutine that reads it.
	OnConnect func(Server)
}

// Server describes the gateway that a stream has connected to.
type Server struct {
	Address string // as in [Config.Servers]
	Version string // of satcast; empty for another implementation of the protocol
	Network string // such as "mainnet" or "regtest"; empty if the server does not say
}

// Client makes streams. It is safe for concurrent use. Each stream has a connection of its own
// while it is being read, so there is nothing to close.
type Client struct {
	cfg     Config
	warned  sync.Map // old server versions
	contact contact
}

// New checks the configuration. It does not connect.
func New(cfg Config) (*Client, error) {
	switch {
	case len(cfg.Servers) == 0 || slices.Contains(cfg.Servers, ""):
		return nil, errors.New("a server's address is missing")
	case cfg.Token != "" && cfg.FreshToken != nil:
		return nil, errors.New("give Token or FreshToken, not both")
	case (cfg.Token != "" || cfg.FreshToken != nil) && cfg.TLS == nil && !cfg.AllowPlaintextToken:
		return nil, errors.New("the token would be sent in plaintext: use TLS, or allow that explicitly")
	case !printable(cfg.Token):
		return nil, errUnprintableToken
	case min(cfg.MinBackoff, cfg.MaxBackoff, cfg.SilenceLimit) < 0 || min(cfg.MaxAttempts, cfg.MaxFirstAttempts, cfg.MaxThrottled) < 0:
		return nil, errors.New("a duration or a limit is negative")
	}
	cfg.Servers = slices.Clone(cfg.Servers)
	if cfg.TLS = cfg.TLS.Clone(); cfg.TLS != nil {
		cfg.TLS.MinVersion = max(cfg.TLS.MinVersion, tls.VersionTLS12)
	}
	cfg.MinBackoff = cmp.Or(cfg.MinBackoff, 500*time.Millisecond)
	cfg.MaxBackoff = cmp.Or(cfg.MaxBackoff, max(30*time.Second, cfg.MinBackoff))
	cfg.MaxThrottled = cmp.Or(cfg.MaxThrottled, 10)
	cfg.SilenceLimit = cmp.Or(cfg.SilenceLimit, 30*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	return &Client{cfg: cfg}, nil
}

// LoadTLS reads PEM files for [Config.TLS]. With caFile, only the authorities in it are trusted,
// and otherwise the system's. certFile and keyFile are the client's own, for mutual TLS, or empty.
func LoadTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	cfg := &tls.Config{}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", caFile)
		}
	}
	if certFile != "" || keyFile != "" {
		cert, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		cfg.Certificates = []tls.Certificate{cert}
	}
	return cfg, nil
}

// passing marks a failure that a new connection may mend. Every other error is final, so a gRPC
// status from the caller's own store cannot be mistaken for the gateway's.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

// cutOff matches what gRPC says of a call that ended with no status from the server, as one does
// when a gateway dies behind a proxy. Only these words tell it from a gateway's own INTERNAL.
var cutOff = regexp.MustCompile(`^(` +
	`stream terminated by RST_STREAM` +
	`|server closed the stream without sending trailers` +
	`|unexpected EOF$` + // inside a message
	`|unexpected HTTP status code received from server: (408|5\d\d)` +
	`)`)

// classify marks a gateway's error as passing if its code says so, or if the call was cut off.
func classify(err error) error {
	switch s := status.Convert(err); s.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Aborted, codes.Canceled, codes.ResourceExhausted:
		return passing{err}
	case codes.Internal, codes.Unknown:
		if cutOff.MatchString(s.Message()) {
			return passing{status.Error(codes.Unavailable, s.Message())}
		}
		if s.Code() == codes.Unknown && s.Message() == "" {
			return passing{status.Error(codes.Unavailable, "the stream's trailers have no status")}
		}
	}
	return err
}

// persist runs use, which never returns nil, on one connection after another until an error is final.
func (c *Client) persist(ctx context.Context, sessionName string, use func(*link) error) error {
	name, err := newNaming(sessionName)
	if err != nil {
		return err
	}
	servers := c.cfg.Servers
	pace := redials{len(servers), c.newBackoff()}
	for turn, failures := 0, 0; ; turn++ {
		l := c.newLink(ctx, name, servers[turn%len(servers)])
		err := l.run(use)
		if failures++; l.gotEvent {
			failures = 0
		}
		cause, retry := errors.AsType[passing](err)
		switch {
		case ctx.Err() != nil && !errors.Is(err, errLeft):
			return ctx.Err()
		case !retry:
			return err
		case c.givesUp(failures):
			return fmt.Errorf("%s: %w", l.address, cause.error)
		}
		wait := pace.wait(failures)
		c.cfg.Logger.WarnContext(ctx, "satcast stream interrupted", "server", l.address, "cause", err, "retry_in", wait.Round(time.Millisecond))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
