package node

import (
	"slices"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/database"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// trimInterval is how many coins the cache may go over its limit.
const trimInterval = 256

// coins is the working chain as the mempool sees it. It needs the writer lock, since btcd's
// cache of coins changes on every look-up.
type coins struct {
	node   *Node
	branch branch
	// undone overrides btcd for the outputs that blocks above branch have made or spent.
	undone map[wire.OutPoint]*mempool.Coin
}

func (n *Node) coins() coins { return coins{node: n, branch: n.working} }

// trimCoins empties btcd's cache of coins if look-ups have filled it. btcd checks that only at a block.
// Until then it would make a map for each further coin, and search them all for every look-up.
func (n *Node) trimCoins() error {
	if n.fetched.Load() < trimInterval {
		return nil
	}
	return n.change(byRedoLog, func() ([]source.Step, error) {
		n.fetched.Store(0)
		return nil, n.chain.FlushUtxoCache(blockchain.FlushPeriodic)
	})
}

// coinsBefore returns the chain as it was before its last blocks, which come oldest first. It is right
// only about the coins that the mempool or the returning transactions spend.
func (n *Node) coinsBefore(last []*source.Block, returning []*source.Tx) (coins, error) {
	c := coins{n, n.working[:len(n.working)-len(last)], map[wire.OutPoint]*mempool.Coin{}}
	wanted := map[wire.OutPoint]bool{}
	for _, tx := range returning {
		for _, in := range tx.Msg.TxIn {
			wanted[in.PreviousOutPoint] = true
		}
	}
	undo := func(out wire.OutPoint, coin *mempool.Coin) {
		if wanted[out] || n.pool.Spends(out) {
			c.undone[out] = coin
		}
	}
	return c, n.eachBlock(slices.Backward(last), func(block *source.Block) error {
		spent, err := n.chain.FetchSpendJournal(btcutil.NewBlock(block.Msg()))
		if err != nil {
			return err
		}
		for _, tx := range block.Txs[1:] {
			for i, in := range tx.Msg.TxIn {
				s := spent[i]
				undo(in.PreviousOutPoint, &mempool.Coin{TxOut: wire.TxOut{Value: s.Amount, PkScript: s.PkScript}, Height: uint32(s.Height), Coinbase: s.IsCoinBase})
			}
			spent = spent[len(tx.Msg.TxIn):]
		}
		for _, tx := range block.Txs {
			for i := range tx.Msg.TxOut {
				undo(wire.OutPoint{Hash: tx.ID, Index: uint32(i)}, nil)
			}
		}
		return nil
	})
}

func (c coins) Height() uint32 { return c.branch.tip().Height }

func (c coins) MedianTime(height uint32) (time.Time, error) {
	return c.node.medianTime(c.branch.at(height))
}

func (c coins) Coin(out wire.OutPoint) (*mempool.Coin, error) {
	if coin, ok := c.undone[out]; ok {
		return coin, nil
	}
	// Anyone can name coins that do not exist, and btcd would remember each one.
	var unspent []bool
	err := c.node.store.View(func(tx database.Tx) (err error) {
		unspent, err = c.node.appendUnspent(nil, tx, []wire.OutPoint{out})
		return err
	})
	if err != nil || !unspent[0] {
		return nil, err
	}
	c.node.fetched.Add(1)
	entry, err := c.node.chain.FetchUtxoEntry(out)
	if err != nil {
		return nil, err
	}
	return &mempool.Coin{
		TxOut:    wire.TxOut{Value: entry.Amount(), PkScript: entry.PkScript()},
		Height:   uint32(entry.BlockHeight()),
		Coinbase: entry.IsCoinBase(),
	}, nil
}
