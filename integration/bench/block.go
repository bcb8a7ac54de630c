package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/testkit/vectortest"
)

// block is what a fixture publisher is fed, as often as a row likes.
type block struct {
	msg      wire.MsgBlock
	prevouts []prevout
}

type prevout struct {
	Amount int64  `json:"amount"`
	Script string `json:"script"`
}

// shape is what decides the cost of a block.
type shape struct{ txs, inputs, outputs, scripts, witnessBytes int }

var (
	mainnetShape = shape{txs: 4864, inputs: 7972, outputs: 10327, scripts: 3795, witnessBytes: 100}
	smallShape   = shape{txs: 50, inputs: 80, outputs: 100, scripts: 40, witnessBytes: 100}
)

// fullBlock returns mainnet's block 866342, or one like it, which shrinks with --scale.
func (t *trial) fullBlock() *block {
	if s := mainnetShape; t.scale < 1 {
		t.note("below --scale 1, the block is a generated one, shrunk likewise")
		return generateBlock(shape{t.capped(s.txs), t.capped(s.inputs), t.capped(s.outputs), max(8, t.capped(s.scripts)), s.witnessBytes})
	}
	if os.Getenv("SATCAST_VECTORS") == "" {
		t.note("without SATCAST_VECTORS, the block is a generated one of the same shape as 866342")
		return generateBlock(mainnetShape)
	}
	b := &block{}
	t.check(b.msg.Deserialize(bytes.NewReader(vectortest.Read(t, "mainnet/866342.block.zst"))))
	for line := range bytes.Lines(vectortest.Read(t, "mainnet/866342.prevouts.jsonl.zst")) {
		var p prevout
		t.check(json.Unmarshal(line, &p))
		b.prevouts = append(b.prevouts, p)
	}
	return b
}

// generateBlock uses a quarter of the scripts once each, in the first outputs, and the rest over and over.
func generateBlock(s shape) *block {
	random, b := rand.NewChaCha8([32]byte{}), &block{}
	noise := func(n int) []byte {
		data := make([]byte, n)
		_, _ = random.Read(data) // It cannot fail.
		return data
	}
	scripts := make([][]byte, s.scripts)
	for i := range scripts {
		scripts[i] = append([]byte{txscript.OP_0, txscript.OP_DATA_20}, noise(20)...)
	}
	once, reused := scripts[:s.scripts/4], scripts[s.scripts/4:]
	for range s.txs {
		b.msg.Transactions = append(b.msg.Transactions, wire.NewMsgTx(2))
	}
	b.msg.Transactions[0].AddTxIn(&wire.TxIn{})
	for i := range s.inputs {
		spent := wire.OutPoint{Hash: chainhash.Hash(noise(chainhash.HashSize))}
		b.msg.Transactions[1+i%(s.txs-1)].AddTxIn(wire.NewTxIn(&spent, nil, wire.TxWitness{noise(s.witnessBytes)}))
		b.prevouts = append(b.prevouts, prevout{10_000, hex.EncodeToString(reused[i%len(reused)])})
	}
	for i := range s.outputs {
		script := reused[i%len(reused)]
		if i < len(once) {
			script = once[i]
		}
		b.msg.Transactions[i%s.txs].AddTxOut(wire.NewTxOut(5000, script))
	}
	return b
}

// varied returns a copy whose scripts repeat among themselves as the block's do, but are in no other n's copy.
func (t *trial) varied(b *block, n uint32) *block {
	vary := func(script []byte) []byte {
		sum := sha256.Sum256(binary.BigEndian.AppendUint32(slices.Clip(script), n))
		script = slices.Clone(script)
		copy(script[max(0, len(script)-8):], sum[:])
		return script
	}
	other := &block{msg: *b.msg.Copy()}
	for _, tx := range other.msg.Transactions {
		for _, out := range tx.TxOut {
			out.PkScript = vary(out.PkScript)
		}
	}
	for _, p := range b.prevouts {
		script, err := hex.DecodeString(p.Script)
		t.check(err)
		other.prevouts = append(other.prevouts, prevout{p.Amount, hex.EncodeToString(vary(script))})
	}
	return other
}

// scripts returns the script of every input and output.
func (t *trial) scripts(b *block) (all []chain.ScriptHash) {
	for _, p := range b.prevouts {
		script, err := hex.DecodeString(p.Script)
		t.check(err)
		all = append(all, chain.HashScript(script))
	}
	for _, tx := range b.msg.Transactions {
		for _, out := range tx.TxOut {
			all = append(all, chain.HashScript(out.PkScript))
		}
	}
	return all
}

// payment is an output to a script that its block has nowhere else, so that a watch matches once.
type payment struct {
	script chain.ScriptHash
	txid   chainhash.Hash
}

func (t *trial) payments(b *block, n int) (found []payment) {
	uses := map[chain.ScriptHash]int{}
	for _, script := range t.scripts(b) {
		uses[script]++
	}
	for _, tx := range b.msg.Transactions {
		for _, out := range tx.TxOut {
			if script := chain.HashScript(out.PkScript); uses[script] == 1 {
				found = append(found, payment{script, tx.TxHash()})
			}
		}
	}
	if len(found) < n {
		t.Fatalf("the block pays %d scripts once, and %d are needed", len(found), n)
	}
	return found[:n]
}

// feed publishes the block at the region's next height, under a hash of its own.
func (t *trial) feed(r *region, b *block) chain.BlockRef {
	r.height++
	b.msg.Header.Nonce = r.height
	var raw bytes.Buffer
	t.check(b.msg.Serialize(&raw))
	t.check(r.publisher.RPC.Call(t.ctx, nil, "feedblock", r.height, hex.EncodeToString(raw.Bytes()), b.prevouts))
	return chain.BlockRef{Hash: b.msg.BlockHash(), Height: r.height}
}
