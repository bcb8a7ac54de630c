package peer

import (
	"bytes"
	"context"
	"slices"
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
	record.Point
	when time.Time
}

// New returns copies that Run keeps up.
func New(peers []bus.Peer, cfg Config) *Copies {
	c := &Copies{cfg: cfg}
	for _, p := range peers {
		c.peers = append(c.peers, &copied{Peer: p})
		c.peers[len(c.peers)-1].reach(record.Point{})
	}
	return c
}

func (p *copied) reach(at record.Point) { p.last.Store(&progress{at, time.Now()}) }

// Await reports whether a cursor's position may be a peer's whose block is yet to be copied. The cursor must then not be refused for good.
func (c *Copies) Await(ctx context.Context, at record.Position) bool {
	if i := slices.IndexFunc(c.peers, func(p *copied) bool { return p.last.Load().Instance == at.Instance }); i >= 0 {
		return c.awaits(ctx, c.peers[i], at)
	}
	return slices.ContainsFunc(c.peers, func(p *copied) bool { return c.awaits(ctx, p, at) })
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
	if head.Instance != last.Instance {
		return true
	}
	// A replayed cursor's seq is older than its block, so the tip counts too.
	return head.Instance == at.Instance && (last.Seq < at.Seq && at.Seq <= head.Seq || !bytes.Equal(reply.Tip.GetHash(), last.Tip.Hash[:]))
}
