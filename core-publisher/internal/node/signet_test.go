package node_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

const badSignature = "bad-signet-blksig"

var solutionTag = []byte{0xec, 0xc7, 0xda, 0xa2}

// signet makes the blocks of one.
type signet struct {
	t         *testing.T
	challenge []byte
	params    *chaincfg.Params
	judges    []judge
	tip       chain.BlockRef
}

// easySignet has regtest's proof of work.
func easySignet(t *testing.T, challenge []byte) *signet {
	r := newRigWith(t, func(cfg *node.Config) { cfg.Rules.Challenge = challenge })
	return &signet{t, challenge, r.Params(), []judge{judgeOf(t, r.Node)}, r.Tip()}
}

func commitmentOf(block *wire.MsgBlock) *wire.TxOut { return block.Transactions[0].TxOut[1] }

// draft returns a child of the tip, with these bytes after its witness commitment, and no work.
func (s *signet) draft(tail ...[]byte) *wire.MsgBlock {
	block, err := regtest.NewBlock(s.tip, s.params.GenesisBlock.Header.Timestamp.Add(time.Duration(s.tip.Height+1)*time.Minute), miner)
	check(s.t, err)
	block.Header.Bits = s.params.PowLimitBits
	setTail(block, tail...)
	return block
}

func setTail(block *wire.MsgBlock, tail ...[]byte) {
	out := commitmentOf(block)
	out.PkScript = slices.Concat(out.PkScript[:blockchain.CoinbaseWitnessPkScriptLength], slices.Concat(tail...))
}

// toSign returns BIP 325's transaction for a block as it now stands.
func (s *signet) toSign(block *wire.MsgBlock) *wire.MsgTx {
	header := block.Header
	header.MerkleRoot = blockchain.CalcMerkleRoot(btcutil.NewBlock(block).Transactions(), false)
	var raw bytes.Buffer
	check(s.t, header.Serialize(&raw))
	toSpend, toSign := wire.NewMsgTx(0), wire.NewMsgTx(0)
	toSpend.AddTxIn(&wire.TxIn{PreviousOutPoint: wire.OutPoint{Index: wire.MaxPrevOutIndex}, SignatureScript: append([]byte{0}, push(raw.Bytes()[:72])...)})
	toSpend.AddTxOut(wire.NewTxOut(0, s.challenge))
	toSign.AddTxIn(&wire.TxIn{PreviousOutPoint: wire.OutPoint{Hash: toSpend.TxHash()}})
	toSign.AddTxOut(wire.NewTxOut(0, []byte{txscript.OP_RETURN}))
	return toSign
}

// solution returns the data of the push that holds an input's script and witness.
func solution(script []byte, witness ...[]byte) []byte {
	raw := bytes.NewBuffer(slices.Clone(solutionTag))
	_ = wire.WriteVarBytes(raw, 0, script) // a buffer takes every write
	raw.WriteByte(byte(len(witness)))
	for _, item := range witness {
		_ = wire.WriteVarBytes(raw, 0, item)
	}
	return raw.Bytes()
}

func (s *signet) expect(what string, block *wire.MsgBlock, want string) {
	s.t.Helper()
	expectVerdict(s.t, s.judges, what, block, want)
	if want == "" {
		s.tip = chain.BlockRef{Hash: block.BlockHash(), Height: s.tip.Height + 1}
	}
}

func signetRules(t *testing.T, open func(*testing.T, []byte) *signet) {
	public, tag := testKey.PubKey().SerializeCompressed(), push(solutionTag)

	t.Run("multisig", func(t *testing.T) {
		s := open(t, slices.Concat([]byte{txscript.OP_1}, push(public), []byte{txscript.OP_1, txscript.OP_CHECKMULTISIG}))
		sign := func(block *wire.MsgBlock, dummy byte) []byte {
			signature, err := txscript.RawTxInSignature(s.toSign(block), 0, s.challenge, txscript.SigHashAll, testKey)
			check(t, err)
			return solution(append([]byte{dummy}, push(signature)...))
		}
		s.expect("no solution", remine(s.draft()), badSignature)

		block := s.draft(tag)
		good, loose := sign(block, txscript.OP_0), sign(block, txscript.OP_1)
		for what, bad := range map[string][]byte{"a dummy that is not null": loose, "a byte too many": append(slices.Clip(good), 0), "a byte too few": good[:len(good)-1]} {
			setTail(block, push(bad))
			s.expect(what, remine(block), badSignature)
		}
		setTail(block, push(good))
		for what, change := range map[string]func(*wire.MsgBlock){
			"another time":   func(b *wire.MsgBlock) { b.Header.Timestamp = b.Header.Timestamp.Add(time.Second) },
			"another reward": func(b *wire.MsgBlock) { b.Transactions[0].TxOut[0].Value-- },
		} {
			changed := block.Copy()
			change(changed)
			s.expect(what, remine(changed), badSignature)
		}
		spoilt, padded := remine(block).Copy(), block.Copy()
		setTail(spoilt, push(loose))
		s.expect("a copy with another solution", spoilt, badSignature)
		padded.Transactions[0].TxIn[0].Witness = wire.TxWitness{{1}}
		s.expect("a copy with another witness", padded, "bad-witness-nonce-size")
		s.expect("a signed block", block, "")

		// What is signed has each push in its shortest form but for numbers, and nothing that does not parse.
		second := push(solution(nil))
		block = s.draft(tag, []byte{txscript.OP_DATA_1, 5, txscript.OP_PUSHDATA1, txscript.OP_5}, tag, second)
		setTail(block, tag, []byte{txscript.OP_PUSHDATA2, 1, 0, 5, txscript.OP_PUSHDATA1, 0, txscript.OP_5}, push(sign(block, txscript.OP_0)), second, []byte{txscript.OP_DATA_9, 1})
		s.expect("a solution among odd pushes", remine(block), "")
	})

	t.Run("witness", func(t *testing.T) {
		script := append(push(public), txscript.OP_CHECKSIG)
		s := open(t, append([]byte{txscript.OP_0}, push(chainhash.HashB(script))...))
		block := s.draft(tag)
		tx := s.toSign(block)
		hashes := txscript.NewTxSigHashes(tx, txscript.NewCannedPrevOutputFetcher(s.challenge, 0))
		signature, err := txscript.RawTxInWitnessSignature(tx, hashes, 0, 0, script, txscript.SigHashAll, testKey)
		check(t, err)
		setTail(block, push(solution(nil, nil, script)))
		s.expect("an empty signature", remine(block), badSignature)
		setTail(block, push(solution(nil, signature, script)))
		s.expect("a signed block", remine(block), "")
	})

	t.Run("taproot is not checked", func(t *testing.T) {
		s := open(t, locks(t)["taproot"].script)
		block := s.draft()
		block.Transactions[0].TxOut, block.Transactions[0].TxIn[0].Witness = block.Transactions[0].TxOut[:1], nil
		s.expect("no witness commitment", remine(block), badSignature)
		s.expect("no solution", remine(s.draft()), "")
	})
}

