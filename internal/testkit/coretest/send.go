package coretest

import (
	"math"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/regtest"
)

// fault is why a transaction may not enter, in the words of each method.
type fault struct {
	code                  int
	send, test, inPackage string
}

var (
	mined         = &fault{-27, "Transaction outputs already in utxo set", "txn-already-known", "txn-already-known"}
	pooled        = &fault{0, "", "txn-already-in-mempool", ""}
	missingInputs = &fault{-25, "bad-txns-inputs-missingorspent", "missing-inputs", "bad-txns-inputs-missingorspent"}
	overMaxRate   = &fault{-25, "Fee exceeds maximum configured by user (e.g. -maxtxfee, maxfeerate)", "max-fee-exceeded", "max feerate exceeded"}
	belowOutputs  = &fault{-26, "bad-txns-in-belowout", "bad-txns-in-belowout", "bad-txns-in-belowout"}
)

// judge knows few of Core's rules. The transaction may spend from those before it in its package.
func (c *Core) judge(msg *wire.MsgTx, maxRate float64, before []*wire.MsgTx) *fault {
	id := msg.TxHash()
	var fee int64
	for i, out := range msg.TxOut {
		if fee -= out.Value; c.coins[wire.OutPoint{Hash: id, Index: uint32(i)}] != nil {
			return mined
		}
	}
	if c.pool[id] != nil {
		return pooled
	}
	for _, in := range msg.TxIn {
		prevout := c.output(in.PreviousOutPoint)
		for _, parent := range before {
			if parent.TxHash() == in.PreviousOutPoint.Hash {
				prevout = parent.TxOut[in.PreviousOutPoint.Index]
			}
		}
		if prevout == nil {
			return missingInputs
		}
		fee += prevout.Value
	}
	size := (3*msg.SerializeSizeStripped() + msg.SerializeSize() + 3) / 4
	switch {
	case fee < 0:
		return belowOutputs
	case maxRate > 0 && float64(fee) > math.Ceil(maxRate*1e5*float64(size)):
		return overMaxRate
	}
	return nil
}

// aboutSending answers the RPCs behind the request API.
func (c *Core) aboutSending(method string, p params) (any, *regtest.Error) {
	switch method {
	case "estimatesmartfee":
		if rate, ok := c.settings.FeeRates[param[int](p, 0)]; ok {
			return object{"feerate": bitcoins(rate), "blocks": max(2, param[int](p, 0))}, nil
		}
		return object{"errors": []string{"Insufficient data or no feerate found"}, "blocks": 0}, nil
	case "sendrawtransaction":
		msg := decodeTx(param[string](p, 0))
		if f := c.judge(msg, param[float64](p, 1), nil); len(p) > 1 && f != nil && f != pooled { // a driver gives no rate, and may send anything
			return refuse(f.code, f.send)
		}
	case "testmempoolaccept":
		return c.testAccept(param[[]string](p, 0), param[float64](p, 1)), nil
	case "submitpackage":
		verdict, results := "success", object{}
		for _, text := range param[[]string](p, 0) {
			msg := decodeTx(text)
			result := object{"txid": msg.TxHash()}
			if f := c.judge(msg, param[float64](p, 1), nil); f != nil && f != pooled {
				verdict, result["error"] = "transaction failed", f.inPackage
			} else {
				must(0, c.accept(msg))
			}
			results[msg.WitnessHash().String()] = result
		}
		return object{"package_msg": verdict, "tx-results": results}, nil
	}
	return c.drive(method, p)
}

// testAccept stops at the first fault, as Core does.
func (c *Core) testAccept(texts []string, maxRate float64) (results []object) {
	var before []*wire.MsgTx
	var first *fault
	for _, text := range texts {
		msg := decodeTx(text)
		result := object{"txid": msg.TxHash()}
		if first == nil {
			if first = c.judge(msg, maxRate, before); first != nil {
				result["reject-reason"] = first.test
			}
			result["allowed"] = first == nil
		}
		before, results = append(before, msg), append(results, result)
	}
	return results
}
