package mempool

import (
	"bytes"
	"slices"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// findCoins returns what msg spends. An output of the pool, or of a newcomer that is entering with
// it, counts as made in the next block.
func (p *Pool) findCoins(chain Chain, msg *wire.MsgTx, entering []*Entry) ([]Coin, error) {
	coins := make([]Coin, len(msg.TxIn))
	for i, in := range msg.TxIn {
		from := in.PreviousOutPoint
		parent := p.graph.byID[from.Hash]
		if at := slices.IndexFunc(entering, func(e *Entry) bool { return e.Tx.ID == from.Hash }); at >= 0 {
			parent = entering[at]
		}
		if parent != nil {
			if int64(from.Index) >= int64(len(parent.Tx.Msg.TxOut)) {
				return nil, ErrMissingInputs
			}
			out := parent.Tx.Msg.TxOut[from.Index]
			// The script shares an allocation with the whole parent, which a copy lets go of.
			coins[i] = Coin{TxOut: wire.TxOut{Value: out.Value, PkScript: bytes.Clone(out.PkScript)}, Height: chain.Height() + 1}
			continue
		}
		coin, err := chain.Coin(from)
		if err != nil {
			return nil, err
		}
		if coin == nil {
			return nil, ErrMissingInputs
		}
		coins[i] = *coin
	}
	return coins, nil
}

// maxProbes bounds explainMissing, where each output costs a read of the disk and the sender nothing.
const maxProbes = 16

// explainMissing tells a transaction whose inputs are gone because it is confirmed itself.
func explainMissing(chain Chain, txid chainhash.Hash, outputs int) error {
	for i := range min(outputs, maxProbes) {
		coin, err := chain.Coin(wire.OutPoint{Hash: txid, Index: uint32(i)})
		if err != nil {
			return err
		}
		if coin != nil {
			return ErrConfirmed
		}
	}
	return ErrMissingInputs
}

// spendableCoins is findCoins for a transaction that the next block may hold. It refuses one that
// must wait for its lock time, its relative locks (BIP 68) or a young coinbase.
func (p *Pool) spendableCoins(chain Chain, msg *wire.MsgTx, entering []*Entry) ([]Coin, error) {
	next := chain.Height() + 1
	now, err := chain.MedianTime(chain.Height())
	if err != nil {
		return nil, err
	}
	if !blockchain.IsFinalizedTransaction(btcutil.NewTx(msg), int32(next), now) {
		return nil, refuse(Policy, "non-final")
	}
	coins, err := p.findCoins(chain, msg, entering)
	if err != nil {
		return nil, err
	}
	for i, coin := range coins {
		depth := next - coin.Height
		if coin.Coinbase && depth < uint32(p.cfg.Params.CoinbaseMaturity) {
			return nil, refuse(Policy, "bad-txns-premature-spend-of-coinbase, tried to spend coinbase at depth %d", depth)
		}
		lock, inTime := relativeLock(msg, i)
		locked := depth < lock
		if inTime {
			since, err := chain.MedianTime(max(coin.Height, 1) - 1)
			if err != nil {
				return nil, err
			}
			locked = now.Sub(since) < time.Duration(lock<<wire.SequenceLockTimeGranularity)*time.Second
		}
		if locked {
			return nil, refuse(Policy, "non-BIP68-final")
		}
	}
	return coins, nil
}

// relativeLock returns an input's lock, in blocks or in units of 512 seconds. Zero is none.
func relativeLock(msg *wire.MsgTx, input int) (lock uint32, inTime bool) {
	sequence := msg.TxIn[input].Sequence
	if uint32(msg.Version) < 2 || sequence&wire.SequenceLockTimeDisabled != 0 {
		return 0, false
	}
	return sequence & wire.SequenceLockTimeMask, sequence&wire.SequenceLockTimeIsSeconds != 0
}

func isTipBound(msg *wire.MsgTx, coins []Coin) bool {
	for i := range msg.TxIn {
		if lock, _ := relativeLock(msg, i); lock > 0 {
			return true
		}
	}
	return msg.LockTime > 0 || slices.ContainsFunc(coins, func(c Coin) bool { return c.Coinbase })
}

// viewOf puts the coins that msg spends in the form that btcd's checks take.
func viewOf(msg *wire.MsgTx, coins []Coin) *blockchain.UtxoViewpoint {
	view := blockchain.NewUtxoViewpoint()
	for i, coin := range coins {
		view.Entries()[msg.TxIn[i].PreviousOutPoint] = blockchain.NewUtxoEntry(&coin.TxOut, int32(coin.Height), coin.Coinbase)
	}
	return view
}
