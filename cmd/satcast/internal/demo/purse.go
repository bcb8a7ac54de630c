package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

const (
	// workingCapital is the smallest coin, in satoshis, that covers a few rounds of payments.
	workingCapital = 10_000_000

	// rewardDepth is deep enough for a reward to stay mature through a shallow reorg.
	rewardDepth = regtest.CoinbaseMaturity + 10
)

// purse is the money in circulation. Payments come back as takings, and fees as block rewards,
// so it does not run dry when regtest's subsidy ends after 5,000 blocks.
type purse struct {
	coins   []regtest.Coin // the payer's
	takings []regtest.Coin // the shop's, oldest first
}

// Prepare finds a coin that an earlier demo left, or else mines one.
func (d *Demo) Prepare(ctx context.Context) error {
	// The first try mines one block, because coins in the mempool would not be found.
	for _, blocks := range []int{1, regtest.CoinbaseMaturity} {
		if _, err := d.rpc.Mine(ctx, blocks, d.payer); err != nil {
			return fmt.Errorf("mine the demo's coins: %w", err)
		}
		coins, err := d.findCapital(ctx)
		if err != nil {
			return fmt.Errorf("look for the demo's coins: %w", err)
		}
		if len(coins) > 0 {
			d.purse, d.last = &purse{coins: coins}, nil
			return nil
		}
	}
	return errors.New("this chain's block rewards are too small to fund the demo; use a new data folder")
}

// findCapital returns the payer's large coins in the newest block that has any.
func (d *Demo) findCapital(ctx context.Context) ([]regtest.Coin, error) {
	tip, err := d.rpc.Tip(ctx)
	if err != nil {
		return nil, err
	}
	for at := tip; at.Height > 0; {
		block, err := d.rpc.Block(ctx, at.Hash)
		if err != nil {
			return nil, err
		}
		var large []regtest.Coin
		for i, tx := range block.Transactions {
			if i == 0 && tip.Height-at.Height < regtest.CoinbaseMaturity {
				continue
			}
			for _, coin := range regtest.CoinsOf(tx, d.payer) {
				if coin.Amount >= workingCapital {
					large = append(large, coin)
				}
			}
		}
		if coins, err := d.unspent(ctx, large); err != nil || len(coins) > 0 {
			return coins, err
		}
		at = chain.BlockRef{Hash: block.Header.PrevBlock, Height: at.Height - 1}
	}
	return nil, nil
}

// collectReward adds to the purse the reward that the latest block has buried deep enough.
func (d *Demo) collectReward(ctx context.Context) error {
	tip, err := d.rpc.Tip(ctx)
	if err != nil || tip.Height <= rewardDepth {
		return err
	}
	at, err := d.rpc.BlockAt(ctx, tip.Height-rewardDepth)
	if err != nil {
		return err
	}
	block, err := d.rpc.Block(ctx, at.Hash)
	if err != nil {
		return err
	}
	coins, err := d.unspent(ctx, regtest.CoinsOf(block.Transactions[0], d.payer))
	d.purse.coins = append(d.purse.coins, coins...)
	return err
}

func (d *Demo) unspent(ctx context.Context, coins []regtest.Coin) ([]regtest.Coin, error) {
	var left []regtest.Coin
	for _, coin := range coins {
		ok, err := d.rpc.Unspent(ctx, coin.OutPoint)
		if err != nil {
			return nil, err
		}
		if ok {
			left = append(left, coin)
		}
	}
	return left, nil
}
