package noderpc

import (
	"context"
	"errors"
	"math"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/internal/descriptor"
)

// maxGenerated keeps one call's blocks within the two hours by which a block's time may lead the
// clock: six quick blocks move it a second.
const maxGenerated = 40_000

func (s service) rewardScript(address string) ([]byte, error) {
	script, err := descriptor.AddressScript(address, s.node.Params())
	if err != nil {
		return nil, rpc.Errorf(rpc.CodeAddressOrKey, "Error: Invalid address: %v", err)
	}
	return script, nil
}

func (s service) generateToAddress(ctx context.Context, args *rpc.Args) (any, error) {
	count, address := args.Int(0, 0), args.String(1)
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case count < 0 || count > maxGenerated:
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "nblocks must be from 0 to %d", maxGenerated)
	}
	script, err := s.rewardScript(address)
	if err != nil {
		return nil, err
	}
	hashes := make([]chainhash.Hash, count)
	for i := range hashes {
		if hashes[i], err = s.node.Mine(ctx, script); err != nil {
			return nil, miningError(err)
		}
	}
	return hashes, nil
}

func (s service) generateBlock(ctx context.Context, args *rpc.Args) (any, error) {
	var given []string
	address := args.String(0)
	if args.List(1, &given); args.Err() != nil {
		return nil, args.Err()
	}
	script, err := s.rewardScript(address)
	if err != nil {
		return nil, err
	}
	txs := make([]*wire.MsgTx, len(given))
	for i, text := range given {
		if txs[i], err = s.txByIDOrHex(text); err != nil {
			return nil, err
		}
	}
	hash, err := s.node.MineOnly(ctx, script, txs)
	return struct {
		Hash chainhash.Hash `json:"hash"`
	}{hash}, miningError(err)
}

func (s service) txByIDOrHex(text string) (*wire.MsgTx, error) {
	var txid chainhash.Hash
	if len(text) == chainhash.MaxHashStringSize && chainhash.Decode(&txid, text) == nil {
		if msg := s.node.MempoolTx(txid); msg != nil {
			return msg, nil
		}
		return nil, rpc.Errorf(rpc.CodeAddressOrKey, "Transaction %s not in mempool.", text)
	}
	msg := new(wire.MsgTx)
	if err := rpc.DecodeHex(text, msg); err != nil {
		return nil, rpc.Errorf(rpc.CodeDeserialization, "Transaction decode failed for %.100s: %v", text, err)
	}
	return msg, nil
}

func miningError(err error) error {
	if rejection, ok := errors.AsType[*node.Rejection](err); ok {
		return rpc.Errorf(rpc.CodeVerify, "TestBlockValidity failed: %v", rejection)
	}
	return err
}

func (s service) setMockTime(_ context.Context, args *rpc.Args) (any, error) {
	seconds := args.Int(0, 0)
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case seconds < 0 || seconds > math.MaxUint32: // a header has 32 bits for its time
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Mocktime must be in the range [0, %d], not %d.", uint32(math.MaxUint32), seconds)
	}
	s.node.SetMockTime(seconds)
	return nil, nil
}
