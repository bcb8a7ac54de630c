package follower

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
)

// Methods returns the RPCs that show how far the follower has got. None is passed on to Core,
// whose credential would otherwise be lent to anyone who has ours.
func (f *Follower) Methods() rpc.Methods {
	return rpc.Methods{
		"getbestblockhash": {Call: func(context.Context, *rpc.Args) (any, error) { return f.Tip().Hash.String(), nil }},
		"getblockcount":    {Call: func(context.Context, *rpc.Args) (any, error) { return f.Tip().Height, nil }},
	}
}
