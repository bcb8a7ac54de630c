package stream_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/schedule"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/token"
	shard "github.com/satcast/satcast/matcher-shard"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	patience = 30 * time.Second
	// muted is a mask that leaves only matches and answers.
	muted = 32
	// testQuota is the quota of the token "limited".
	testQuota = 12
)

// What the protocol's reference promises.
const (
	wholeBlock       = math.MaxUint32
	afterTweaks      = math.MaxUint32
	maxAlarms        = 65_536
	maxDescriptors   = 256
	maxRefusedHashes = 123_000
	maxRescans       = 64
	maxScanKeys      = 16
	maxTargets       = 256
	maxUnplaced      = 10_000
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	if os.Getenv("SATCAST_LONG") == "" {
		_ = flag.Set("rapid.checks", "40") // the tracker's own model test runs thousands
	}
	goleak.VerifyTestMain(m)
}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(string, ...any)
}

func await(t tester, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// gateway is an engine with a world and a shard.
type gateway struct {
	*world
	engine     *stream.Engine
	tenants    *tenant.Registry
	scheduler  *schedule.Scheduler
	metrics    *prometheus.Registry
	tokens     map[string]string
	stopShard  func()
	stopEngine func()
}

func newGateway(t *testing.T, ringEvents int) *gateway {
	t.Parallel()
	return gatewayOf(newWorld(t), ringEvents)
}

func gatewayOf(w *world, ringEvents int) *gateway {
	t := w.t
	g := &gateway{world: w, scheduler: schedule.New(2), metrics: prometheus.NewRegistry(), tokens: map[string]string{}}
	both := []string{"stream:subscribe", "stream:watch"}
	file := "version = 1\n"
	for _, spec := range []token.Spec{
		{ID: "free", Capabilities: both},
		{ID: "limited", Capabilities: both, WatchQuota: new(uint64(testQuota))},
		{ID: "none", Capabilities: both, WatchQuota: new(uint64(0))},
		{ID: "slow", Capabilities: both, RateLimit: "3/s"},
		{ID: "reader", Capabilities: both[:1]},
	} {
		secret, entry, err := token.New(spec)
		must(t, err)
		g.tokens[spec.ID], file = secret, file+entry
	}
	path := filepath.Join(t.TempDir(), "tokens.toml")
	must(t, os.WriteFile(path, []byte(file), 0o600))
	var err error
	g.tenants, err = tenant.Open(tenant.Config{AuthFile: path})
	must(t, err)

	g.engine = stream.NewEngine(stream.Config{
		Bus: g.connect(), Tenants: g.tenants, Scheduler: g.scheduler, Limits: w.limits, Metrics: g.metrics, Stamper: &event.Stamper{}, Curve: bip352.NewPool(), Log: bustest.Quiet,
		RingEvents: ringEvents, DigestBytes: w.digestBytes, MinPrefixBits: 8, MaxPrefixBits: 32, Prevouts: render.PrevoutAmount,
	})
	g.startShard()
	g.stopEngine = g.start(g.engine.Run)
	await(t, "the engine", func() bool { return g.engine.Ready() == nil })
	return g
}

func (g *gateway) startShard() {
	g.stopShard = g.start(shard.New(shard.Config{Bus: g.connect(), Log: bustest.Quiet}).Run)
}

// settle waits until the ring has all that was published.
func (g *gateway) settle() {
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	must(g.t, g.engine.Await(ctx, g.at.Position))
}

// awaitMempool returns once the gateway has loaded it.
func (g *gateway) awaitMempool() {
	c := g.watcher("free")
	defer c.close()
	c.send(control(&eventsv1.Assure{}))
	c.untilLive()
}

func (g *gateway) gauge(name string) float64 {
	families, err := g.metrics.Gather()
	must(g.t, err)
	for _, f := range families {
		if f.GetName() == name {
			return f.Metric[0].GetGauge().GetValue()
		}
	}
	g.t.Fatalf("there is no %s", name)
	return 0
}

// held returns the units that the token "limited" holds.
func (g *gateway) held() uint64 {
	session, err := g.tenants.Admit(g.t.Context(), g.tokens["limited"], tenant.Name{}, func(error) {})
	must(g.t, err)
	defer session.Close()
	over, _ := errors.AsType[*tenant.QuotaError](session.Hold(g.t.Context(), math.MaxInt32))
	return over.Held
}

// client is a stream and what it has been sent. Only flushed events count.
type client struct {
	t     tester
	g     *gateway
	sub   *stream.Stream
	close func()

	reading sync.Mutex // held while the client does not read
	sending atomic.Bool
	unsent  []*eventsv1.NodeEvent

	mu       sync.Mutex
	received []*eventsv1.NodeEvent
}

func (g *gateway) open(tokenID string, req stream.Request) *client {
	return g.openOn(stream.GRPC, tokenID, req)
}

func (g *gateway) openOn(transport stream.Transport, tokenID string, req stream.Request) *client {
	g.settle()
	sub, err := g.engine.Admit(g.t.Context(), transport, "127.0.0.1:1", g.tokens[tokenID], tenant.Name{})
	must(g.t, err)
	c := &client{t: g.t, g: g, sub: sub, close: sync.OnceFunc(sub.Close)}
	g.t.Cleanup(c.close)
	req.MaxBacklog = 1 << 20
	_, err = sub.Open(req)
	must(g.t, err)
	sub.Attach(c, nil)
	return c
}

// watcher opens a stream that gets no firehose.
func (g *gateway) watcher(tokenID string) *client {
	return g.open(tokenID, stream.Request{Categories: muted})
}

func (c *client) Send(e *event.Event) error {
	c.sub.Writes().Begin()
	defer c.sub.Writes().End()
	c.sending.Store(true)
	defer c.sending.Store(false)
	c.reading.Lock()
	defer c.reading.Unlock()
	c.unsent = append(c.unsent, e.Msg)
	return nil
}

func (c *client) SendRun(run *event.Run) (err error) {
	for _, e := range run.Events {
		err = errors.Join(err, c.Send(e))
	}
	return err
}

func (c *client) Flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received, c.unsent = append(c.received, c.unsent...), nil
	return nil
}

