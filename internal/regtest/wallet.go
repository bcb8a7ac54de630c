package regtest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/btcsuite/btcd/wire/v2"
)

// CoinbaseMaturity is how many blocks must follow a reward before it can be spent.
const CoinbaseMaturity = 100

// Wallet hands out confirmed coins, one for each payment, so that no payment depends on another
// and any of them can be replaced or reorged away alone. It is safe for concurrent use.
type Wallet struct {
	mu    sync.Mutex
	coins []Coin
}

// NewWallet mines 102 blocks on a young chain. The last splits the first one's reward into
// n equal coins, at most about 7,000.
func NewWallet(ctx context.Context, rpc *Client, n int) (*Wallet, error) {
	miner, owner := NewAddress(), NewAddress()
	hashes, err := rpc.Mine(ctx, CoinbaseMaturity+1, miner)
	if err != nil {
		return nil, err
	}
	block, err := rpc.Block(ctx, hashes[0])
	if err != nil {
		return nil, err
	}
	reward := CoinsOf(block.Transactions[0], miner)
	if len(reward) != 1 {
		return nil, fmt.Errorf("block %s does not reward its miner", hashes[0])
	}
	outputs := make([]*wire.TxOut, n)
	for i := range outputs {
		outputs[i] = owner.Output(reward[0].Amount / int64(n+1))
	}
	split := NewTx(reward, miner, outputs...)
	if _, err := rpc.MineOnly(ctx, miner, split); err != nil {
		return nil, err
	}
	return &Wallet{coins: CoinsOf(split.Msg, owner)}, nil
}

// Pay returns a transaction, not yet sent, that spends an unused coin to the outputs.
func (w *Wallet) Pay(outputs ...*wire.TxOut) (*Tx, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.coins) == 0 {
		return nil, errors.New("the wallet has no unused coin")
	}
	coin := w.coins[0]
	w.coins = w.coins[1:]
	return NewTx([]Coin{coin}, NewAddress(), outputs...), nil
}
