package chainview

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/bus"
)

// A view has at most this many block reads, and as many searches for transactions and other
// questions, before the publisher at once. The rest wait their turn here.
const maxInFlight = 4

// ask is for small questions, which never wait behind a read.
func ask[Request, Reply proto.Message](ctx context.Context, v *View, m bus.Method[Request, Reply], req Request) (reply Reply, err error) {
	if err := v.questions.Acquire(ctx, 1); err != nil {
		return reply, err
	}
	defer v.questions.Release(1)
	return m.Call(ctx, v.cfg.Bus, req)
}

// read is for those whose answers are large or slow.
func read[Request, Reply proto.Message](
	ctx context.Context, v *View, height uint32, m bus.Method[Request, Reply], req Request,
) (reply Reply, err error) {
	if err := v.reads.take(ctx, height); err != nil {
		return reply, err
	}
	defer v.reads.release()
	return m.Call(ctx, v.cfg.Bus, req)
}
