package corerpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// codeInternal is also how a Core with -blocksonly says that it does not estimate fees.
const codeInternal rpc.Code = -32603

// FeeRates is source.Sender's.
func (c *Client) FeeRates(ctx context.Context, targets []uint32) (minimum int64, estimates []int64, _ error) {
	var info MempoolInfo
	replies, calls := make([]struct{ FeeRate rpc.Amount }, len(targets)), []*call{ask(&info, "getmempoolinfo")}
	for i, target := range targets {
		calls = append(calls, ask(&replies[i], "estimatesmartfee", target).unless(codeInternal))
	}
	if err := c.do(ctx, calls...); err != nil {
		return 0, nil, err
	}
	for _, r := range replies {
		estimates = append(estimates, int64(r.FeeRate))
	}
	return int64(info.MinFeeRate), estimates, nil
}

// Send is source.Sender's.
func (c *Client) Send(ctx context.Context, s source.Sending) ([]source.Refusal, error) {
	texts := make([]string, len(s.Txs))
	for i, tx := range s.Txs {
		var raw bytes.Buffer
		_ = tx.Serialize(&raw) // a buffer takes every write
		texts[i] = hex.EncodeToString(raw.Bytes())
	}
	switch {
	case s.DryRun:
		return c.testAccept(ctx, texts, rpc.Amount(s.MaxFeeRate))
	case len(texts) > 1:
		return c.submitPackage(ctx, s, texts)
	}
	send := ask(new(chainhash.Hash), "sendrawtransaction", texts[0], rpc.Amount(s.MaxFeeRate)).unless(refusalCodes()...)
	if err := c.do(ctx, send); err != nil || send.missing == nil {
		return nil, err
	}
	r := refusal(s.Txs[0].TxHash(), send.missing.Message)
	if send.missing.Code == rpc.CodeAlreadyConfirmed {
		r.Kind = source.AlreadyKnown
	}
	return []source.Refusal{r}, nil
}

// refusalCodes are those with which Core blames what it was sent.
func refusalCodes() []rpc.Code {
	return []rpc.Code{rpc.CodeDeserialization, rpc.CodeVerify, rpc.CodeRejected, rpc.CodeAlreadyConfirmed}
}

func (c *Client) submitPackage(ctx context.Context, s source.Sending, texts []string) (refusals []source.Refusal, _ error) {
	var reply struct {
		Verdict string                            `json:"package_msg"`
		Results map[string]struct{ Error string } `json:"tx-results"` // by wtxid
	}
	submit := ask(&reply, "submitpackage", texts, rpc.Amount(s.MaxFeeRate)).unless(refusalCodes()...)
	switch err := c.do(ctx, submit); {
	case err != nil || reply.Verdict == "success":
		return nil, err
	case submit.missing != nil:
		return []source.Refusal{{Reason: submit.missing.Message}}, nil
	}
	for _, tx := range s.Txs {
		if reason := reply.Results[tx.WitnessHash().String()].Error; reason != "" {
			refusals = append(refusals, refusal(tx.TxHash(), reason))
		}
	}
	return source.WithVerdict(refusals, reply.Verdict), nil
}

func (c *Client) testAccept(ctx context.Context, texts []string, maxFeeRate rpc.Amount) (refusals []source.Refusal, _ error) {
	var results []struct {
		Txid         chainhash.Hash
		Allowed      bool
		PackageError string `json:"package-error"`
		Reason       string `json:"reject-reason"`
		Details      string `json:"reject-details"`
	}
	test := ask(&results, "testmempoolaccept", texts, maxFeeRate).unless(refusalCodes()...)
	if err := c.do(ctx, test); err != nil {
		return nil, err
	} else if test.missing != nil { // its message repeats the whole transaction
		return []source.Refusal{{Reason: fmt.Sprintf("%.80s", test.missing.Message)}}, nil
	}
	allowed, verdict := 0, ""
	for _, r := range results {
		if verdict = r.PackageError; r.Allowed {
			allowed++
		} else if r.Reason != "" { // Core gives none for those that it did not get to
			refusals = append(refusals, refusal(r.Txid, cmp.Or(r.Details, r.Reason)))
		}
	}
	if allowed == len(texts) {
		return nil, nil
	}
	return source.WithVerdict(refusals, verdict), nil
}

// refusal goes by the words, since Core has no codes for these. Each of its methods has its own.
func refusal(txid chainhash.Hash, reason string) source.Refusal {
	r := source.Refusal{Txid: txid, Reason: reason}
	switch name, _, _ := strings.Cut(reason, ","); {
	case name == "txn-already-known", name == "txn-already-in-mempool", name == "txn-same-nonwitness-data-in-mempool":
		r.Kind = source.AlreadyKnown
	case name == "bad-txns-inputs-missingorspent", name == "missing-inputs":
		r.Kind = source.MissingInputs
	case name == "max-fee-exceeded", name == "max feerate exceeded", strings.HasPrefix(name, "Fee exceeds maximum"):
		r.Kind = source.OverMaxFeeRate
	}
	return r
}
