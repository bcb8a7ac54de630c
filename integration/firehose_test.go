package integration

import (
	"bytes"
	"net/http"
	"slices"
	"testing"

	"google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	region        = "eu-west"
	allowedOrigin = "https://wallet.example"
)

func TestFirehose(t *testing.T) {
	t.Parallel()
	s := runScene(t, "--region", region, "--allow-origin", allowedOrigin)
	t.Run("categories", s.categories)
	t.Run("many confirmations", s.manyConfirmations)
	t.Run("heartbeats and stamps", s.heartbeats)
	t.Run("since_seq", s.sinceSeq)
	t.Run("cursors from elsewhere", s.cursorsFromElsewhere)
	t.Run("Last-Event-ID", s.lastEventID)
	t.Run("origins", s.origins)
	t.Run("Connection on two lines", s.connectionOnTwoLines)
	t.Run("health and reflection", s.healthAndReflection)
}

func TestAClientMayAskForFewerHeartbeats(t *testing.T) {
	t.Parallel()
	client := probe.Client{Transport: probe.Subscribe, Header: http.Header{"Satcast-Heartbeats": {"sparse"}}}
	stream := client.Open(t, runScene(t).gateway.Endpoint, probe.Request{Categories: probe.Heartbeats})
	stream.Heartbeat(t) // the first is not held back
	if a, b := stream.Heartbeat(t).Stamp.Seq, stream.Heartbeat(t).Stamp.Seq; b-a < 5 {
		t.Errorf("heartbeat %d followed %d", b, a)
	}
}

// Some proxies add a line of their own.
func (s scene) connectionOnTwoLines(t *testing.T) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.gateway.HTTP+"/ws", nil)
	check(t, err)
	req.Header = http.Header{
		"Connection": {"keep-alive", "Upgrade"}, "Upgrade": {"websocket"},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		t.Errorf("got %s", resp.Status)
	}
}

func (s scene) categories(t *testing.T) {
	all := s.open(t, transports, probe.Request{})
	mempool := probe.OpenGroup(t, transports, s.gateway.Endpoint, probe.Request{Categories: probe.Mempool})
	blocks := probe.OpenGroup(t, transports, s.gateway.Endpoint, blocksOnly)

	first, block, second := s.Pay(t), s.Mine(t), s.Pay(t)
	all.Expect(t, want.Enter(first), want.Mined(first, block), want.Block(block), want.Enter(second))
	mempool.Expect(t, want.Enter(first), want.Mined(first, block), want.Enter(second))
	blocks.Expect(t, want.Block(block))
	s.quiet(t, blocks)

	switched := blocks[:len(watchers)]
	switched.Apply(t, &pb.SetCategories{Categories: probe.Mempool})
	s.MineOnly(t)
	switched.Expect(t, want.Enter(s.Pay(t)))
}

// A gateway frames these together, once for each transport.
func (s scene) manyConfirmations(t *testing.T) {
	all, txs := s.open(t, transports, probe.Request{}), []*regtest.Tx{s.Pay(t)}
	for len(txs) < 20 {
		txs = append(txs, s.Send(t, regtest.NewTx([]regtest.Coin{txs[len(txs)-1].Change()}, regtest.NewAddress())))
	}
	block := s.MineOnly(t, txs...)
	var entered, mined []proto.Message
	for _, tx := range txs {
		entered, mined = append(entered, want.Enter(tx)), append(mined, want.Mined(tx, block))
	}
	all.Expect(t, append(slices.Concat(entered, mined), want.Block(block))...)
}

func (s scene) heartbeats(t *testing.T) {
	g := s.open(t, transports, probe.Request{Categories: probe.Heartbeats})
	s.Mine(t)
	for _, stream := range g {
		first, second := stream.Heartbeat(t), stream.Heartbeat(t)
		a, b := first.Stamp, second.Stamp
		if second.GetHeartbeat().UptimeNs <= first.GetHeartbeat().UptimeNs || second.Cursor != nil ||
			b.Region != region || !bytes.Equal(a.NodeId, b.NodeId) || a.Seq == 0 || a.EdgeSeenAtNs == 0 || b.EdgeSeenAtNs <= a.EdgeSeenAtNs {
			t.Errorf("%s: got %s and then %s", stream, probe.Describe(first), probe.Describe(second))
		}
	}
}

