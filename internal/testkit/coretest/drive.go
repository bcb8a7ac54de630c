package coretest

import (
	"encoding/hex"
	"strings"
	"time"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/regtest"
)

// drive answers the RPCs that change the node.
func (c *Core) drive(method string, p params) (any, *regtest.Error) {
	switch method {
	case "setmocktime":
		c.mockTime = param[int64](p, 0)
		return nil, nil
	case "sendrawtransaction":
		msg := decodeTx(param[string](p, 0))
		if err := c.accept(msg); err != nil {
			return refuse(-25, err.Error())
		}
		return msg.TxHash(), nil
	case "submitblock":
		msg := new(wire.MsgBlock)
		must(0, msg.Deserialize(hex.NewDecoder(strings.NewReader(param[string](p, 0)))))
		if err := c.submit(msg); err != nil {
			return err.Error(), nil
		}
		return nil, nil
	case "submitheader":
		msg := new(wire.MsgBlock)
		must(0, msg.Header.Deserialize(hex.NewDecoder(strings.NewReader(param[string](p, 0)))))
		if err := c.submit(msg); err != nil {
			return refuse(-25, err.Error())
		}
		return nil, nil
	case "generatetoaddress":
		hashes := make([]chainhash.Hash, param[int](p, 0))
		for i := range hashes {
			hashes[i] = c.mine(param[string](p, 1), c.template())
		}
		return hashes, nil
	case "generateblock":
		var txs []*wire.MsgTx
		for _, text := range param[[]string](p, 1) {
			txs = append(txs, decodeTx(text))
		}
		return object{"hash": c.mine(param[string](p, 0), txs)}, nil
	}
	return refuse(-32601, "Method not found")
}

func decodeTx(text string) *wire.MsgTx {
	msg := new(wire.MsgTx)
	must(0, msg.Deserialize(hex.NewDecoder(strings.NewReader(text))))
	return msg
}

// mine adds a block without proof of work, which a follower does not check.
func (c *Core) mine(reward string, msgs []*wire.MsgTx) chainhash.Hash {
	b := must(regtest.NewBlock(c.tip().BlockRef, time.Now(), regtest.Address{}))
	b.Transactions[0].TxOut[0].PkScript = must(txscript.PayToAddrScript(must(address.DecodeAddress(reward, &chaincfg.RegressionNetParams))))
	b.Transactions = append(b.Transactions, msgs...)
	b.Header.MerkleRoot = blockchain.CalcMerkleRoot(btcutil.NewBlock(b).Transactions(), false)
	must(0, c.submit(b))
	return b.BlockHash()
}
