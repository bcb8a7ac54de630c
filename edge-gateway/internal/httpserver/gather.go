package httpserver

import (
	"sync"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
)

// gatherBytes is how much is gathered for one write.
const gatherBytes = 64 << 10

var gatherPool = sync.Pool{New: func() any { return new([]byte) }}

// gatherer joins a stream's events into few writes. It holds a buffer only between flushes.
type gatherer struct {
	to     interface{ write([]byte) error }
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

// sendRun gives write the run's own bytes, which other streams are given too, and which never change.
func (g *gatherer) sendRun(run *event.Run, format event.Format, frame func([]byte, *event.Event) []byte, write func([]byte) error) error {
	framed, _ := run.Framed(format, func(b []byte, e *event.Event) ([]byte, error) { return frame(b, e), nil })
	if err := g.Flush(); err != nil {
		return err
	}
	g.writes.Begin()
	defer g.writes.End()
	return write(framed)
}

func (g *gatherer) Flush() error {
	if g.buf == nil {
		return nil
	}
	g.writes.Begin()
	defer g.writes.End()
	err := g.to.write(*g.buf)
	recycle(g.buf)
	g.buf = nil
	return err
}

func recycle(buf *[]byte) {
	if *buf = (*buf)[:0]; cap(*buf) <= 2*gatherBytes { // one huge event must not stay in the pool
		gatherPool.Put(buf)
	}
}
