package grpcserver

import (
	"sync/atomic"

	"google.golang.org/grpc/mem"
)

// unsent shows whether gRPC still holds any of a stream's messages, which it does even after the stream
// has ended, until the client reads them. It is an empty buffer at the end of each write, and counts
// gRPC's references to it. gRPC drops those without a word when the connection closes.
type unsent struct {
	mem.SliceBuffer
	refs atomic.Int64
	none chan struct{} // closed at the last Free
}

// newUnsent returns one with a reference for the caller, to be freed after the last message.
func newUnsent() *unsent {
	u := &unsent{none: make(chan struct{})}
	u.Ref()
	return u
}

func (u *unsent) Ref() { u.refs.Add(1) }

func (u *unsent) Free() {
	if u.refs.Add(-1) == 0 {
		close(u.none)
	}
}

// await frees the caller's reference, and returns once gRPC has freed its own or the connection is closed.
func (u *unsent) await(closed <-chan struct{}) {
	u.Free()
	select {
	case <-u.none:
	case <-closed:
	}
}