// stall stops reading, and returns when the pump is stuck on an Ack.
func (c *client) stall() (resume func()) {
	c.reading.Lock()
	c.send(&eventsv1.SubscribeControl{RequestId: 9, Msg: &eventsv1.SubscribeControl_SetWatchOptions{}})
	resume = sync.OnceFunc(c.reading.Unlock)
	c.g.t.Cleanup(resume)
	await(c.t, "the pump", c.sending.Load)
	return resume
}

// send submits a control at the end of what was published.
func (c *client) send(msg *eventsv1.SubscribeControl) {
	c.g.settle()
	must(c.t, context.Cause(c.sub.Context()))
	_ = c.sub.Submit(stream.Control{Msg: msg}) // It fails if this control has already ended the stream, which the reader sees.
}

// until takes the events up to and including the first that last accepts. Its patience is for each event, and not for them all.
func (c *client) until(last func(*eventsv1.NodeEvent) bool) []*eventsv1.NodeEvent {
	c.t.Helper()
	for seen := 0; ; {
		var fresh []*eventsv1.NodeEvent
		await(c.t, "an event", func() bool {
			cause := context.Cause(c.sub.Context())
			c.mu.Lock()
			defer c.mu.Unlock()
			if fresh = c.received[seen:]; len(fresh) == 0 && cause != nil {
				c.t.Fatalf("the stream ended with %v, after %q", cause, describeAll(c.received))
			}
			return len(fresh) > 0
		})
		if i := slices.IndexFunc(fresh, last); i >= 0 {
			c.mu.Lock()
			defer c.mu.Unlock()
			events := c.received[:seen+i+1]
			c.received = c.received[seen+i+1:]
			return events
		}
		seen += len(fresh)
	}
}

// drain returns the events that are due from all that was published and sent.
func (c *client) drain() []*eventsv1.NodeEvent {
	c.t.Helper()
	const barrier = math.MaxUint64
	c.send(&eventsv1.SubscribeControl{RequestId: barrier})
	events := c.until(func(e *eventsv1.NodeEvent) bool { return e.GetAck().GetRequestId() == barrier })
	return events[:len(events)-1]
}

// expect drains the stream and compares it with descriptions.
func (c *client) expect(want ...string) []*eventsv1.NodeEvent {
	c.t.Helper()
	events := c.drain()
	if got := describeAll(events); !slices.Equal(got, want) {
		c.t.Fatalf("got\n%q, want\n%q", got, want)
	}
	return events
}

// ended waits for the stream's end, and returns its cause and all that was not taken.
func (c *client) ended() ([]string, error) {
	await(c.t, "the stream's end", func() bool { return c.sub.Context().Err() != nil })
	c.close()
	return describeAll(append(c.received, c.unsent...)), context.Cause(c.sub.Context())
}

func describeAll(events []*eventsv1.NodeEvent) (lines []string) {
	for _, e := range events {
		lines = append(lines, describe(e))
	}
	return lines
}

