package main

import (
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// purse drives a regtest node with more payments than one of the tests' wallets has coins for.
type purse struct {
	*cluster.Chain
	coins []regtest.Coin
}

func (t *trial) newPurse(r *region, payments int) *purse {
	const perSplit, amount = 5000, 2000
	splits := (payments + perSplit - 1) / perSplit
	p, owner := &purse{Chain: cluster.NewChain(t, r.publisher, splits)}, regtest.NewAddress()
	for range splits {
		split := p.Draft(t, slices.Repeat([]*wire.TxOut{owner.Output(amount)}, min(perSplit, payments))...)
		p.MineOnly(t, split)
		p.coins = append(p.coins, regtest.CoinsOf(split.Msg, owner)...)
	}
	return p
}

func (p *purse) take(n int) (coins []regtest.Coin) {
	coins, p.coins = p.coins[:n], p.coins[n:]
	return coins
}

// draft returns payments that do not depend on each other, and have not been sent.
func (p *purse) draft(n int) []*regtest.Tx {
	txs := make([]*regtest.Tx, n)
	for i := range txs {
		txs[i] = regtest.NewTx(p.take(1), regtest.NewAddress())
	}
	return txs
}

// pay puts payments in the mempool.
func (p *purse) pay(t *trial, n int) []*regtest.Tx {
	txs := p.draft(n)
	for _, tx := range txs {
		p.Send(t, tx)
	}
	return txs
}

// await returns once the gateway has all that the node has done.
func (p *purse) await(t *trial, r *region) { r.gateway.AwaitBlock(t, p.MineOnly(t)) }

func txids(txs []*regtest.Tx) []chainhash.Hash {
	ids := make([]chainhash.Hash, len(txs))
	for i, tx := range txs {
		ids[i] = tx.ID()
	}
	return ids
}
