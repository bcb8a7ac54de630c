package integration

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
	"github.com/satcast/satcast/internal/version"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func (c caller) streams(t *testing.T, query string) *satcastv1.ListStreamsResponse {
	t.Helper()
	list := &satcastv1.ListStreamsResponse{}
	check(t, protojson.Unmarshal([]byte(c.get(t, "/v1/admin/streams?"+query).has(t).text), list))
	return list
}

// admin runs the command against the caller's gateway.
func (c caller) admin(t *testing.T, wantCode int, args ...string) *cluster.Process {
	t.Helper()
	p := cluster.StartWithEnv(t, []string{"SATCAST_TOKEN=" + c.token, "SATCAST_SERVER=" + c.gateway.GRPC}, append([]string{"admin"}, args...)...)
	if code := p.Wait(t); code != wantCode {
		t.Fatalf("admin %s: exit code %d, want %d", args, code, wantCode)
	}
	return p
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("nothing matches %s in\n%s", pattern, text)
	}
}

// adminScene is `run` and a second gateway, which has no database. The operator calls the first.
type adminScene struct {
	scene
	other                *cluster.Gateway
	operator             caller
	tokens               string
	root, crowd, backend token
	fleet                fleet
}

func TestAdministration(t *testing.T) {
	t.Parallel()
	s := adminScene{
		root: newToken(t, "root", "--capability", "admin"), crowd: watchToken(t, "crowd"), fleet: newFleet(t),
		backend: watchToken(t, "backend", "--tenant", "shop", "--watch-quota", "2", "--capability", "ledger:write"),
	}
	s.tokens = tempFile(t, "tokens.toml", tokenFile(s.root, s.crowd, s.backend, s.fleet.token))
	options := []string{"--authfile", s.tokens, "--log-level", "debug"}
	publisher, first := cluster.Run(t, t.TempDir(), options...)
	s.scene, s.other = scene{cluster.NewChain(t, publisher, 4), first}, cluster.StartGateway(t, publisher.Bus, options...)
	s.operator = caller{gateway: first, token: s.root.secret}
	s.operator.awaitAnswer(t, "/v1/admin/streams", `"gateways":2,"missing":[]`)
	s.other.AwaitMetric(t, `satcast_build_info{version="`+version.Satcast+`"}`, 1)

	t.Run("bad calls", s.badCalls)
	t.Run("the slow client", s.slowClient)
	t.Run("revoking", s.revoking)
	t.Run("changing a secret", s.changingASecret)
	t.Run("a gateway that does not answer", s.missingGateway)
	for _, k := range []token{s.root, s.crowd, s.backend, {secret: "a-guess"}} {
		if strings.Contains(first.Log()+s.other.Log(), k.secret) {
			t.Error("a secret is in the log")
		}
	}
}

func (s adminScene) badCalls(t *testing.T) {
	for _, request := range []string{
		"GET streams", "DELETE streams/0000000000000000", "GET tenants", "GET revoked", "PUT revoked/fleet/a", "DELETE revoked/fleet/a",
	} {
		method, path, _ := strings.Cut(request, " ")
		caller{gateway: s.gateway, token: s.crowd.secret}.do(t, method, "/v1/admin/"+path, nil).refused(t, 403, "lacks admin")
		caller{gateway: s.gateway, token: "a-guess"}.do(t, method, "/v1/admin/"+path, nil).refused(t, 401, "not known")
	}
	s.gateway.AwaitLog(t, `msg="call refused" method=ListStreams address=127.0.0.1:\d+ cause=.*not known`)
	sse := probe.Client{Transport: probe.SSE, Token: "a-guess"}
	sse.Refused(t, s.gateway.Endpoint, matchesOnly, probe.Unauthenticated)
	s.gateway.AwaitLog(t, `msg="stream refused" .*address=127.0.0.1:\d+ reason=unauthenticated cause=.*not known`)

	c := s.operator
	c.get(t, "/v1/admin/tenants").has(t, `{"tenant":"crowd","streams":0,"watches":"0","stored_scripts":"0","refusals":"6"}`)
	c.get(t, "/v1/admin/streams?limit=501").refused(t, 400, "at most 500")
	c.get(t, "/v1/admin/streams?page=x").refused(t, 400, "next_page")
	c.get(t, "/v1/admin/streams?subject=%FF").refused(t, 400, "UTF-8")
	c.get(t, "/v1/admin/tenants?page=_w").refused(t, 400, "next_page")
	c.do(t, http.MethodDelete, "/v1/admin/streams/7", nil).refused(t, 400, "16 hex digits")
	c.do(t, http.MethodDelete, "/v1/admin/streams/0000000000000000", nil).refused(t, 404, "no gateway")
	c.put(t, "/v1/admin/revoked/shop/a", "").refused(t, 404, "no public_key")
	caller{gateway: s.other, token: c.token}.put(t, "/v1/admin/revoked/fleet/a", "").refused(t, 400, "revoked_subjects")
}

