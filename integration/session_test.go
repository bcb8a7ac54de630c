package integration

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

func (k token) named(session string, c probe.Client) probe.Client {
	c.Token, c.Session = k.secret, session
	return c
}

func expectReplaced(t *testing.T, s *probe.Stream) {
	t.Helper()
	s.ExpectEnd(t, codes.AlreadyExists, 4409)
}

// sessions is a scene in which a client moves from one gateway to the same or another.
type sessions struct {
	scene
	from, to *cluster.Gateway
	other    token
}

func TestSessions(t *testing.T) {
	t.Parallel()
	tests := map[string]func(sessions, *testing.T, token){
		"transports":     sessions.transports,
		"refusals":       sessions.refusals,
		"event-source":   sessions.eventSource,
		"sdk-reconnect":  sessions.sdkReconnect,
		"sdk-duplicates": sessions.sdkDuplicates,
		"frozen-watch":   sessions.frozenWatch,
		"watch-state":    sessions.watchState,
	}
	other, tokens := watchToken(t, "other"), map[string]token{}
	file := tokenFile(other)
	for name := range tests {
		tokens[name] = watchToken(t, name, "--watch-quota", "1")
		file += tokens[name].entry + "\n"
	}
	authFile := tempFile(t, "tokens.toml", file)
	run := func(t *testing.T, x sessions) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				tip := x.Mine(t)
				for _, g := range []*cluster.Gateway{x.from, x.to} {
					g.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(tip.Height))
				}
				test(x, t, tokens[name])
			})
		}
	}

	t.Run("one gateway", func(t *testing.T) {
		s := runScene(t, "--authfile", authFile)
		run(t, sessions{s, s.gateway, s.gateway, other})
	})
	t.Run("two gateways", func(t *testing.T) {
		_, redis := cluster.StartRedis(t)
		options := []string{"--authfile", authFile, "--redis", "redis://" + redis}
		publisher, to := cluster.Run(t, t.TempDir(), options...)
		from := cluster.StartGateway(t, publisher.Bus, options...)
		run(t, sessions{scene{cluster.NewChain(t, publisher, sceneCoins), to}, from, to, other})
	})
}

func (x sessions) transports(t *testing.T, k token) {
	a := newAddresses(2)
	stranger := x.other.named("till", watch).Open(t, x.from.Endpoint, matchesOnly)
	for _, c := range transports {
		old := k.named("till", c).Open(t, x.from.Endpoint, matchesOnly)
		if c.CanWatch() {
			old.Apply(t, addScripts(a[0]))
		}
		heir := k.named("till", watch).Open(t, x.to.Endpoint, matchesOnly)
		heir.Apply(t, addScripts(a[0]))
		expectReplaced(t, old)
		heir.Refuse(t, addScripts(a[1]), overQuota(1, 1, 1, a[1]))
	}
	stranger.Apply(t, addScripts(a[0]))
}

func (x sessions) refusals(t *testing.T, k token) {
	live := k.named("till", watch)
	live.Attempt = "me:2000"
	stream := live.Open(t, x.from.Endpoint, matchesOnly)
	for _, c := range transports {
		late := k.named("till", c)
		late.Attempt = "me:1000"
		late.Refused(t, x.to.Endpoint, matchesOnly, probe.Replaced)
		k.named("two words", c).Refused(t, x.to.Endpoint, matchesOnly, probe.BadSession)
		token{secret: "wrong"}.named("till", c).Refused(t, x.to.Endpoint, matchesOnly, probe.Unauthenticated)
	}
	stream.Apply(t, addScripts(regtest.NewAddress()))
}

func (x sessions) eventSource(t *testing.T, k token) {
	browser := http.Client{Timeout: probe.Patience}
	resp, err := browser.Get("http://" + x.from.HTTP + "/sse?session=till&access_token=" + k.secret)
	check(t, err)
	defer resp.Body.Close()
	k.named("till", sse).Open(t, x.to.Endpoint, matchesOnly)
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	if !strings.Contains(string(body), "\n\nretry: 2147483647\nevent: replaced\ndata: session replaced") {
		t.Errorf("the stream was %q", body)
	}
}

func (x sessions) sdkReconnect(t *testing.T, k token) {
	shop, link := regtest.NewAddress(), cluster.StartProxy(t, x.from.GRPC)
	var replica sdkReplica
	replica.resume(t, sdkClient(t, client.Config{Servers: []string{link.Addr, x.to.GRPC}, Token: k.secret, SilenceLimit: 3 * time.Second}), sdkAddress(shop))
	replica.expect(x.Tip(t), sdkPayments{})
	link.Stall()
	tx := x.Pay(t, shop.Output(7000))
	block := x.Mine(t)
	replica.expect(block, sdkPayments{sdkOutput(tx, 0): block.Height})
}

