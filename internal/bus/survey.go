package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"time"

	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// userLease is shorter than patience, so a publisher that has been left for its silence knows it.
// It goes by real time, since the publisher's own pause is such a silence.
const userLease = 2 * time.Second

// survey is answered by whoever runs the server: a relay does not pass it on.
var survey = Method[*clusterv1.SurveyRequest, *clusterv1.SurveyReply]{"survey"}

// Post is a publisher's place among those that roles choose from. It is safe for concurrent use.
type Post struct {
	id string

	mu        sync.Mutex
	users     map[string]user // by role
	usedSince time.Time       // zero while no role of this region is a user
	leaving   bool
}

type user struct {
	heard time.Time
	relay bool
}

// NewPost returns one that nobody uses.
func NewPost() *Post { return &Post{id: rand.Text(), users: map[string]user{}} }

// Serve answers surveys until ctx ends. State gives what they say of the log, whose progress the meter has.
func (p *Post) Serve(ctx context.Context, c *Conn, meter *Meter, state func() *clusterv1.SurveyReply) error {
	return survey.Serve(ctx, c, 1, func(_ context.Context, req *clusterv1.SurveyRequest) (*clusterv1.SurveyReply, error) {
		reply := state()
		reply.ServerId, reply.Stopped = p.id, cmp.Or(reply.Stopped, meter.standstill())
		p.note(req, reply, time.Now())
		return reply, nil
	})
}

func (p *Post) note(req *clusterv1.SurveyRequest, reply *clusterv1.SurveyReply, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !req.InUse {
		delete(p.users, req.RoleId)
	}
	p.expire(now)
	if req.InUse {
		if p.users[req.RoleId] = (user{now, req.Relay}); p.usedSince.IsZero() && !req.Relay {
			p.usedSince = now
		}
	}
	if !p.usedSince.IsZero() {
		reply.UsedSinceUnixNs = p.usedSince.UnixNano()
	}
	if p.leaving {
		reply.Stopped = "it is shutting down"
	}
}

func (p *Post) expire(now time.Time) {
	maps.DeleteFunc(p.users, func(_ string, u user) bool { return now.Sub(u.heard) > userLease })
	for _, u := range p.users {
		if !u.relay {
			return
		}
	}
	p.usedSince = time.Time{}
}

// Leave asks the roles that have another server to move there. It returns how many have not when ctx ends, or 0 once all have.
// Serve must go on meanwhile.
func (p *Post) Leave(ctx context.Context) (remaining int) {
	for ticks := time.Tick(surveyInterval / 4); ; {
		p.mu.Lock()
		p.expire(time.Now())
		p.leaving, remaining = true, len(p.users)
		p.mu.Unlock()
		if remaining == 0 {
			return 0
		}
		select {
		case <-ctx.Done():
			return remaining
		case <-ticks:
		}
	}
}
