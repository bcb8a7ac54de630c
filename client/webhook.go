package client

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"iter"
	"math"
	"time"

	"google.golang.org/grpc/codes"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// ErrNoWebhook is wrapped by the error of a call about a webhook that the token's tenant does not have.
var ErrNoWebhook = errors.New("no such webhook")

// Webhook has the cluster post a feed's events to a URL, signed by Standard Webhooks. Its calls need a token with
// webhook:write. It is safe for concurrent use.
type Webhook struct {
	client *Client
	name   string
}

// Webhook names one. It does not connect, and [Webhook.Put] makes the webhook.
func (c *Client) Webhook(name string) *Webhook { return &Webhook{c, name} }

// WebhookSettings say what is delivered, and where. Each [Webhook.Put] replaces all of them.
type WebhookSettings struct {
	URL string `json:"url"`
	// Ledger is empty for all of the tenant's.
	Ledger string `json:"ledger,omitempty"`
	// Statuses is empty for all. An event with a credit is delivered whatever its status.
	Statuses []string `json:"statuses,omitempty"`
}

// WebhookInfo is how a webhook stands. Its URL lacks any password.
type WebhookInfo struct {
	Name string `json:"name"`
	WebhookSettings
	// State is "active" or "failing"; or, once it has stopped, "disabled", "expired" or "ledger_deleted".
	State string `json:"state"`
	// Seq is the last event that it is done with, and NewestSeq the last of its feed.
	Seq       uint64 `json:"seq"`
	NewestSeq uint64 `json:"newest_seq"`
	LastError string `json:"last_error,omitempty"`
	Failures  uint32 `json:"failures"` // in a row
	// RetryAt is zero unless it is failing, and OverlapEnd unless the last secret still signs.
	RetryAt    time.Time `json:"retry_at,omitzero"`
	OverlapEnd time.Time `json:"overlap_end,omitzero"`
}

func webhookInfoOf(m *api.Webhook) WebhookInfo {
	info := WebhookInfo{
		Name: m.GetName(), WebhookSettings: WebhookSettings{m.GetUrl(), m.GetLedger(), m.GetStatuses()},
		State: m.GetState(), Seq: m.GetSeq(), NewestSeq: m.GetNewestSeq(), LastError: m.GetLastError(), Failures: m.GetFailures(),
	}
	if at := m.GetRetryTime(); at != 0 {
		info.RetryAt = time.Unix(int64(at), 0)
	}
	if end := m.GetOverlapEndTime(); end != 0 {
		info.OverlapEnd = time.Unix(int64(end), 0)
	}
	return info
}

// newWebhookSecret is made here, so that a call whose reply was lost can be repeated.
func newWebhookSecret() string {
	var random [32]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	return "whsec_" + base64.StdEncoding.EncodeToString(random[:])
}

// Put makes the webhook and returns its secret, or changes it and returns "". It delivers the events after a place. If that
// is nil, a new webhook starts now, and one that exists keeps its place. The error may be an [ErrNoLedger], an
// [ErrFeedGone], or an [ErrConflict] if a change of Ledger needs a place.
func (w *Webhook) Put(ctx context.Context, s WebhookSettings, after *FeedPlace) (secret string, _ error) {
	req := &api.PutWebhookRequest{Name: w.name, Url: s.URL, Ledger: s.Ledger, Statuses: s.Statuses, InitialSecret: newWebhookSecret()}
	if after != nil {
		req.After, req.AfterId = &after.Seq, after.ID
	}
	m, err := callOnce(ctx, w.client, services.PutWebhook, req)
	return m.GetSecret(), markLedger(err)
}

// Info asks how the webhook stands.
func (w *Webhook) Info(ctx context.Context) (WebhookInfo, error) {
	m, err := callOnce(ctx, w.client, services.GetWebhook, &api.GetWebhookRequest{Name: w.name})
	return webhookInfoOf(m), mark(err, codes.NotFound, ErrNoWebhook)
}

// RotateSecret returns a new one. Deliveries are signed with the last one too for the overlap, which may be up to 30 days.
func (w *Webhook) RotateSecret(ctx context.Context, overlap time.Duration) (secret string, _ error) {
	seconds := uint32(min(max(math.Ceil(overlap.Seconds()), 0), math.MaxUint32))
	m, err := callOnce(ctx, w.client, services.RotateWebhookSecret, &api.RotateWebhookSecretRequest{Name: w.name, OverlapSeconds: &seconds, Secret: newWebhookSecret()})
	return m.GetSecret(), mark(err, codes.NotFound, ErrNoWebhook)
}

// Delete removes the webhook. If a reply is lost, the next try gives [ErrNoWebhook].
func (w *Webhook) Delete(ctx context.Context) error {
	_, err := callOnce(ctx, w.client, services.DeleteWebhook, &api.DeleteWebhookRequest{Name: w.name})
	return mark(err, codes.NotFound, ErrNoWebhook)
}

// Webhooks lists the tenant's by name. It ends after the last, or with an error.
func (c *Client) Webhooks(ctx context.Context) iter.Seq2[WebhookInfo, error] {
	request := func(page string) *api.ListWebhooksRequest { return &api.ListWebhooksRequest{Page: page} }
	return rowsOf(pagesOf(ctx, c, services.ListWebhooks, request, func(m *api.ListWebhooksResponse) (rows []WebhookInfo, _ error) {
		for _, each := range m.Webhooks {
			rows = append(rows, webhookInfoOf(each))
		}
		return rows, nil
	}))
}
