package mempool

import (
	"github.com/btcsuite/btcd/txscript/v2"
)

// Form is the pattern that an output script follows, by Core's name for it.
type Form string

// The forms.
const (
	NonStandard       Form = "nonstandard"
	PubKey            Form = "pubkey"
	PubKeyHash        Form = "pubkeyhash"
	ScriptHash        Form = "scripthash"
	MultiSig          Form = "multisig"
	NullData          Form = "nulldata"
	Anchor            Form = "anchor"
	WitnessKeyHash    Form = "witness_v0_keyhash"
	WitnessScriptHash Form = "witness_v0_scripthash"
	Taproot           Form = "witness_v1_taproot"
	WitnessUnknown    Form = "witness_unknown"
)

// FormOf sorts a script as Core does. btcd's classes differ for data and for multisig.
func FormOf(script []byte) Form {
	switch {
	case txscript.IsPayToWitnessPubKeyHash(script):
		return WitnessKeyHash
	case txscript.IsPayToWitnessScriptHash(script):
		return WitnessScriptHash
	case txscript.IsPayToTaproot(script):
		return Taproot
	case txscript.IsPayToAnchorScript(script):
		return Anchor
	case txscript.IsWitnessProgram(script) && script[0] != txscript.OP_0:
		return WitnessUnknown
	case txscript.IsPayToScriptHash(script):
		return ScriptHash
	case txscript.IsPayToPubKeyHash(script):
		return PubKeyHash
	case txscript.IsPayToPubKey(script):
		return PubKey
	case len(script) > 0 && script[0] == txscript.OP_RETURN && txscript.IsPushOnlyScript(script[1:]):
		return NullData
	case multiSigKeys(script) > 0:
		return MultiSig
	}
	return NonStandard
}

// multiSigKeys returns how many keys a bare multisig script has, or zero for any other script.
func multiSigKeys(script []byte) (keys int) {
	tokens := txscript.MakeScriptTokenizer(0, script)
	if !tokens.Next() {
		return 0
	}
	required := keyCount(&tokens)
	for tokens.Next() && looksLikeKey(tokens.Data()) {
		keys++
	}
	if required == 0 || required > keys || keyCount(&tokens) != keys {
		return 0
	}
	if !tokens.Next() || tokens.Opcode() != txscript.OP_CHECKMULTISIG || !tokens.Done() {
		return 0
	}
	return keys
}

// keyCount reads a number from 1 to 20 in its shortest encoding. Anything else is zero.
func keyCount(token *txscript.ScriptTokenizer) int {
	switch op, data := token.Opcode(), token.Data(); {
	case txscript.IsSmallInt(op):
		return txscript.AsSmallInt(op)
	case op == txscript.OP_DATA_1 && data[0] > 16 && data[0] <= txscript.MaxPubKeysPerMultiSig:
		return int(data[0])
	}
	return 0
}

// looksLikeKey asks only that the length suit the first byte. The point need not be on the curve.
func looksLikeKey(data []byte) bool {
	switch len(data) {
	case 33:
		return data[0] == 2 || data[0] == 3
	case 65:
		return data[0] == 4 || data[0] == 6 || data[0] == 7
	}
	return false
}
