package main

import (
	"context"
	"fmt"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/facts"
)

// followTweaks scans each block here. It leaves out the mempool, whose tweaks are neither replayed
// nor taken back. The node needs --silentpaymentindex.
func followTweaks(ctx context.Context, c *client.Client, key client.ScanKey) error {
	wallet, err := newScanner(key)
	if err != nil {
		return err
	}
	// Only a stream without the chain and mempool categories goes back more than 10,000 blocks.
	stream := c.Subscribe(client.SubscribeOptions{
		Categories: client.CategoryTweaks,
		From:       &client.Cursor{Height: max(*from, 1) - 1},
		Tweaks:     client.TweakOptions{Outputs: true},
	})

	payments, shown := facts.Set[payment]{}, facts.Set[payment]{}
	for event, err := range stream.Events(ctx) {
		if err != nil {
			return err
		}
		block, ok := event.(*client.BlockTweaks)
		if !ok {
			continue
		}
		// A height that comes again is the only sign of a reorg.
		payments.Undo(&client.Rewound{Height: block.Height - 1})
		for _, tx := range block.Tweaks {
			found, err := wallet.scan(tx)
			if err != nil {
				return fmt.Errorf("block %d: %w", block.Height, err)
			}
			for _, p := range found {
				payments[p] = client.Match{Txid: tx.Txid, Confirmed: true, Height: block.Height, BlockHash: block.BlockHash}
			}
		}
		payments.PrintChanges(shown)
	}
	return nil
}