func (s adminScene) slowClient(t *testing.T) {
	size := 12
	if os.Getenv("SATCAST_LONG") != "" {
		size = 1000
	}
	var crowd probe.Group
	for i := range size - 1 {
		at := []probe.Endpoint{s.gateway.Endpoint, s.other.Endpoint}[i/len(transports)%2]
		crowd = append(crowd, s.crowd.on(transports[i%len(transports)])[0].Open(t, at, blocksOnly))
	}
	slow, shop := probe.Client{Transport: probe.WebSocket, Token: s.backend.secret, Narrow: true}.Open(t, s.other.Endpoint, matchesOnly), regtest.NewAddress()
	slow.Apply(t, addScripts(shop))
	tooMany := &pb.AddScripts{}
	for i := range 3000 {
		tooMany.Scripthashes = append(tooMany.Scripthashes, fmt.Appendf(nil, "%032d", i))
	}
	for range 3 { // Each refusal lists the items, which fills every buffer on the way.
		slow.Send(t, tooMany)
	}
	s.other.AwaitLog(t, `msg="control refused" .*tenant=shop token_id=backend control=add reason=quota_exceeded`)
	id := s.other.AwaitLog(t, `msg="the client is not reading" stream=(\w+) .*tenant=shop`)[1]
	block := s.MineOnly(t)
	for _, stream := range crowd {
		stream.UntilBlock(t, block)
	}

	var ids []string
	for list := (&satcastv1.ListStreamsResponse{}); len(ids) == 0 || list.NextPage != ""; {
		list = s.operator.streams(t, fmt.Sprintf("limit=%d&page=%s", size/3, list.NextPage))
		for _, stream := range list.Streams {
			ids = append(ids, stream.Id)
		}
	}
	if listed := len(ids); ids[listed-1] != id || listed != size || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != size {
		t.Errorf("the pages have %d streams, want %d different ones that end with %s", listed, size, id)
	}
	if list := s.operator.streams(t, "tenant=shop"); list.Total != 1 || list.Streams[0].LagEvents == 0 || list.Streams[0].Refusals == 0 {
		t.Errorf("the tenant has %v", list)
	}
	p := s.operator.admin(t, 0, "streams", "--slowest", "--limit", "2")
	wantMatch(t, p.Stdout(), `^ID .*\n`+id+` +shop +- +hash +\S+/`+s.other.GRPC+` +websocket +127.0.0.1:\d+ +\w+ +1 +\S+s, \d+ events? +client\n\w+ +crowd .*\n$`)
	wantMatch(t, p.Log(), fmt.Sprintf("2 of %d streams, on 2 gateways", size))

	writer := caller{gateway: s.gateway, token: s.backend.secret}
	writer.put(t, "/v1/ledgers/till", "").has(t)
	writer.post(t, "/v1/ledgers/till/items", `{"items":[{"item":"%s"}]}`, shop).has(t)
	wantMatch(t, s.operator.admin(t, 0, "tenants").Stdout(), fmt.Sprintf(`\ncrowd +%d +0 +0 +\d+\nfleet +0 +0 +0 +0\nroot .*\nshop +1 +1 +1 +[1-3]\n$`, size-1))
	next := s.operator.get(t, "/v1/admin/tenants?limit=3").has(t, `"root"`).keys["next_page"]
	s.operator.get(t, fmt.Sprint("/v1/admin/tenants?page=", next)).has(t, `{"tenants":[{"tenant":"shop",`, `"next_page":""`)
	s.other.AwaitMetric(t, `satcast_tenant_watches{tenant="shop"}`, 1)

	for range 2 { // Repeating is no error.
		wantMatch(t, s.operator.admin(t, 0, "end", id).Stdout(), `\n`+id+` .* client +\S+ \S+ +an operator has ended the stream\n`)
	}
	ended := s.operator.get(t, "/v1/admin/streams?ended=true&tenant=shop").has(t, id, `"reason":"operator"`, `"total":1,`)
	s.operator.get(t, "/v1/admin/streams?tenant=shop").has(t, `"streams":[]`)
	s.gateway.AwaitLog(t, `msg="an operator is ending a stream" stream=`+id+` operator=root`)
	s.other.AwaitLog(t, `level=INFO msg="stream ended" stream=`+id+` transport=websocket address=127.0.0.1:\d+ tenant=shop token_id=backend `+
		`reason=operator cause="an operator has ended the stream" age=\S+ watches=1 sent=[1-9]\d* lagged=0 refusals=[1-3]\n`)
	s.other.AwaitMetric(t, `satcast_gateway_ended_streams_total{reason="operator"}`, 1)
	crowd.Expect(t, want.Block(s.MineOnly(t)))

	t.Log("a client that reads is told to try again")
	s.operator.do(t, http.MethodDelete, "/v1/admin/streams/"+ids[0], nil).has(t)
	crowd[0].ExpectEnd(t, codes.Unavailable, websocket.StatusTryAgainLater)

	t.Log("a client's own words are not repeated")
	conn, _, err := websocket.Dial(t.Context(), "ws://"+s.other.HTTP+"/ws?access_token="+s.backend.secret, nil) //nolint:bodyclose // Dial closes it.
	check(t, err)
	check(t, conn.Close(websocket.StatusNormalClosure, shop.String()))
	s.other.AwaitLog(t, `msg="stream ended" .*tenant=shop token_id=backend reason=client`)
	shown := s.other.Log() + ended.text + s.operator.get(t, "/v1/admin/streams?ended=true").text
	for _, item := range [][]byte{hashes(shop)[0], tooMany.Scripthashes[0]} {
		if strings.Contains(shown, hex.EncodeToString(item)) || strings.Contains(shown, shop.String()) {
			t.Error("a watched item is shown")
		}
	}
}

