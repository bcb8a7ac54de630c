package vectortest

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// MainnetTxs returns the transactions of block 866342, as the log would hold them.
func MainnetTxs(t testing.TB) (txs []record.Tx) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	var block wire.MsgBlock
	check(block.Deserialize(bytes.NewReader(Read(t, "mainnet/866342.block.zst"))))
	prevouts := json.NewDecoder(bytes.NewReader(Read(t, "mainnet/866342.prevouts.jsonl.zst")))
	for i, msg := range block.Transactions {
		var raw bytes.Buffer
		check(msg.Serialize(&raw))
		tx := record.Tx{ID: msg.TxHash(), Raw: raw.Bytes()}
		for j := 0; i > 0 && j < len(msg.TxIn); j++ {
			var prevout struct {
				Amount uint64
				Script string
			}
			check(prevouts.Decode(&prevout))
			script, err := hex.DecodeString(prevout.Script)
			check(err)
			tx.Outpoints, tx.Prevouts = append(tx.Outpoints, msg.TxIn[j].PreviousOutPoint), append(tx.Prevouts, coin(script, prevout.Amount))
		}
		for _, out := range msg.TxOut {
			tx.Outputs = append(tx.Outputs, coin(out.PkScript, uint64(out.Value)))
		}
		txs = append(txs, tx)
	}
	return txs
}

func coin(script []byte, amount uint64) record.Coin {
	return record.Coin{ScriptHash: chain.HashScript(script), Amount: amount, Script: script}
}
