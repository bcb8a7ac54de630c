package publisher

import (
	"context"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/internal/record"
)

// settleWait bounds how long an RPC waits for the log and its reader. Its change stands either way.
const settleWait = 5 * time.Second

// AwaitReader makes RPCs that change the node also wait for a reader of the log in this process.
// It must be called before Run.
func (p *Publisher) AwaitReader(await func(context.Context, record.Position) error) { p.reader = await }

// settleChanges makes each method that changes the node return only once the log has the change, so
// that a stream which is opened afterwards starts after it.
func (p *Publisher) settleChanges(methods rpc.Methods) {
	for name, method := range methods {
		if call := method.Call; method.Changes {
			method.Call = func(ctx context.Context, args *rpc.Args) (any, error) {
				defer p.settle(ctx) // one that fails may have done a part of its work
				return call(ctx, args)
			}
			methods[name] = method
		}
	}
}

func (p *Publisher) settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleWait)
	defer cancel()
	end, err := p.writer.Flush(ctx)
	if err == nil && p.reader != nil {
		err = p.reader(ctx, end)
	}
	if err != nil {
		p.cfg.Log.Debug("an RPC returns before its change is published", "cause", err)
	}
}