func (s scene) sinceSeq(t *testing.T) {
	const ahead = 30 // more than the heartbeats that can pass before the stream is open
	all := s.open(t, []probe.Client{subscribe}, blocksOnly)
	s.quiet(t, all)
	since := all[0].Cursor().MempoolSeq + ahead
	late := subscribe.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Chain, SinceSeq: since})

	for _, block := range s.MineMany(t, ahead+1) {
		if e := all[0].Expect(t, want.Block(block))[0]; e.Stamp.Seq > since {
			late.Expect(t, want.Block(block))
		}
	}
}

// foreignCursor is from another publisher, and names a block that this one has never seen.
func foreignCursor(height uint32) *pb.Cursor {
	return &pb.Cursor{Height: height, InstanceId: 1, BlockHash: bytes.Repeat([]byte{7}, 32)}
}

func (s scene) cursorsFromElsewhere(t *testing.T) {
	fork, stale := s.Settle(t), s.MineMany(t, 1)
	branch := s.Reorg(t, 1)
	s.gateway.AwaitBlock(t, branch[1])
	from := func(c *pb.Cursor) probe.Request { return probe.Request{Categories: probe.Chain, From: c} }

	byHeight := probe.OpenGroup(t, transports, s.gateway.Endpoint, from(&pb.Cursor{Height: fork.Height}))
	byHeight.Expect(t, want.Connected(branch...)...)
	byHash := probe.OpenGroup(t, transports, s.gateway.Endpoint, from(want.Cursor(stale[0])))
	byHash.Expect(t, want.Reorg(fork, stale, branch[1])...)
	byHash.Expect(t, want.Connected(branch...)...)
	aboveTip := probe.OpenGroup(t, transports, s.gateway.Endpoint, from(&pb.Cursor{Height: fork.Height + 1000}))
	s.quiet(t, slices.Concat(byHeight, byHash, aboveTip))

	for _, c := range []probe.Client{subscribe, webSocket, sse} {
		c.Refused(t, s.gateway.Endpoint, from(foreignCursor(fork.Height)), probe.UnknownBlock)
	}
}

// lastEventID does as a browser does: it asks for the same URL again, and adds the last id.
func (s scene) lastEventID(t *testing.T) {
	reconnect := func(old *probe.Stream, req probe.Request) *probe.Stream {
		browser := sse
		browser.Header = http.Header{"Last-Event-Id": {old.LastEventID()}}
		return browser.Open(t, s.gateway.Endpoint, req)
	}
	unused := s.open(t, []probe.Client{sse}, blocksOnly)[0]
	unused.Close()
	missed := s.MineMany(t, 2)
	stream := reconnect(unused, blocksOnly)
	stream.Expect(t, want.Connected(missed...)...)
	stream.Close()

	block := s.Mine(t)
	reconnect(stream, probe.Request{Categories: probe.Chain, From: &pb.Cursor{Height: 1}}).Expect(t, want.Block(block))
}

func (s scene) origins(t *testing.T) {
	pageAt := func(origin string) []probe.Client {
		return each([]probe.Client{webSocket, sse}, func(c *probe.Client) { c.Header = http.Header{"Origin": {origin}} })
	}
	for _, c := range pageAt("https://other.example") {
		c.Refused(t, s.gateway.Endpoint, blocksOnly, probe.Forbidden)
	}
	s.quiet(t, s.open(t, pageAt(allowedOrigin), blocksOnly))

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.gateway.HTTP+"/sse", nil)
	check(t, err)
	req.Header.Set("Origin", allowedOrigin)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	if got := resp.Header.Get("Access-Control-Allow-Origin"); got != allowedOrigin {
		t.Errorf("Access-Control-Allow-Origin is %q, so a browser would hide the stream", got)
	}
}

func (s scene) healthAndReflection(t *testing.T) {
	conn, err := subscribe.Connect(s.gateway.GRPC)
	check(t, err)
	defer conn.Close()
	health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("health is %v, error %v", health, err)
	}

	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	check(t, err)
	check(t, stream.Send(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "satd.events.v1.NodeEventStream"},
	}))
	reply, err := stream.Recv()
	if len(reply.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
		t.Errorf("reflection gave %v, error %v", reply, err)
	}
}
