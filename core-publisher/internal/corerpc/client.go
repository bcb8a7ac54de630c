// Package corerpc asks a Bitcoin Core node questions, and gives it transactions, over JSON-RPC and REST.
package corerpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	// requestTimeout outlasts a flush of Core's coins, during which most calls wait.
	requestTimeout = 2 * time.Minute
	dialTimeout    = 5 * time.Second
	// idleTimeout is below the 30 seconds after which Core hangs up.
	idleTimeout = 15 * time.Second
	// maxReply is several times the JSON of the largest block, or of a full mempool's txids.
	maxReply  = 512 << 20
	maxCookie = 4096

	// A full work queue is tried again at doubling intervals, for about six seconds in all.
	firstBusyPause, busyRetries = 25 * time.Millisecond, 8
)

// Refusal is an error that only the operator can mend.
type Refusal struct{ error }

// Refuse returns a Refusal with a formatted message.
func Refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// ParseURL reads the address of Core's RPC server, which may have a user and a password. Its errors
// do not repeat it.
func ParseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	// A password's / ? or # ends the host early, and the user's name would be dialled.
	if strings.Contains(text, "@") && (err != nil || u.User == nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")) {
		return nil, errors.New("it must be http://USER:PASSWORD@HOST:PORT, with the password percent-encoded; or give --core-user and --core-password")
	}
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("it must be http://HOST:PORT or https://HOST:PORT")
	}
	return u, nil
}

// Config says how to reach Core.
type Config struct {
	URL *url.URL // without a user
	// CookiePath is read for each request, since Core writes a new cookie at each start. Without
	// it, User and Password are the credential.
	CookiePath     string
	User, Password string
}

// Client is safe for concurrent use.
type Client struct {
	cfg     Config
	http    *http.Transport // not an http.Client, which would follow redirects and quote the URL in errors
	version atomic.Int64    // Core's, at the last Status
}

// New returns a client that takes at most that many places in Core's work queue. Further calls wait.
func New(cfg Config, places int) *Client {
	return &Client{cfg: cfg, http: &http.Transport{
		DialContext:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
		MaxConnsPerHost: places, MaxIdleConnsPerHost: places, IdleConnTimeout: idleTimeout,
	}}
}

// Close ends the connections. No call may be running.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// credential returns USER:PASSWORD.
func (c *Client) credential() (string, error) {
	if c.cfg.CookiePath == "" {
		return c.cfg.User + ":" + c.cfg.Password, nil
	}
	file, err := os.Open(c.cfg.CookiePath)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCookie))
	if err != nil {
		return "", err
	}
	cookie := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if !strings.Contains(cookie, ":") || strings.ContainsAny(cookie, "\r\n\x00") {
		return "", fmt.Errorf("%s is not one line of USER:PASSWORD", c.cfg.CookiePath)
	}
	return cookie, nil
}

// post sends JSON-RPC. A cookie that cannot be read is an error only if Core answers, because a
// Core that is stopped has none.
func (c *Client) post(ctx context.Context, body []byte) (status int, reply []byte, err error) {
	credential, unread := c.credential()
	status, reply, err = c.exchange(ctx, http.MethodPost, c.cfg.URL, credential, body)
	if status == http.StatusUnauthorized {
		// Core may have started while the request was on its way.
		if fresh, err := c.credential(); err == nil && fresh != credential {
			return c.post(ctx, body)
		}
	}
	switch {
	case status != http.StatusUnauthorized:
		return status, reply, err
	case unread != nil:
		return 0, nil, Refuse("cannot read Core's cookie: %w", unread)
	case c.cfg.CookiePath != "":
		return 0, nil, Refuse("the cookie in %s is not Core's (HTTP 401)", c.cfg.CookiePath)
	}
	return 0, nil, Refuse("the user or the password is not Core's (HTTP 401)")
}

// rest returns a resource of Core's REST interface, if that is on and has it.
func (c *Client) rest(ctx context.Context, path ...string) (reply []byte, found bool, err error) {
	status, reply, err := c.exchange(ctx, http.MethodGet, c.cfg.URL.JoinPath("/rest").JoinPath(path...), "", nil)
	return reply, status == http.StatusOK, err
}

// exchange waits out a full work queue.
func (c *Client) exchange(ctx context.Context, method string, u *url.URL, credential string, body []byte) (int, []byte, error) {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstBusyPause, Multiplier: 2}
	for retries := 0; ; retries++ {
		status, reply, err := c.exchangeOnce(ctx, method, u, credential, body)
		if err != nil {
			return 0, nil, fmt.Errorf("cannot reach Core at %s: %w", u.Host, err)
		}
		if status != http.StatusServiceUnavailable || retries == busyRetries {
			return status, reply, nil
		}
		select {
		case <-ctx.Done():
			return 0, nil, ctx.Err()
		case <-time.After(pauses.NextBackOff()):
		}
	}
}

func (c *Client) exchangeOnce(ctx context.Context, method string, u *url.URL, credential string, body []byte) (int, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if user, password, ok := strings.Cut(credential, ":"); ok {
		req.SetBasicAuth(user, password)
	}
	req.Header.Set("Content-Type", "application/json")
	// Every call only reads, or sends transactions, which does no harm twice. This unsent header lets net/http
	// repeat one whose connection had been closed.
	req.Header["Idempotency-Key"] = nil
	resp, err := c.http.RoundTrip(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReply))
	return resp.StatusCode, reply, err
}
