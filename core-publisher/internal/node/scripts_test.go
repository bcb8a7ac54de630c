package node_test

import (
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

const badScript = "block-script-verify-flag-failed"

var testKey, _ = btcec.PrivKeyFromBytes([]byte("a key that guards nothing at all"))

func push(data []byte) []byte {
	script, _ := txscript.NewScriptBuilder().AddFullData(data).Script() // it takes any size
	return script
}

func payToScript(redeem []byte) []byte {
	return slices.Concat([]byte{txscript.OP_HASH160}, push(address.Hash160(redeem)), []byte{txscript.OP_EQUAL})
}

// lock is a kind of output. Without the rules of its kind, anyone could spend it with bare as the input's script.
type lock struct {
	script, bare []byte
	sign         func(*wire.MsgTx, *txscript.TxSigHashes, int64) error
}

func locks(t *testing.T) map[string]lock {
	public := testKey.PubKey().SerializeCompressed()
	redeem, program := append(push(public), txscript.OP_CHECKSIG), append([]byte{txscript.OP_0}, push(address.Hash160(public))...)
	taproot, err := txscript.PayToTaprootScript(txscript.ComputeTaprootKeyNoScript(testKey.PubKey()))
	check(t, err)
	segwit := func(tx *wire.MsgTx, hashes *txscript.TxSigHashes, amount int64) (err error) {
		tx.TxIn[0].Witness, err = txscript.WitnessSignature(tx, hashes, 0, amount, program, txscript.SigHashAll, testKey, true)
		return err
	}
	return map[string]lock{
		"P2SH": {payToScript(redeem), push(redeem), func(tx *wire.MsgTx, _ *txscript.TxSigHashes, _ int64) error {
			signature, err := txscript.RawTxInSignature(tx, 0, redeem, txscript.SigHashAll, testKey)
			tx.TxIn[0].SignatureScript = append(push(signature), push(redeem)...)
			return err
		}},
		"segwit":        {program, nil, segwit},
		"nested segwit": {payToScript(program), push(program), segwit},
		"taproot": {taproot, nil, func(tx *wire.MsgTx, hashes *txscript.TxSigHashes, amount int64) (err error) {
			tx.TxIn[0].Witness, err = txscript.TaprootWitnessSignature(tx, hashes, 0, amount, taproot, txscript.SigHashDefault, testKey)
			return err
		}},
	}
}

// spend returns an unsigned spend of the first output of funding.
func (l lock) spend(funding *wire.MsgTx) *regtest.Tx {
	tx := wire.NewMsgTx(2)
	tx.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: funding.TxHash()}, l.bare, nil))
	tx.AddTxOut(miner.Output(funding.TxOut[0].Value))
	return &regtest.Tx{Msg: tx}
}

// old builds a regtest chain of February 2011.
type old struct {
	t   *testing.T
	tip chain.BlockRef
}

func newOld(t *testing.T) *old {
	return &old{t, chain.BlockRef{Hash: *chaincfg.RegressionNetParams.GenesisHash}}
}

// next returns a child of the tip that pays script.
func (o *old) next(script []byte, txs ...*regtest.Tx) *wire.MsgBlock {
	when := chaincfg.RegressionNetParams.GenesisBlock.Header.Timestamp.Add(time.Duration(o.tip.Height+1) * time.Minute)
	block, err := regtest.NewBlock(o.tip, when, miner, txs...)
	check(o.t, err)
	block.Transactions[0].TxOut[0].PkScript = script
	return remine(block)
}

func (o *old) take(block *wire.MsgBlock) *wire.MsgBlock {
	o.tip = chain.BlockRef{Hash: block.BlockHash(), Height: o.tip.Height + 1}
	return block
}

func spendsOf2011(t *testing.T, others ...judge) {
	n, _ := nodetest.Open(t, nodetest.Config(t.TempDir()))
	judges, o, all, funding := append([]judge{judgeOf(t, n)}, others...), newOld(t), locks(t), map[string]*wire.MsgTx{}
	for name, l := range all {
		block := o.take(o.next(l.script))
		expectVerdict(t, judges, "funding", block, "")
		funding[name] = block.Transactions[0]
	}
	bare := o.take(o.next(miner.Script()))
	bare.Transactions[0].TxIn[0].Witness = nil
	expectVerdict(t, judges, "a coinbase that leaves out its witness", bare, "")
	for range regtest.CoinbaseMaturity {
		expectVerdict(t, judges, "an empty block", o.take(o.next(miner.Script())), "")
	}
	for name, l := range all {
		tx, amount := l.spend(funding[name]), funding[name].TxOut[0].Value
		expectVerdict(t, judges, name+" with no signature", o.next(miner.Script(), tx), badScript)
		check(t, l.sign(tx.Msg, txscript.NewTxSigHashes(tx.Msg, txscript.NewCannedPrevOutputFetcher(l.script, amount)), amount))
		tx.Msg.TxOut[0].Value--
		expectVerdict(t, judges, name+" with a wrong signature", o.next(miner.Script(), tx), badScript)
		tx.Msg.TxOut[0].Value++
		expectVerdict(t, judges, name, o.take(o.next(miner.Script(), tx)), "")
	}
}

