package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/publicnet"
	"github.com/satcast/satcast/internal/token"
	routes "github.com/satcast/satcast/proto/routes"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	maxHookURL  = 2048
	hookRequest = 16 << 10

	// The form and the sizes of a secret are those of Standard Webhooks.
	secretPrefix                                = "whsec_"
	minSecretBytes, secretBytes, maxSecretBytes = 24, 32, 64

	usualOverlap, longestOverlap = 24 * time.Hour, 30 * 24 * time.Hour
)

// webhooksServer is the service Webhooks.
type webhooksServer struct {
	satcastv1.UnimplementedWebhooksServer
	db         database
	onlyPublic bool
}

func webhooksService(db database, onlyPublic bool) service {
	rule := Rule{Needs: token.WriteWebhook, RequestBytes: hookRequest, Stored: true}
	list := rule
	list.WorkBytes = ledger.MaxHooks * 4 * maxHookURL
	return service{
		desc: &satcastv1.Webhooks_ServiceDesc, impl: webhooksServer{db: db, onlyPublic: onlyPublic},
		rules: map[string]Rule{"PutWebhook": rule, "GetWebhook": rule, "ListWebhooks": list, "DeleteWebhook": rule, "RotateWebhookSecret": rule},
		route: func(mux *runtime.ServeMux, conn grpc.ClientConnInterface) error {
			return routes.RegisterWebhooksHandlerClient(context.Background(), mux, satcastv1.NewWebhooksClient(conn))
		},
	}
}

func (s webhooksServer) PutWebhook(ctx context.Context, req *satcastv1.PutWebhookRequest) (*satcastv1.Webhook, error) {
	secret, err := hookSecret("initial_secret", req.InitialSecret)
	if err := cmp.Or(checkHookURL(req.Url, s.onlyPublic), checkStatuses(req.Statuses), err); err != nil {
		return nil, err
	}
	var after *ledger.Place
	if req.After != nil {
		after = &ledger.Place{Seq: *req.After, ID: req.AfterId}
	} else if req.AfterId != "" {
		return nil, invalid("after_id needs after")
	}
	settings := ledger.HookSettings{URL: req.Url, LedgerName: req.Ledger, Statuses: slices.Compact(slices.Sorted(slices.Values(req.Statuses)))}
	return s.one(ctx, req.Name, secret, func(ctx context.Context, store *ledger.Store, tenant string) (ledger.Hook, error) {
		if err := ledger.CheckText("ledger", req.Ledger); err != nil {
			return ledger.Hook{}, err
		}
		return store.PutHook(ctx, tenant, req.Name, settings, after, secret)
	})
}

func (s webhooksServer) GetWebhook(ctx context.Context, req *satcastv1.GetWebhookRequest) (*satcastv1.Webhook, error) {
	return s.one(ctx, req.Name, "", func(ctx context.Context, store *ledger.Store, tenant string) (ledger.Hook, error) {
		return store.Hook(ctx, tenant, req.Name)
	})
}

func (s webhooksServer) DeleteWebhook(ctx context.Context, req *satcastv1.DeleteWebhookRequest) (*satcastv1.DeleteWebhookResponse, error) {
	_, err := s.one(ctx, req.Name, "", func(ctx context.Context, store *ledger.Store, tenant string) (ledger.Hook, error) {
		return ledger.Hook{}, store.DeleteHook(ctx, tenant, req.Name)
	})
	return &satcastv1.DeleteWebhookResponse{}, err
}

func (s webhooksServer) RotateWebhookSecret(ctx context.Context, req *satcastv1.RotateWebhookSecretRequest) (*satcastv1.Webhook, error) {
	overlap := usualOverlap
	if req.OverlapSeconds != nil {
		overlap = time.Duration(*req.OverlapSeconds) * time.Second
	}
	if overlap > longestOverlap {
		return nil, invalid("overlap_seconds may be at most %d", longestOverlap/time.Second)
	}
	secret, err := hookSecret("secret", req.Secret)
	if err != nil {
		return nil, err
	}
	return s.one(ctx, req.Name, secret, func(ctx context.Context, store *ledger.Store, tenant string) (ledger.Hook, error) {
		return store.RotateSecret(ctx, tenant, req.Name, secret, overlap)
	})
}

