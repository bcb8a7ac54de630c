package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/schedule"
)

const (
	// callTimeout covers reading the request, the work, and the client's reading of the reply.
	callTimeout = 2 * time.Minute

	// What a call borrows beside its rule's WorkBytes: so much for itself, for each byte of its request once
	// that is decoded, and for each byte of its reply once that is encoded. An empty item of a list takes two
	// bytes, and up to 32 in a slice that is growing.
	callBytes, bytesPerRequestByte, bytesPerReplyByte = 16 << 10, 16, 6
	// A request whose items are counted takes less for each byte, and this much for each item that it could hold
	// until that is stored. An item of under 24 bytes is refused once it is decoded.
	bytesPerCountedByte, bytesPerItem, bytesPerItemSent = 5, 1_200, 24
	// timePerByte estimates decoding and encoding.
	timePerByte = 20 * time.Nanosecond
)

var (
	errTimeout  = status.Errorf(codes.DeadlineExceeded, "the call has taken %s", callTimeout)
	errTooLarge = errors.New("the request is too large")
)

// Call is an admitted call, with its share of the gateway. Its transport calls Expect, reads the request, calls
// Invoke within Do, sends the reply, and calls Close. Only Context is safe beside the others.
type Call struct {
	api     *API
	method  *Method
	caller  tenant.Caller
	address string
	began   time.Time
	ctx     context.Context
	end     context.CancelCauseFunc
	undo    []func() // for Close, the last first
	// unbound lifts a stream's callTimeout.
	unbound func() bool

	place    *limit.Place
	client   *schedule.Client
	turn     schedule.Turn
	memory   *limit.Account
	borrowed int64
}

// Admit checks a token, and takes a share for its owner. local names the connection, and address the
// caller. One without a good token gets nothing but the error.
func (a *API) Admit(ctx context.Context, m *Method, token string, local net.Addr, address string) (*Call, error) {
	c := &Call{api: a, method: m, address: address, began: time.Now()}
	var err error
	c.caller, err = a.cfg.Tenants.Authorize(ctx, token, m.Needs)
	if err != nil {
		a.log.Log(slog.LevelDebug, "call refused", Code(err).String(), func() []any {
			return []any{"method", m.Name, "address", address, "cause", err}
		})
	}
	if errors.Is(err, tenant.ErrUnauthenticated) {
		a.seats.revoke(local)
	} else if err == nil {
		err = c.takeShare(ctx, c.caller.Owner(), local)
	}
	if err != nil {
		c.Close(err)
		return nil, err
	}
	return c, nil
}

func (c *Call) takeShare(ctx context.Context, owner limit.Owner, local net.Addr) error {
	a := c.api
	if err := a.join(); err != nil {
		return err
	}
	c.undo = append(c.undo, a.leave)
	if err := a.cfg.Engine.Following(); err != nil && !c.method.Stored {
		return err
	}
	if err := a.seats.take(local, owner); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	var stopTimer context.CancelFunc
	if c.end = end; c.method.Streams() {
		c.unbound = time.AfterFunc(callTimeout, func() { end(errTimeout) }).Stop
		stopTimer = func() { c.unbound() }
	} else {
		ctx, stopTimer = context.WithTimeoutCause(ctx, callTimeout, errTimeout)
	}
	unhook := context.AfterFunc(a.stopping, func() { end(stream.ErrShutdown) })
	c.client, c.memory = a.cfg.Scheduler.Join(owner), a.cfg.Engine.Memory().Open(owner)
	c.ctx = c.client.Context(context.WithValue(ctx, callKey{}, c))
	var err error
	c.place, err = a.places.Take(owner, end)
	c.undo = append(c.undo, func() { unhook(); stopTimer(); end(nil) }, c.client.Close, c.memory.Close, c.place.Release)
	return err
}

type callKey struct{}

// callOf returns the call whose method was given ctx.
func callOf(ctx context.Context) *Call { return ctx.Value(callKey{}).(*Call) }

// callerOf returns who made it.
func callerOf(ctx context.Context) tenant.Caller { return callOf(ctx).caller }

// Context ends when the call must: it has lost its place, run out of time, or outlived the gateway.
func (c *Call) Context() context.Context { return c.ctx }

// Expect comes before the request is read, with its size. It waits for all the memory that the call will need,
// in one piece, so that calls cannot each hold a part and wait for the rest.
func (c *Call) Expect(size int64) error {
	if size > c.method.RequestBytes {
		return c.tooLarge()
	}
	decoded := bytesPerRequestByte * size
	if items := int64(c.method.MaxItems); items > 0 {
		decoded = bytesPerCountedByte*size + bytesPerItem*min(items, size/bytesPerItemSent)
	}
	return c.borrow(callBytes + decoded + c.method.WorkBytes)
}

// borrow is also for a method that learns its need from the request.
func (c *Call) borrow(bytes int64) error {
	if err := c.memory.Wait(c.ctx, bytes); err != nil {
		return err
	}
	c.borrowed += bytes
	return nil
}

// CheckItems comes before a request is decoded. It calls count only if the method caps its items.
func (c *Call) CheckItems(count func() int) error {
	if most := c.method.MaxItems; most > 0 {
		if items := count(); items > most {
			return invalid("there are %d items, and a request may have at most %d", items, most)
		}
	}
	return nil
}

func (c *Call) tooLarge() error {
	return fmt.Errorf("%w: the limit is %d bytes", errTooLarge, c.method.RequestBytes)
}

// Do runs the work in its place in the scheduler's line, and with a processor for decoding a request of that size.
func (c *Call) Do(size int, work func()) {
	done := make(chan struct{})
	c.client.Go(func() {
		defer close(done)
		defer c.client.EndJob()
		defer c.turn.End()
		c.turn.Spend(c.ctx, time.Duration(size)*timePerByte)
		work()
	})
	<-done
}

// Invoke runs the method on the request that decode gives. The rest of Do has the memory and the processor to
// encode the reply, and must not block.
func (c *Call) Invoke(decode func(request proto.Message) error) (proto.Message, error) {
	result, err := c.method.handler(c.method.impl, c.ctx, func(request any) error {
		defer c.turn.End()
		return decode(request.(proto.Message))
	}, nil)
	if err != nil {
		if c.ctx.Err() != nil {
			err = context.Cause(c.ctx)
		}
		return nil, err
	}
	reply := result.(proto.Message)
	size := int64(proto.Size(reply))
	if more := callBytes + bytesPerReplyByte*size - c.borrowed; more <= 0 {
		c.memory.Return(-more)
	} else if err := c.memory.Borrow(more); err != nil {
		return nil, err
	}
	c.turn.Spend(c.ctx, time.Duration(size)*timePerByte)
	return reply, nil
}

// Close gives up the share, and counts the call's outcome.
func (c *Call) Close(outcome error) {
	for i := len(c.undo) - 1; i >= 0; i-- {
		c.undo[i]()
	}
	code := Status(outcome).Code()
	c.api.metrics.count(c.method, code, time.Since(c.began))
	if c.caller.Tenant != "" && (code == codes.PermissionDenied || code == codes.ResourceExhausted) {
		c.api.cfg.Tenants.CountRefusal(c.caller.Tenant)
	}
}
