package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

const waitingReaders = "satcast_api_waiting_readers"

var mayKeepLedgers = []string{"--capability", "ledger:read", "--capability", "ledger:write"}

func (c caller) put(t *testing.T, path, body string) apiAnswer {
	t.Helper()
	return c.do(t, http.MethodPut, path, strings.NewReader(body))
}

func (c caller) sdk(t *testing.T) *client.Client {
	return sdkClient(t, client.Config{Servers: []string{c.gateway.GRPC}, Token: c.token})
}

// awaitAnswer asks until the answer has a piece of text.
func (c caller) awaitAnswer(t *testing.T, path, piece string) {
	t.Helper()
	c.gateway.Await(t, path+" to have "+piece, func() bool { return strings.Contains(c.get(t, path).text, piece) })
}

// feedSSE is an open SSE stream of a feed.
type feedSSE struct {
	t     *testing.T
	lines *bufio.Reader
	close func() error
}

func (c caller) openFeed(t *testing.T, path, lastEventID string) feedSSE {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+c.gateway.HTTP+path, nil)
	check(t, err)
	req.Header = http.Header{"Accept": {"text/event-stream"}, "Authorization": {"Bearer " + c.token}, "Last-Event-Id": {lastEventID}}
	resp, err := (&http.Client{Timeout: 3 * probe.Patience}).Do(req)
	check(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		t.Fatalf("got %s", readAnswer(t, path, resp).text)
	}
	return feedSSE{t, bufio.NewReader(resp.Body), resp.Body.Close}
}

// expect reads an event that has each piece of text, and returns its id.
func (s feedSSE) expect(pieces ...string) (id string) {
	s.t.Helper()
	for {
		line, err := s.lines.ReadString('\n')
		check(s.t, err)
		if rest, ok := strings.CutPrefix(line, "id: "); ok {
			id = strings.TrimSpace(rest)
		} else if data, ok := strings.CutPrefix(line, "data: "); ok {
			apiAnswer{request: "SSE", status: http.StatusOK, text: data}.has(s.t, pieces...)
			return id
		}
	}
}

func (s feedSSE) ends(cause string) {
	s.t.Helper()
	if rest, err := io.ReadAll(s.lines); err != nil || !strings.Contains(string(rest), cause) {
		s.t.Errorf("the stream ended with %q and %v, want %q", rest, err, cause)
	}
}

func followFeed(t *testing.T, feed client.LedgerFeed, after client.FeedPlace) sdkLoop[client.LedgerEvent] {
	return sdkRead(t, func(ctx context.Context) iter.Seq2[client.LedgerEvent, error] { return feed.Follow(ctx, after) })
}

func allOf[T any](t *testing.T, list iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for each, err := range list {
		check(t, err)
		all = append(all, each)
	}
	return all
}

func TestLedgerAPI(t *testing.T) {
	t.Parallel()
	shop, rival := newToken(t, "shop", mayKeepLedgers...), newToken(t, "rival", append(mayKeepLedgers, "--stored-quota", "2")...)
	auditor, fleet := newToken(t, "auditor", "--tenant", "shop", "--capability", "ledger:read"), newFleet(t)
	fleet.entry = strings.Replace(fleet.entry, `"stream:watch"]`, `"ledger:read", "ledger:write"]`+"\ntenant = 'shop'\nsubject_stored_quota = 1", 1)
	tokens := tempFile(t, "tokens.toml", tokenFile(shop, rival, auditor, fleet.token))
	s := runScene(t, "--authfile", tokens, "--max-calls", "4", "--drain-period", "10h")
	as := func(k token) caller { return caller{gateway: s.gateway, token: k.secret} }
	c := as(shop)
	c.get(t, "/v1/status").has(t, `"ledgers":true`)

	t.Run("a deposit", func(t *testing.T) { s.ledgerDeposit(t, c) })
	t.Run("a wallet", func(t *testing.T) { s.ledgerWallet(t, c) })
	t.Run("settings", func(t *testing.T) { ledgerSettings(t, c) })
	t.Run("names", func(t *testing.T) { ledgerNames(t, c) })
	t.Run("slips", func(t *testing.T) { ledgerSlips(t, c) })
	t.Run("tenants", func(t *testing.T) { ledgerTenants(t, as(auditor), as(rival), as(fleet.sign(t, "eu/phone", time.Hour))) })
	t.Run("waiting readers", func(t *testing.T) {
		s.gateway.AwaitMetric(t, waitingReaders, 0)
		c.put(t, "/v1/ledgers/quiet", "").has(t)
		c.put(t, "/v1/ledgers/doomed", "").has(t)
		var polls []apiLine
		for i, reader := range []caller{c, c, c, c, as(auditor)} {
			polls = append(polls, reader.dial(t).begin(t, "GET /v1/ledgers/quiet/events?wait=1000", 0))
			s.gateway.AwaitMetric(t, waitingReaders, float64(i+1))
		}
		doomed, revoked, drained := c.openFeed(t, "/v1/ledgers/doomed/events", ""), as(auditor).openFeed(t, "/v1/events", ""), c.openFeed(t, "/v1/events", "")
		c.do(t, http.MethodDelete, "/v1/ledgers/doomed", nil).has(t)
		doomed.ends("no such ledger")
		moved := as(rival).openFeed(t, "/v1/events", "")
		replaceFile(t, tokens, tokenFile(shop, rival)+"tenant = 'other'")
		moved.ends("another tenant's")
		revoked.ends("revoked")
		polls[4].finish(t, "").refused(t, 401, "revoked")
		s.gateway.Signal(t, syscall.SIGTERM)
		drained.ends("shutting down")
		polls[0].finish(t, "").refused(t, 503, "shutting down")
		sdkSame(t, s.gateway.Wait(t), 0)
	})
}

