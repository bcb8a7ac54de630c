package noderpc

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
)

// unitBits is the target of difficulty 1, on every network.
const unitBits = 0x1d00ffff

// workJSON is what a header's description shares with the chain's.
type workJSON struct {
	Time       int64   `json:"time"`
	MedianTime int64   `json:"mediantime"`
	Bits       string  `json:"bits"`
	Target     string  `json:"target"`
	Difficulty float64 `json:"difficulty"`
	ChainWork  string  `json:"chainwork"`
}

func newWorkJSON(h *node.Header) workJSON {
	target := blockchain.CompactToBig(h.Bits)
	difficulty, _ := new(big.Rat).SetFrac(blockchain.CompactToBig(unitBits), target).Float64()
	return workJSON{
		h.Timestamp.Unix(), h.MedianTime.Unix(),
		fmt.Sprintf("%08x", h.Bits), fmt.Sprintf("%064x", target), difficulty, fmt.Sprintf("%064x", h.ChainWork),
	}
}

type headerJSON struct {
	Hash          chainhash.Hash `json:"hash"`
	Confirmations int64          `json:"confirmations"`
	Height        uint32         `json:"height"`
	Version       int32          `json:"version"`
	VersionHex    string         `json:"versionHex"`
	MerkleRoot    chainhash.Hash `json:"merkleroot"`
	Nonce         uint32         `json:"nonce"`
	workJSON
	TxCount  uint32          `json:"nTx"`
	Previous chainhash.Hash  `json:"previousblockhash,omitzero"`
	Next     *chainhash.Hash `json:"nextblockhash,omitempty"`
}

func newHeaderJSON(h *node.Header) headerJSON {
	return headerJSON{
		h.Ref.Hash, h.Confirmations, h.Ref.Height, h.Version, fmt.Sprintf("%08x", uint32(h.Version)),
		h.MerkleRoot, h.Nonce, newWorkJSON(h), h.TxCount, h.PrevBlock, h.Next,
	}
}

type coinbaseJSON struct {
	Version  uint32 `json:"version"`
	LockTime uint32 `json:"locktime"`
	Sequence uint32 `json:"sequence"`
	Coinbase string `json:"coinbase"`
	Witness  string `json:"witness,omitempty"`
}

func newCoinbaseJSON(tx *wire.MsgTx) coinbaseJSON {
	in := tx.TxIn[0]
	c := coinbaseJSON{Version: uint32(tx.Version), LockTime: tx.LockTime, Sequence: in.Sequence, Coinbase: hex.EncodeToString(in.SignatureScript)}
	if len(in.Witness) > 0 {
		c.Witness = hex.EncodeToString(in.Witness[0])
	}
	return c
}

func (s service) getBlockCount(context.Context, *rpc.Args) (any, error) {
	return s.node.Tip().Height, nil
}

func (s service) getBestBlockHash(context.Context, *rpc.Args) (any, error) {
	return s.node.Tip().Hash, nil
}

func (s service) getBlockHash(_ context.Context, args *rpc.Args) (any, error) {
	hash, found := s.node.HashAt(args.Int(0, 0))
	if args.Err() == nil && !found {
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Block height out of range")
	}
	return hash, args.Err()
}

func (s service) getBlockHeader(_ context.Context, args *rpc.Args) (any, error) {
	hash, verbose := args.Hash(0), args.Bool(1, true)
	if args.Err() != nil {
		return nil, args.Err()
	}
	h, err := s.node.Header(hash)
	switch {
	case err != nil:
		return nil, blockError(err)
	case verbose:
		return newHeaderJSON(h), nil
	}
	return toHex(&h.BlockHeader), nil
}

func (s service) getBlock(_ context.Context, args *rpc.Args) (any, error) {
	hash, verbosity := args.Hash(0), args.Verbosity(1, 1)
	if args.Err() != nil {
		return nil, args.Err()
	}
	if verbosity > 1 {
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Verbosity %d is not served: use 0 or 1", verbosity)
	}
	h, msg, err := s.readBlock(hash)
	if err != nil {
		return nil, blockError(err)
	}
	if verbosity < 1 {
		return toHex(msg), nil
	}
	txids, err := msg.TxHashes()
	stripped, size := msg.SerializeSizeStripped(), msg.SerializeSize()
	return struct {
		headerJSON
		StrippedSize int              `json:"strippedsize"`
		Size         int              `json:"size"`
		Weight       int              `json:"weight"`
		Coinbase     coinbaseJSON     `json:"coinbase_tx"`
		Txids        []chainhash.Hash `json:"tx"`
	}{newHeaderJSON(h), stripped, size, weight(stripped, size), newCoinbaseJSON(msg.Transactions[0]), txids}, err
}

func (s service) readBlock(hash chainhash.Hash) (*node.Header, *wire.MsgBlock, error) {
	h, err := s.node.Header(hash)
	if err != nil {
		return nil, nil, err
	}
	msg, err := s.node.ReadBlock(hash)
	return h, msg, err
}

func weight(stripped, size int) int { return stripped*(blockchain.WitnessScaleFactor-1) + size }

// submitBlock answers as BIP 22 does: a verdict is a result, not an error.
func (s service) submitBlock(_ context.Context, args *rpc.Args) (any, error) {
	var msg wire.MsgBlock
	if args.Message(0, "Block", &msg); args.Err() != nil {
		return nil, args.Err()
	}
	outcome, err := s.node.SubmitBlock(&msg)
	if rejection, ok := errors.AsType[*node.Rejection](err); ok {
		return rejection.Reason, nil
	}
	switch outcome {
	case node.SideBranch:
		return "inconclusive", err
	case node.Duplicate:
		return "duplicate", err
	}
	return nil, err
}

func (s service) invalidateBlock(_ context.Context, args *rpc.Args) (any, error) {
	return nil, onBlock(args, s.node.Invalidate)
}

func (s service) reconsiderBlock(_ context.Context, args *rpc.Args) (any, error) {
	return nil, onBlock(args, s.node.Reconsider)
}

func onBlock(args *rpc.Args, act func(chainhash.Hash) error) error {
	hash := args.Hash(0)
	if args.Err() != nil {
		return args.Err()
	}
	return blockError(act(hash))
}
