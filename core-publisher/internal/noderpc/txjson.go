package noderpc

import (
	"encoding/hex"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/internal/descriptor"
)

type txJSON struct {
	Txid     chainhash.Hash `json:"txid"`
	Hash     chainhash.Hash `json:"hash"`
	Version  uint32         `json:"version"`
	Size     int            `json:"size"`
	VSize    int            `json:"vsize"`
	Weight   int            `json:"weight"`
	LockTime uint32         `json:"locktime"`
	Inputs   []inputJSON    `json:"vin"`
	Outputs  []outputJSON   `json:"vout"`
	Fee      *rpc.Amount    `json:"fee,omitempty"`
	Hex      string         `json:"hex"`
}

type inputJSON struct {
	Coinbase string          `json:"coinbase,omitempty"`
	Txid     *chainhash.Hash `json:"txid,omitempty"`
	Vout     *uint32         `json:"vout,omitempty"`
	Script   *scriptJSON     `json:"scriptSig,omitempty"`
	Witness  []string        `json:"txinwitness,omitempty"`
	Prevout  *prevoutJSON    `json:"prevout,omitempty"`
	Sequence uint32          `json:"sequence"`
}

type prevoutJSON struct {
	Generated bool       `json:"generated"`
	Height    int32      `json:"height"`
	Value     rpc.Amount `json:"value"`
	Script    scriptJSON `json:"scriptPubKey"`
}

type outputJSON struct {
	Value  rpc.Amount `json:"value"`
	N      int        `json:"n"`
	Script scriptJSON `json:"scriptPubKey"`
}

type scriptJSON struct {
	Asm     string `json:"asm"`
	Hex     string `json:"hex"`
	Address string `json:"address,omitempty"`
	Type    string `json:"type,omitempty"`
}

func (s service) newOutputScriptJSON(script []byte) scriptJSON {
	j := scriptJSON{Asm: disassemble(script, false), Hex: hex.EncodeToString(script), Type: scriptType(script)}
	if address, ok := descriptor.ScriptAddress(script, s.node.Params()); ok {
		j.Address = address
	}
	return j
}

// newTxJSON gives prevouts and the fee too, unless spent is nil.
func (s service) newTxJSON(msg *wire.MsgTx, spent []blockchain.SpentTxOut) txJSON {
	j := txJSON{
		Txid: msg.TxHash(), Hash: msg.WitnessHash(), Version: uint32(msg.Version),
		Size: msg.SerializeSize(), LockTime: msg.LockTime, Hex: toHex(msg),
	}
	j.Weight = weight(msg.SerializeSizeStripped(), j.Size)
	j.VSize = (j.Weight + blockchain.WitnessScaleFactor - 1) / blockchain.WitnessScaleFactor

	var fee rpc.Amount
	for i, in := range msg.TxIn {
		input := inputJSON{Sequence: in.Sequence, Witness: in.Witness.ToHexStrings()}
		if script := hex.EncodeToString(in.SignatureScript); blockchain.IsCoinBaseTx(msg) {
			input.Coinbase = script
		} else {
			input.Txid, input.Vout = &in.PreviousOutPoint.Hash, &in.PreviousOutPoint.Index
			input.Script = &scriptJSON{Asm: disassemble(in.SignatureScript, true), Hex: script}
		}
		if spent != nil {
			coin := spent[i]
			input.Prevout = &prevoutJSON{coin.IsCoinBase, coin.Height, rpc.Amount(coin.Amount), s.newOutputScriptJSON(coin.PkScript)}
			fee += rpc.Amount(coin.Amount)
		}
		j.Inputs = append(j.Inputs, input)
	}
	for i, out := range msg.TxOut {
		j.Outputs = append(j.Outputs, outputJSON{rpc.Amount(out.Value), i, s.newOutputScriptJSON(out.PkScript)})
		fee -= rpc.Amount(out.Value)
	}
	if spent != nil {
		j.Fee = &fee
	}
	return j
}
