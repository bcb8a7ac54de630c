package client

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc/stats"
)

// contact notes that a server has answered, if only to refuse. An error's code cannot show that:
// a gateway that is not ready and a closed port both give UNAVAILABLE.
type contact struct{ made atomic.Bool }

func (c *contact) HandleRPC(_ context.Context, s stats.RPCStats) {
	switch s.(type) {
	case *stats.InHeader, *stats.InTrailer:
		c.made.Store(true)
	}
}

func (*contact) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*contact) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*contact) HandleConn(context.Context, stats.ConnStats)                       {}

// givesUp reports whether a stream ends after that many connections in a row have brought no event.
func (c *Client) givesUp(failures int) bool {
	return failures > 0 && (failures == c.cfg.MaxAttempts || failures == c.cfg.MaxFirstAttempts && !c.contact.made.Load())
}
