package integration

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/satcast/satcast/integration/internal/cluster"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	callsInProgress = "satcast_api_calls"
	clientMemory    = "satcast_gateway_client_memory_bytes"
)

var mayCall = []string{"--capability", "chain:read", "--capability", "tx:send"}

func TestAPIAdmission(t *testing.T) {
	t.Parallel()
	wallet, other := newToken(t, "wallet", mayCall...), newToken(t, "other", mayCall...)
	watcher, slow := watchToken(t, "watcher"), watchToken(t, "slow", "--rate-limit", "1/s")
	fleet := newFleet(t)
	fleet.entry = strings.Replace(fleet.entry, "stream:watch", "chain:read", 1)
	_, g := cluster.Run(t, t.TempDir(), "--max-calls", "4", "--allow-origin", "https://wallet.example", "--log-level", "debug",
		"--authfile", tempFile(t, "tokens.toml", tokenFile(wallet, other, watcher, slow, fleet.token)))
	as := func(k token) caller { return caller{gateway: g, token: k.secret} }

	t.Run("a caller without a token costs nothing", func(t *testing.T) {
		for _, k := range []token{{}, {secret: "guess"}} {
			if as(k).get(t, "/v1/status").refused(t, 401, "token").header.Get("WWW-Authenticate") != "Bearer" {
				t.Error("a 401 does not name the scheme")
			}
			as(k).dial(t).begin(t, "POST /v1/history", 1<<20).finish(t, "").refused(t, 401, "token")
			chain, ctx := as(k).overGRPC(t)
			_, err := chain.Status(ctx, &satcastv1.StatusRequest{})
			wantStatus(t, err, codes.Unauthenticated, "token")
		}
		if used := g.Metric(t, clientMemory); used != 0 {
			t.Errorf("they hold %v bytes", used)
		}
		g.AwaitMetric(t, `satcast_api_calls_total{code="Unauthenticated",method="Status"}`, 4)
	})
	t.Run("capabilities", func(t *testing.T) {
		as(watcher).get(t, "/v1/status").has(t, `"network":"regtest"`, `"height":0`, `"in_sync":true`, `"address_index":false`)
		as(token{}).get(t, "/v1/status?access_token="+watcher.secret).has(t)
		as(watcher).get(t, "/v1/fees").refused(t, 403, "chain:read")
		as(watcher).get(t, "/v1/transactions/00").refused(t, 403, "chain:read")
		as(watcher).post(t, "/v1/history", "{}").refused(t, 403, "chain:read")
		signed := as(fleet.sign(t, "alice", time.Hour))
		signed.post(t, "/v1/history", "[]").refused(t, 400, "JSON object")
		signed.post(t, "/v1/transactions", "{}").refused(t, 403, "tx:send")
		chain, ctx := signed.overGRPC(t)
		_, err := chain.Broadcast(ctx, &satcastv1.BroadcastRequest{})
		wantStatus(t, err, codes.PermissionDenied, "tx:send")
	})
	t.Run("rate limit", func(t *testing.T) {
		var last apiAnswer
		g.Await(t, "the rate limit", func() bool { last = as(slow).get(t, "/v1/status"); return last.status != 200 })
		if last.refused(t, 429, "rate limit").header.Get("Retry-After") != "1" {
			t.Errorf("the headers are %v", last.header)
		}
	})
	t.Run("origins", func(t *testing.T) {
		page := as(wallet)
		page.header = http.Header{"Origin": {"https://evil.example"}}
		page.post(t, "/v1/transactions", "{}").refused(t, 403, "--allow-origin")
		page.do(t, http.MethodOptions, "/v1/history", nil).refused(t, 403, "--allow-origin")
		page.header, page.token = http.Header{"Origin": {"https://wallet.example"}}, ""
		preflight := page.do(t, http.MethodOptions, "/v1/history", nil)
		if h := preflight.header; preflight.status != 204 || h.Get("Access-Control-Allow-Origin") != "https://wallet.example" ||
			!strings.Contains(h.Get("Access-Control-Allow-Headers"), "Authorization") || !strings.Contains(h.Get("Access-Control-Allow-Methods"), "POST") {
			t.Errorf("the preflight got %d %v", preflight.status, h)
		}
		if page.get(t, "/v1/status").refused(t, 401, "token").header.Get("Access-Control-Allow-Origin") == "" {
			t.Error("the page cannot read its refusal")
		}
	})
	t.Run("slips", func(t *testing.T) { apiSlips(t, as(wallet)) })
	t.Run("the schema needs no token", func(t *testing.T) { apiSchema(t, as(token{})) })
	t.Run("a tenant with every place gives some up", func(t *testing.T) { apiPlaces(t, as(wallet), as(other)) })
	t.Run("a connection that has called is not in the lobby", func(t *testing.T) {
		known, stranger := as(wallet).dial(t), as(token{}).dial(t)
		known.begin(t, "GET /v1/status", 0).finish(t, "").has(t)
		stranger.begin(t, "GET /v1/status", 0).finish(t, "").refused(t, 401, "token")
		for range 1024 {
			as(token{}).dial(t)
		}
		if _, err := stranger.replies.ReadByte(); err != io.EOF {
			t.Errorf("the stranger's connection gave %v", err)
		}
		known.begin(t, "GET /v1/status", 0).finish(t, "").has(t)
	})

	http.DefaultClient.CloseIdleConnections()
	g.AwaitMetric(t, callsInProgress, 0)
	g.AwaitMetric(t, clientMemory, 0)
	if strings.Contains(g.Log(), watcher.secret) {
		t.Error("a secret is in the log")
	}
}

