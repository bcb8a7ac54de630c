package integration

import (
	"crypto/rand"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// awaitOpen waits for the slot that a closed stream gives back.
func awaitOpen(t *testing.T, g *cluster.Gateway, c probe.Client) {
	t.Helper()
	g.Await(t, "a free slot", func() bool {
		_, err := c.Dial(t, g.Endpoint, matchesOnly)
		return err == nil
	})
}

func TestStreamLimitsComeBeforeAuthentication(t *testing.T) {
	t.Parallel()
	k := watchToken(t, "wallet")
	_, gateway := cluster.Run(t, t.TempDir(), "--authfile", tempFile(t, "tokens.toml", tokenFile(k)),
		"--streamwsmaxconns", "2", "--eventsgrpcmaxsubscriptions", "2")
	g := k.open(t, gateway.Endpoint, transports...)
	k.refused(t, gateway.Endpoint, probe.Full)
	token{}.refused(t, gateway.Endpoint, probe.Full)

	for _, s := range g {
		s.Close()
		awaitOpen(t, gateway, s.Client)
	}
}

func TestSocketLimits(t *testing.T) {
	t.Parallel()
	_, gateway := cluster.Run(t, t.TempDir(), "--streamwsmaxsockets", "1", "--eventsgrpcmaxconns", "1")
	caps := map[string]struct {
		addr string
		held *probe.Stream
	}{
		"eventsgrpcmaxconns": {gateway.GRPC, watch.Open(t, gateway.Endpoint, matchesOnly)},
		"streamwsmaxsockets": {gateway.HTTP, webSocket.Open(t, gateway.Endpoint, matchesOnly)},
	}
	command := cluster.Start(t, "watch", "--server", gateway.GRPC, regtest.NewAddress().String())
	command.AwaitLog(t, "--eventsgrpcmaxconns")
	command.Kill(t)
	for option, c := range caps {
		silent, err := net.Dial("tcp", c.addr)
		check(t, err)
		defer silent.Close()
		gateway.Await(t, "a refusal that names --"+option, func() bool {
			_, err := c.held.Dial(t, gateway.Endpoint, matchesOnly)
			return probe.Full.Is(err) && strings.Contains(err.Error(), "--"+option)
		})
		gateway.AwaitLog(t, `refusing clients.*--`+option)
		if n := gateway.Metric(t, `satcast_over_limit_total{option="--`+option+`"}`); n < 2 {
			t.Errorf("--%s: %v refusals are counted", option, n)
		}
		// This is shorter than the time that an admitted connection has to send its request.
		check(t, silent.SetDeadline(time.Now().Add(listen.HeaderTimeout/2)))
		if _, err := io.ReadAll(silent); err != nil {
			t.Errorf("--%s: a socket over the limit was not closed: %v", option, err)
		}
		c.held.Close()
		awaitOpen(t, gateway, c.held.Client)
	}
}

func TestWatchLimits(t *testing.T) {
	t.Parallel()
	s := runScene(t, "--streamwsmaxsubscriptions", "3", "--streamwsmaxmessagebytes", "1000",
		"--streamprefixminbits", "16", "--streamprefixmaxbits", "24", "--streamwsmaxconns", "0", "--eventsgrpcmaxsubscriptions", "0")

	t.Run("WebSocket entries", func(t *testing.T) {
		g, a := s.open(t, []probe.Client{webSocket}, matchesOnly), newAddresses(5)
		g.Apply(t, addScripts(a[:3]...))
		g.Refuse(t, addScripts(a...), &pb.WatchAddRejected{
			Kind: pb.WatchAddRejected_SCRIPTS, Reason: pb.WatchAddRejected_CAP_EXCEEDED, Required: 5, Quota: 3, Scripthashes: hashes(a[3], a[4]),
		})
		g.Refuse(t, &pb.SetWatchSet{Scripthashes: hashes(a[:4]...)}, &pb.WatchSetRejected{Reason: pb.WatchSetRejected_CAP_EXCEEDED, Required: 4, Quota: 3})

		// From under the cap, one add may pass it.
		g.Apply(t, &pb.RemoveScripts{Scripthashes: hashes(a[2])})
		g.Apply(t, addScripts(a[:4]...))
		g.Apply(t, addScripts(a[:4]...))
		g.Refuse(t, addScripts(a[4]), &pb.WatchAddRejected{
			Kind: pb.WatchAddRejected_SCRIPTS, Reason: pb.WatchAddRejected_CAP_EXCEEDED, Required: 5, Quota: 3, Scripthashes: hashes(a[4]),
		})
		s.Pay(t, a[4].Output(1000))
		s.paid(t, g, a[3])
	})

	t.Run("a WebSocket's window over the cap", func(t *testing.T) {
		g, text := s.open(t, []probe.Client{webSocket}, matchesOnly), newAccount(t).descriptor("/0/*")
		g.Apply(t, &pb.AddDescriptor{Descriptor_: text, GapLimit: 5})
		g.Apply(t, &pb.AddDescriptor{Descriptor_: text, GapLimit: 5, Start: 2})
		g.Refuse(t, &pb.AddDescriptor{Descriptor_: text, GapLimit: 6, Start: 2}, &pb.WatchAddRejected{
			Kind: pb.WatchAddRejected_DESCRIPTOR, Reason: pb.WatchAddRejected_CAP_EXCEEDED, Required: 6, Quota: 3,
			Descriptor_: text, GapLimit: 6, Start: 2, DescriptorKept: true,
		})
	})

	t.Run("WebSocket frame size", func(t *testing.T) {
		stream := webSocket.Open(t, s.gateway.Endpoint, matchesOnly)
		const frame = `{"type":"set_watch_options","request_id":1}`
		stream.SendFrame(t, websocket.MessageText, frame+strings.Repeat(" ", 1000-len(frame)))
		stream.Expect(t, &pb.Ack{RequestId: 1, Applied: true})
		stream.SendFrame(t, websocket.MessageText, frame+strings.Repeat(" ", 1001-len(frame)))
		stream.ExpectEnd(t, codes.OK, websocket.StatusMessageTooBig)
	})

	t.Run("prefix lengths", func(t *testing.T) {
		add := &pb.AddScriptPrefixes{Prefixes: []*pb.ScriptPrefix{
			{Prefix: []byte{1, 2}, Bits: 15}, {Prefix: []byte{1, 2}, Bits: 16}, {Prefix: []byte{1, 2, 3}, Bits: 24}, {Prefix: []byte{1, 2, 3, 0}, Bits: 25},
		}}
		for _, stream := range s.open(t, watchers, matchesOnly) {
			if ack, _ := stream.Ask(t, add); !ack.Applied || ack.Skipped != 2 {
				t.Errorf("%s: got Ack {%v}, want two prefixes skipped", stream, ack)
			}
		}
	})

	// satd's SDKs add a whole wallet in one message, which can exceed gRPC's usual 4 MiB.
	t.Run("large gRPC message", func(t *testing.T) {
		g, shop := s.open(t, []probe.Client{watch}, matchesOnly), regtest.NewAddress()
		add := addScripts(shop)
		for range 130_000 {
			hash := make([]byte, 32)
			_, _ = rand.Read(hash) // It never fails.
			add.Scripthashes = append(add.Scripthashes, hash)
		}
		g.Apply(t, add)
		s.paid(t, g, shop)
	})
}
