package desk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// maxReasons is how many of a package's refusals are told.
const maxReasons = 3

func (d *desk) send(ctx context.Context, req *clusterv1.SendRequest) (*clusterv1.SendReply, error) {
	if d.Sender == nil {
		return nil, errNoNode
	}
	s := source.Sending{DryRun: req.DryRun, MaxFeeRate: int64(req.MaxFeeRate)}
	var txids []chainhash.Hash
	for i, raw := range req.Txs {
		tx, err := decodeTx(raw)
		if err != nil {
			if len(req.Txs) > 1 {
				err = fmt.Errorf("transaction %d: %w", i+1, err)
			}
			return &clusterv1.SendReply{Outcome: clusterv1.SendReply_OUTCOME_MALFORMED, Reason: err.Error()}, nil
		}
		s.Txs, txids = append(s.Txs, tx), append(txids, tx.TxHash())
	}
	outcome, refusals, err := d.offer(ctx, s)
	return &clusterv1.SendReply{Outcome: outcome, Txids: record.EncodeHashes(txids), Reason: word(refusals, txids, s.MaxFeeRate)}, err
}

// decodeTx quotes nothing, since what was sent by mistake may be a key.
func decodeTx(raw []byte) (*wire.MsgTx, error) {
	tx, r := new(wire.MsgTx), bytes.NewReader(raw)
	switch err := tx.Deserialize(r); {
	case bytes.HasPrefix(raw, []byte("psbt\xff")):
		return nil, errors.New("it is a PSBT: finalize it, and send the transaction")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("it is cut short")
	case err != nil:
		return nil, errors.New("it is not a transaction")
	case r.Len() > 0:
		return nil, fmt.Errorf("%d bytes follow its end", r.Len())
	}
	return tx, nil
}

// offer sends until nothing is in the way but real refusals. A node refuses what it has mined, and with that the
// rest of a package, so each round leaves out those that it turned out to know.
func (d *desk) offer(ctx context.Context, s source.Sending) (clusterv1.SendReply_Outcome, []source.Refusal, error) {
	if refusals := checkShape(s.Txs); len(refusals) > 0 {
		return clusterv1.SendReply_OUTCOME_REFUSED, refusals, nil
	}
	child := s.Txs[len(s.Txs)-1].TxHash()
	for {
		refusals, err := d.Sender.Send(ctx, s)
		if err != nil || len(refusals) == 0 {
			return clusterv1.SendReply_OUTCOME_TAKEN, nil, err
		}
		known, err := d.known(ctx, refusals)
		if err != nil || known[child] {
			return clusterv1.SendReply_OUTCOME_KNOWN, nil, err
		}
		rest := slices.DeleteFunc(slices.Clone(s.Txs), func(tx *wire.MsgTx) bool { return known[tx.TxHash()] })
		switch {
		case len(rest) < len(s.Txs):
			s.Txs = rest
		case refusals[0].Kind == source.MissingInputs:
			return clusterv1.SendReply_OUTCOME_MISSING_INPUTS, refusals, nil
		default:
			return clusterv1.SendReply_OUTCOME_REFUSED, refusals, nil
		}
	}
}

// checkShape applies the rules that a node applies when it sends, and would leave out of a dry run.
func checkShape(txs []*wire.MsgTx) []source.Refusal {
	if err := mempool.CheckPackage(txs); err != nil {
		return []source.Refusal{{Reason: err.Error()}}
	}
	for _, tx := range txs {
		if slices.ContainsFunc(tx.TxOut, func(out *wire.TxOut) bool { return out.Value > 0 && mempool.IsBurn(out.PkScript) }) {
			return []source.Refusal{{Txid: tx.TxHash(), Reason: "it pays to an output that nobody can spend"}}
		}
	}
	return nil
}

// known returns those of the refused transactions that the node has after all.
func (d *desk) known(ctx context.Context, refusals []source.Refusal) (map[chainhash.Hash]bool, error) {
	known := map[chainhash.Hash]bool{}
	var unsure []chainhash.Hash
	for _, r := range refusals {
		if known[r.Txid] = r.Kind == source.AlreadyKnown; r.Kind == source.MissingInputs {
			unsure = append(unsure, r.Txid)
		}
	}
	if len(unsure) == 0 {
		return known, nil
	}
	tip, err := d.Tip()
	if err != nil {
		return nil, err
	}
	mined, _, err := d.search(ctx, tip, unsure...)
	if err != nil {
		return nil, fmt.Errorf("the node says %s, which may mean that it is mined already, and %w", refusals[0].Reason, err)
	}
	for txid := range mined {
		known[txid] = true
	}
	return known, nil
}

// word gives the node's reasons, each with its transaction's place if there are several.
func word(refusals []source.Refusal, txids []chainhash.Hash, maxFeeRate int64) string {
	var reasons []string
	for _, r := range refusals[:min(len(refusals), maxReasons)] {
		if r.Kind == source.OverMaxFeeRate {
			r.Reason += fmt.Sprintf(": it pays over %d satoshis for 1,000 virtual bytes, which only max_sat_per_kvb can allow", maxFeeRate)
		}
		if i := slices.Index(txids, r.Txid); i >= 0 && len(txids) > 1 {
			r.Reason = fmt.Sprintf("transaction %d: %s", i+1, r.Reason)
		}
		reasons = append(reasons, r.Reason)
	}
	return strings.Join(reasons, "; ")
}