// ledgerDeposit follows one payment in every way, through a reorg.
func (s scene) ledgerDeposit(t *testing.T, c caller) {
	const path = "/v1/ledgers/deposits"
	alice, sdk, ctx := regtest.NewAddress(), c.sdk(t), t.Context()
	deposits := sdk.Ledger("deposits")
	c.put(t, path, `{"confirmations":1}`).has(t, `"confirmations":1`, `"gap":20`)
	for _, added := range []string{`"added":1`, `"added":0`} {
		c.post(t, path+"/items", `{"items":[{"item":"%s","label":"alice & co"}]}`, alice).has(t, added)
	}
	c.awaitAnswer(t, path, `"in_sync":true`)
	c.get(t, path+"/events").has(t, `"events":[]`)
	stream, poll := c.openFeed(t, path+"/events", ""), c.dial(t).begin(t, "GET "+path+"/events?wait=60", 0)
	s.gateway.AwaitMetric(t, waitingReaders, 2)
	events, tenants := followFeed(t, deposits.Feed(), client.FeedPlace{}), followFeed(t, sdk.TenantFeed(), client.FeedPlace{})

	tx := s.Pay(t, alice.Output(50_000))
	poll.finish(t, "").has(t, `"status":"pending"`, `"seq":"1"`, `"credit_sat":"0"`)
	first := stream.expect(`"status":"pending"`)
	pending := events.next()
	sdkSame(t, tenants.next(), pending)
	sdkSame(t, first, "1:"+pending.ID)
	c.get(t, path+"/balance").has(t, `"confirmed_sat":"0"`, `"pending_sat":"50000"`, `"seq":"1"`)

	s.Mine(t)
	stream.expect(`"status":"final"`, `"credit_sat":"50000"`)
	c.openFeed(t, path+"/events?after=0", first).expect(`"seq":"2"`)
	final := events.next()
	sdkSame(t, []any{final.Credit, final.Label, final.Ledger, final.Txid, final.PaymentID}, []any{int64(50_000), "alice & co", "deposits", sdkOutput(tx, 0).Txid, pending.PaymentID})
	c.awaitAnswer(t, path, fmt.Sprintf(`"height":%d`, s.Mine(t).Height))
	for _, query := range []string{"", "?label=alice+%26+co", "?address=" + alice.String()} {
		c.get(t, path+"/balance"+query).has(t, `"confirmed_sat":"50000"`, `"seq":"2"`, final.ID)
		c.get(t, path+"/utxos"+query).has(t, `"amount_sat":"50000"`, fmt.Sprintf(`"script":"%x"`, alice.Script()))
		c.get(t, path+"/payments"+query).has(t, `"confirmations":2`, `"credited_sat":"50000"`, `"tenant_seq":"2"`)
	}
	c.get(t, path+"/balance?label=").has(t, `"confirmed_sat":"0"`)
	c.get(t, path+"/events?page="+c.get(t, path+"/events?limit=1").keys["next_page"].(string)).has(t, `"credit_sat":"50000"`, `"next_page":""`)
	balance, asOf, err := deposits.Balance(ctx, client.LedgerFilter{Address: new(alice.String())})
	sdkSame(t, []any{balance, asOf, err}, []any{client.Balance{Confirmed: 50_000}, final.FeedPlace, nil})
	sdkSame(t, allOf(t, deposits.UTXOs(ctx, client.LedgerFilter{}))[0].UTXOs[0].Outpoint, sdkOutput(tx, 0))

	c.get(t, path+"/events?after=3").refused(t, 410, "newest event is 2")
	c.get(t, "/v1/events?after=2&after_id="+pending.ID).refused(t, 410, "after_id")
	resumed := c
	resumed.header = http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {"2:" + pending.ID}}
	resumed.get(t, path+"/events").refused(t, 410, "after_id")
	if _, err, _ := followFeed(t, deposits.Feed(), client.FeedPlace{Seq: 2, ID: pending.ID}).step(); !errors.Is(err, client.ErrFeedGone) {
		t.Errorf("got %v", err)
	}
	list := allOf(t, deposits.Payments(ctx, client.LedgerFilter{}))[0]
	sdkSame(t, []any{list.AsOf, list.Payments[0].Credited}, []any{final.FeedPlace, int64(50_000)})

	removed, err := deposits.Remove(ctx, allOf(t, deposits.Items(ctx)))
	sdkSame(t, []any{removed, err}, []any{1, nil})
	s.Reorg(t, 2)
	page, err := deposits.Feed().Read(ctx, list.AsOf, time.Minute)
	check(t, err)
	sdkSame(t, page.Events[0].Credit, int64(-50_000))
}

