package api

import (
	"context"
	"net"
	"sync"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/limit"
)

// seatBytes is for a connection and its TLS.
const seatBytes = 48 << 10

// seats keeps the connections that have made a call out of their listener's lobby, between calls too. Each
// takes an open file and some memory from its first caller's share, as a stream does. One that loses its
// seat is back in the lobby.
type seats struct {
	files  *limit.Places
	memory *limit.Budget

	closing context.Context
	end     context.CancelFunc
	keepers sync.WaitGroup // one for each seat

	mu sync.Mutex // is taken before the locks of files and memory
	// taken has what ends each seat, by the channel that closes with its connection.
	taken map[<-chan struct{}]context.CancelCauseFunc
}

func newSeats(files *limit.Places, memory *limit.Budget) *seats {
	s := &seats{files: files, memory: memory, taken: map[<-chan struct{}]context.CancelCauseFunc{}}
	s.closing, s.end = context.WithCancel(context.Background())
	return s
}

// take seats the connection with this local address, unless it has a seat.
func (s *seats) take(local net.Addr, owner limit.Owner) error {
	closed := limit.Closed(local)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return stream.ErrShutdown
	}
	if s.taken[closed] != nil {
		return nil
	}
	held, end := context.WithCancelCause(s.closing)
	memory := s.memory.Open(owner)
	var file *limit.Place
	err := memory.Keep(seatBytes)
	if err == nil {
		file, err = s.files.Take(owner, end)
	}
	if err != nil {
		end(err)
		memory.Close()
		return err
	}
	s.taken[closed] = end
	unclaim := limit.Claim(local)
	s.keepers.Go(func() {
		select {
		case <-closed:
		case <-held.Done():
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.taken, closed)
		end(nil)
		unclaim()
		file.Release()
		memory.Close()
	})
	return nil
}

// revoke is for a connection whose token is no longer good.
func (s *seats) revoke(local net.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if end := s.taken[limit.Closed(local)]; end != nil {
		end(nil)
	}
}

func (s *seats) close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.keepers.Wait()
}
