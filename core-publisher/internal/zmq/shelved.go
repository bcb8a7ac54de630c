package zmq

import (
	"sync"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// blockReader returns a block with its transactions, or nil if they cannot be read.
type blockReader func(*source.Block) *source.Block

// readBlock is a blockReader for the feed's goroutine.
func (p *Publisher) readBlock(b *source.Block) *source.Block {
	if b.Shelf == nil {
		return b
	}
	if p.running.Err() != nil {
		return nil
	}
	whole, err := b.Bare(p.running)
	if err != nil {
		p.log.Warn("ZMQ skips the transactions of a block", "cause", err)
	}
	return whole
}

// lazyBlock reads a shelved block only if a message is encoded. So a job that is dropped, which
// happens under the source's writer lock, reads nothing.
type lazyBlock func() *source.Block

func lazily(b *source.Block, read blockReader) lazyBlock {
	return sync.OnceValue(func() *source.Block { return read(b) })
}

// encode returns a message's body for an emitter.
func (l lazyBlock) encode(body func(*source.Block) []byte) func() []byte {
	return func() []byte {
		if b := l(); b != nil {
			return body(b)
		}
		return nil
	}
}
