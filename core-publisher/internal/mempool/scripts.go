package mempool

import (
	"errors"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// consensusFlags are the script rules of a block on today's chain.
const consensusFlags = txscript.ScriptBip16 | txscript.ScriptVerifyDERSignatures | txscript.ScriptStrictMultiSig |
	txscript.ScriptVerifyCheckLockTimeVerify | txscript.ScriptVerifyCheckSequenceVerify |
	txscript.ScriptVerifyWitness | txscript.ScriptVerifyTaproot

func runScripts(msg *wire.MsgTx, prevouts []wire.TxOut, signatures *txscript.SigCache) error {
	fetcher := txscript.NewMultiPrevOutFetcher(nil)
	for i, in := range msg.TxIn {
		fetcher.AddPrevOut(in.PreviousOutPoint, &prevouts[i])
	}
	hashes := txscript.NewTxSigHashes(msg, fetcher)
	run := func(i int, flags txscript.ScriptFlags, execute func(*txscript.Engine) error) error {
		engine, err := txscript.NewEngine(prevouts[i].PkScript, msg, i, flags, signatures, hashes, prevouts[i].Value, fetcher)
		if err != nil {
			return err
		}
		return execute(engine)
	}
	for i, in := range msg.TxIn {
		if err := run(i, txscript.StandardVerifyFlags, input{in, prevouts[i].PkScript}.execute); err != nil {
			kind := Policy
			if run(i, consensusFlags, (*txscript.Engine).Execute) != nil {
				kind = Invalid
			}
			return refuse(kind, "mempool-script-verify-flag-failed, input %d: %.300s", i, err)
		}
	}
	return nil
}

// input is a spend, with the script that it spends.
type input struct {
	*wire.TxIn
	spent []byte
}

// copiesPerByte bounds the work of watching a tapscript, which may have any number of signature
// checks, since the engine shows its stack only as a copy. A 999-key multisig needs under half.
const copiesPerByte = 32

// execute is the engine's Execute, with the rest of Core's policy. Where a signature check fails and
// the script goes on, btcd overlooks faults for which Core refuses the transaction.
func (in input) execute(engine *txscript.Engine) error {
	copied, isTaproot := 0, txscript.IsPayToTaproot(in.spent)
	budget := copiesPerByte * in.Witness.SerializeSize()
	for done := false; !done; {
		next, _ := engine.DisasmPC() // Step meets the same error
		_, op, _ := strings.Cut(next, " ")
		var before [][]byte
		if op == "OP_CHECKSIG" || op == "OP_CHECKSIGADD" || op == "OP_CHECKMULTISIG" {
			before = engine.GetStack()
			if copied += len(before); isTaproot && copied > budget {
				return errTooDeep
			}
		}
		var err error
		if done, err = engine.Step(); err != nil {
			return err
		}
		if fault := in.faultIfFailed(before, op == "OP_CHECKMULTISIG"); fault != nil {
			// In a branch that is not taken, the stack stays as it was.
			after := engine.GetStack()
			ran := len(after) > 0 && len(after) < len(before)
			if ran && (op == "OP_CHECKSIGADD" || len(after[len(after)-1]) == 0) {
				return fault
			}
		}
	}
	return engine.CheckErrorCondition(true)
}

var (
	errKeyType     = errors.New("a failed signature check has a key of the wrong type")
	errNullFail    = errors.New("a failed signature check has a signature that is not empty")
	errSigInScript = errors.New("a signature is found in its own script")
	errTooDeep     = errors.New("too many signature checks for so deep a stack")
)

// faultIfFailed returns what Core would object to, should a check of the top of this stack fail.
func (in input) faultIfFailed(stack [][]byte, multi bool) error {
	if len(stack) < 2 {
		return nil
	}
	top := len(stack) - 1
	switch {
	case multi:
		// btcd has made sure that the signatures are empty. Core tries the first of them against
		// each key, from the last, until too few are left for the others.
		keys := smallNumber(stack[top])
		if keys >= top {
			return nil
		}
		spared := min(keys, max(0, smallNumber(stack[top-keys-1])-1))
		if slices.ContainsFunc(stack[top-keys+spared:top], func(key []byte) bool { return !in.allowsKey(key) }) {
			return errKeyType
		}
	case !in.allowsKey(stack[top]):
		return errKeyType
	case txscript.IsPayToTaproot(in.spent):
		return nil
	case len(stack[top-1]) > 0:
		return errNullFail
	}
	if len(in.Witness) == 0 && in.scriptPushesNothing() {
		return errSigInScript
	}
	return nil
}

// smallNumber reads a count of keys or signatures. A longer item has made the engine fail.
func smallNumber(item []byte) int {
	if len(item) == 0 {
		return 0
	}
	return int(item[0])
}

func (in input) allowsKey(key []byte) bool {
	switch {
	case txscript.IsPayToTaproot(in.spent):
		return len(key) == 32
	case len(in.Witness) == 0 && len(key) == 65:
		return key[0] == 4
	}
	return btcec.IsCompressedPubKey(key)
}

// scriptPushesNothing reports whether a legacy script has an OP_0, which is an empty signature.
func (in input) scriptPushesNothing() bool {
	script := in.spent
	if txscript.IsPayToScriptHash(script) {
		script = lastPush(in.SignatureScript)
	}
	for tokens := txscript.MakeScriptTokenizer(0, script); tokens.Next(); {
		if tokens.Opcode() == txscript.OP_0 {
			return true
		}
	}
	return false
}
