// Watchtower reports the closing of payment channels, and raises the alarm when one is closed with
// a revoked commitment. A real tower would then broadcast its penalty, until that is buried too.
//
// It stores nothing, and reads the chain again from -from at each start, so it also finds a close
// that happened while it was down.
package main

import (
	"context"
	"flag"
	"fmt"
	"strings"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/cli"
	"github.com/satcast/satcast/examples/facts"
)

var from = cli.Height("from", "the `height` of a block at which no channel was closed yet")

// closing is a spend of a channel's funding output.
type closing struct {
	channel client.Outpoint
	txid    client.Hash
}

// verdict is a closing, judged.
type verdict struct {
	closing
	breach bool
}

func (v verdict) String() string {
	if v.breach {
		return fmt.Sprintf("BREACH of %s by %s", v.channel, v.txid)
	}
	return fmt.Sprintf("close of %s by %s", v.channel, v.txid)
}

func main() { cli.Main("FUNDING_TXID:VOUT[,REVOKED_TXID]...", run) }

func run(ctx context.Context, cfg client.Config) error {
	if flag.NArg() == 0 {
		return cli.ErrUsage
	}
	channels, revoked, err := parse(flag.Args())
	if err != nil {
		return err
	}
	c, err := client.New(cfg)
	if err != nil {
		return err
	}
	stream := c.Assure(client.AssureOptions{})
	if err := stream.Add(channels...); err != nil {
		return err
	}
	stream.Rescan(*from)

	// A channel stays watched once it is closed, since a reorg can put a breach in the close's place.
	verdicts, shown := facts.Set[verdict]{}, facts.Set[verdict]{}
	for batch, err := range stream.Batches(ctx) {
		if err != nil {
			return err
		}
		for _, event := range batch.Events {
			verdicts.Undo(event)
			if spent, ok := event.(*client.OutpointSpent); ok {
				by := closing{spent.Outpoint, spent.Txid}
				verdicts[verdict{by, revoked[by]}] = spent.Match
			}
		}
		if batch.Live {
			verdicts.PrintChanges(shown)
		}
	}
	return nil
}

func parse(args []string) (channels []client.Item, revoked map[closing]bool, err error) {
	revoked = map[closing]bool{}
	for _, arg := range args {
		var channel client.Outpoint
		fields := strings.Split(arg, ",")
		if err := channel.UnmarshalText([]byte(fields[0])); err != nil {
			return nil, nil, fmt.Errorf("%q: %w", fields[0], err)
		}
		channels = append(channels, channel)
		for _, field := range fields[1:] {
			txid, err := client.ParseHash(field)
			if err != nil {
				return nil, nil, fmt.Errorf("%q: %w", field, err)
			}
			revoked[closing{channel, txid}] = true
		}
	}
	return channels, revoked, nil
}
