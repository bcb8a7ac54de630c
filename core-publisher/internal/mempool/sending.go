package mempool

import (
	"errors"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
)

// IsBurn reports whether Core takes a script for one that nobody can spend.
func IsBurn(script []byte) bool {
	for tokens := txscript.MakeScriptTokenizer(0, script); tokens.Next(); {
		if tokens.Opcode() > txscript.OP_NOP10 || len(tokens.Data()) > txscript.MaxScriptElementSize {
			return true
		}
	}
	return txscript.IsUnspendable(script)
}

// Culprit returns the transaction that a refusal is about, or zero if it is about a whole package.
func Culprit(err error) chainhash.Hash {
	member, _ := errors.AsType[memberError](err)
	return member.txid
}
