package zmq

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/big"
	"slices"

	"github.com/btcsuite/btcd/blockchain"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// Core's topics.
const (
	hashBlock topic = "hashblock"
	hashTx    topic = "hashtx"
	rawBlock  topic = "rawblock"
	rawTx     topic = "rawtx"
	sequence  topic = "sequence"
)

// label is the letter after the hash in a body of the topic sequence.
type label byte

const (
	labelAdded        label = 'A'
	labelRemoved      label = 'R'
	labelConnected    label = 'C'
	labelDisconnected label = 'D'
)

// Step is a source.Observer. Core's topics come from it.
func (p *Publisher) Step(step source.Step) {
	if p.core.unused() {
		return
	}
	var tips []*source.Block
	if !p.initial() { // Core announces none of those
		tips = newTips(step)
	}
	p.core.offer(job{weigh(step), func(emit emitter) { emitStep(emit, step, tips, p.readBlock) }})
}

// newTips lists the blocks of a step that Core announces as tips: each with more work than the tip
// that it started from, and the last in any case. After an invalidation it starts from the highest
// block that is still valid. So a reorg has one tip, and blocks that only extend have one each.
func newTips(step source.Step) (tips []*source.Block) {
	var gain big.Int
	var last *source.Block
	for _, change := range step {
		switch c := change.(type) {
		case source.Disconnected:
			if !c.Invalidated {
				gain.Sub(&gain, blockchain.CalcWork(c.Block.Header.Bits))
			}
		case source.Connected:
			if gain.Sign() > 0 {
				tips = append(tips, last)
			}
			gain.Add(&gain, blockchain.CalcWork(c.Block.Header.Bits))
			last = c.Block
		}
	}
	if last == nil {
		return nil
	}
	return append(tips, last)
}

func weigh(step source.Step) (weight int) {
	add := func(tx *source.Tx) { weight += tx.Msg.SerializeSize() + itemOverhead }
	for _, change := range step {
		switch c := change.(type) {
		case source.Entered:
			add(c.Tx)
		case source.Left:
			add(c.Tx)
		case source.Connected:
			weight += c.Block.Size() + itemOverhead
		case source.Disconnected:
			weight += c.Block.Size() + itemOverhead
		}
	}
	return weight + itemOverhead
}

func emitStep(emit emitter, step source.Step, tips []*source.Block, read blockReader) {
	for _, change := range step {
		switch c := change.(type) {
		case source.Entered:
			emitTx(emit, c.Tx)
			emitMempool(emit, c.Tx, labelAdded, c.Sequence)
		case source.Left:
			if c.Reason != source.Mined {
				emitMempool(emit, c.Tx, labelRemoved, c.Sequence)
			}
		case source.Disconnected:
			emitBlock(emit, c.Block, lazily(c.Block, read), labelDisconnected)
		case source.Connected:
			bodies := lazily(c.Block, read)
			emitBlock(emit, c.Block, bodies, labelConnected)
			if slices.Contains(tips, c.Block) {
				emit(hashBlock, func() []byte { return displayOrder(c.Block.Ref.Hash[:]) })
				emit(rawBlock, bodies.encode(func(b *source.Block) []byte { return serialize(b.Msg()) }))
			}
		}
	}
}

func emitTx(emit emitter, tx *source.Tx) {
	emit(hashTx, func() []byte { return displayOrder(tx.ID[:]) })
	emit(rawTx, func() []byte { return serialize(tx.Msg) })
}

func emitMempool(emit emitter, tx *source.Tx, l label, number uint64) {
	emit(sequence, func() []byte {
		return binary.LittleEndian.AppendUint64(append(displayOrder(tx.ID[:]), byte(l)), number)
	})
}

func emitBlock(emit emitter, b *source.Block, bodies lazyBlock, l label) {
	for i := range len(b.Bodies()) + int(b.ShelvedTxs) {
		emit(hashTx, bodies.encode(func(b *source.Block) []byte { return displayOrder(b.Txs[i].ID[:]) }))
		emit(rawTx, bodies.encode(func(b *source.Block) []byte { return serialize(b.Txs[i].Msg) }))
	}
	emit(sequence, func() []byte { return append(displayOrder(b.Ref.Hash[:]), byte(l)) })
}

func displayOrder(hash []byte) []byte {
	reversed := slices.Clone(hash)
	slices.Reverse(reversed)
	return reversed
}

func serialize(msg interface {
	SerializeSize() int
	Serialize(io.Writer) error
}) []byte {
	raw := bytes.NewBuffer(make([]byte, 0, msg.SerializeSize()))
	_ = msg.Serialize(raw) // a buffer takes every write
	return raw.Bytes()
}
