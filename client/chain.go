package client

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

var (
	// ErrRefused is wrapped by the error of a broadcast that the node would not take. That has the node's reason.
	ErrRefused = errors.New("broadcast refused")
	// ErrNotFound is wrapped by the error of a look-up that found nothing. That says where the node looked.
	ErrNotFound = errors.New("no such transaction")
)

// marked is a gateway's error that is also one of the package's own.
type marked struct {
	error
	sentinel error
}

func (m marked) Unwrap() []error { return []error{m.error, m.sentinel} }

// mark adds the sentinel to an error that has the code.
func mark(err error, code codes.Code, sentinel error) error {
	if status.Code(err) == code {
		return marked{err, sentinel}
	}
	return err
}

// ChainStatus is where a gateway's chain stands.
type ChainStatus struct {
	Network   string // such as "mainnet" or "regtest"
	Version   string // of satcast
	Height    uint32
	BlockHash Hash
	// InSync says that the node's chain and mempool are complete. If not, SyncCause says why.
	InSync    bool
	SyncCause string
	// OldestHeight is that of the first block that is not pruned.
	OldestHeight uint32

	// AddressIndex is nil if it is off. [Client.History] needs it.
	AddressIndex                *IndexProgress
	SilentPaymentIndex, TxIndex bool
	// Ledgers says that the gateway has a database, which [Client.Ledger] needs.
	Ledgers bool
}

// IndexProgress says for which blocks an index answers.
type IndexProgress struct {
	FirstHeight, Height uint32
	// Building says that it is still far from the tip. TimeLeft is then an estimate, or zero.
	Building bool
	TimeLeft time.Duration
}

// Status asks where the chain stands, and which optional features are on.
func (c *Client) Status(ctx context.Context) (ChainStatus, error) {
	m, err := callOnce(ctx, c, services.Status, &api.StatusRequest{})
	if err != nil {
		return ChainStatus{}, err
	}
	var hashes hashReader
	s := ChainStatus{
		Network: m.Network, Version: m.Version, Height: m.Height, BlockHash: hashes.read(m.BlockHash),
		InSync: m.InSync, SyncCause: m.GetSyncCause(), OldestHeight: m.OldestHeight,
		SilentPaymentIndex: m.Features.GetSilentPaymentIndex(), TxIndex: m.Features.GetTxIndex(), Ledgers: m.Features.GetLedgers(),
	}
	if i := m.AddressIndex; i != nil {
		s.AddressIndex = &IndexProgress{i.FirstHeight, i.Height, i.Building, time.Duration(i.SecondsLeft) * time.Second}
	}
	return s, hashes.err
}

// Fees are in satoshis for 1,000 virtual bytes.
type Fees struct {
	// Estimates has the soonest first.
	Estimates []FeeEstimate
	// Minimum is the least that the mempool takes now.
	Minimum uint64
}

// FeeEstimate is what to pay to be mined within some blocks.
type FeeEstimate struct {
	Blocks uint32
	Rate   uint64
	Source string // "node", "mempool" or "blocks"
}

// Within returns the rate of the latest estimate that is at most that many blocks, or else of the soonest.
func (f Fees) Within(blocks uint32) uint64 {
	rate := f.Minimum
	for i, e := range f.Estimates {
		if i == 0 || e.Blocks <= blocks {
			rate = e.Rate
		}
	}
	return rate
}

// Fees asks what to pay. The token needs chain:read.
func (c *Client) Fees(ctx context.Context) (Fees, error) {
	m, err := callOnce(ctx, c, services.Fees, &api.FeesRequest{})
	fees := Fees{Minimum: m.GetMinimumSatPerKvb()}
	for _, e := range m.GetEstimates() {
		fees.Estimates = append(fees.Estimates, FeeEstimate{e.Blocks, e.SatPerKvb, e.Source})
	}
	return fees, err
}

// BroadcastOptions may be zero.
type BroadcastOptions struct {
	// DryRun only asks whether the node would take it.
	DryRun bool
	// MaxFeeRate guards against a mistake, in satoshis for 1,000 virtual bytes. Zero means 10,000,000.
	MaxFeeRate uint64
	// AnyFeeRate takes that guard away.
	AnyFeeRate bool
}

// Broadcast sends a signed transaction, and returns its txid. The token needs tx:send.
//
// Sending one again is no error, even once it is mined. After any error but [ErrRefused] it may have been sent, so
// send the same one again, and do not make another from other coins.
func (c *Client) Broadcast(ctx context.Context, tx []byte, options BroadcastOptions) (Hash, error) {
	txids, err := c.BroadcastPackage(ctx, [][]byte{tx}, options)
	if err != nil {
		return Hash{}, err
	}
	return txids[0], nil
}

// BroadcastPackage is [Client.Broadcast] for parents, and last a child that pays for them. A parent that pays
// for itself may be sent even if the child is refused.
func (c *Client) BroadcastPackage(ctx context.Context, txs [][]byte, options BroadcastOptions) ([]Hash, error) {
	req := &api.BroadcastRequest{DryRun: options.DryRun}
	for _, tx := range txs {
		req.Package = append(req.Package, hex.EncodeToString(tx))
	}
	switch {
	case options.AnyFeeRate && options.MaxFeeRate != 0:
		return nil, errors.New("give MaxFeeRate or AnyFeeRate, not both")
	case options.AnyFeeRate || options.MaxFeeRate != 0:
		req.MaxSatPerKvb = &options.MaxFeeRate
	}
	m, err := callOnce(ctx, c, services.Broadcast, req)
	if err != nil {
		return nil, mark(err, codes.FailedPrecondition, ErrRefused)
	} else if len(m.Txids) != len(txs) {
		return nil, fmt.Errorf("the server sent %d txids for %d transactions", len(m.Txids), len(txs))
	}
	var hashes hashReader
	txids := make([]Hash, len(txs))
	for i, text := range m.Txids {
		txids[i] = hashes.read(text)
	}
	return txids, hashes.err
}

// Standing is where a transaction is. It is zero for one in the mempool.
type Standing struct {
	Height        uint32 `json:"height,omitzero"`
	BlockHash     Hash   `json:"block_hash,omitzero"`
	BlockTime     uint32 `json:"block_time,omitzero"` // in Unix seconds
	Confirmations uint32 `json:"confirmations"`
}

// placed is a message about a transaction.
type placed interface {
	GetHeight() uint32
	GetBlockHash() string
	GetBlockTime() uint32
	GetConfirmations() uint32
}

func (r *hashReader) standing(m placed) Standing {
	return Standing{m.GetHeight(), r.read(m.GetBlockHash()), m.GetBlockTime(), m.GetConfirmations()}
}

// FoundTx is a transaction that was looked up.
type FoundTx struct {
	Raw []byte
	Standing
}

// GetTransaction finds a transaction in the mempool or the chain, or gives [ErrNotFound]. Unless block is zero, it
// looks only there. Without [ChainStatus.TxIndex], one that is over 144 blocks old needs that. The token needs chain:read.
func (c *Client) GetTransaction(ctx context.Context, txid, block Hash) (FoundTx, error) {
	req := &api.GetTransactionRequest{Txid: txid.String()}
	if block != (Hash{}) {
		req.BlockHash = block.String()
	}
	m, err := callOnce(ctx, c, services.GetTransaction, req)
	if err != nil {
		return FoundTx{}, mark(err, codes.NotFound, ErrNotFound)
	}
	var hashes hashReader
	raw, err := hex.DecodeString(m.Hex)
	found := FoundTx{raw, hashes.standing(m)}
	return found, errors.Join(err, hashes.err)
}