// The older of two never hears that it was replaced, and finds out by reconnecting.
func (x sessions) sdkDuplicates(t *testing.T, k token) {
	shop, link := regtest.NewAddress(), cluster.StartProxy(t, x.from.GRPC)
	start := func(server string) sdkLoop[client.Event] {
		w := sdkClient(t, client.Config{Servers: []string{server}, Token: k.secret}).Watch(client.WatchOptions{Session: "till"})
		check(t, w.Add(sdkAddress(shop)))
		loop := sdkRead(t, w.Events)
		sdkNext[*client.Synced](loop)
		return loop
	}
	older := start(link.Addr)
	// Their starts must be further apart than a reconnect takes to arrive.
	clock := x.other.on(subscribe)[0].Open(t, x.to.Endpoint, probe.Request{Categories: probe.Heartbeats})
	for range 3 {
		clock.Heartbeat(t)
	}
	link.Stall()
	newer := start(x.to.GRPC)
	link.Cut()
	link.Release()
	if event, err, _ := older.step(); !errors.Is(err, client.ErrReplaced) {
		t.Fatalf("the older got %T and the error %v", event, err)
	}
	x.Pay(t, shop.Output(7000))
	sdkNext[*client.ScriptMatched](newer)
}

func startWatch(t *testing.T, server string, k token, args ...string) *cluster.Process {
	t.Helper()
	p := cluster.Start(t, append([]string{"watch", "--server", server, "--token", k.secret}, args...)...)
	p.AwaitLog(t, `watching 1 item`)
	return p
}

func (x sessions) frozenWatch(t *testing.T, k token) {
	shop := regtest.NewAddress()
	frozen := startWatch(t, x.from.GRPC, k, "--session", "till", shop.String())
	frozen.Signal(t, syscall.SIGSTOP)
	commandFails(t, "quota_exceeded", "watch", "--server", x.to.GRPC, "--token", k.secret, shop.String())
	heir := transcript{Process: startWatch(t, x.to.GRPC, k, "--session", "till", shop.String())}

	frozen.Signal(t, syscall.SIGCONT)
	if code := frozen.Wait(t); code != 1 || !strings.Contains(frozen.Log(), "taken over the session till") {
		t.Errorf("the old watch exited with code %d and the log %q", code, frozen.Log())
	}
	heir.next(t, paymentLine("pending", x.Pay(t, shop.Output(7000)), shop))
}

// As after a power cut, the gateway does not hear that the first watch has died.
func (x sessions) watchState(t *testing.T, k token) {
	shop, link := regtest.NewAddress(), cluster.StartProxy(t, x.from.GRPC)
	args := []string{"--state", filepath.Join(t.TempDir(), "state"), shop.String()}
	first := startWatch(t, link.Addr, k, args...)
	link.Stall()
	first.Kill(t)
	tx := x.Pay(t, shop.Output(7000))
	heir := transcript{Process: startWatch(t, x.to.GRPC, k, args...)}
	heir.next(t, paymentLine("pending", tx, shop))
}

func TestASessionLeavesAFrozenOrDeadGateway(t *testing.T) {
	t.Parallel()
	_, redis := cluster.StartRedis(t)
	k, a := watchToken(t, "wallet", "--watch-quota", "2"), newAddresses(3)
	options := []string{"--redis", "redis://" + redis, "--authfile", tempFile(t, "tokens.toml", tokenFile(k))}
	publisher, healthy := cluster.Run(t, t.TempDir(), options...)
	failing := cluster.StartGateway(t, publisher.Bus, options...)
	open := func(g *cluster.Gateway) *probe.Stream {
		s := k.named("till", watch).Open(t, g.Endpoint, matchesOnly)
		s.Apply(t, addScripts(a[0], a[1]))
		return s
	}

	old := open(failing)
	failing.Signal(t, syscall.SIGSTOP)
	heir := open(healthy)
	failing.Signal(t, syscall.SIGCONT)
	expectReplaced(t, old)
	heir.Refuse(t, addScripts(a[2]), overQuota(1, 2, 2, a[2]))

	open(failing)
	expectReplaced(t, heir)
	failing.Kill(t)
	open(healthy).Refuse(t, addScripts(a[2]), overQuota(1, 2, 2, a[2]))
}