func TestSpendsOf2011(t *testing.T) { spendsOf2011(t) }

// Mainnet and testnet3 have blocks from before segwit, and from before taproot.
func TestNobodyMaySpendAProgramBeforeItsActivation(t *testing.T) {
	for _, inactive := range [][]int{{chaincfg.DeploymentTaproot}, {chaincfg.DeploymentTaproot, chaincfg.DeploymentSegwit}} {
		r := newRigWith(t, func(cfg *node.Config) {
			for _, id := range inactive {
				cfg.Params.Deployments[id].AlwaysActiveHeight = 0
			}
		})
		judges, o := []judge{judgeOf(t, r.Node)}, newOld(t)
		legacy := func(script []byte, txs ...*regtest.Tx) *wire.MsgBlock {
			block := o.next(script, txs...)
			coinbase := block.Transactions[0]
			coinbase.TxIn[0].Witness, coinbase.TxOut = nil, coinbase.TxOut[:1]
			return remine(block)
		}
		anyone, future := lock{script: []byte{txscript.OP_TRUE}}, lock{script: []byte{txscript.OP_2, txscript.OP_DATA_2, 1, 1}}
		for name, l := range locks(t) {
			first, second := o.take(legacy(l.script)), o.take(legacy(anyone.script))
			expectVerdict(t, judges, "funding", first, "")
			expectVerdict(t, judges, "funding", second, "")
			expectVerdict(t, judges, name, legacy(anyone.script, l.spend(first.Transactions[0])), badScript)

			parent := anyone.spend(second.Transactions[0])
			parent.Msg.TxOut[0].PkScript = l.script
			expectVerdict(t, judges, name+" from the same block", legacy(anyone.script, parent, l.spend(parent.Msg)), badScript)
			parent.Msg.TxOut[0].PkScript = future.script
			expectVerdict(t, judges, "a future version", o.take(legacy(anyone.script, parent, future.spend(parent.Msg))), "")
		}

		block := legacy(anyone.script)
		padded := block.Copy()
		padded.Transactions[0].TxIn[0].Witness = wire.TxWitness{{1}}
		expectVerdict(t, judges, "an added witness", padded, "unexpected-witness")
		expectVerdict(t, judges, "the true copy", block, "")
	}
}

func TestAnExceptionSparesOnlyItself(t *testing.T) {
	o, l := newOld(t), locks(t)["P2SH"]
	first, second := o.take(o.next(l.script)), o.take(o.next(l.script))
	rivals := *o
	exception := o.take(o.next(miner.Script(), l.spend(first.Transactions[0])))
	ref := o.tip
	imitation, child := o.next(miner.Script(), l.spend(second.Transactions[0])), o.take(o.next(miner.Script()))
	rival := rivals.next(miner.Script())
	badRival := rivals.take(rivals.next(miner.Script(), l.spend(second.Transactions[0])))
	start := func() (*rig, []judge) {
		r := newRigWith(t, func(cfg *node.Config) { cfg.Rules.Exceptions = []chainhash.Hash{exception.BlockHash()} })
		judges := []judge{judgeOf(t, r.Node)}
		expectVerdict(t, judges, "funding", first, "")
		expectVerdict(t, judges, "funding", second, "")
		return r, judges
	}

	r, judges := start()
	expectVerdict(t, judges, "the exception", exception, "")
	expectVerdict(t, judges, "a child like it", imitation, badScript)
	r.crashed().expectTip(ref)

	r, judges = start()
	expectVerdict(t, judges, "a rival", rival, "")
	expectVerdict(t, judges, "the exception", exception, "not the tip")
	expectVerdict(t, judges, "a bad rival", badRival, "not the tip")
	expectVerdict(t, judges, "a reorg to the bad rival", rivals.next(miner.Script()), badScript)
	expectVerdict(t, judges, "a reorg to the exception", child, "")
	check(t, r.Invalidate(second.BlockHash()))
	check(t, r.Reconsider(child.BlockHash()))
	r.expectTip(o.tip)
}