func apiSlips(t *testing.T, c caller) {
	const secret = "tprv8ZgxMBicQKsPd7Uf69XL1XwhmjHopUGep8GuEiJDZmbQz6o58LninorQAfcKZWARbtRtfnLcJ5MQ2AtHcQJCCRUcMRvmDUjyEmNUWwx8UbK"
	for body, cause := range map[string]string{
		``:                                   "must be a JSON object",
		`null`:                               "must be a JSON object",
		`items=` + secret:                    "not JSON, at byte 1",
		`{"items":[]}{"gap":1}`:              "not JSON, at byte 13",
		`{"item":["a"]}`:                     `"item" is not known: write items`,
		`{"since":5}`:                        "there are only items, gap, from_height",
		`{"` + secret + `":1}`:               "is not known",
		`{"items":"` + secret + `"}`:         "items must be a list",
		`{"gap":-1}`:                         "gap must be a whole number",
		`{"from_height":1,"fromHeight":200}`: "given twice",
	} {
		if a := c.post(t, "/v1/history", "%s", body).refused(t, 400, cause); strings.Contains(a.text, secret[:20]) {
			t.Errorf("a key is echoed: %s", a.text)
		}
	}
	c.post(t, "/v1/history?from_height=5", "{}").refused(t, 400, "keys of the JSON body")
	c.get(t, "/v1/fees?blocks=6").refused(t, 400, "takes none")
	c.get(t, "/v1/transactions/00?blockhash=00").refused(t, 400, "write block_hash")
	c.get(t, "/v1/transactions/00?block_hash=00&block_hash=11").refused(t, 400, "given twice")
	c.do(t, http.MethodGet, "/v1/transactions/00", strings.NewReader(`{"block_hash":"00"}`)).refused(t, 400, "no body")
	c.get(t, "/v1/fee").refused(t, 404, "/v1/fees")
	c.get(t, "/v1/history").refused(t, 405, "only POST")
	c.post(t, "/v1/status", "").refused(t, 405, "only GET")

	c.dial(t).begin(t, "POST /v1/history", 1<<20+1).finish(t, "").refused(t, 413, "1048576 bytes")
	unsized := io.MultiReader(strings.NewReader(strings.Repeat(" ", 1<<20+1)))
	c.do(t, http.MethodPost, "/v1/history", unsized).refused(t, 413, "1048576 bytes")
	chain, ctx := c.overGRPC(t)
	_, err := chain.History(ctx, &satcastv1.HistoryRequest{Page: strings.Repeat("x", 1<<20)})
	wantStatus(t, err, codes.InvalidArgument, "1048576 bytes")
	later := &satcastv1.BroadcastRequest{}
	later.ProtoReflect().SetUnknown([]byte{15 << 3, 1})
	_, err = chain.Broadcast(ctx, later)
	wantStatus(t, err, codes.InvalidArgument, "does not know")
}

func apiSchema(t *testing.T, c caller) {
	c.get(t, "/openapi.json").has(t, `"/v1/transactions/{txid}"`, `"minimum_sat_per_kvb"`)
	conn, err := watch.Connect(c.gateway.GRPC)
	check(t, err)
	defer conn.Close()
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	check(t, err)
	for want, req := range map[string]*reflection.ServerReflectionRequest{
		"satcast.v1.Chain": {MessageRequest: &reflection.ServerReflectionRequest_ListServices{}},
		"HistoryRequest":   {MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "satcast.v1.Chain"}},
	} {
		check(t, stream.Send(req))
		if reply, err := stream.Recv(); err != nil || !strings.Contains(reply.String(), want) {
			t.Errorf("reflection lacks %s: %v", want, err)
		}
	}
}

// apiPlaces holds calls open by not finishing their requests, on a gateway with four places.
func apiPlaces(t *testing.T, greedy, other caller) {
	g := greedy.gateway
	g.AwaitMetric(t, callsInProgress, 0)
	var held []apiLine
	for i := range 3 {
		held = append(held, greedy.dial(t).begin(t, "POST /v1/history", 2))
		g.AwaitMetric(t, callsInProgress, float64(i+1))
	}
	g.Await(t, "each call to borrow its memory", func() bool { return g.Metric(t, clientMemory) > 3*16<<20 })
	conn, err := watch.Connect(g.GRPC)
	check(t, err)
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+greedy.token)
	newest, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, satcastv1.Chain_Status_FullMethodName)
	check(t, err)
	g.AwaitMetric(t, callsInProgress, 4)
	greedy.get(t, "/v1/status").refused(t, 503, "--max-calls")

	other.dial(t).begin(t, "POST /v1/history", 2)
	wantStatus(t, newest.RecvMsg(&satcastv1.StatusResponse{}), codes.ResourceExhausted, "--max-calls")
	other.get(t, "/v1/status").has(t)
	held[2].finish(t, "").refused(t, 503, "--max-calls")
	held[0].finish(t, "[]").refused(t, 400, "JSON object")
}

func TestDrainLetsCallsFinish(t *testing.T) {
	t.Parallel()
	_, g := cluster.Run(t, t.TempDir(), "--drain-period", "10h", "--client-memory", "10")
	c := caller{gateway: g}
	c.post(t, "/v1/history", "{}").refused(t, 503, "--client-memory")
	begun := c.dial(t).begin(t, "POST /v1/transactions", 2)
	g.AwaitMetric(t, callsInProgress, 1)
	g.Signal(t, syscall.SIGTERM)
	var last apiAnswer
	g.Await(t, "new calls to be refused", func() bool { last = c.get(t, "/v1/status"); return last.status != 200 })
	last.refused(t, 503, "shutting down")
	begun.finish(t, "[]").refused(t, 400, "JSON object")
	if code := g.Wait(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
}