func describe(e *eventsv1.NodeEvent) string {
	switch b := e.Body.(type) {
	case *eventsv1.NodeEvent_Ack:
		return fmt.Sprintf("ack %t", b.Ack.Applied)
	case *eventsv1.NodeEvent_Chain:
		if c := b.Chain.GetBlockConnected(); c != nil {
			return fmt.Sprint("connected ", c.Height)
		} else if d := b.Chain.GetBlockDisconnected(); d != nil {
			return fmt.Sprint("disconnected ", d.Height)
		}
		return "reorg"
	case *eventsv1.NodeEvent_Mempool:
		return "mempool"
	case *eventsv1.NodeEvent_Lagged:
		return fmt.Sprint("lagged at ", b.Lagged.ResumeCursor.Height)
	case *eventsv1.NodeEvent_Rewound:
		return fmt.Sprint("rewound to ", e.Cursor.Height)
	case *eventsv1.NodeEvent_MatchRetracted:
		return "retracted as " + b.MatchRetracted.Reason
	case *eventsv1.NodeEvent_Checkpoint:
		if b.Checkpoint.Live {
			return fmt.Sprint("live at ", e.Cursor.Height)
		}
		return fmt.Sprint("through ", e.Cursor.Height)
	case *eventsv1.NodeEvent_ScriptMatched:
		return fmt.Sprint("script ", b.ScriptMatched.Amount)
	case *eventsv1.NodeEvent_SilentPaymentMatched:
		if m := b.SilentPaymentMatched; m.Confirmed {
			return fmt.Sprintf("silent %d at %d", m.Amount, m.Height)
		}
		return fmt.Sprint("silent ", b.SilentPaymentMatched.Amount)
	case *eventsv1.NodeEvent_BlockTweaks:
		return fmt.Sprintf("tweaks %d: %d", b.BlockTweaks.Height, len(b.BlockTweaks.Entries))
	case *eventsv1.NodeEvent_TxidDepthReached:
		return fmt.Sprintf("depth %d from %d", b.TxidDepthReached.Depth, b.TxidDepthReached.Height)
	case *eventsv1.NodeEvent_WatchAddRejected:
		return fmt.Sprint("refused ", b.WatchAddRejected.Reason)
	case *eventsv1.NodeEvent_SetWatchSetResult:
		if r := b.SetWatchSetResult.GetRejected(); r != nil {
			return fmt.Sprintf("not replaced %v %d/%d", r.Reason, r.Required, r.Quota)
		}
		a := b.SetWatchSetResult.GetAccepted()
		return fmt.Sprintf("replaced +%d -%d =%d", a.Added, a.Removed, a.Unchanged)
	case *eventsv1.NodeEvent_SetCursorResult:
		if r := b.SetCursorResult.GetRejected(); r != nil {
			return fmt.Sprint("no replay ", r.Reason)
		}
		return fmt.Sprint("replay from ", b.SetCursorResult.GetAccepted().EarliestReplayed)
	case *eventsv1.NodeEvent_RescanResult:
		if r := b.RescanResult.GetRejected(); r != nil {
			return fmt.Sprint("no rescan ", r.Reason)
		}
		a := b.RescanResult.GetAccepted()
		return fmt.Sprintf("rescan %d-%d clamped=%t", a.FromHeight, a.ToHeight, a.Clamped)
	case *eventsv1.NodeEvent_DescriptorRange:
		r := b.DescriptorRange
		if r.Error != "" {
			return fmt.Sprintf("range %d from %d: short=%t searched from %d", r.GapLimit, r.ExtendFrom, r.Short, r.SearchedFrom)
		}
		return fmt.Sprintf("range %d from %d", r.GapLimit, r.ExtendFrom)
	case *eventsv1.NodeEvent_RescanComplete:
		return fmt.Sprint("rescanned ", b.RescanComplete.Matches)
	}
	return fmt.Sprintf("%T", e.Body)
}

// control wraps a message in the arm that has its type.
func control(msg proto.Message) *eventsv1.SubscribeControl {
	c := &eventsv1.SubscribeControl{}
	arms := c.ProtoReflect().Descriptor().Fields()
	for i := range arms.Len() {
		if arms.Get(i).Message() == msg.ProtoReflect().Descriptor() {
			c.ProtoReflect().Set(arms.Get(i), protoreflect.ValueOfMessage(msg.ProtoReflect()))
		}
	}
	return c
}

// ask sends a control, and expects its answers.
func (c *client) ask(msg proto.Message, want ...string) []*eventsv1.NodeEvent {
	c.t.Helper()
	c.send(control(msg))
	return c.expect(want...)
}

func addScripts(scripts ...[]byte) *eventsv1.AddScripts {
	add := &eventsv1.AddScripts{}
	for _, script := range scripts {
		add.Scripthashes = append(add.Scripthashes, hashOf(script))
	}
	return add
}
