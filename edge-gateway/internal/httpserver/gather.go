package httpserver

import (
	"sync"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
)

// gatherBytes is how much is gathered for one write.
const gatherBytes = 64 << 10

var gatherPool = sync.Pool{New: func() any { return new([]byte) }}

// gatherer joins a stream's events into few writes. It holds a buffer only between flushes.
type gatherer struct {
	write  func([]byte) error
	writes *stream.Writes
	buf    *[]byte
}

// buffer returns what to append to. Call spill afterwards.
func (g *gatherer) buffer() *[]byte {
	if g.buf == nil {
		g.buf = gatherPool.Get().(*[]byte)
	}
	return g.buf
}

func (g *gatherer) spill() error {
	if len(*g.buf) < gatherBytes {
		return nil
	}
	return g.Flush()
}

func (g *gatherer) Flush() error {
	if g.buf == nil {
		return nil
	}
	g.writes.Begin()
	err := g.write(*g.buf)
	g.writes.End()
	if *g.buf = (*g.buf)[:0]; cap(*g.buf) <= 2*gatherBytes { // one huge event must not stay in the pool
		gatherPool.Put(g.buf)
	}
	g.buf = nil
	return err
}