func (s scene) ledgerWallet(t *testing.T, c caller) {
	wallet, ctx := c.sdk(t).Ledger("wallet"), t.Context()
	_, err := wallet.Put(ctx, client.LedgerSettings{Gap: 2})
	check(t, err)
	c.post(t, "/v1/ledgers/wallet/addresses", `{"label":"a"}`).refused(t, 400, "no such wallet")
	_, err = wallet.Add(ctx, []client.LedgerItem{{Item: bip84Account}}, client.LedgerAddOptions{FromHeight: new(uint32(0))})
	check(t, err)
	c.awaitAnswer(t, "/v1/ledgers/wallet", `"in_sync":true`)
	for i, label := range []string{"a", "b", "c", "a"} {
		given, err := wallet.Address(ctx, label, "")
		sdkSame(t, []any{given.DerivationIndex, err}, []any{uint32(i % 3), nil})
		c.post(t, "/v1/ledgers/wallet/addresses", `{"label":%q}`, label).has(t, given.Address)
	}
	check(t, wallet.Delete(ctx))
	if _, err := wallet.Info(ctx); !errors.Is(err, client.ErrNoLedger) {
		t.Errorf("got %v", err)
	}
}

func ledgerSettings(t *testing.T, c caller) {
	const path = "/v1/ledgers/settings"
	c.do(t, http.MethodPut, path, nil).has(t, `"confirmations":6,"gap":20,"min_credit_sat":"0","idle_days":0`)
	c.put(t, path, `{"confirmations":2,"min_credit_sat":500,"idle_days":30}`).has(t)
	c.put(t, path, `{"gap":1000}`).has(t, `"confirmations":2,"gap":1000,"min_credit_sat":"500","idle_days":30`)
	c.put(t, path, `{"min_credit_sat":0,"idle_days":0}`).has(t, `"confirmations":2,"gap":1000,"min_credit_sat":"0","idle_days":0`)
	for _, body := range []string{`{"confirmations":0}`, `{"confirmations":1001}`, `{"gap":0}`, `{"gap":1001}`} {
		c.put(t, path, body).refused(t, 400, "from 1 to 1000")
	}
	c.put(t, path, `{"min_credit_sat":"18446744073709551615"}`).refused(t, 400, "at most")
}

