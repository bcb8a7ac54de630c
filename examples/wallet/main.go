// Wallet shows the balance of a descriptor or an extended public key, and keeps its gap limit.
//
// It stores nothing, and reads the chain again from -from at each start. If the wallet was paid
// before that block, the balance is too low. See the deposits example for how to resume instead.
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/cli"
	"github.com/satcast/satcast/examples/facts"
)

const coinbaseMaturity = 100 // confirmations

var from = cli.Height("from", "the `height` of a block before the wallet's first payment")

// movement is an output that pays the wallet, or an input that spends from it.
type movement struct {
	txid               client.Hash
	index              uint32
	isOutput, coinbase bool
	amount             int64 // satoshis; negative for an input
}

func main() { cli.Main("DESCRIPTOR", run) }

func run(ctx context.Context, cfg client.Config) error {
	if flag.NArg() != 1 {
		return cli.ErrUsage
	}
	c, err := client.New(cfg)
	if err != nil {
		return err
	}
	descriptor, stream := flag.Arg(0), c.Assure(client.AssureOptions{})
	if err := stream.AddFrom(*from, client.Wallet{Descriptor: descriptor}); err != nil {
		return err
	}

	movements := facts.Set[movement]{}
	for batch, err := range stream.Batches(ctx) {
		if err != nil {
			return err
		}
		for _, event := range batch.Events {
			movements.Undo(event)
			// A spend that came without its amount counts once it is in a block, which has that.
			if m, ok := event.(*client.ScriptMatched); ok && m.HasAmount {
				amount := int64(m.Amount)
				if !m.IsOutput {
					amount = -amount
				}
				movements[movement{m.Txid, m.Index, m.IsOutput, m.Coinbase, amount}] = m.Match
			}
		}
		if batch.Live {
			show(movements, batch.Checkpoint.Cursor.Height, batch.Checkpoint.Ranges[descriptor])
		}
	}
	return nil
}

func show(movements facts.Set[movement], tip uint32, indexes client.Range) {
	var confirmed, immature, pending int64
	for m, at := range movements {
		switch {
		case !at.Confirmed:
			pending += m.amount
		case m.coinbase && tip-at.Height+1 < coinbaseMaturity:
			immature += m.amount
		default:
			confirmed += m.amount
		}
	}
	fmt.Printf("block %d: %d sat confirmed, %+d pending, %d immature; unused from index %d\n", tip, confirmed, pending, immature, indexes.Used)
}
