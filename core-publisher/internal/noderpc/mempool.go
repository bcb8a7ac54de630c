package noderpc

import (
	"context"
	"errors"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// defaultMaxFeeRate is Core's, per 1,000 virtual bytes.
const defaultMaxFeeRate = btcutil.SatoshiPerBitcoin / 10

func (s service) sendRawTransaction(_ context.Context, args *rpc.Args) (any, error) {
	var msg wire.MsgTx
	args.Message(0, "TX", &msg)
	maxFeeRate, maxBurn := args.Amount(1, defaultMaxFeeRate), args.Amount(2, 0)
	if args.Err() != nil {
		return nil, args.Err()
	}
	if err := checkBurn(&msg, maxBurn); err != nil {
		return nil, err
	}
	err := s.node.SendTx(&msg, int64(maxFeeRate))
	refusal, refused := errors.AsType[mempool.Refusal](err)
	if !refused {
		return msg.TxHash(), err
	}
	code := rpc.CodeRejected
	switch refusal {
	case mempool.ErrMissingInputs, mempool.ErrFeeTooHigh:
		code = rpc.CodeVerify
	case mempool.ErrConfirmed:
		code = rpc.CodeAlreadyConfirmed
	}
	return nil, rpc.Errorf(code, "%s", refusal)
}

func checkBurn(msg *wire.MsgTx, maxBurn rpc.Amount) error {
	for _, out := range msg.TxOut {
		if out.Value > int64(maxBurn) && mempool.IsBurn(out.PkScript) {
			return rpc.Errorf(rpc.CodeVerify, "Unspendable output exceeds maximum configured by user (maxburnamount)")
		}
	}
	return nil
}

type packageJSON struct {
	Message  string                   `json:"package_msg"`
	Results  map[string]packageTxJSON `json:"tx-results"` // by wtxid
	Replaced []chainhash.Hash         `json:"replaced-transactions"`
}

type packageTxJSON struct {
	Txid  chainhash.Hash `json:"txid"`
	Error string         `json:"error,omitempty"`
}

func (s service) submitPackage(_ context.Context, args *rpc.Args) (any, error) {
	var texts []string
	args.List(0, &texts)
	maxFeeRate, maxBurn := args.Amount(1, defaultMaxFeeRate), args.Amount(2, 0)
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case len(texts) < 1 || len(texts) > mempool.MaxPackage:
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Array must contain between 1 and %d transactions.", mempool.MaxPackage)
	}
	msgs := make([]*wire.MsgTx, len(texts))
	for i, text := range texts {
		msgs[i] = new(wire.MsgTx)
		if err := rpc.DecodeHex(text, msgs[i]); err != nil {
			return nil, rpc.Errorf(rpc.CodeDeserialization, "TX decode failed: transaction %d: %v", i+1, err)
		}
		if err := checkBurn(msgs[i], maxBurn); err != nil {
			return nil, err
		}
	}

	outcome, err := mempool.SubmitPackage(msgs, func(msgs ...*wire.MsgTx) (source.Step, error) {
		return s.node.Send(int64(maxFeeRate), msgs...)
	})
	if errors.Is(err, mempool.ErrTopology) {
		return nil, rpc.Errorf(rpc.CodeVerify, "%s", err)
	} else if err != nil {
		return nil, err
	}
	result := packageJSON{outcome.Verdict, map[string]packageTxJSON{}, []chainhash.Hash{}}
	for _, msg := range msgs {
		tx := packageTxJSON{Txid: msg.TxHash()}
		switch err := outcome.Refusals[tx.Txid]; {
		case errors.Is(err, mempool.ErrFeeTooHigh):
			tx.Error = "max feerate exceeded"
		case errors.Is(err, mempool.ErrConfirmed):
			tx.Error = "txn-already-known"
		case err != nil:
			tx.Error = err.Error()
		}
		result.Results[msg.WitnessHash().String()] = tx
	}
	for _, change := range outcome.Changes {
		if left, ok := change.(source.Left); ok && left.Reason == source.Replaced {
			result.Replaced = append(result.Replaced, left.Tx.ID)
		}
	}
	return result, nil
}

