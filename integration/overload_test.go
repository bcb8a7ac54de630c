package integration

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func holdIdle(t *testing.T, addr string, n int) {
	for range n {
		conn, err := net.Dial("tcp", addr)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
	}
}

func overLimit(option string) string { return `satcast_over_limit_total{option="` + option + `"}` }

func TestIdleConnectionsCannotUseUpThePublishersFiles(t *testing.T) {
	t.Parallel()
	const lobby, held = 128, 250
	dir := t.TempDir()
	publisher := cluster.StartPublisher(t, dir)
	cookie, err := os.ReadFile(filepath.Join(dir, "regtest", ".cookie"))
	check(t, err)
	user, password, _ := strings.Cut(string(cookie), ":")
	before := publisher.Metric(t, "process_open_fds")
	known, err := net.Dial("tcp", publisher.Addr(t, "rpc"))
	check(t, err)
	defer known.Close()
	replies := bufio.NewReader(known)
	call := func() {
		req, err := http.NewRequest(http.MethodPost, "http://node/", strings.NewReader(`{"id":1,"method":"getblockcount"}`))
		check(t, err)
		req.SetBasicAuth(user, password)
		check(t, req.Write(known))
		reply, err := http.ReadResponse(replies, req)
		check(t, err)
		check(t, reply.Body.Close())
	}
	call()
	holdIdle(t, publisher.Addr(t, "rpc"), held)
	holdIdle(t, publisher.Addr(t, "metrics"), held)
	for _, option := range []string{"--rpc", "--metrics"} {
		publisher.AwaitLog(t, `refusing clients.*\(`+option+`\)`)
		publisher.Await(t, "the rest to be accepted", func() bool { return publisher.Metric(t, overLimit(option)) >= held-lobby })
	}
	call()
	_, err = publisher.RPC.Tip(t.Context())
	check(t, err)
	if more := publisher.Metric(t, "process_open_fds") - before; more > 2*lobby+10 {
		t.Errorf("%v more files are open", more)
	}
}

func TestOneClientCannotTakeEveryPlace(t *testing.T) {
	t.Parallel()
	greedy, other := watchToken(t, "greedy"), watchToken(t, "other")
	_, gateway := cluster.Run(t, t.TempDir(), "--authfile", tempFile(t, "tokens.toml", tokenFile(greedy, other)),
		"--streamwsmaxconns", "2", "--eventsgrpcmaxsubscriptions", "2", "--eventsgrpcmaxconns", "8")

	t.Run("streams", func(t *testing.T) {
		for _, c := range watchers {
			held := greedy.open(t, gateway.Endpoint, c, c)
			greedy.on(c)[0].Refused(t, gateway.Endpoint, matchesOnly, probe.Full)
			other.open(t, gateway.Endpoint, c).Apply(t, addScripts(regtest.NewAddress()))
			if _, err := held[1].End(t); !strings.Contains(err.Error(), "2 streams (--") {
				t.Errorf("%s: the stream that lost its place ended with %v", c, err)
			}
			held[0].Apply(t, addScripts(regtest.NewAddress()))
			greedy.on(c)[0].Refused(t, gateway.Endpoint, matchesOnly, probe.Full)
		}
	})

	t.Run("connections and health calls, with no token", func(t *testing.T) {
		holdIdle(t, gateway.GRPC, 8)
		var health grpc_health_v1.HealthClient
		var first grpc_health_v1.Health_WatchClient
		for i := range 128 {
			if i%64 == 0 {
				conn, err := watch.Connect(gateway.GRPC)
				check(t, err)
				defer conn.Close()
				health = grpc_health_v1.NewHealthClient(conn)
			}
			call, err := health.Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
			check(t, err)
			_, err = call.Recv()
			check(t, err)
			if first == nil {
				first = call
			}
		}
		_, err := health.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		check(t, err)
		if _, err := first.Recv(); status.Code(err) != codes.ResourceExhausted {
			t.Errorf("the oldest call got %v", err)
		}
		other.open(t, gateway.Endpoint, watch)

		for range 128 {
			if _, err = health.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}); err != nil {
				break
			}
		}
		if status.Code(err) != codes.Unavailable {
			t.Errorf("replies that gRPC might be holding are not limited: %v", err)
		}
	})
}

