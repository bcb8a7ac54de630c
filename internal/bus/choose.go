package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// surveyInterval is most of the pause that a publisher's handover causes.
const surveyInterval = 150 * time.Millisecond

// chooser surveys a role's servers, each over a connection of its own, and applies the choice to what they say.
// With one server, or as nil, it admits everything.
type chooser struct {
	flag  string  // that lists the servers
	conns []*Conn // one for each name, added before run
	log   *slog.Logger
	id    string
	clock awake.Clock

	mu     sync.Mutex
	choice *choice
}

func newChooser(flag string, names []string, relay bool, log *slog.Logger) *chooser {
	return &chooser{flag: flag, log: log, id: rand.Text(), choice: newChoice(names, relay)}
}

func (c *chooser) several() bool { return c != nil && len(c.conns) > 1 }

// run calls move with each new choice, until ctx ends or the list of servers is refused.
func (c *chooser) run(ctx context.Context, move func(to int)) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { c.clock.Run(ctx); return nil })
	answered := make(chan struct{}, 1)
	for i := range c.conns {
		g.Go(func() error { c.survey(ctx, i, answered); return nil })
	}
	g.Go(func() error {
		w := watch{causes: make([]string, len(c.conns)), messages: make([]uint64, len(c.conns))}
		for ticks := time.Tick(surveyInterval); ; {
			select {
			case <-ctx.Done():
				return nil
			case <-ticks:
			case <-answered:
			}
			from, to, err := c.decide(&w)
			if err != nil {
				return fmt.Errorf("%s: %w", c.flag, err)
			} else if to != from {
				move(to)
			}
		}
	})
	return g.Wait()
}

func (c *chooser) survey(ctx context.Context, i int, answered chan<- struct{}) {
	ask := func() {
		c.mu.Lock()
		req := &clusterv1.SurveyRequest{RoleId: c.id, InUse: c.several() && c.choice.current == i, Relay: c.choice.relay}
		c.mu.Unlock()
		reply, err := survey.ask(ctx, c.conns[i], req)
		c.mu.Lock()
		c.choice.hear(i, reply, err, c.clock.Now())
		c.mu.Unlock()
		wake.Up(answered)
	}
	ask()
	wake.Every(ctx, surveyInterval, ask)
}

// watch is what decide remembers between its calls.
type watch struct {
	causes   []string // why each server was last a misfit
	messages []uint64 // how many had come from each
}

func (c *chooser) decide(w *watch) (from, to int, _ error) {
	messages := make([]uint64, len(c.conns))
	for i, conn := range c.conns {
		messages[i] = conn.received()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	for i, s := range c.choice.servers {
		// On a relay's link the answer may be waiting behind the log.
		if messages[i] != w.messages[i] && s.failure == nil {
			s.heard = now
		}
	}
	w.messages = messages
	var why string
	if from = c.choice.current; from != none {
		_, why = c.choice.grade(from, now)
	}
	if err := c.choice.decide(now); err != nil {
		return from, from, err
	}
	for i := range c.conns {
		if err := c.choice.misfit(i); err != nil && err.Error() != w.causes[i] {
			w.causes[i] = err.Error()
			c.log.Error("a server on "+c.flag+" is refused", "cause", err)
		}
	}
	if to = c.choice.current; to != from && from != none {
		c.log.Warn("moving to another bus server", "server", c.choice.servers[to].name, "cause", cmp.Or(why, "it is preferred"))
	}
	return from, to, nil
}

// admit says why a run may not be joined at a height, or returns nil.
func (c *chooser) admit(run record.Instance, height uint32) error {
	if !c.several() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.choice.admit(run, height, c.clock.Now())
}

// ready says why none of several servers can be used, or returns nil.
func (c *chooser) ready() error {
	if !c.several() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.choice.ready(c.clock.Now())
}

// read notes how far the role has got.
func (c *chooser) read(run record.Instance, height uint32) {
	if c.several() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.choice.read(run, height)
	}
}

// answers reports whether the last survey over a connection had an answer.
func (c *chooser) answers(conn *Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.choice.servers[slices.Index(c.conns, conn)].failure == nil
}

// last returns a server's last answer, or nil. Callers must not change it.
func (c *chooser) last(i int) *clusterv1.SurveyReply {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.choice.servers[i].reply
}

func (c *chooser) measure(factory promauto.Factory) {
	if !c.several() {
		return
	}
	gauge := func(name, help string, value func(now awake.Time) int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			c.mu.Lock()
			defer c.mu.Unlock()
			return float64(value(c.clock.Now()))
		})
	}
	gauge("satcast_bus_standbys", "How many of the role's other servers could take over now.", func(now awake.Time) (n int) {
		for i := range c.conns {
			if grade, _ := c.choice.grade(i, now); grade == sound && i != c.choice.current {
				n++
			}
		}
		return n
	})
	gauge("satcast_bus_servers_disagree", "1 while two of the role's servers are in sync, and have different tips.", func(now awake.Time) int {
		if c.choice.disagree(now) {
			return 1
		}
		return 0
	})
}

// Standby is a server that a role could move to.
type Standby struct {
	Name string
	// Cause says why it could not take over now, or is empty.
	Cause string
}

// Standbys returns the servers on the role's list, except the one in use.
func (c *Conn) Standbys() (standbys []Standby) {
	if !c.chooser.several() {
		return nil
	}
	c.chooser.mu.Lock()
	defer c.chooser.mu.Unlock()
	choice := c.chooser.choice
	for i, s := range choice.servers {
		if _, why := choice.grade(i, c.chooser.clock.Now()); i != choice.current {
			standbys = append(standbys, Standby{s.name, why})
		}
	}
	return standbys
}