func ledgerNames(t *testing.T, c caller) {
	for _, name := range []string{"/", ".", "..", "a/../b", "a/items", "100%", "%2F", "a:b", "'; DROP TABLE ledgers; --", "é ?#+", strings.Repeat("/", 256)} {
		path := "/v1/ledgers/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
		sdkSame(t, c.put(t, path, "").has(t).keys["name"], any(name))
		c.get(t, path+"/items").has(t, `"items":[]`)
		check(t, c.openFeed(t, path+"/events", "").close())
		check(t, c.sdk(t).Ledger(name).Delete(t.Context()))
		c.get(t, path).refused(t, 404, "no such ledger")
	}
	c.put(t, "/v1/ledgers/"+strings.Repeat("x", 257), "").refused(t, 400, "256 bytes")
	c.put(t, "/v1/ledgers/%00", "").refused(t, 400, "UTF-8")
	c.put(t, "/v1/ledgers/%FF", "").refused(t, 400, "UTF-8")
}

func ledgerSlips(t *testing.T, c caller) {
	const path = "/v1/ledgers/slips"
	good := fmt.Sprintf(`{"item":"%s","label":"{a}"}`, regtest.NewAddress())
	c.put(t, path, "").has(t)
	for body, cause := range map[string]string{
		`{}`: "there are 0 items",
		`{"items":[` + good + `,{"item":"nonsense"}]}`:        "items[1]",
		`{"items":[` + good + `,{"items":"a"}]}`:              `items[1]: the key "items" is not known`,
		`{"items":[` + good + `,"a"]}`:                        "items[1]: it must be a JSON object",
		`{"items":[` + good + `],"from_height":1700000000}`:   "Unix time",
		`{"items":[` + strings.Repeat("{},", 100_000) + `1,{`: "there are 100001 items",
	} {
		c.post(t, path+"/items", "%s", body).refused(t, 400, cause)
	}
	_, err := c.sdk(t).Ledger("slips").Add(t.Context(), make([]client.LedgerItem, 100_001), client.LedgerAddOptions{})
	wantStatus(t, err, codes.InvalidArgument, "may have at most 100000")
	c.get(t, path).has(t, `"items":"0"`)
	c.do(t, http.MethodPost, path+"/items", io.MultiReader(strings.NewReader(`{"items":[`+good+`]}`))).has(t, `"added":1`)
	c.post(t, path+"/items", `{"items":[%s]}`, strings.Replace(good, "{a}", "b", 1)).refused(t, 409, "items[0]")
	for query, cause := range map[string]string{
		"/balance?address=": "address", "/balance?label=a&address=b": "not both", "/utxos?label=%00": "NUL", "/utxos?limit=1001": "at most 1000",
		"/payments?page=x": "next_page", "/events?after=-1": "after", "/events?after_id=x": "needs after", "/events?since=1": "not known",
	} {
		c.get(t, path+query).refused(t, 400, cause)
	}
}

func ledgerTenants(t *testing.T, auditor, rival, phone caller) {
	items := func(n int) string {
		list := make([]client.LedgerItem, n)
		for i := range list {
			list[i].Item = regtest.NewAddress().String()
		}
		text, err := json.Marshal(map[string]any{"items": list})
		check(t, err)
		return string(text)
	}
	auditor.get(t, "/v1/ledgers").has(t, `"deposits"`)
	auditor.put(t, "/v1/ledgers/deposits", "").refused(t, 403, "ledger:write")
	for _, path := range []string{"", "/items", "/balance", "/utxos", "/payments", "/events"} {
		auditor.get(t, "/v1/ledgers/deposits"+path).has(t)
		rival.get(t, "/v1/ledgers/deposits"+path).refused(t, 404, "no such ledger")
		phone.get(t, "/v1/ledgers/deposits"+path).refused(t, 403, "sub")
	}
	for _, path := range []string{"/items", "/items/remove", "/addresses"} {
		rival.post(t, "/v1/ledgers/deposits"+path, "{}").refused(t, 404, "no such ledger")
		phone.post(t, "/v1/ledgers/deposits"+path, `{"name":"eu/phone"}`).refused(t, 403, "sub")
	}
	rival.do(t, http.MethodDelete, "/v1/ledgers/deposits", nil).refused(t, 404, "no such ledger")
	phone.do(t, http.MethodDelete, "/v1/ledgers/deposits", nil).refused(t, 403, "sub")
	phone.put(t, "/v1/ledgers/deposits", "").refused(t, 403, "sub")
	rival.get(t, "/v1/events").has(t, `"events":[]`)
	rival.get(t, "/v1/ledgers").has(t, `"ledgers":[]`)
	phone.get(t, "/v1/events").refused(t, 403, "sub")
	phone.get(t, "/v1/ledgers").has(t, `"ledgers":[]`, `"seq":"0"`)

	phone.put(t, "/v1/ledgers/eu%2Fphone", "").has(t)
	sdkSame(t, len(allOf(t, phone.sdk(t).Ledgers(t.Context()))), 1)
	sdkSame(t, phone.get(t, "/v1/ledgers/eu%2Fphone/payments").has(t).keys["tenant_seq"], nil)
	phone.post(t, "/v1/ledgers/eu%2Fphone/items", "%s", items(2)).refused(t, 403, "subject_stored_quota is 1")
	rival.put(t, "/v1/ledgers/deposits", "").has(t, `"seq":"0"`)
	rival.post(t, "/v1/ledgers/deposits/items", "%s", items(3)).refused(t, 403, "stored_quota is 2")
	rival.post(t, "/v1/ledgers/deposits/items", "%s", items(2)).has(t)
}

