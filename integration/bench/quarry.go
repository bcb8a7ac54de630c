package main

import (
	"crypto/rand"
	"slices"

	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// quarry mines large blocks on a regtest node. Its coins are worth nothing, so it never runs out.
type quarry struct{ purse }

// worthless returns a transaction with exactly these outputs, which leaves its coins' value to nobody.
func worthless(coins []regtest.Coin, outputs ...*wire.TxOut) *regtest.Tx {
	tx := regtest.NewTx(coins, regtest.Address{})
	tx.Msg.TxOut, tx.Fee = outputs, 0
	return tx
}

func (t *trial) newQuarry(p *purse) *quarry {
	owner, spare := regtest.NewAddress(), 4+2*t.rounds
	split := worthless(p.take(1), slices.Repeat([]*wire.TxOut{owner.Output(0)}, 2*t.capped(mainnetShape.inputs)+spare)...)
	p.MineOnly(t, split)
	return &quarry{purse{p.Chain, regtest.CoinsOf(split.Msg, owner)}}
}

// spend returns a transaction for a block.
func (q *quarry) spend(outputs ...*wire.TxOut) *regtest.Tx { return worthless(q.take(1), outputs...) }

// mineWide adds a block of that many outputs, each to a script of its own, ten to a transaction.
func (q *quarry) mineWide(t *trial, n int) chain.BlockRef {
	outputs := make([]*wire.TxOut, n)
	for i := range outputs {
		outputs[i] = wire.NewTxOut(0, append([]byte{txscript.OP_0, txscript.OP_DATA_20}, rand.Text()[:20]...))
	}
	var txs []*regtest.Tx
	for part := range slices.Chunk(outputs, 10) {
		txs = append(txs, q.spend(part...))
	}
	return q.MineOnly(t, txs...)
}

// mineFull adds a block with mainnet's numbers of transactions, inputs and outputs.
func (q *quarry) mineFull(t *trial) chain.BlockRef {
	s, txs := mainnetShape, make([]*regtest.Tx, t.capped(mainnetShape.txs))
	owners := make([]regtest.Address, t.capped(s.scripts/2)) // The inputs have as many again.
	for i := range owners {
		owners[i] = regtest.NewAddress()
	}
	var made []regtest.Coin
	for i := range txs {
		share := func(all int) int { return (t.capped(all) + i) / len(txs) }
		owner := owners[i%len(owners)]
		txs[i] = worthless(q.take(share(s.inputs)), slices.Repeat([]*wire.TxOut{owner.Output(0)}, share(s.outputs))...)
		made = append(made, regtest.CoinsOf(txs[i].Msg, owner)...)
	}
	q.coins = append(q.coins, made...)
	mined, err := q.RPC.Extend(t.ctx, q.Tip(t), 1, regtest.NewAddress(), txs...)
	t.check(err)
	return mined[0]
}
