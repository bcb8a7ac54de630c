package peer

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
)

const (
	// hope is how long a peer that cannot be reached is expected back. After that its clients must be told to start lower.
	hope = time.Minute
	// headWait is short, since a client waits for the answer.
	headWait = 500 * time.Millisecond
)

// Copies is the copies of some peers' journals. It is safe for concurrent use.
type Copies struct {
	cfg   Config
	peers []*copied
}

// copied is a peer, and how far its copy has got.
type copied struct {
	bus.Peer
	last atomic.Pointer[progress]
}

type progress struct {
	record.Position
	when time.Time
}

// New returns copies that Run keeps up.
func New(peers []bus.Peer, cfg Config) *Copies {
	c := &Copies{cfg: cfg}
	for _, p := range peers {
		c.peers = append(c.peers, &copied{Peer: p})
		c.peers[len(c.peers)-1].reach(record.Position{})
	}
	return c
}

func (p *copied) reach(at record.Position) { p.last.Store(&progress{at, time.Now()}) }

// Await reports whether a position may be a peer's that is yet to be copied. Its cursor must then not be refused for good.
func (c *Copies) Await(ctx context.Context, at record.Position) bool {
	for _, p := range c.peers {
		if last := p.last.Load(); last.Instance == at.Instance && last.Seq >= at.Seq {
			return false
		}
	}
	for _, p := range c.peers {
		if c.awaits(ctx, p, at) {
			return true
		}
	}
	return false
}

func (c *Copies) awaits(ctx context.Context, p *copied, at record.Position) bool {
	ctx, cancel := context.WithTimeout(ctx, headWait)
	defer cancel()
	last := p.last.Load()
	reply, err := p.Head(ctx)
	if err != nil {
		return time.Since(last.when) < hope
	}
	head := record.DecodePosition(reply.Position)
	if c.cfg.Own(head.Instance) || reply.Network != string(c.cfg.Network) {
		return false
	}
	return head.Instance != last.Instance || head.Instance == at.Instance && head.Seq >= at.Seq
}
