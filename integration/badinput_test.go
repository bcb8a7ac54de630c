package integration

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestBadInput(t *testing.T) {
	t.Parallel()
	publisher, gateway := cluster.Run(t, t.TempDir())
	s, shop := scene{cluster.NewChain(t, publisher, sceneCoins), gateway}, regtest.NewAddress()
	bystanders := s.open(t, watchers, matchesOnly)
	bystanders.Apply(t, addScripts(shop))

	t.Run("WebSocket frames", s.badFrames)
	t.Run("gRPC messages", s.badProtobuf)
	t.Run("items that are skipped", s.skippedItems)
	t.Run("malformed adds", s.malformedAdds)
	t.Run("queries", s.badQueries)
	t.Run("RPC calls", s.badCalls)
	t.Run("RPC password", func(t *testing.T) {
		_, err := regtest.NewClient(publisher.Addr(t, "rpc"), "__cookie__", "wrong").Tip(t.Context())
		if err == nil || !strings.Contains(err.Error(), "401") {
			t.Errorf("got error %v, want HTTP 401", err)
		}
	})
	s.paid(t, bystanders, shop)
}

func (s scene) badFrames(t *testing.T) {
	g := s.open(t, []probe.Client{webSocket}, blocksOnly)
	for _, frame := range []struct {
		kind        websocket.MessageType
		data, cause string
	}{
		{websocket.MessageText, `{"type":`, "JSON"},
		{websocket.MessageText, ``, "JSON"},
		{websocket.MessageText, `{}`, "type"},
		{websocket.MessageText, `{"type":"add_script"}`, "type"},
		{websocket.MessageText, `{"type":"remove_scripts","scripthashes":"00"}`, "scripthashes"},
		{websocket.MessageText, `{"type":"set_categories","categories":-1}`, "categories"},
		{websocket.MessageBinary, `{"type":"set_categories","categories":1}`, "text"},
	} {
		g[0].SendFrame(t, frame.kind, frame.data)
		if e := g[0].Next(t); e.GetAck().GetApplied() || !strings.Contains(e.GetAck().GetError(), frame.cause) {
			t.Errorf("%s: got %s, want a refusal that mentions %q", frame.data, probe.Describe(e), frame.cause)
		}
	}
	g[0].SendFrame(t, websocket.MessageText, `{"type":"add_scripts","scripthashes":"00"}`)
	g.Expect(t, &pb.WatchAddRejected{Kind: pb.WatchAddRejected_SCRIPTS, Reason: pb.WatchAddRejected_MALFORMED},
		&pb.Ack{Error: "add_scripts: scripthashes must be an array"})
	s.quiet(t, g)
}

func rawControl(data []byte) *pb.SubscribeControl {
	m := new(pb.SubscribeControl)
	m.ProtoReflect().SetUnknown(data)
	return m
}

func (s scene) badProtobuf(t *testing.T) {
	g := s.open(t, []probe.Client{watch}, blocksOnly)
	fromTheFuture := protowire.AppendBytes(protowire.AppendTag(nil, 500, protowire.BytesType), nil)
	if ack, _ := g[0].Ask(t, rawControl(fromTheFuture)); ack.Applied {
		t.Errorf("an unknown kind of message got Ack {%v}", ack)
	}
	s.quiet(t, g)

	cutShort := append(protowire.AppendTag(nil, 3, protowire.BytesType), 100)
	g.Send(t, rawControl(cutShort))
	if _, err := g[0].End(t); !strings.Contains(status.Convert(err).Message(), "invalid wire-format") {
		t.Errorf("the stream ended with %v, want the cause", err)
	}
}

func (s scene) skippedItems(t *testing.T) {
	g, shop := s.open(t, watchers, blocksOnly), regtest.NewAddress()
	for _, stream := range g {
		ack, events := stream.Ask(t, &pb.AddScripts{Scripthashes: append([][]byte{{1, 2, 3}}, hashes(shop)...)})
		if !ack.Applied || ack.Skipped != 1 || ack.Error == "" || len(events) > 0 {
			t.Errorf("%s: got %v and Ack {%v}, want one item skipped, with the cause", stream, events, ack)
		}
	}
	s.paid(t, g, shop)
}

