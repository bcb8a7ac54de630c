package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

var mayUseLedgers = []string{"--capability", "ledger:read", "--capability", "ledger:write", "--capability", "webhook:write"}

// hookReceiver listens on loopback, and takes every delivery.
type hookReceiver struct {
	*httptest.Server
	deliveries chan hookDelivery
}

type hookDelivery struct {
	header http.Header
	body   []byte
}

func newHookReceiver(t *testing.T) hookReceiver {
	h := hookReceiver{deliveries: make(chan hookDelivery)}
	h.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bustest.Send(t.Context(), h.deliveries, hookDelivery{r.Header, body})
	}))
	t.Cleanup(h.Close)
	return h
}

// next returns the events of a delivery, which each of the secrets must verify.
func (h hookReceiver) next(t *testing.T, secrets ...string) string {
	t.Helper()
	d := bustest.Receive(t, h.deliveries)
	for _, secret := range secrets {
		verifier, err := standardwebhooks.NewWebhook(secret)
		check(t, err)
		check(t, verifier.Verify(d.body, d.header))
	}
	var body struct {
		Data struct{ Events json.RawMessage }
	}
	check(t, json.Unmarshal(d.body, &body))
	return string(body.Data.Events)
}

func (c caller) putHook(t *testing.T, name, format string, args ...any) apiAnswer {
	t.Helper()
	return c.do(t, http.MethodPut, "/v1/webhooks/"+name, strings.NewReader(fmt.Sprintf(format, args...)))
}

// hookDeposit follows one payment from a new ledger to a webhook, and returns that and its secret.
func hookDeposit(t *testing.T, c caller, chain *cluster.Chain) (_ hookReceiver, secret string) {
	t.Helper()
	receiver, address := newHookReceiver(t), regtest.NewAddress()
	c.do(t, http.MethodPut, "/v1/ledgers/shop", strings.NewReader(`{"confirmations":1}`)).has(t)
	c.post(t, "/v1/ledgers/shop/items", `{"items":[{"item":%q,"label":"<b>é"}]}`, address.String()).has(t)
	secret, _ = c.putHook(t, "deposits", `{"url":%q,"ledger":"shop","statuses":["withdrawn"]}`, receiver.URL).has(t, `"secret":"whsec_`).keys["secret"].(string)
	chain.Pay(t, address.Output(7000))
	chain.Mine(t)
	events := receiver.next(t, secret)
	if !strings.Contains(events, `"credit_sat":"7000"`) || strings.Count(events, `"seq"`) != 1 {
		t.Fatalf("got %s, want only the credit", events)
	}
	c.get(t, "/v1/ledgers/shop/events").has(t, strings.Trim(events, "[]"))
	return receiver, secret
}

func TestWebhooksDeliverADeposit(t *testing.T) {
	t.Parallel()
	publisher, gateway := cluster.Run(t, t.TempDir(), "--webhook-allow-private")
	c := caller{gateway: gateway}
	receiver, secret := hookDeposit(t, c, cluster.NewChain(t, publisher, 2))
	gateway.AwaitMetric(t, `satcast_keeper_webhook_attempts_total{outcome="delivered"}`, 1)
	gateway.AwaitMetric(t, `satcast_keeper_webhooks{state="active"}`, 1)

	rotated, _ := c.post(t, "/v1/webhooks/deposits/rotate", `{}`).has(t, "overlap_end_time").keys["secret"].(string)
	replay := c.putHook(t, "deposits", `{"url":%q,"after":0}`, receiver.URL).has(t, `"seq":"0"`)
	receiver.next(t, secret, rotated)
	said := replay.text + c.get(t, "/v1/webhooks").has(t, `"deposits"`).text + c.get(t, "/v1/webhooks/deposits").has(t).text + gateway.Log()
	if rotated == secret || strings.Contains(said, "whsec_") {
		t.Errorf("a secret is kept or shown:\n%s", said)
	}
}