func TestAMessageIsNotReadUntilThereIsRoomForIt(t *testing.T) {
	t.Parallel()
	// The gateway has a process to itself, since the log allocates megabytes at a time.
	bus := cluster.StartPublisher(t, t.TempDir()).Bus
	cluster.StartMatcher(t, bus)
	gateway := cluster.StartGateway(t, bus, "--client-memory", "30")
	const size = 32 << 20
	allocated := func() float64 { return gateway.Metric(t, "go_memstats_alloc_bytes_total") }
	before, huge := allocated(), strings.Repeat("x", size)
	conn, err := watch.Connect(gateway.GRPC)
	check(t, err)
	defer conn.Close()

	for name, c := range map[string]struct {
		call  func(context.Context) error
		cause string
	}{
		"reflection": {func(ctx context.Context) error {
			call, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
			check(t, err)
			_ = call.Send(&reflection.ServerReflectionRequest{Host: huge}) // Recv has the cause
			_, err = call.Recv()
			return err
		}, "the limit is 16384"},
		"health": {func(ctx context.Context) error {
			_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: huge})
			return err
		}, "the limit is 16384"},
		"a large control": {sendControl(t, conn, &pb.AddScripts{Addresses: []string{huge}}), "--client-memory"},
		"many items":      {sendControl(t, conn, &pb.AddScripts{MinValues: make([]uint64, 1_000_000)}), "--client-memory"},
	} {
		if err := c.call(t.Context()); status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if spent := allocated() - before; spent > size/2 {
		t.Errorf("the gateway allocated %v bytes", spent)
	}
	gateway.AwaitLog(t, `refusing clients.*--client-memory`)
	gateway.AwaitMetric(t, overLimit("--client-memory"), 2)
	gateway.AwaitMetric(t, "satcast_gateway_client_memory_bytes", 0)

	err = sendControl(t, conn, &pb.AddScripts{MinValues: make([]uint64, 4_000_001)})(t.Context())
	if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "4000001 items") {
		t.Errorf("too many items for any budget gave %v", err)
	}
}

// sendControl returns a call that sends an add on a new stream, and reads until that ends.
func sendControl(t *testing.T, conn *grpc.ClientConn, add *pb.AddScripts) func(context.Context) error {
	return func(ctx context.Context) error {
		call, err := pb.NewNodeEventStreamClient(conn).Watch(ctx)
		check(t, err)
		_ = call.Send(&pb.SubscribeControl{RequestId: 1, Msg: &pb.SubscribeControl_AddScripts{AddScripts: add}}) // Recv has the cause
		for {
			if e, err := call.Recv(); err != nil || e.GetAck() != nil {
				return err
			}
		}
	}
}

func TestAnEndedStreamCostsItsOwnerUntilGRPCLetsGoOfItsMessages(t *testing.T) {
	t.Parallel()
	const held, stalled = "satcast_gateway_client_memory_bytes", 512 << 10
	s, shop := runScene(t), regtest.NewAddress()
	for _, reads := range []bool{true, false} {
		frozen := probe.Client{Transport: probe.Watch, Narrow: true, Session: "till"}.Open(t, s.gateway.Endpoint, matchesOnly)
		frozen.Apply(t, addScripts(shop))
		s.MineOnly(t, s.Draft(t, slices.Repeat([]*wire.TxOut{shop.Output(0)}, 5000)...))
		s.gateway.Await(t, "a blocked write", func() bool { return s.gateway.Metric(t, held) > stalled })

		probe.Client{Transport: probe.Watch, Session: "till"}.Open(t, s.gateway.Endpoint, matchesOnly).Close()
		s.gateway.AwaitMetric(t, `satcast_gateway_streams{transport="grpc"}`, 0)
		if n := s.gateway.Metric(t, held); n < stalled {
			t.Errorf("the gateway counts %v bytes for the ended stream", n)
		}
		if reads {
			_, _ = frozen.End(t)
		} else {
			frozen.Close()
		}
		s.gateway.AwaitMetric(t, held, 0)
	}
}

func TestTheDefaultsTakeAFleetAndAnExchange(t *testing.T) {
	t.Parallel()
	_, gateway := cluster.Run(t, t.TempDir())
	for range 70 {
		watch.Open(t, gateway.Endpoint, matchesOnly)
	}
	var last *probe.Stream
	for range 300 {
		last = webSocket.Open(t, gateway.Endpoint, matchesOnly)
	}
	for range 3 {
		last.Apply(t, addScripts(newAddresses(300)...))
	}
}