func (s adminScene) revoking(t *testing.T) {
	const subject = "eu/phone\x1b[2J\n"
	phone, tablet := s.fleet.sign(t, subject, time.Hour), s.fleet.sign(t, "tablet", time.Hour)
	here, there := phone.open(t, s.gateway.Endpoint, transports...), phone.open(t, s.other.Endpoint, webSocket)
	bystander := tablet.open(t, s.gateway.Endpoint, watch)
	wantMatch(t, s.operator.admin(t, 0, "streams", "--subject", subject).Stdout(), `^ID .*\n(\w+ +fleet +eu/phone\\u001b\[2J\\u000a +public_key 1 .*\n){5}$`)

	wantMatch(t, s.operator.admin(t, 1, "revoke", "fleet", subject).Log(), `leaves out the gateway \S+/`+s.other.GRPC+` \(it has no --database`)
	expectRevoked(t, here)
	phone.refused(t, s.gateway.Endpoint, probe.Unauthenticated)
	caller{gateway: s.gateway, token: phone.secret}.get(t, "/v1/status").refused(t, 401, "subject was revoked")
	wantMatch(t, s.operator.admin(t, 0, "revoked", "--json").Stdout(), `^\{"tenant":"fleet","subject":"eu/phone\\u001b\[2J\\n","time":\d+\}\n$`)
	s.operator.admin(t, 1, "restore", "fleet", subject)
	here = phone.open(t, s.gateway.Endpoint, watch)

	t.Log("the token file reaches a gateway that has no database")
	listed := token{entry: s.fleet.entry + `revoked_subjects = ["eu/phone\u001b[2J\n"]`}
	replaceFile(t, s.tokens, tokenFile(s.root, s.crowd, s.backend, listed))
	expectRevoked(t, append(here, there...))
	bystander.Apply(t, &pb.SetWatchOptions{})
}

