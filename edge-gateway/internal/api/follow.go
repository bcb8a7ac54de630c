package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

const (
	// parkedBytes is for a waiting call's goroutines and buffers. Its connection has a seat besides.
	parkedBytes = 32 << 10
	// sendTimeout is how long a stream's client may take over one message.
	sendTimeout = 90 * time.Second
)

var errNotReading = errors.New("the client is not reading")

// park is for a method that will wait for long. The call gives up its place under --max-calls and what it has
// borrowed, and keeps a little memory instead. From then on it ends with its token, and when the gateway drains.
func (c *Call) park() error {
	if err := c.memory.Keep(parkedBytes); err != nil {
		return err
	}
	unmonitor, err := c.api.cfg.Tenants.Monitor(c.caller, c.end)
	if err != nil {
		return err
	}
	c.undo = append(c.undo, unmonitor, c.api.enrolParked(c))
	c.place.Release()
	c.memory.Return(c.borrowed)
	c.borrowed = 0
	return nil
}

// Follow is Invoke for a method that streams, and needs no Do. encode is called with a processor and must not
// block. send may, but must give up once the call's Context has ended.
func (c *Call) Follow(decode func(request proto.Message) error, encode func(proto.Message) ([]byte, error), send func([]byte) error) error {
	err := c.method.follow(c.method.impl, outlet{call: c, decode: decode, encode: encode, send: send})
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return err
}

// outlet is the stream that a method is given, on either transport.
type outlet struct {
	grpc.ServerStream // nil: methods set no headers
	call              *Call
	decode            func(proto.Message) error
	encode            func(proto.Message) ([]byte, error)
	send              func([]byte) error
}

func (o outlet) Context() context.Context { return o.call.ctx }

func (o outlet) RecvMsg(request any) error { return o.decode(request.(proto.Message)) }

// SendMsg takes the place of the call's time limit with one for each message.
func (o outlet) SendMsg(m any) (err error) {
	c, reply := o.call, m.(proto.Message)
	c.unbound()
	size := proto.Size(reply)
	need := bytesPerReplyByte * int64(size)
	if err := c.memory.Borrow(need); err != nil {
		return err
	}
	var encoded []byte
	c.Do(size, func() { encoded, err = o.encode(reply) })
	if err != nil {
		return err
	}
	defer time.AfterFunc(sendTimeout, func() { c.end(errNotReading) }).Stop()
	if err := o.send(encoded); err != nil {
		return err
	}
	// The transport may hold the message until it has taken the next.
	unsent := min(need, int64(len(encoded)))
	c.memory.Return(c.borrowed + need - unsent)
	c.borrowed = unsent
	return nil
}
