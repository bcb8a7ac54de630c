// Prefix shows the payments to addresses without naming them to the gateway. That learns only the
// first bits of each script's hash, and sends every transaction that has a script with those.
//
// It stores nothing, and reads the chain again from -from at each start. It does not show spends.
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/cli"
	"github.com/satcast/satcast/examples/facts"
)

var (
	from = cli.Height("from", "the `height` of the first block to search")
	bits = flag.Int("bits", 12, "how much of each hash to reveal; each bit less doubles the crowd, and the traffic")
)

type payment struct {
	output  client.Outpoint
	amount  uint64
	address string
}

func (p payment) String() string {
	return fmt.Sprintf("%d sat in %s to %s", p.amount, p.output, p.address)
}

func main() { cli.Main("ADDRESS...", run) }

func run(ctx context.Context, cfg client.Config) error {
	if flag.NArg() == 0 {
		return cli.ErrUsage
	}
	c, err := client.New(cfg)
	if err != nil {
		return err
	}
	stream, mine := c.Assure(client.AssureOptions{}), client.NewPrefixWatcher(*bits)
	addresses := map[client.ScriptHash]string{}
	for _, address := range flag.Args() {
		// The gateway never sees the address, so it cannot refuse one of another network.
		script, err := client.Address{Text: address}.ScriptHash()
		if err != nil {
			return fmt.Errorf("%q: %w", address, err)
		}
		addresses[script] = address
		if err := stream.Add(mine.Add(script)...); err != nil {
			return err
		}
	}
	stream.Rescan(*from)

	payments, shown := facts.Set[payment]{}, facts.Set[payment]{}
	for batch, err := range stream.Batches(ctx) {
		if err != nil {
			return err
		}
		for _, event := range batch.Events {
			payments.Undo(event)
			candidate, ok := event.(*client.PrefixMatched)
			if !ok {
				continue
			}
			own, _, err := mine.Filter(candidate) // Only spends can be unresolved.
			if err != nil {
				return err
			}
			for _, m := range own {
				if m.IsOutput {
					payments[payment{client.Outpoint{Txid: m.Txid, Vout: m.Index}, m.Amount, addresses[m.ScriptHash]}] = m.Match
				}
			}
		}
		if batch.Live {
			payments.PrintChanges(shown)
		}
	}
	return nil
}
