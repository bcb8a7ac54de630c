package mempool

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

func TestWatchingATapscriptIsBounded(t *testing.T) {
	script := slices.Concat(bytes.Repeat([]byte{txscript.OP_1}, 900), []byte{txscript.OP_0, txscript.OP_IF},
		bytes.Repeat([]byte{txscript.OP_CHECKSIG}, 1000), []byte{txscript.OP_ENDIF}, bytes.Repeat([]byte{txscript.OP_DROP}, 899))
	_, key := btcec.PrivKeyFromBytes([]byte{1})
	tree := txscript.AssembleTaprootScriptTree(txscript.NewBaseTapLeaf(script))
	root, block := tree.RootNode.TapHash(), tree.LeafMerkleProofs[0].ToControlBlock(key)
	spent, _ := txscript.PayToTaprootScript(txscript.ComputeTaprootOutputKey(key, root[:]))
	control, _ := block.ToBytes()
	err := runScripts(&wire.MsgTx{TxIn: []*wire.TxIn{{Witness: wire.TxWitness{script, control}}}}, []wire.TxOut{{PkScript: spent}}, nil)
	if KindOf(err) != Policy || !strings.Contains(err.Error(), errTooDeep.Error()) {
		t.Errorf("got %v", err)
	}
}

// Watching the engine never takes a script that it refuses, and no stack makes it panic.
func FuzzExecute(f *testing.F) {
	f.Add([]byte{txscript.OP_0, txscript.OP_0, txscript.OP_1, txscript.OP_2, txscript.OP_1, txscript.OP_CHECKMULTISIG, txscript.OP_NOT})
	f.Add([]byte{txscript.OP_16, txscript.OP_1NEGATE, txscript.OP_1, txscript.OP_0, txscript.OP_IF, txscript.OP_CHECKMULTISIG, txscript.OP_CHECKSIG, txscript.OP_ENDIF})
	f.Fuzz(func(t *testing.T, script []byte) {
		unlock, _ := txscript.NewScriptBuilder().AddFullData(script).Script()
		spent := append(append([]byte{txscript.OP_HASH160, txscript.OP_DATA_20}, address.Hash160(script)...), txscript.OP_EQUAL)
		msg := &wire.MsgTx{TxIn: []*wire.TxIn{{SignatureScript: unlock}}}
		if runScripts(msg, []wire.TxOut{{PkScript: spent}}, nil) != nil {
			return
		}
		engine, err := txscript.NewEngine(spent, msg, 0, txscript.StandardVerifyFlags, nil, nil, 0, nil)
		if err != nil || engine.Execute() != nil {
			t.Errorf("%x is taken", script)
		}
	})
}
