package integration

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	statusCategory = probe.Status
	// No disk has 2^64 bytes free, and every disk that a test runs on has 1 MB.
	diskIsLow, diskIsFine = "alertdiskfreemb = 17592186044416\n", "alertdiskfreemb = 1\n"

	diskLow = pb.StatusKind_STATUS_KIND_DISK_LOW
	raised  = pb.StatusState_STATUS_STATE_RAISED
	cleared = pb.StatusState_STATUS_STATE_CLEARED
)

var statusOnly = probe.Request{Categories: statusCategory}

// expectStatus reads one event of each stream, and returns the last.
func expectStatus(t *testing.T, g probe.Group, kind pb.StatusKind, state pb.StatusState) (status *pb.StatusEvent) {
	t.Helper()
	for _, stream := range g {
		e := stream.Next(t)
		if status = e.GetStatus(); status.GetKind() != kind || status.GetState() != state || e.Cursor != nil || status.Message == "" {
			t.Fatalf("%s: got %s, want %s %s", stream, probe.Describe(e), kind, state)
		}
	}
	return status
}

// openStatus leaves the conditions that stand to be read, which on Watch follow the Ack.
func openStatus(t *testing.T, clients []probe.Client, at probe.Endpoint) (g probe.Group) {
	t.Helper()
	for _, c := range clients {
		if c.Transport != probe.Watch {
			g = append(g, c.Open(t, at, statusOnly))
			continue
		}
		stream := c.Open(t, at, probe.Request{})
		stream.Ask(t, &pb.SetCategories{Categories: statusCategory})
		g = append(g, stream)
	}
	return g
}

func TestStatusReachesEveryTransportAndRPC(t *testing.T) {
	t.Parallel()
	dir, alerts := t.TempDir(), filepath.Join(t.TempDir(), "alerts")
	config := tempFile(t, "satcast.toml", diskIsFine)
	options := []string{"--config", config, "--alertreorgdepth", "2", "--alertnotify", `echo "alert: %s" >> '` + alerts + `'`}
	publisher := cluster.StartPublisher(t, dir, options...)
	bus := cluster.StartProxy(t, publisher.Bus)
	cluster.StartMatcher(t, bus.Addr)
	gateway := cluster.StartGateway(t, bus.Addr)
	g := openStatus(t, transports, gateway.Endpoint)
	s := scene{cluster.NewChain(t, publisher, 1), gateway}
	if got := expectStatus(t, g, pb.StatusKind_STATUS_KIND_IBD_COMPLETE, pb.StatusState_STATUS_STATE_EDGE); got.Details["height"] != "1" {
		t.Errorf("got %v, want height 1", got)
	}
	s.Reorg(t, 1)
	old := s.Tip(t)
	s.Reorg(t, 2)
	reorg := expectStatus(t, g, pb.StatusKind_STATUS_KIND_DEEP_REORG, pb.StatusState_STATUS_STATE_EDGE)
	if d := reorg.Details; d["depth"] != "2" || d["fork_height"] != fmt.Sprint(old.Height-2) || d["to_height"] != fmt.Sprint(old.Height+1) {
		t.Errorf("got %v after a reorg of 2 from %s", reorg, old)
	}

	// The default categories have no status.
	plain := s.open(t, transports, probe.Request{})
	replaceFile(t, config, diskIsLow)
	publisher.Signal(t, syscall.SIGHUP)
	low := expectStatus(t, g, diskLow, raised)
	s.quiet(t, plain)
	publisher.Await(t, "--alertnotify", func() bool {
		text, _ := os.ReadFile(alerts) // It may not be there yet.
		return string(text) == "alert: "+reorg.Message+"\nalert: "+low.Message+"\n"
	})
	var listed struct {
		Warnings []struct {
			ID, Kind string
			Count    int
		}
	}
	publisher.Signal(t, syscall.SIGHUP) // which checks again
	publisher.Await(t, "a second sighting", func() bool {
		check(t, s.RPC.Call(t.Context(), &listed, "getwarnings"))
		return len(listed.Warnings) > 0 && listed.Warnings[0].Count > 1
	})
	var info struct{ Warnings []string }
	check(t, s.RPC.Call(t.Context(), &info, "getblockchaininfo"))
	if len(listed.Warnings) != 1 || listed.Warnings[0].ID != "alert.disk_low" || listed.Warnings[0].Kind != "disk_low" || !slices.Equal(info.Warnings, []string{low.Message}) {
		t.Errorf("the warnings are %v and %q", listed, info)
	}

	// New subscribers get what stands, even on a gateway that did not see it raised.
	for _, at := range []*cluster.Gateway{gateway, cluster.StartGateway(t, bus.Addr)} {
		late := openStatus(t, transports, at.Endpoint)
		expectStatus(t, late, diskLow, raised)
		g = append(g, late...)
	}

	publisher.Kill(t)
	publisher = cluster.StartPublisher(t, dir, options...)
	bus.Retarget(publisher.Bus)
	expectLagged(t, g)
	expectStatus(t, g, diskLow, raised)

	replaceFile(t, config, diskIsFine)
	publisher.Signal(t, syscall.SIGHUP)
	expectStatus(t, g, diskLow, cleared)
	s.RPC = publisher.RPC
	s.quiet(t, s.open(t, transports, probe.Request{Categories: statusCategory | probe.Chain}))
}