// one does a call about one hook. The reply has the hook's secret only if that is the one which this call offered.
func (s webhooksServer) one(ctx context.Context, name, offered string, work func(context.Context, *ledger.Store, string) (ledger.Hook, error)) (*satcastv1.Webhook, error) {
	if name == "" {
		return nil, invalid("name is empty")
	}
	var h ledger.Hook
	err := s.db.query(ctx, func(ctx context.Context, store *ledger.Store) (err error) {
		if err = ledger.CheckText("name", name); err == nil {
			h, err = work(ctx, store, callerOf(ctx).Tenant)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	reply := showHook(h)
	if offered != "" && offered == h.Secrets(time.Now())[0] {
		reply.Secret = &offered
	}
	return reply, nil
}

func (s webhooksServer) ListWebhooks(ctx context.Context, req *satcastv1.ListWebhooksRequest) (*satcastv1.ListWebhooksResponse, error) {
	after, err := base64.RawURLEncoding.DecodeString(req.Page)
	if err != nil || ledger.CheckText("page", string(after)) != nil {
		return nil, invalid("page must be the next_page of an earlier answer")
	}
	reply, limit := &satcastv1.ListWebhooksResponse{}, int(min(cmp.Or(req.Limit, ledger.MaxHooks), ledger.MaxHooks))
	return reply, s.db.query(ctx, func(ctx context.Context, store *ledger.Store) error {
		hooks, err := store.Hooks(ctx, callerOf(ctx).Tenant, string(after), limit+1)
		if len(hooks) > limit {
			hooks, reply.NextPage = hooks[:limit], base64.RawURLEncoding.EncodeToString([]byte(hooks[limit-1].Name))
		}
		for _, h := range hooks {
			reply.Webhooks = append(reply.Webhooks, showHook(h))
		}
		return err
	})
}

func showHook(h ledger.Hook) *satcastv1.Webhook {
	w := &satcastv1.Webhook{Name: h.Name, Url: h.URL, Statuses: h.Statuses, State: string(h.State()), Seq: h.Seq, NewestSeq: h.Newest, Failures: h.Failures}
	if u, err := url.Parse(h.URL); err == nil && u.User != nil {
		if _, has := u.User.Password(); !has { // the user is then a token
			u.User = url.User("xxxxx")
		}
		w.Url = u.Redacted()
	}
	if h.LedgerName != "" {
		w.Ledger = &h.LedgerName
	}
	if h.LastError != "" {
		w.LastError = &h.LastError
	}
	if h.State() == ledger.HookFailing {
		w.RetryTime = new(uint32(h.RetryAt.Unix()))
	}
	if time.Now().Before(h.OverlapEnd) {
		w.OverlapEndTime = new(uint32(h.OverlapEnd.Unix()))
	}
	return w
}

// checkHookURL quotes nothing of it, since it may hold credentials.
func checkHookURL(text string, onlyPublic bool) error {
	if len(text) > maxHookURL {
		return invalid("url may have at most %d bytes", maxHookURL)
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, " #") {
		return invalid("url must be http:// or https:// and a host, with any space or # percent-encoded")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return invalid("url must have a port from 1 to 65535, or none")
	}
	if err := publicnet.CheckHost(u.Hostname()); err != nil && onlyPublic {
		return invalid("url: %v", err)
	}
	return nil
}

func checkStatuses(statuses []string) error {
	for i, status := range statuses {
		if !slices.Contains([]payment.Status{payment.Pending, payment.Confirming, payment.Final, payment.Withdrawn}, payment.Status(status)) {
			return invalid("statuses[%d] must be pending, confirming, final or withdrawn", i)
		}
	}
	return nil
}

// hookSecret checks the secret that a user gave, or makes one.
func hookSecret(key, given string) (string, error) {
	if given == "" {
		random := make([]byte, secretBytes)
		_, _ = rand.Read(random) // it cannot fail
		return secretPrefix + base64.StdEncoding.EncodeToString(random), nil
	}
	bytes, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(given, secretPrefix))
	if err != nil || given != secretPrefix+base64.StdEncoding.EncodeToString(bytes) || len(bytes) < minSecretBytes || len(bytes) > maxSecretBytes {
		return "", invalid("%s must be %s and then from %d to %d random bytes in base64", key, secretPrefix, minSecretBytes, maxSecretBytes)
	}
	return given, nil
}