func TestLedgerAPIInACluster(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	database, publisher := server.URL(server.NewDatabase(t)), cluster.StartPublisher(t, t.TempDir())
	cluster.StartMatcher(t, publisher.Bus)
	cluster.StartKeeper(t, publisher.Bus, database)
	one := caller{gateway: cluster.StartGateway(t, publisher.Bus, "--database", database, "--client-memory", "250")}
	two := caller{gateway: cluster.StartGateway(t, publisher.Bus, "--database", database)}
	s := scene{cluster.NewChain(t, publisher, 5), one.gateway}
	one.awaitAnswer(t, "/v1/ledgers", `"ledgers":[]`)
	two.awaitAnswer(t, "/v1/ledgers", `"ledgers":[]`)

	t.Run("without a database", func(t *testing.T) {
		plain := caller{gateway: cluster.StartGateway(t, publisher.Bus)}
		plain.get(t, "/v1/status").has(t, `"ledgers":false`)
		plain.put(t, "/v1/ledgers/a", "").refused(t, 400, "--database")
		plain.get(t, "/v1/events?wait=5").refused(t, 400, "--database")
	})
	t.Run("a deposit", func(t *testing.T) { s.ledgerDeposit(t, one) })

	const path = "/v1/ledgers/large"
	items, last := make([]client.LedgerItem, client.MaxLedgerItems), regtest.NamedAddress(fmt.Sprint(client.MaxLedgerItems-1))
	for i := range items {
		items[i] = client.LedgerItem{Item: regtest.NamedAddress(fmt.Sprint(i)).String(), Label: fmt.Sprint("user ", i)}
	}
	body, err := json.Marshal(map[string]any{"items": items})
	check(t, err)
	one.put(t, path, "").has(t)
	one.post(t, path+"/items", "%s", body).has(t, `"added":100000`)
	sdk := sdkClient(t, client.Config{Servers: []string{two.gateway.GRPC, one.gateway.GRPC}})
	sdkSame(t, allOf(t, sdk.Ledger("large").Items(t.Context())), items)
	events, stream := followFeed(t, sdk.Ledger("large").Feed(), client.FeedPlace{}), one.openFeed(t, path+"/events", "")
	paid := func(seq uint64) {
		t.Helper()
		event := events.next()
		sdkSame(t, []any{event.Seq, event.Label}, []any{seq, "user 99999"})
	}
	s.Pay(t, last.Output(1_000))
	paid(1)
	stream.expect(`"label":"user 99999"`)

	two.gateway.Kill(t)
	server.Kill()
	sdkSame(t, one.get(t, path).refused(t, 503, "").keys["message"], any("the ledgers' database does not answer"))
	s.Pay(t, last.Output(2_000))
	server.Start()
	paid(2)

	publisher.Kill(t)
	one.gateway.AwaitUnready(t, "log")
	// A connection from before the database's restart may still fail a call.
	one.awaitAnswer(t, path+"/balance?address="+last.String(), `"pending_sat":"3000"`)
	_, err = one.sdk(t).Ledger("large").Add(t.Context(), []client.LedgerItem{{Item: regtest.NewAddress().String()}}, client.LedgerAddOptions{})
	check(t, err)
	one.post(t, path+"/items", `{"items":[{"item":"%s"}],"from_height":1}`, regtest.NewAddress()).refused(t, 503, "needs the publisher")
}
