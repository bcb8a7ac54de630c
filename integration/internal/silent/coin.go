package silent

import (
	"slices"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/regtest"
)

// Kind is a type of script whose key counts towards a silent payment.
type Kind int

// The kinds.
const (
	P2TR Kind = iota
	P2WPKH
	NestedP2WPKH
	P2PKH
	Kinds // how many there are
)

// Coin is an output, with the key that spends it.
type Coin struct {
	OutPoint wire.OutPoint
	Output   *wire.TxOut
	kind     Kind
	key      *btcec.PrivateKey
}

// NewCoin returns an output to a new key. Set its OutPoint once a transaction has it.
func NewCoin(kind Kind, amount int64) Coin {
	c := Coin{kind: kind, key: must(btcec.NewPrivateKey())}
	c.Output = wire.NewTxOut(amount, map[Kind][]byte{
		P2TR:         taproot(c.pubkey()[1:]),
		P2WPKH:       c.program(),
		NestedP2WPKH: slices.Concat([]byte{txscript.OP_HASH160, 20}, address.Hash160(c.program()), []byte{txscript.OP_EQUAL}),
		P2PKH: slices.Concat([]byte{txscript.OP_DUP, txscript.OP_HASH160, 20}, address.Hash160(c.pubkey()),
			[]byte{txscript.OP_EQUALVERIFY, txscript.OP_CHECKSIG}),
	}[kind])
	return c
}

func taproot(key []byte) []byte { return append([]byte{txscript.OP_1, 32}, key...) }

func (c Coin) pubkey() []byte { return public(&c.key.Key) }

func (c Coin) program() []byte {
	return append([]byte{txscript.OP_0, 20}, address.Hash160(c.pubkey())...)
}

// secret is the key of the point that a receiver sees, which for taproot has an even y.
func (c Coin) secret() *btcec.ModNScalar {
	key := c.key.Key
	if c.kind == P2TR && c.pubkey()[0] == 3 {
		key.Negate()
	}
	return &key
}

// sign signs a transaction whose inputs are the keyless coins, and then the others.
func sign(msg *wire.MsgTx, coins []Coin, keyless ...regtest.Coin) {
	prevouts := txscript.NewMultiPrevOutFetcher(nil)
	for _, c := range keyless {
		prevouts.AddPrevOut(c.OutPoint, c.Owner.Output(c.Amount))
	}
	for _, c := range coins {
		prevouts.AddPrevOut(c.OutPoint, c.Output)
	}
	hashes := txscript.NewTxSigHashes(msg, prevouts)
	for i, c := range coins {
		i += len(keyless)
		switch in := msg.TxIn[i]; c.kind {
		case P2TR:
			sighash := must(txscript.CalcTaprootSignatureHash(hashes, txscript.SigHashDefault, msg, i, prevouts))
			in.Witness = wire.TxWitness{must(schnorr.Sign(c.key, sighash)).Serialize()}
		case P2PKH:
			in.SignatureScript = must(txscript.SignatureScript(msg, i, c.Output.PkScript, txscript.SigHashAll, c.key, true))
		case NestedP2WPKH:
			in.SignatureScript = append([]byte{txscript.OP_DATA_22}, c.program()...)
			fallthrough
		default:
			in.Witness = must(txscript.WitnessSignature(msg, hashes, i, c.Output.Value, c.program(), txscript.SigHashAll, c.key, true))
		}
	}
}