func TestSignetRules(t *testing.T) { signetRules(t, easySignet) }

func TestEveryWayInChecksTheSignature(t *testing.T) {
	r := newRigWith(t, func(cfg *node.Config) { cfg.Rules.Challenge = []byte{txscript.OP_FALSE} })
	block := r.child(r.Tip())
	if got := r.assume(block); got != badSignature {
		t.Errorf("an assumed block gave %q", got)
	}
	if err := r.Import(t.Context(), writeFile(t, frame(serialize(t, block)))); err == nil || !strings.Contains(err.Error(), badSignature) {
		t.Errorf("an import gave %v", err)
	}
	block.Transactions = nil
	expectVerdict(t, []judge{judgeOf(t, r.Node)}, "an empty block", block, badSignature)
}

func TestAFolderBelongsToOneSignet(t *testing.T) {
	open := func(dir, challenge, want string) {
		t.Helper()
		cfg := nodetest.Config(dir)
		_, rules, err := node.RuleOptions{SignetChallenge: challenge}.Resolve(chain.Signet)
		check(t, err)
		cfg.Rules = rules
		n, err := node.Open(cfg)
		if err == nil {
			check(t, n.Close())
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("the challenge %q gave %v, want %q", challenge, err, want)
		}
	}
	custom, public := t.TempDir(), t.TempDir()
	open(custom, "51ab", "")
	open(custom, "52", "another signet")
	open(custom, "", "another signet")
	open(custom, "51AB", "")

	open(public, "", "")
	open(public, "51", "the public signet")
	check(t, os.Remove(filepath.Join(public, "signet-challenge"))) // the first release wrote none
	open(public, "51", "the public signet")
	open(public, "", "")
}

func TestACustomSignetHasItsOwnMagicAndNoDefaults(t *testing.T) {
	// These are the magics that Bitcoin Core logs.
	for challenge, magic := range map[string]string{
		hex.EncodeToString(chaincfg.DefaultSignetChallenge): "0a03cf40",
		"51":                             "54d26fbd",
		strings.Repeat("61", 299) + "51": "71fa367f",
	} {
		params, rules, err := node.RuleOptions{SignetChallenge: challenge}.Resolve(chain.Signet)
		check(t, err)
		if got := hex.EncodeToString(binary.LittleEndian.AppendUint32(nil, uint32(params.Net))); got != magic {
			t.Errorf("the magic is %s, want %s", got, magic)
		}
		if len(params.DNSSeeds) > 0 || len(params.Checkpoints) > 0 || rules.MinimumWork != nil || rules.AssumeValid != (chainhash.Hash{}) {
			t.Errorf("a custom signet has the seeds %v and the rules %+v", params.DNSSeeds, rules)
		}
	}
}

func FuzzSignetSolution(f *testing.F) {
	f.Add(push(solution([]byte{txscript.OP_1}, []byte{2})))
	f.Add(push(append(slices.Clone(solutionTag), 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff)))
	cfg := nodetest.Config(f.TempDir())
	cfg.Rules.Challenge = []byte{txscript.OP_RETURN}
	n, _ := nodetest.Open(f, cfg)
	f.Fuzz(func(t *testing.T, tail []byte) {
		s := &signet{t, cfg.Rules.Challenge, cfg.Params, []judge{judgeOf(t, n)}, n.Tip()}
		s.expect("a challenge that nothing meets", remine(s.draft(tail)), badSignature)
	})
}
