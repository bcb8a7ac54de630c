package fault

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/audit"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

const (
	retryPause = 50 * time.Millisecond
	// maxStay is the most events that a restless client takes from one connection.
	maxStay = 400
	// maxSlack bounds how far a client stretches its limits.
	maxSlack = 8
)

var (
	errStalled  = errors.New("the stream stalled")
	errRestless = errors.New("the client moved on")
)

// Habits say how a client behaves.
type Habits struct {
	probe.Client
	// Watches is what it watches, if its transport can.
	Watches []regtest.Address
	// NoMempool mutes the mempool's events, so that only the shards' hits lead the gateway to them.
	NoMempool bool
	// StallLimit is the silence after which it moves. With 0 it waits for ever, as satd's SDKs do,
	// and a stream that stays stuck after the faults fails the test.
	StallLimit time.Duration
	// Restless also moves at random, which cuts replays, reorgs and rescans at any event.
	Restless bool
	// Alerts adds the status events. A wiped node raises one, whose seq would otherwise look like a hole.
	Alerts bool
	// Stay, unless it is 0, replaces maxStay.
	Stay int
}

// client keeps a stream open on some gateway, and records it.
type client struct {
	Habits
	rover
	// slack multiplies the limits while recovery keeps being cut short, or a slow machine might never finish one.
	slack int
	recovery

	run       atomic.Uint64   // of its cursor
	recording audit.Recording // belongs to its goroutine

	mu      sync.Mutex
	reached chainhash.Hash // the tip, as of the last heartbeat at which nothing was owed
}

// rover is a client that moves among gateways.
type rover struct {
	gateways []*Gateway
	rng      *rand.Rand
}

// roam begins with one gateway, and goes on with any.
func (r rover) roam(ctx context.Context, first int, visit func(ctx context.Context, region string, at probe.Endpoint)) {
	for g := r.gateways[first%len(r.gateways)]; ctx.Err() == nil; g = r.gateways[r.rng.IntN(len(r.gateways))] {
		if at := g.at.Load(); at != nil {
			visit(ctx, g.Region, *at)
		}
		time.Sleep(retryPause)
	}
}

func (c *client) record(e audit.Event) { c.recording.Events = append(c.recording.Events, e) }

// visit records one connection, with its end.
func (c *client) visit(ctx context.Context, region string, at probe.Endpoint) {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	err := c.stream(ctx, leave, region, at)
	switch cause := context.Cause(ctx); {
	case cause != nil:
		c.record(audit.Event{Kind: audit.Left, Text: cause.Error()})
		c.slack = min(2*c.slack, maxSlack)
	case c.Retryable(err):
		c.record(audit.Event{Kind: audit.Ended, Text: err.Error()})
	default:
		c.record(audit.Event{Kind: audit.Failed, Text: err.Error()})
	}
}

// stream returns the transport's error, or nil once the client has chosen to leave.
func (c *client) stream(ctx context.Context, leave context.CancelCauseFunc, region string, at probe.Endpoint) error {
	limit := c.StallLimit * time.Duration(c.slack)
	if limit == 0 {
		limit = time.Hour
	}
	stall := time.AfterFunc(limit, func() { leave(errStalled) })
	defer stall.Stop()
	stay := (1 + c.rng.IntN(cmp.Or(c.Stay, maxStay))) * c.slack

	s, err := c.DialRaw(ctx, at, probe.Request{Categories: c.categories(), From: c.cursor})
	if err != nil {
		return err
	}
	defer s.Close()
	c.record(audit.Event{Kind: audit.Opened, Text: region, Cursor: fourNumbers(c.cursor)})
	c.opened(c.Habits, s)

	for ; stay > 0 || !c.Restless; stay-- {
		msg, err := s.Recv()
		if err != nil {
			return err
		}
		stall.Reset(limit)
		e := c.sortOut(recorded(msg))
		c.record(e)
		if err := c.handle(e, msg); err != nil {
			leave(err)
			return nil
		}
		c.run.Store(c.cursor.InstanceId)
		if e.Kind == audit.Heartbeat && c.recovered() {
			c.settle()
		}
	}
	leave(errRestless)
	return nil
}

func (c *client) settle() {
	c.slack = 1
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reached = c.tip
}

func (c *client) hasReached(block chainhash.Hash) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reached == block
}

func (h Habits) categories() uint32 {
	if h.NoMempool {
		return probe.Chain | probe.Heartbeats
	}
	if h.Alerts {
		return probe.Mempool | probe.Chain | probe.Heartbeats | probe.Status
	}
	return probe.Mempool | probe.Chain | probe.Heartbeats
}
