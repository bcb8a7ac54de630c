package record

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/satcast/satcast/internal/chain"
)

// A transaction on the bus is its id; its block's time and its counts of inputs and outputs; its raw bytes; its
// outpoints; and an amount and a script for each prevout and output. Numbers are varints. Two things that would each
// be a fifth of a block are left out. Scripts are hashed again, in the few transactions that are decoded. And an
// outpoint or a script is a quote: its length, and then where the raw bytes have it, from 1, or else 0 and itself.

// AppendEncoded appends the transaction's wire form.
func (t *Tx) AppendEncoded(dst []byte) []byte {
	dst = append(dst, t.ID[:]...)
	for _, n := range [...]uint64{uint64(t.BlockTime), uint64(len(t.Outpoints)), uint64(len(t.Outputs))} {
		dst = protowire.AppendVarint(dst, n)
	}
	dst = protowire.AppendBytes(dst, t.Raw)
	raw, none := quoter{text: t.Raw}, quoter{}
	for i := range t.Outpoints {
		var outpoint [outpointSize]byte
		dst = raw.append(dst, appendOutpoints(outpoint[:0], t.Outpoints[i:i+1]))
	}
	for i := range t.Prevouts {
		dst = none.append(protowire.AppendVarint(dst, t.Prevouts[i].Amount), t.Prevouts[i].Script)
	}
	for i := range t.Outputs {
		dst = raw.append(protowire.AppendVarint(dst, t.Outputs[i].Amount), t.Outputs[i].Script)
	}
	return dst
}

// quoter is given parts in the order in which its text has them, so that it searches that only once.
type quoter struct {
	text []byte
	from int
}

func (q *quoter) append(dst, part []byte) []byte {
	dst = protowire.AppendVarint(dst, uint64(len(part)))
	i := bytes.Index(q.text[q.from:], part)
	if i < 0 {
		q.from = len(q.text)
		return append(append(dst, 0), part...)
	}
	q.from += i + len(part)
	return protowire.AppendVarint(dst, uint64(q.from-len(part)+1))
}

// EncodeTxs converts transactions to their wire form.
func EncodeTxs(txs []Tx) [][]byte {
	out := make([][]byte, len(txs))
	for i := range txs {
		out[i] = txs[i].AppendEncoded(make([]byte, 0, txs[i].HeapSize()))
	}
	return out
}

// DecodeTxs reverses EncodeTxs. The results share no memory with encoded.
func DecodeTxs(encoded [][]byte) ([]Tx, error) {
	txs := make([]Tx, len(encoded))
	for i, data := range encoded {
		if _, ok := countCoins(data); !ok {
			return nil, malformedTx(i)
		}
		txs[i] = decodeTx(data)
	}
	return txs, nil
}

func malformedTx(i int) error { return fmt.Errorf("transaction %d is malformed", i) }

// countCoins returns how many prevouts and outputs a transaction has, if it is well formed.
func countCoins(data []byte) (coins int, ok bool) {
	r := txReader{rest: data}
	head := r.head()
	for i := 0; i < head.inputs && !r.failed; i++ {
		r.outpoint()
	}
	for ; coins < head.inputs+head.outputs && !r.failed; coins++ {
		r.coin()
	}
	return coins, !r.failed && len(r.rest) == 0
}

// decodeTx is for what has passed countCoins. It copies data, so that a transaction which is kept does not keep its block.
func decodeTx(data []byte) Tx {
	r := txReader{rest: bytes.Clone(data)}
	head := r.head()
	outpoints, coins := make([]wire.OutPoint, head.inputs), make([]Coin, head.inputs+head.outputs)
	for i := range outpoints {
		outpoints[i] = decodeOutpoint(r.outpoint())
	}
	for i := range coins {
		amount, script := r.coin()
		coins[i] = Coin{chain.HashScript(script), amount, script}
	}
	return Tx{chainhash.Hash(head.id), r.raw, outpoints, coins[:head.inputs:head.inputs], coins[head.inputs:], head.blockTime}
}

// txReader gives zero values once it has failed.
type txReader struct {
	rest, raw []byte
	failed    bool
}

type txHead struct {
	id              []byte
	inputs, outputs int
	blockTime       uint32
}

func (r *txReader) head() (h txHead) {
	h.id, h.blockTime = r.take(hashSize), uint32(r.number())
	h.inputs, h.outputs = r.count(), r.count()
	r.raw = r.take(r.count())
	return h
}

func (r *txReader) coin() (amount uint64, script []byte) { return r.number(), r.quote() }

func (r *txReader) outpoint() []byte {
	outpoint := r.quote()
	r.failed = r.failed || len(outpoint) != outpointSize
	return outpoint
}

func (r *txReader) quote() []byte {
	size, at, raw := r.number(), r.number(), uint64(len(r.raw))
	if at == 0 {
		return r.take(int(min(size, uint64(len(r.rest)+1))))
	}
	if at--; at > raw || size > raw-at {
		r.failed = true
		return nil
	}
	return r.raw[at : at+size : at+size]
}

func (r *txReader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.failed = true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// count reads how many there are of something that follows, and takes at least a byte each.
func (r *txReader) count() int {
	n := r.number()
	if n > uint64(len(r.rest)) {
		r.failed = true
		return 0
	}
	return int(n)
}

func (r *txReader) take(n int) (taken []byte) {
	if r.failed = r.failed || n > len(r.rest); r.failed || n == 0 {
		return nil
	}
	taken, r.rest = r.rest[:n:n], r.rest[n:]
	return taken
}
