// Package greedy has clients that each take as much of a test's own cluster as they can. They are cheap to
// run: each encodes its messages once, and decodes no reply that it can do without.
package greedy

import (
	"context"
	"sync"
	"time"
)

// retryPause is how long a client waits after a refusal or a drop. Without it they would all be one
// client, a flood of connections.
const retryPause = time.Second

// Plan says where the cluster is, and what it has for the clients.
type Plan struct {
	GRPC, HTTP   string // the gateway's listeners, as HOST:PORT
	RPC, Metrics string // the publisher's
	// Tokens has a secret for each of Quotas.
	Tokens map[string]string
	// WideBlock is the height of a block of very many outputs. BusyBlock is that of one which pays
	// BusyScript so often that a slow client never reads all the matches.
	WideBlock, BusyBlock uint32
	// Scale shrinks the connections and the messages. It is at most 1.
	Scale float64
}

func (p *Plan) scaled(usual int) int { return max(2, int(float64(usual)*p.Scale)) }

// Laggard names the client that waits for Resume.
const Laggard = "laggard"

// client is one way to misbehave. Its run lasts until the context ends.
type client struct {
	name  string
	token bool
	quota *uint64 // nil is no limit
	run   func(*actor, context.Context)
}

var clients = []client{
	{"refused sets", true, new(uint64(1)), (*actor).repeatRefusedSets},
	{"multisig sets", true, new(uint64(1)), (*actor).repeatMultisigSets},
	{"huge reflection", false, nil, (*actor).sendHugeReflection},
	{"huge adds", true, new(uint64(10)), (*actor).sendHugeAdds},
	{"spellings", true, new(uint64(1)), (*actor).addSpellings},
	{"idle on --rpc", false, nil, (*actor).idleOnRPC},
	{"idle on --metrics", false, nil, (*actor).idleOnMetrics},
	{"streams", true, nil, (*actor).holdStreams},
	{"gRPC connections", false, nil, (*actor).holdConnections},
	{"health calls", false, nil, (*actor).holdHealthCalls},
	{"slow rescans", true, nil, (*actor).holdRescans},
	{"every prefix", true, nil, (*actor).rescanEveryPrefix},
	{Laggard, true, nil, (*actor).lag},
}

// Quotas returns the watch quota of each client that needs a token, by its name. Nil is no limit.
func Quotas() map[string]*uint64 {
	quotas := map[string]*uint64{}
	for _, c := range clients {
		if c.token {
			quotas[c.name] = c.quota
		}
	}
	return quotas
}

// Mob is all the clients. It is safe for concurrent use.
type Mob struct {
	actors []*actor
	resume chan struct{}
}

// New returns a mob that has yet to be run.
func New(plan Plan) *Mob {
	m := &Mob{resume: make(chan struct{})}
	for _, c := range clients {
		m.actors = append(m.actors, &actor{
			Plan: &plan, token: plan.Tokens[c.name], resume: m.resume, tally: Tally{Name: c.name, Setbacks: map[string]int{}},
		})
	}
	return m
}

// Run returns once the context has ended and the clients have left.
func (m *Mob) Run(ctx context.Context) {
	together(len(clients), func(i int) { clients[i].run(m.actors[i], ctx) })
}

// Resume has the laggard start to read. It waits until the laggard is Stalled.
func (m *Mob) Resume(ctx context.Context) {
	select {
	case m.resume <- struct{}{}:
	case <-ctx.Done():
	}
}

// Tallies returns what each client has done so far.
func (m *Mob) Tallies() []Tally {
	tallies := make([]Tally, len(m.actors))
	for i, a := range m.actors {
		tallies[i] = a.snapshot()
	}
	return tallies
}

// actor is a client at work.
type actor struct {
	*Plan
	token  string
	resume <-chan struct{}

	mu    sync.Mutex
	tally Tally
}

// persist keeps n attempts going until the context ends. Each has a context that ends with it.
func (a *actor) persist(ctx context.Context, n int, attempt func(context.Context) error) {
	together(n, func(int) {
		for ctx.Err() == nil {
			own, cancel := context.WithCancel(ctx)
			err := attempt(own)
			cancel()
			if err != nil && ctx.Err() == nil {
				a.setback(err)
				pause(ctx, retryPause)
			}
		}
	})
}

func together(n int, work func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { work(i) })
	}
	wg.Wait()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