// changingASecret follows docs/reference/tenants.md.
func (s adminScene) changingASecret(t *testing.T) {
	at, shop := s.other.Endpoint, regtest.NewAddress()
	moving, left := s.crowd.open(t, at, watchers...), s.crowd.open(t, at, sse)
	moving.Apply(t, addScripts(shop))

	fresh := watchToken(t, "crowd")
	both := token{entry: fresh.entry + "second_" + regexp.MustCompile(`hash = .*`).FindString(s.crowd.entry)}
	replaceFile(t, s.tokens, tokenFile(s.root, both))
	s.operator.awaitAnswer(t, "/v1/admin/streams?tenant=crowd", `"second_hash"`)
	moving.Apply(t, &pb.Authenticate{Token: fresh.secret})
	wantMatch(t, s.operator.admin(t, 0, "streams", "--tenant", "crowd").Stdout(), `(\n\w+ +crowd +- +hash .*){2}\n\w+ +crowd +- +second_hash .* sse `)

	replaceFile(t, s.tokens, tokenFile(s.root, fresh))
	expectRevoked(t, left)
	s.paid(t, moving, shop)
}

func (s adminScene) missingGateway(t *testing.T) {
	s.other.Signal(t, syscall.SIGSTOP)
	s.operator.get(t, "/v1/admin/tenants").has(t, `"gateways":1`, s.other.GRPC+`","cause":"it did not answer"`)
	s.operator.do(t, http.MethodDelete, "/v1/admin/streams/0000000000000000", nil).refused(t, 503, s.other.GRPC)
	wantMatch(t, s.operator.admin(t, 1, "streams").Log(), `leaves out the gateway \S+/`+s.other.GRPC)
	s.other.Signal(t, syscall.SIGCONT)
	s.operator.awaitAnswer(t, "/v1/admin/streams", `"gateways":2,"missing":[]`)
	s.other.Stop(t)
	s.operator.awaitAnswer(t, "/v1/admin/streams", `"gateways":1,"missing":[]`)
}

func TestARevocationReachesEveryRegionAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	postgres, fleet, root, backend := pgtest.New(t), newFleet(t), newToken(t, "root", "--capability", "admin"), watchToken(t, "backend")
	options := []string{"--authfile", tempFile(t, "tokens.toml", tokenFile(root, backend, fleet.token)), "--database", postgres.URL(postgres.NewDatabase(t))}
	hub, near := cluster.Run(t, t.TempDir(), append(options, "--leaf-listen", cluster.AnyPort)...)
	relay := cluster.StartRelay(t, hub.Addr(t, "leaf")).Addr(t, "bus")
	shard, far := cluster.StartMatcher(t, relay), cluster.StartGateway(t, relay, options...)
	operator, phone, tablet := caller{gateway: near, token: root.secret}, fleet.sign(t, "phone", time.Hour), fleet.sign(t, "tablet", time.Hour)
	awaitAdmitted := func(k token, g *cluster.Gateway) {
		t.Helper()
		caller{gateway: g, token: k.secret}.awaitAnswer(t, "/v1/status", `"network"`)
	}
	awaitAdmitted(phone, near)
	awaitAdmitted(phone, far)
	streams := append(phone.open(t, near.Endpoint, webSocket), phone.open(t, far.Endpoint, watch)...)

	operator.get(t, "/v1/admin/streams").has(t, `"total":1,`, `"gateways":1,"missing":[]`)
	operator.put(t, "/v1/admin/revoked/fleet/phone", "").has(t, `"gateways":1,"missing":[]`)
	expectRevoked(t, streams)

	t.Log("a gateway that starts without the database admits no signed token")
	far.Stop(t)
	postgres.Kill()
	far = cluster.StartGateway(t, relay, options...)
	caller{gateway: far, token: phone.secret}.get(t, "/v1/status").refused(t, 503, "has not reached the database")
	backend.open(t, far.Endpoint, sse)
	tablet.open(t, near.Endpoint, sse)
	operator.get(t, "/v1/admin/tenants").has(t, `"watches":"0","refusals"`)
	postgres.Start()
	awaitAdmitted(tablet, far)
	phone.refused(t, far.Endpoint, probe.Unauthenticated)
	shard.Stop(t)
}

func TestAdministrationWithoutATokenFile(t *testing.T) {
	t.Parallel()
	publisher, private := cluster.Run(t, t.TempDir())
	public := cluster.StartGateway(t, publisher.Bus, "--allow-unauthenticated")
	sse.Open(t, public.Endpoint, matchesOnly)
	caller{gateway: private}.awaitAnswer(t, "/v1/admin/streams", `"tenant":"default"`)
	caller{gateway: public}.get(t, "/v1/admin/streams").refused(t, 403, "needs --authfile")
}