func (s scene) malformedAdds(t *testing.T) {
	g, shop, a := s.open(t, watchers, blocksOnly), regtest.NewAddress(), newAccount(t)
	refusal := &pb.WatchAddRejected{Kind: pb.WatchAddRejected_SCRIPTS, Reason: pb.WatchAddRejected_MALFORMED, Scripthashes: hashes(shop)}
	g.Refuse(t, &pb.AddScripts{Scripthashes: hashes(shop), MinValues: []uint64{1, 2}}, refusal)
	g.Refuse(t, &pb.AddScripts{Scripthashes: hashes(shop), Addresses: []string{"bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"}}, refusal)

	for _, add := range []*pb.AddDescriptor{
		{Descriptor_: "wpkh(", GapLimit: 1},
		{Descriptor_: a.descriptor("/<0;1;2>/*"), GapLimit: 1},
		{Descriptor_: a.descriptor("/0/*"), GapLimit: 1001},
	} {
		g.Refuse(t, add, &pb.WatchAddRejected{
			Kind: pb.WatchAddRejected_DESCRIPTOR, Reason: pb.WatchAddRejected_MALFORMED, Descriptor_: add.Descriptor_, GapLimit: add.GapLimit,
		})
	}
	secret := a.private.String()
	for _, stream := range g {
		ack, events := stream.Ask(t, &pb.AddDescriptor{Descriptor_: "wpkh(" + secret + "/0/*)"})
		if ack.Applied || len(events) != 1 || strings.Contains(ack.Error+s.gateway.Log(), secret) {
			t.Errorf("%s: a private key got %v and Ack {%v}, want one refusal, and the key neither there nor in the log", stream, events, ack)
		}
	}
	g.Expect(t, want.Block(s.MineOnly(t, s.Draft(t, shop.Output(1000), a.output(t, 0, 0)))))
	s.quiet(t, g)
}

func (s scene) badQueries(t *testing.T) {
	for _, query := range []string{"categories=chain", "from_height=-1", "from_cursor=1:2", "from_cursor=1:0:0:0:zz"} {
		for _, c := range []probe.Client{webSocket, sse} {
			_, err := c.Dial(t, s.gateway.Endpoint, probe.Request{Query: query})
			name, _, _ := strings.Cut(query, "=")
			if e, ok := errors.AsType[*probe.HTTPError](err); !ok || e.Status != http.StatusBadRequest || !strings.Contains(e.Body, name) {
				t.Errorf("%s: %s gave %v, want HTTP 400 that names the parameter", c, query, err)
			}
		}
	}
}

func (s scene) badCalls(t *testing.T) {
	for _, call := range []struct {
		method string
		params []any
		code   int
	}{
		{"getwalletinfo", nil, -32601},
		{"getblockhash", []any{"one"}, -3},
		{"getblockhash", []any{1_000_000}, -8},
		{"getblock", []any{strings.Repeat("0", 64)}, -5},
		{"sendrawtransaction", []any{"00"}, -22},
		{"submitblock", []any{"00"}, -22},
		{"generatetoaddress", []any{1, "nowhere"}, -5},
	} {
		err := s.RPC.Call(t.Context(), nil, call.method, call.params...)
		if e, ok := errors.AsType[*regtest.Error](err); !ok || e.Code != call.code || e.Message == "" {
			t.Errorf("%s %v gave %v, want code %d and a cause", call.method, call.params, err, call.code)
		}
	}
}

func TestALargeControlThatEndsItsStreamDelaysItsSubjectsNext(t *testing.T) {
	t.Parallel()
	const size, wait = 2_250_000, time.Second // 2 MB are forgiven, and the rest counts as 250 KB a second
	overGRPC, overWebSocket := watchToken(t, "grpc"), watchToken(t, "websocket")
	s := runScene(t, "--streamwsmaxmessagebytes", fmt.Sprint(size), "--authfile", tempFile(t, "tokens.toml", tokenFile(overGRPC, overWebSocket)))
	large := addScripts(newAddresses(300)...)
	expectDelay := func(k token, c probe.Client, send func(*probe.Stream)) {
		t.Helper()
		stream, began := k.open(t, s.gateway.Endpoint, c)[0], time.Now()
		send(stream)
		stream.ExpectEnd(t, codes.InvalidArgument, websocket.StatusMessageTooBig)
		k.open(t, s.gateway.Endpoint, c).Apply(t, large)
		if took := time.Since(began); took < wait {
			t.Errorf("%v: the next was applied after %v, want at least %v", c, took, wait)
		}
	}
	expectDelay(overGRPC, watch, func(stream *probe.Stream) { stream.Send(t, rawControl(bytes.Repeat([]byte{0xff}, size))) })
	expectDelay(overWebSocket, webSocket, func(stream *probe.Stream) { stream.SendFrame(t, websocket.MessageText, strings.Repeat(" ", size+1)) })
}