func TestStatusNeedsRPCRead(t *testing.T) {
	t.Parallel()
	wallet, operator := watchToken(t, "wallet"), watchToken(t, "operator", "--capability", "rpc:read")
	tokens, config := tempFile(t, "tokens.toml", tokenFile(wallet, operator)), tempFile(t, "satcast.toml", diskIsLow)
	s := runScene(t, "--authfile", tokens, "--config", config)
	// The tip's event comes after the first block's status.
	tip := s.Tip(t)
	s.gateway.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(tip.Height))
	for _, c := range wallet.on(webSocket, subscribe, sse) {
		c.Refused(t, s.gateway.Endpoint, statusOnly, probe.Forbidden)
	}
	stripped := wallet.open(t, s.gateway.Endpoint, watchers...)
	stripped.Apply(t, &pb.SetCategories{Categories: statusCategory | probe.Chain})
	g := openStatus(t, operator.on(transports...), s.gateway.Endpoint)
	expectStatus(t, g, diskLow, raised)

	operator.entry = strings.Replace(operator.entry, ", 'rpc:read'", "", 1)
	replaceFile(t, tokens, tokenFile(wallet, operator))
	s.gateway.Signal(t, syscall.SIGHUP)
	s.gateway.AwaitLog(t, "msg=reloaded")
	replaceFile(t, config, diskIsFine)
	s.gateway.Signal(t, syscall.SIGHUP)
	for _, stream := range g {
		stream.ExpectEnd(t, codes.PermissionDenied, websocket.StatusPolicyViolation)
	}
	stripped.Expect(t, want.Block(s.MineOnly(t)))
}

func TestWebhooksAreSignedAndIndependent(t *testing.T) {
	t.Parallel()
	const secret = "open sesame"
	bodies := make(chan string, 1024)
	live := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short one fails the signature.
		h, mac := r.Header.Get, hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(strings.Join([]string{"2", h("X-Satd-Timestamp"), h("X-Satd-Delivery"), "live", string(body)}, "\n")))
		if h("X-Satd-Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) || h("Content-Type") != "application/json" {
			t.Errorf("%s came with %v", body, r.Header)
		}
		if h("X-Satd-Attempt") == "1" && strings.Contains(string(body), "disk_low") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		bodies <- string(body)
	}))
	t.Cleanup(live.Close)
	dead, err := net.Listen("tcp", cluster.AnyPort) // It never answers.
	check(t, err)
	defer dead.Close()
	hooks := "version = 1\n"
	for id, url := range map[string]string{"live": live.URL, "dead": "http://" + dead.Addr().String() + "/sesame"} {
		hooks += fmt.Sprintf("[[webhook]]\nid = %q\nurl = %q\nsecret = %q\ncategories = ['status', 'chain']\n", id, url, secret)
	}
	received := func(text string) {
		t.Helper()
		select {
		case body := <-bodies:
			if !strings.HasPrefix(body, `{"schema_version":1,"stamp":{"node_id":"`) || !strings.Contains(body, text) {
				t.Fatalf("got %s, want %s", body, text)
			}
		case <-time.After(probe.Patience):
			t.Fatalf("no webhook with %s", text)
		}
	}

	publisher := cluster.StartPublisher(t, t.TempDir(), "--alertfile", tempFile(t, "hooks.toml", hooks), "--config", tempFile(t, "c.toml", diskIsLow))
	received(`"category":"status","kind":"disk_low","state":"raised","severity":"critical"`)
	hashes, err := publisher.RPC.Mine(t.Context(), 1, newAddresses(1)[0])
	check(t, err)
	received(`"kind":"block_connected","hash":"` + hashes[0].String())
	received(`"kind":"ibd_complete"`)

	publisher.Stop(t)
	if strings.Contains(publisher.Log(), "sesame") {
		t.Errorf("the log holds a secret:\n%s", publisher.Log())
	}
}