// No ledger is made here, so there is never anything to deliver.
func TestWebhooksAPI(t *testing.T) {
	t.Parallel()
	ours, theirs, reader := newToken(t, "ours", mayUseLedgers...), newToken(t, "theirs", mayUseLedgers...), newToken(t, "reader", mayUseLedgers[:4]...)
	_, gateway := cluster.Run(t, t.TempDir(), "--authfile", tempFile(t, "tokens.toml", tokenFile(ours, theirs, reader)))
	c, stranger := caller{gateway: gateway, token: ours.secret}, caller{gateway: gateway, token: theirs.secret}
	const url, secret = `"url":"https://me:hush@receiver.test/"`, "whsec_aHVzaGh1c2hodXNoaHVzaGh1c2hodXNo"

	caller{gateway: gateway, token: reader.secret}.get(t, "/v1/webhooks").refused(t, http.StatusForbidden, "webhook:write")
	for body, cause := range map[string]string{
		``:                                       "url must be",
		`"url":"ftp://hush.test"`:                "url must be",
		`"url":"https://me:hush#@receiver.test"`: "url must be",
		`"url":"https://hush.test:65536"`:        "port",
		`"url":"https://hush.test/` + strings.Repeat("a", 2048) + `"`: "2048",
		`"url":"` + newHookReceiver(t).URL + `/hush"`:                 "--webhook-allow-private",
		url + `,"statuses":["final","Final"]`:                         "statuses[1]",
		url + `,"status":["final"]`:                                   "statuses",
		url + `,"after_id":"x"`:                                       "needs after",
		url + `,"initial_secret":"whsec_hush"`:                        "initial_secret must be",
		url + `,"ledger":"\u0000"`:                                    "NUL",
	} {
		if a := c.putHook(t, "a", "{%s}", body).refused(t, http.StatusBadRequest, cause); strings.Contains(a.text, "hush") {
			t.Errorf("the refusal repeats a secret: %s", a.text)
		}
	}
	c.putHook(t, strings.Repeat("a", 257), "{%s}", url).refused(t, http.StatusBadRequest, "256")
	c.putHook(t, "a", `{%s,"ledger":"none"}`, url).refused(t, http.StatusNotFound, "no such ledger")
	c.putHook(t, "a", `{%s,"after":1}`, url).refused(t, http.StatusGone, "newest")
	c.get(t, "/v1/webhooks").has(t, `"webhooks":[]`)

	for range 2 {
		c.putHook(t, "a", `{%s,"initial_secret":%q}`, url, secret).has(t, secret, "https://me:xxxxx@receiver.test/")
	}
	c.post(t, "/v1/webhooks/a/rotate", `{"overlap_seconds":2592001}`).refused(t, http.StatusBadRequest, "overlap_seconds")
	c.putHook(t, "b'%3B", "{%s}", url).has(t)
	page := c.get(t, "/v1/webhooks?limit=1").has(t, `"name":"a"`).keys["next_page"]
	c.get(t, fmt.Sprint("/v1/webhooks?limit=1&page=", page)).has(t, `"name":"b';"`, `"next_page":""`)
	c.get(t, "/v1/webhooks?page=*").refused(t, http.StatusBadRequest, "next_page")

	stranger.get(t, "/v1/webhooks").has(t, `"webhooks":[]`)
	stranger.get(t, "/v1/webhooks/a").refused(t, http.StatusNotFound, "no such webhook")
	stranger.post(t, "/v1/webhooks/a/rotate", "{}").refused(t, http.StatusNotFound, "no such webhook")
	stranger.do(t, http.MethodDelete, "/v1/webhooks/a", nil).refused(t, http.StatusNotFound, "no such webhook")
	c.do(t, http.MethodDelete, "/v1/webhooks/a", nil).has(t)
	c.get(t, "/v1/webhooks/a").refused(t, http.StatusNotFound, "no such webhook")
}

// No ledger is made here either.
func TestWebhooksThroughTheSDK(t *testing.T) {
	t.Parallel()
	_, gateway := cluster.Run(t, t.TempDir())
	c, err := client.New(client.Config{Servers: []string{gateway.GRPC}})
	check(t, err)
	ctx, hook, settings := t.Context(), c.Webhook("a/b"), client.WebhookSettings{URL: "https://receiver.test/", Statuses: []string{"final"}}
	secret, err := hook.Put(ctx, settings, nil)
	check(t, err)
	again, err := hook.Put(ctx, settings, &client.FeedPlace{})
	check(t, err)
	rotated, err := hook.RotateSecret(ctx, time.Hour)
	if err != nil || secret == "" || again != "" || rotated == "" || rotated == secret {
		t.Errorf("the secrets are %q, %q and %q: %v", secret, again, rotated, err)
	}
	info, err := hook.Info(ctx)
	if err != nil || !reflect.DeepEqual(info.WebhookSettings, settings) || info.State != "active" || time.Until(info.OverlapEnd).Round(time.Hour) != time.Hour {
		t.Errorf("the webhook is %+v: %v", info, err)
	}
	var listed []client.WebhookInfo
	for each, err := range c.Webhooks(ctx) {
		check(t, err)
		listed = append(listed, each)
	}
	if !reflect.DeepEqual(listed, []client.WebhookInfo{info}) {
		t.Errorf("the list is %+v", listed)
	}
	if _, err := hook.Put(ctx, settings, &client.FeedPlace{Seq: 1}); !errors.Is(err, client.ErrFeedGone) {
		t.Errorf("beyond the feed's end: %v", err)
	}
	check(t, hook.Delete(ctx))
	if _, err := hook.Info(ctx); !errors.Is(err, client.ErrNoWebhook) {
		t.Errorf("once it is deleted: %v", err)
	}
}

// readWebhooks makes no ledger, so the page's receiver is never dialled.
func readWebhooks(t *testing.T, r *reader) {
	r.serve()
	secret := regexp.MustCompile(`whsec_[\w+/]{43}=`)
	r.expectJSON(secret.ReplaceAllLiteralString(r.run(r.next("sh")), secret.FindString(r.text)))
	if rotated := r.run(r.next("sh")); !secret.MatchString(rotated) || !strings.Contains(rotated, "overlap_end_time") {
		t.Errorf("the rotation gives %s", rotated)
	}
}
