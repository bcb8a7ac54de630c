package integration

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestASlipInAssureSkipsNoDeposit(t *testing.T) {
	t.Parallel()
	s, shop := runScene(t), regtest.NewAddress()
	before := s.Tip(t).Height
	s.Pay(t, shop.Output(1000))
	s.Mine(t)

	g := s.open(t, []probe.Client{webSocket}, probe.Request{Categories: matchesOnly.Categories, From: &pb.Cursor{Height: before}})
	g.Apply(t, addScripts(shop))
	g[0].SendFrame(t, websocket.MessageText, `{"type":"assure","from_cursor":{"height":1}}`)
	if e := g[0].Next(t); e.GetSetCursorResult().GetRejected().GetReason() != pb.CursorRejected_MALFORMED {
		t.Fatalf("got %s, want a refusal", probe.Describe(e))
	}
	g.Expect(t, &pb.Ack{Error: "assure: from_cursor is not a known key: the keys are cursor, find_mined and request_id"})

	g[0].SendFrame(t, websocket.MessageText, `{"type":"assure"}`)
	var paid uint64
	for _, e := range g[0].Until(t, func(e *pb.NodeEvent) bool { return e.GetCheckpoint().GetLive() }) {
		paid += e.GetScriptMatched().GetAmount()
	}
	if paid != 1000 {
		t.Errorf("the catch-up had %d satoshis, want 1000", paid)
	}
}

func TestABadTokenFileInAnotherRegionRaisesAnAlert(t *testing.T) {
	t.Parallel()
	const invalid = pb.StatusKind_STATUS_KIND_TOKEN_FILE_INVALID
	kept, revoked := watchToken(t, "kept"), watchToken(t, "revoked")
	path, alerts := tempFile(t, "tokens.toml", tokenFile(kept, revoked)), filepath.Join(t.TempDir(), "alerts")
	publisher, hub := cluster.Run(t, t.TempDir(), "--leaf-listen", cluster.AnyPort, "--alertdiskfreemb", "0", "--alertnotify", `echo %s > '`+alerts+`'`)
	bus := cluster.StartRelay(t, publisher.Addr(t, "leaf"), "--datadir", t.TempDir()).Addr(t, "bus")
	cluster.StartMatcher(t, bus)
	edge := cluster.StartGateway(t, bus, "--authfile", path)
	g := openStatus(t, transports, hub.Endpoint)

	replaceFile(t, path, tokenFile(kept)+"watch_qouta = 5\n")
	status := expectStatus(t, g, invalid, raised)
	edge.AwaitLog(t, "write watch_quota")
	publisher.Await(t, "--alertnotify", func() bool {
		text, _ := os.ReadFile(alerts) // It may not be there yet.
		return string(text) == status.Message+"\n"
	})

	replaceFile(t, path, tokenFile(kept))
	expectStatus(t, g, invalid, cleared)
	revoked.refused(t, edge.Endpoint, probe.Unauthenticated)
}

func TestCoreIsFollowedWithCredentialsInItsURL(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{})
	address := strings.Replace(core.URL, "//", "//"+url.UserPassword(coretest.User, coretest.Password).String()+"@", 1)
	s, publisher := followedScene(t, core.RPC, t.TempDir(), "-core-rpc="+address, "--log-level", "debug")
	g := s.open(t, transports, blocksOnly)
	g.Expect(t, want.Block(s.Mine(t)))
	if strings.Contains(publisher.Log(), strings.Fields(coretest.Password)[1]) {
		t.Error("the password is in the log")
	}
}
