package desk

import (
	"cmp"
	"slices"

	"github.com/btcsuite/btcd/blockchain"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// Rates here are in satoshis for 1,000 virtual bytes, and sizes in virtual bytes.

// fullBlock is the size from which a block is taken to have left transactions behind.
const fullBlock = 950_000

// queue is transactions, the best paying first. Each counts alone, though a child may pay for its parent.
type queue []bid

type bid struct{ rate, size int64 }

func newQueue(txs []*source.Tx) queue {
	const scale = blockchain.WitnessScaleFactor
	q := make(queue, len(txs))
	for i, tx := range txs {
		var fee int64
		for _, in := range tx.Prevouts {
			fee += in.Value
		}
		for _, out := range tx.Msg.TxOut {
			fee -= out.Value
		}
		size := int64(tx.Msg.SerializeSizeStripped()*(scale-1)+tx.Msg.SerializeSize()+scale-1) / scale
		q[i] = bid{fee * 1000 / size, size}
	}
	slices.SortFunc(q, func(a, b bid) int { return cmp.Compare(b.rate, a.rate) })
	return q
}

// rateAt returns the rate that is that deep in the queue, if it goes so far.
func (q queue) rateAt(depth int64) (rate int64, ok bool) {
	for _, b := range q {
		if depth -= b.size; depth <= 0 {
			return b.rate, true
		}
	}
	return 0, false
}

// rateToEnter returns what outbids all that would not fit in that many blocks, or 0 if everything fits.
func (q queue) rateToEnter(blocks uint32) int64 {
	if rate, ok := q.rateAt(int64(blocks) * fullBlock); ok {
		return rate + 1
	}
	return 0
}

// blockSample is what a block says of fees.
type blockSample struct {
	// empty blocks say nothing: a miner may have had no time to fill one.
	empty bool
	// cutoff is 0 if the block had room.
	cutoff int64
}

// sampleBlock ignores a block's cheapest tenth, which has the parents that others paid for, and the miner's own.
func sampleBlock(b *source.Block) blockSample {
	q := newQueue(b.Txs[1:])
	if _, full := q.rateAt(fullBlock); !full {
		return blockSample{empty: len(q) == 0}
	}
	cutoff, _ := q.rateAt(fullBlock * 9 / 10)
	return blockSample{cutoff: cutoff}
}

// rateThatEntered returns what would have been mined within that many blocks, four times out of five.
func rateThatEntered(cutoffs []int64, blocks int) int64 {
	if len(cutoffs) == 0 {
		return 0
	}
	blocks = min(blocks, len(cutoffs))
	var needed []int64
	for i := range len(cutoffs) - blocks + 1 {
		needed = append(needed, slices.Min(cutoffs[i:i+blocks]))
	}
	slices.Sort(needed)
	return needed[(4*len(needed)+4)/5-1]
}
