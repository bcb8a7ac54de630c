package noderpc

import (
	"context"
	"errors"
	"math"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// placedTxJSON is a transaction with the block that holds it.
type placedTxJSON struct {
	InActiveChain *bool `json:"in_active_chain,omitempty"` // only when the caller named the block
	txJSON
	BlockHash     chainhash.Hash `json:"blockhash"`
	Confirmations int64          `json:"confirmations"`
	Time          int64          `json:"time,omitempty"`
	BlockTime     int64          `json:"blocktime,omitempty"`
}

func (s service) getRawTransaction(ctx context.Context, args *rpc.Args) (any, error) {
	txid, verbosity, named := args.Hash(0), args.Verbosity(1, 0), args.Has(2)
	var block chainhash.Hash
	if named {
		block = args.Hash(2)
	}
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case txid == s.node.Params().GenesisBlock.Header.MerkleRoot:
		return nil, rpc.Errorf(rpc.CodeAddressOrKey, "The genesis block coinbase is not considered an ordinary transaction and cannot be retrieved")
	case named:
		return s.txInBlock(txid, block, verbosity, named)
	}

	if msg := s.node.MempoolTx(txid); msg != nil {
		if verbosity < 1 {
			return toHex(msg), nil
		}
		return s.newTxJSON(msg, nil), nil
	}
	if !s.node.HasTxIndex() {
		return nil, rpc.Errorf(rpc.CodeAddressOrKey, "No such mempool transaction. Use -txindex or provide a block hash to enable blockchain transaction queries.")
	}
	found, err := s.node.TxBlocks(ctx, s.node.Tip(), []chainhash.Hash{txid})
	if err != nil {
		return nil, err
	}
	if ref, ok := found[txid]; ok {
		return s.txInBlock(txid, ref.Hash, verbosity, named)
	}
	return nil, rpc.Errorf(rpc.CodeAddressOrKey, "No such mempool or blockchain transaction.")
}

func (s service) txInBlock(txid, block chainhash.Hash, verbosity int64, named bool) (any, error) {
	h, msg, err := s.readBlock(block)
	if errors.Is(err, source.ErrNotFound) {
		return nil, rpc.Errorf(rpc.CodeAddressOrKey, "Block hash not found")
	} else if err != nil {
		return nil, err
	}
	tx, firstInput := findTx(msg, txid)
	switch {
	case tx == nil:
		return nil, rpc.Errorf(rpc.CodeAddressOrKey, "No such transaction found in the provided block.")
	case verbosity < 1:
		return toHex(tx), nil
	}

	var spent []blockchain.SpentTxOut
	if verbosity > 1 && !blockchain.IsCoinBaseTx(tx) {
		// As in Core, a block whose spent coins are gone is described without them.
		if all, err := s.node.Spent(h.Ref, msg); err == nil {
			spent = all[firstInput:][:len(tx.TxIn)]
		} else if !errors.Is(err, source.ErrNotFound) {
			return nil, err
		}
	}
	result := placedTxJSON{txJSON: s.newTxJSON(tx, spent), BlockHash: block}
	active := h.Confirmations > 0
	if named {
		result.InActiveChain = &active
	}
	if active {
		result.Confirmations, result.Time, result.BlockTime = h.Confirmations, h.Timestamp.Unix(), h.Timestamp.Unix()
	}
	return result, nil
}

// findTx also returns how many inputs come before the transaction's, not counting the coinbase's.
func findTx(block *wire.MsgBlock, txid chainhash.Hash) (tx *wire.MsgTx, firstInput int) {
	for i, tx := range block.Transactions {
		if tx.TxHash() == txid {
			return tx, firstInput
		}
		if i > 0 {
			firstInput += len(tx.TxIn)
		}
	}
	return nil, 0
}

func (s service) getTxOut(_ context.Context, args *rpc.Args) (any, error) {
	txid, index, withMempool := args.Hash(0), args.Int(1, 0), args.Bool(2, true)
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case index < 0 || index > math.MaxUint32:
		return nil, rpc.Errorf(rpc.CodeMisc, "JSON integer out of range: n must be from 0 to %d", uint32(math.MaxUint32))
	}
	coin, tip, err := s.node.Coin(wire.OutPoint{Hash: txid, Index: uint32(index)}, withMempool)
	if coin == nil {
		return nil, err
	}
	return struct {
		BestBlock     chainhash.Hash `json:"bestblock"`
		Confirmations uint32         `json:"confirmations"`
		Value         rpc.Amount     `json:"value"`
		Script        scriptJSON     `json:"scriptPubKey"`
		Coinbase      bool           `json:"coinbase"`
	}{tip.Hash, tip.Height + 1 - coin.Height, rpc.Amount(coin.Value), s.newOutputScriptJSON(coin.PkScript), coin.Coinbase}, nil
}
