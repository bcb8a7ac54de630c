package cluster

import (
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Chain drives a regtest node, and fails the test if the node refuses.
type Chain struct {
	RPC    *regtest.Client // Replace it when the node restarts.
	wallet *regtest.Wallet
	miner  regtest.Address
}

// NewChain mines enough on a new node for that many payments.
func NewChain(t testing.TB, p *Publisher, payments int) *Chain {
	t.Helper()
	wallet, err := regtest.NewWallet(t.Context(), p.RPC, payments)
	check(t, err)
	return &Chain{RPC: p.RPC, wallet: wallet, miner: regtest.NewAddress()}
}

// Draft returns a payment that has not been sent.
func (c *Chain) Draft(t testing.TB, outputs ...*wire.TxOut) *regtest.Tx {
	t.Helper()
	tx, err := c.wallet.Pay(outputs...)
	check(t, err)
	return tx
}

// Send puts a transaction in the mempool and returns it.
func (c *Chain) Send(t testing.TB, tx *regtest.Tx) *regtest.Tx {
	t.Helper()
	check(t, c.RPC.Send(t.Context(), tx))
	return tx
}

// Pay puts a new payment in the mempool.
func (c *Chain) Pay(t testing.TB, outputs ...*wire.TxOut) *regtest.Tx {
	t.Helper()
	return c.Send(t, c.Draft(t, outputs...))
}

// Tip returns the last block of the active chain.
func (c *Chain) Tip(t testing.TB) chain.BlockRef {
	t.Helper()
	tip, err := c.RPC.Tip(t.Context())
	check(t, err)
	return tip
}

// Mine adds a block that confirms the mempool.
func (c *Chain) Mine(t testing.TB) chain.BlockRef {
	t.Helper()
	return c.MineMany(t, 1)[0]
}

// MineMany adds n blocks, of which the first confirms the mempool.
func (c *Chain) MineMany(t testing.TB, n int) []chain.BlockRef {
	t.Helper()
	parent := c.Tip(t)
	hashes, err := c.RPC.Mine(t.Context(), n, c.miner)
	check(t, err)
	blocks := make([]chain.BlockRef, len(hashes))
	for i, hash := range hashes {
		blocks[i] = chain.BlockRef{Hash: hash, Height: parent.Height + 1 + uint32(i)}
	}
	return blocks
}

// MineOnly adds a block that holds exactly these transactions.
func (c *Chain) MineOnly(t testing.TB, txs ...*regtest.Tx) chain.BlockRef {
	t.Helper()
	_, err := c.RPC.MineOnly(t.Context(), c.miner, txs...)
	check(t, err)
	return c.Tip(t)
}

// Reorg replaces the last depth blocks with depth+1 others, of which the first holds txs.
func (c *Chain) Reorg(t testing.TB, depth int, txs ...*regtest.Tx) []chain.BlockRef {
	t.Helper()
	branch, err := c.RPC.Reorg(t.Context(), uint32(depth), c.miner, txs...)
	check(t, err)
	return branch
}

// Settle empties the mempool into a block and waits until the gateways have it. A stream that
// opens afterwards sees nothing of what went before.
func (c *Chain) Settle(t testing.TB, gateways ...*Gateway) chain.BlockRef {
	t.Helper()
	tip := c.Mine(t)
	for _, g := range gateways {
		g.AwaitBlock(t, tip)
	}
	return tip
}

// AwaitBlock waits until the gateway has a block of the active chain.
func (g *Gateway) AwaitBlock(t testing.TB, block chain.BlockRef) {
	t.Helper()
	from := &pb.Cursor{Height: block.Height - 1}
	s := probe.Client{Transport: probe.Subscribe}.Open(t, g.Endpoint, probe.Request{Categories: probe.Chain, From: from})
	defer s.Close()
	s.UntilBlock(t, block)
}
