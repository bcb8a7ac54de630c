package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/satcast/satcast/internal/eventjson"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/version"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// The delivery contract is satd's.
const (
	contractVersion = "2"
	attemptTimeout  = 10 * time.Second
	firstRetry      = time.Second
	longestRetry    = 5 * time.Minute
	retryJitter     = 0.25 // of each wait, either way
	// maxAge is when an event is given up. Receivers refuse older timestamps.
	maxAge = 10 * time.Minute

	// maxReplyBytes is how much of a reply is read, in order to keep the connection.
	maxReplyBytes = 64 << 10
)

// outcome is what became of an event, in metrics.
type outcome string

const (
	delivered outcome = "delivered"
	refused   outcome = "refused"
	expired   outcome = "expired"
	overflow  outcome = "overflow"
)

// delivery is one event on its way to one hook.
type delivery struct {
	run record.Instance
	msg *eventsv1.NodeEvent
}

func (d delivery) id() string {
	return fmt.Sprintf("%x-%d-%d", d.msg.Stamp.NodeId, d.run, d.msg.Stamp.Seq)
}

func (d delivery) time() time.Time { return time.Unix(0, int64(d.msg.Stamp.EdgeWallNs)) }

func sign(secret, timestamp, deliveryID, hookID string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s\n%s\n%s\n%s\n%s", contractVersion, timestamp, deliveryID, hookID, body)
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// deliver tries until the receiver has taken or refused the event, or it is too old.
func (h *hook) deliver(ctx context.Context, d delivery) outcome {
	body, deadline := eventjson.Append(nil, d.msg), d.time().Add(maxAge)
	waits := backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: longestRetry, RandomizationFactor: retryJitter}
	for attempt := 1; time.Now().Before(deadline); attempt++ {
		status, err := h.post(ctx, d, body, attempt)
		switch {
		case ctx.Err() != nil:
			return expired
		case status/100 == 2:
			return delivered
		case err == nil && status/100 != 5 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests:
			h.complain("a webhook refused an event", "status", status)
			return refused
		}
		h.complain("a webhook failed, and will be tried again", "status", status, "error", err)
		select {
		case <-time.After(min(waits.NextBackOff(), time.Until(deadline))):
		case <-ctx.Done():
			return expired
		}
	}
	return expired
}

// post makes one attempt. Its error leaves out the URL, which may hold a secret.
func (h *hook) post(ctx context.Context, d delivery, body []byte, attempt int) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	e, timestamp := h.entry.Load(), strconv.FormatInt(d.time().Unix(), 10)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("the URL cannot be used")
	}
	for name, value := range map[string]string{
		"Content-Type":           "application/json",
		"User-Agent":             "satcast/" + version.Satcast,
		"X-Satd-Webhook-Version": contractVersion,
		"X-Satd-Timestamp":       timestamp,
		"X-Satd-Delivery":        d.id(),
		"X-Satd-Hook":            e.ID,
		"X-Satd-Attempt":         strconv.Itoa(attempt),
		"X-Satd-Signature":       sign(e.Secret, timestamp, d.id(), e.ID, body),
	} {
		req.Header.Set(name, value)
	}
	resp, err := h.client.Do(req)
	if err != nil {
		return 0, cmp.Or(errors.Unwrap(err), errors.New("no answer"))
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxReplyBytes) // the status is the answer
	return resp.StatusCode, nil
}
