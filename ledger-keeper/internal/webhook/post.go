package webhook

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/satcast/satcast/internal/apijson"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/publicnet"
	"github.com/satcast/satcast/internal/version"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	attemptTimeout = 15 * time.Second
	// maxReplyBytes is for a reply's headers, and again for its body, which is read only to keep the connection.
	maxReplyBytes = 64 << 10
	// longestRetryAfter keeps a receiver's slip from silencing its hook until the events have gone.
	longestRetryAfter = 24 * time.Hour
)

// newClient uses no proxy, which would dial addresses that it cannot see, and no HTTP/2, on which hooks would share a connection.
func newClient(cfg Config) *http.Client {
	dialer := &net.Dialer{Resolver: cfg.Resolver, Timeout: attemptTimeout}
	if !cfg.AllowPrivate {
		dialer.Control = publicnet.Control
	}
	return &http.Client{
		Transport: &http.Transport{
			DialContext: dialer.DialContext, TLSHandshakeTimeout: attemptTimeout, DisableCompression: true, MaxResponseHeaderBytes: maxReplyBytes,
			MaxIdleConns: ledger.MaxHooks, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       attemptTimeout,
	}
}

// answer is how an attempt went.
type answer struct {
	failure    string // empty if it was delivered
	status     int    // 0 without a reply
	retryAfter time.Duration
}

func (d *Deliverer) post(ctx context.Context, h ledger.Hook, events []*satcastv1.LedgerPayment) answer {
	req, err := request(ctx, h, events, time.Now())
	if err != nil {
		return answer{failure: "the request could not be made"}
	}
	resp, err := d.client.Do(req)
	if err != nil {
		return answer{failure: describe(err)}
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxReplyBytes) // the status is the answer
	a := answer{status: resp.StatusCode, retryAfter: retryAfter(resp.Header.Get("Retry-After"), time.Now())}
	if a.status/100 != 2 {
		a.failure = fmt.Sprint("the receiver answered ", a.status)
	}
	if a.status/100 == 3 {
		a.failure += ", and redirects are not followed"
	}
	return a
}

func request(ctx context.Context, h ledger.Hook, events []*satcastv1.LedgerPayment, now time.Time) (*http.Request, error) {
	body, err := apijson.Marshal(&satcastv1.WebhookDelivery{
		Type: "ledger.events", Timestamp: h.Batch.Made.UTC().Format(time.RFC3339), Data: &satcastv1.WebhookEvents{Events: events},
	})
	if err != nil {
		return nil, err
	}
	// The body is in the id, so that no restore or upgrade can give one id two bodies. The batch is, so that a replay is not taken for a retry.
	id := fmt.Sprintf("msg_%.16x", sha256.Sum256(fmt.Appendf(nil, "%d %s", h.Batch.ID, body)))
	var signatures []string
	for _, secret := range h.Secrets(now) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, err
		}
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, signature)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "satcast/"+version.Satcast)
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return req, nil
}

// describe has words of its own, because the libraries' quote the URL, the reply and the operator's addresses.
func describe(err error) string {
	if errors.Is(err, publicnet.ErrPrivate) {
		return publicnet.ErrPrivate.Error()
	} else if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name could not be resolved"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the receiver's certificate has expired, is for another name, or is not from a trusted authority"
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return fmt.Sprint("there was no answer within ", attemptTimeout)
	}
	return "the receiver closed the connection, or did not answer in the URL's protocol"
}

// retryAfter reads the header's seconds or date, and gives 0 for anything else.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, uint64(longestRetryAfter/time.Second))) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), longestRetryAfter)
	}
	return 0
}
