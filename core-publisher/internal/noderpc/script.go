package noderpc

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/btcec/v2/ecdsa"
	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
)

// maxNumberSize is the longest push that Core shows as a number.
const maxNumberSize = 4

var sigHashNames = map[txscript.SigHashType]string{
	txscript.SigHashAll: "ALL", txscript.SigHashNone: "NONE", txscript.SigHashSingle: "SINGLE",
}

// scriptType returns Core's name for an output script's form.
func scriptType(script []byte) string { return string(mempool.FormOf(script)) }

// disassemble writes a script as Core does. In an input's, it names each signature's hash type.
func disassemble(script []byte, input bool) string {
	var words []string
	tokens := txscript.MakeScriptTokenizer(0, script)
	for tokens.Next() {
		switch op, data := tokens.Opcode(), tokens.Data(); {
		case op > txscript.OP_PUSHDATA4:
			words = append(words, opcodeName(op))
		case len(data) <= maxNumberSize:
			number, _ := txscript.MakeScriptNum(data, false, maxNumberSize) // only length or padding can fail
			words = append(words, strconv.FormatInt(int64(number), 10))
		case input:
			words = append(words, signatureText(data))
		default:
			words = append(words, hex.EncodeToString(data))
		}
	}
	if tokens.Err() != nil {
		words = append(words, "[error]")
	}
	return strings.Join(words, " ")
}

func opcodeName(op byte) string {
	switch {
	case op == txscript.OP_INVALIDOPCODE:
		return "OP_INVALIDOPCODE"
	case op > txscript.OP_CHECKSIGADD:
		return "OP_UNKNOWN"
	}
	name, _ := txscript.DisasmString([]byte{op}) // one opcode without data is a whole script
	return name
}

func signatureText(data []byte) string {
	signature, hashType := data[:len(data)-1], txscript.SigHashType(data[len(data)-1])
	name := sigHashNames[hashType&^txscript.SigHashAnyOneCanPay]
	if _, err := ecdsa.ParseDERSignature(signature); err != nil || name == "" {
		return hex.EncodeToString(data)
	}
	if hashType&txscript.SigHashAnyOneCanPay != 0 {
		name += "|ANYONECANPAY"
	}
	return hex.EncodeToString(signature) + "[" + name + "]"
}
