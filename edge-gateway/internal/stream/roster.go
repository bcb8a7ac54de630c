package stream

import (
	"context"
	"sync"

	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

// roster lists a gateway's streams, and wakes those that have work.
type roster struct {
	changed chan struct{}   // holds at most one signal
	closing context.Context // ends when no more streams may join
	close   context.CancelFunc

	mu      sync.Mutex
	streams []*Stream
}

func newRoster() *roster {
	r := &roster{changed: make(chan struct{}, 1)}
	r.closing, r.close = context.WithCancel(context.Background())
	return r
}

// poke says that any stream may have work.
func (r *roster) poke() { wake.Up(r.changed) }

// anyPoke is news in every round, beside the categories of the records that have come.
const anyPoke = 1 << 32

// dispatch looks at the streams after each poke, until ctx ends. Pokes that come meanwhile share the
// next round, so a busy gateway sends larger batches instead of falling behind.
//
// Most streams have no part in most records, and are not in the processor's cache. So only one word of those is read.
func (r *roster) dispatch(ctx context.Context, log *ring.Ring) {
	var streams []*Stream
	var seen record.Offset
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
		}
		head := log.Head()
		news := anyPoke | uint64(head.Since(seen.Seq))
		streams = r.list(streams)
		for _, s := range streams {
			if s.heeds.Load()&news != 0 || head.Era != seen.Era {
				s.wake()
			}
		}
		clear(streams)
		seen = head.Offset()
	}
}

// list returns the streams, in buf if they fit.
func (r *roster) list(buf []*Stream) []*Stream {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(buf[:0], r.streams...)
}

// seal lets no more streams join, and returns the last that there will be.
func (r *roster) seal() []*Stream {
	r.close()
	return r.list(nil)
}

func (r *roster) join(s *Stream) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Err() != nil {
		return ErrShutdown
	}
	s.slot, r.streams = len(r.streams), append(r.streams, s)
	return nil
}

func (r *roster) leave(s *Stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.streams) - 1
	r.streams[s.slot], r.streams[last].slot = r.streams[last], s.slot
	r.streams[last], r.streams = nil, r.streams[:last]
}
