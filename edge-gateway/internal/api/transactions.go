package api

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/internal/chainview"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// These are Core's. Rates are in satoshis for 1,000 virtual bytes.
const (
	maxPackage        = 25
	defaultMaxFeeRate = btcutil.SatoshiPerBitcoin / 10
	highestMaxFeeRate = btcutil.SatoshiPerBitcoin - 1
)

func (s chainServer) Broadcast(ctx context.Context, req *satcastv1.BroadcastRequest) (*satcastv1.BroadcastResponse, error) {
	send, err := parseBroadcast(req)
	if err != nil {
		return nil, err
	}
	behind := s.view.Head().SyncError()
	sent, txids, err := s.desk.Send(ctx, send)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w (sending it again is safe)", err)
	case sent.Outcome == clusterv1.SendReply_OUTCOME_MALFORMED:
		return nil, invalid("cannot decode the transaction: %s", sent.Reason)
	case sent.Outcome == clusterv1.SendReply_OUTCOME_MISSING_INPUTS && behind != nil:
		return nil, fmt.Errorf("the node says %s, but is %w", sent.Reason, behind)
	case sent.Outcome != clusterv1.SendReply_OUTCOME_TAKEN && sent.Outcome != clusterv1.SendReply_OUTCOME_KNOWN:
		return nil, status.Errorf(codes.FailedPrecondition, "the node refuses it: %s", sent.Reason)
	}
	reply := &satcastv1.BroadcastResponse{DryRun: req.DryRun}
	for _, txid := range txids {
		reply.Txids = append(reply.Txids, txid.String())
	}
	if req.Hex != "" {
		reply.Txid = &reply.Txids[0]
	}
	return reply, nil
}

// parseBroadcast leaves the transactions' decoding to the publisher, where few are decoded at once: one of a few
// bytes can claim tens of megabytes.
func parseBroadcast(req *satcastv1.BroadcastRequest) (*clusterv1.SendRequest, error) {
	send, texts := &clusterv1.SendRequest{DryRun: req.DryRun, MaxFeeRate: defaultMaxFeeRate}, req.Package
	if req.MaxSatPerKvb != nil {
		send.MaxFeeRate = *req.MaxSatPerKvb
	}
	switch {
	case (req.Hex == "") == (len(texts) == 0):
		return nil, invalid("give either hex or package")
	case len(texts) > maxPackage:
		return nil, invalid("package has %d transactions, and the limit is %d", len(texts), maxPackage)
	case send.MaxFeeRate > highestMaxFeeRate:
		return nil, invalid("max_sat_per_kvb must be at most %d, or 0 to allow any fee", int(highestMaxFeeRate))
	case req.Hex != "":
		texts = []string{req.Hex}
	}
	for i, text := range texts {
		raw, err := hex.DecodeString(strings.TrimSpace(text))
		if err != nil {
			name := "hex"
			if req.Hex == "" {
				name = fmt.Sprintf("transaction %d of package", i+1)
			}
			if strings.HasPrefix(text, "cHNidP") {
				return nil, invalid("%s is a PSBT: finalize it, and send the transaction", name)
			}
			return nil, invalid("%s must be an even number of hex digits", name)
		}
		send.Txs = append(send.Txs, raw)
	}
	return send, nil
}

func (s chainServer) GetTransaction(ctx context.Context, req *satcastv1.GetTransactionRequest) (*satcastv1.GetTransactionResponse, error) {
	txid, err := parseHash("txid", req.Txid)
	var block *chainhash.Hash
	if err == nil && req.BlockHash != "" {
		block, err = parseHash("block_hash", req.BlockHash)
	}
	if err != nil {
		return nil, err
	}
	tx, err := s.desk.Tx(ctx, *txid, block)
	if errors.Is(err, chainview.ErrNoTx) {
		return nil, status.Error(codes.NotFound, err.Error())
	} else if err != nil {
		return nil, err
	}
	reply := &satcastv1.GetTransactionResponse{Txid: txid.String(), Hex: hex.EncodeToString(tx.Raw), Confirmations: tx.Confirmations}
	if tx.Confirmations > 0 {
		reply.Height, reply.BlockHash, reply.BlockTime = &tx.Block.Height, new(tx.Block.Hash.String()), &tx.BlockTime
	}
	return reply, nil
}

// parseHash takes no short one, which the library would pad.
func parseHash(name, text string) (*chainhash.Hash, error) {
	hash, err := chainhash.NewHashFromStr(text)
	if err != nil || len(text) != chainhash.MaxHashStringSize {
		return nil, invalid("%s must be 64 hex digits", name)
	}
	return hash, nil
}
