package console

import (
	"context"
	"fmt"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/eventjson"
)

var categories = map[string]client.Categories{
	"mempool": client.CategoryMempool, "chain": client.CategoryChain, "heartbeat": client.CategoryHeartbeat, "status": client.CategoryStatus,
}

// Tail prints the firehose.
type Tail struct {
	Categories []string `default:"mempool,chain" enum:"mempool,chain,heartbeat,status" help:"Any of ${enum}."`
	Options    `embed:""`
}

// Follow returns when ctx ends, or at a failure that no retry would mend.
func (t *Tail) Follow(ctx context.Context, out Output) error { return outcome(ctx, t.follow(ctx, out)) }

func (t *Tail) follow(ctx context.Context, out Output) error {
	out, err := out.withWholeLines()
	if err != nil {
		return err
	}
	c, err := t.newClient(out, func(client.Server) {})
	if err != nil {
		return err
	}
	var options client.SubscribeOptions
	for _, name := range t.Categories {
		options.Categories |= categories[name]
	}
	for event, err := range c.Subscribe(options).Events(ctx) {
		if err != nil {
			return err
		}
		if gap, ok := event.(*client.Gap); ok {
			out.note("blocks %d to %d were missed, and the server does not go back that far", gap.From, gap.To)
		} else if t.JSON {
			_, err = fmt.Fprintf(out.Results, "%s\n", eventjson.Append(nil, event.Proto()))
		} else {
			err = out.line(describeEvent(event))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