func (s service) getMempoolInfo(context.Context, *rpc.Args) (any, error) {
	stats := s.node.MempoolStats()
	return struct {
		Loaded         bool       `json:"loaded"`
		Size           int        `json:"size"`
		Bytes          int64      `json:"bytes"`
		Usage          int64      `json:"usage"`
		TotalFee       rpc.Amount `json:"total_fee"`
		MaxMempool     int64      `json:"maxmempool"`
		MinFee         rpc.Amount `json:"mempoolminfee"`
		MinRelayFee    rpc.Amount `json:"minrelaytxfee"`
		IncrementalFee rpc.Amount `json:"incrementalrelayfee"`
		ClusterCount   int        `json:"limitclustercount"`
		ClusterSize    int64      `json:"limitclustersize"`
	}{
		!s.node.RestoringMempool(), stats.Count, stats.VSize, stats.Usage, rpc.Amount(stats.Fees), stats.MaxUsage,
		rpc.Amount(s.node.MinFeeRate()), mempool.MinFeeRate, mempool.MinFeeRate, mempool.MaxCluster, mempool.MaxClusterVSize,
	}, nil
}

func (s service) getRawMempool(_ context.Context, args *rpc.Args) (any, error) {
	verbose, withSequence := args.Bool(0, false), args.Bool(1, false)
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case verbose && withSequence:
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Verbose results cannot contain mempool sequence values.")
	}
	snapshot := s.node.Mempool()
	listing := snapshot.Index()
	switch {
	case withSequence:
		return struct {
			Txids    []chainhash.Hash `json:"txids"`
			Sequence uint64           `json:"mempool_sequence"`
		}{txids(listing.Entries), snapshot.Sequence}, nil
	case !verbose:
		return txids(listing.Entries), nil
	}
	entries := make(map[string]entryJSON, len(listing.Entries))
	for _, e := range listing.Entries {
		entries[e.Tx.ID.String()] = newEntryJSON(listing, e)
	}
	return entries, nil
}

func txids(entries []*mempool.Entry) []chainhash.Hash {
	ids := make([]chainhash.Hash, len(entries))
	for i, e := range entries {
		ids[i] = e.Tx.ID
	}
	return ids
}

type entryJSON struct {
	VSize           int64          `json:"vsize"`
	Weight          int64          `json:"weight"`
	Time            int64          `json:"time"`
	Height          uint32         `json:"height"`
	DescendantCount int            `json:"descendantcount"`
	DescendantSize  int64          `json:"descendantsize"`
	AncestorCount   int            `json:"ancestorcount"`
	AncestorSize    int64          `json:"ancestorsize"`
	Wtxid           chainhash.Hash `json:"wtxid"`
	Fees            struct {
		Base       rpc.Amount `json:"base"`
		Modified   rpc.Amount `json:"modified"`
		Ancestor   rpc.Amount `json:"ancestor"`
		Descendant rpc.Amount `json:"descendant"`
	} `json:"fees"`
	Depends []chainhash.Hash `json:"depends"`
	SpentBy []chainhash.Hash `json:"spentby"`
}

func newEntryJSON(listing mempool.Listing, e *mempool.Entry) entryJSON {
	j := entryJSON{
		VSize: e.VSize, Weight: e.Weight, Time: e.Time.Unix(), Height: e.Height, Wtxid: e.Tx.Msg.WitnessHash(),
		Depends: txids(listing.Parents(e.Tx)), SpentBy: txids(listing.Children(e.Tx)),
	}
	j.Fees.Base, j.Fees.Modified = rpc.Amount(e.Fee), rpc.Amount(e.Fee)
	j.AncestorCount, j.AncestorSize, j.Fees.Ancestor = totals(listing.Ancestors(e))
	j.DescendantCount, j.DescendantSize, j.Fees.Descendant = totals(listing.Descendants(e))
	return j
}

func totals(entries []*mempool.Entry) (count int, vsize int64, fees rpc.Amount) {
	for _, e := range entries {
		vsize, fees = vsize+e.VSize, fees+rpc.Amount(e.Fee)
	}
	return len(entries), vsize, fees
}
