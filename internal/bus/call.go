package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/disk"
)

// replyBacklog is room for all of a call's unread parts. Each call allocates that queue, and the
// library's own length would make it half a megabyte.
const replyBacklog = 2 * maxParts

// Call asks the publisher once. It fails when the reply, or its next part, takes requestTimeout.
func (m Method[Request, Reply]) Call(ctx context.Context, c *Conn, req Request) (Reply, error) {
	reply, err := m.ask(ctx, c, req)
	if err != nil {
		err = fmt.Errorf("%w: asking the publisher for %s: %w", ErrNoHistory, m.name, err)
	}
	return reply, err
}

func (m Method[Request, Reply]) ask(ctx context.Context, c *Conn, req Request) (none Reply, _ error) {
	data, err := c.request(ctx, m.subject(), req)
	if err != nil {
		return none, err
	}
	return decode[Reply](data)
}

// call is the caller's side of one request.
type call struct {
	conn    *Conn
	subject string
	inbox   *nats.Subscription
	timeout *awake.Timer
}

func (c *Conn) request(ctx context.Context, subject string, req proto.Message) ([]byte, error) {
	ctx, stop := c.untilDisconnect(ctx)
	defer stop()
	if err := c.connected(); err != nil {
		return nil, err
	}
	data, err := proto.Marshal(req)
	if err != nil {
		return nil, err
	}
	inbox, err := c.nats.SubscribeSync(c.nats.NewInbox())
	if err != nil {
		return nil, err
	}
	defer unsubscribe(inbox)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	call := call{c, subject, inbox, c.clock.AfterFunc(requestTimeout, func() { cancel(context.DeadlineExceeded) })}
	defer call.timeout.Stop()

	reply, err := call.ask(ctx, data)
	if err != nil {
		_ = call.send(endHeader, "1", nil) // without it, the publisher lets go after a timeout
	}
	return reply, err
}

func (c *call) ask(ctx context.Context, request []byte) ([]byte, error) {
	left := requestTimeout
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	if err := c.send(deadlineHeader, left.String(), request); err != nil {
		return nil, err
	}
	first, err := c.receive(ctx)
	if err != nil {
		return nil, err
	}
	switch size, err := strconv.ParseUint(first.Header.Get(sizeHeader), 10, 31); {
	case err != nil || int(size) < len(first.Data):
		return nil, errBrokenChunks
	case int(size) == len(first.Data):
		return first.Data, nil
	default:
		return c.fetch(ctx, append(make([]byte, 0, size), first.Data...), int(size))
	}
}

// fetch asks for the rest of a reply, as fast as the connection's pace allows.
func (c *call) fetch(ctx context.Context, reply []byte, size int) (_ []byte, err error) {
	pace := &c.conn.pace
	var flights []flight
	defer func() { pace.abandon(len(flights)) }()
	for next := len(reply); len(reply) < size; {
		for ; next < size; next += partSize {
			f, ok := pace.try()
			if !ok && len(flights) > 0 {
				break
			} else if !ok {
				if f, err = pace.start(ctx); err != nil {
					return nil, err
				}
			}
			flights = append(flights, f)
			if err := c.send(partHeader, strconv.Itoa(next), nil); err != nil {
				return nil, err
			}
		}
		part, err := c.receive(ctx)
		if err != nil {
			return nil, err
		}
		if part.Header.Get(partHeader) != strconv.Itoa(len(reply)) || len(part.Data) != min(partSize, size-len(reply)) {
			return nil, errBrokenChunks
		}
		pace.land(flights[0])
		flights, reply = flights[1:], append(reply, part.Data...)
	}
	return reply, nil
}

func (c *call) send(header, value string, data []byte) error {
	msg := newMsg(c.subject, data)
	msg.Reply = c.inbox.Subject
	msg.Header.Set(header, value)
	return c.conn.nats.PublishMsg(msg)
}

func (c *call) receive(ctx context.Context) (*nats.Msg, error) {
	msg, err := c.inbox.NextMsgWithContext(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if err := c.conn.releases.admit(Publisher, msg); err != nil {
		return nil, err
	}
	switch {
	case msg.Header.Get(notFoundHeader) != "":
		return nil, ErrNotFound
	case msg.Header.Get(damagedHeader) != "":
		return nil, disk.ErrDamaged
	case msg.Header.Get(errorHeader) != "":
		return nil, errors.New(string(msg.Data))
	}
	c.timeout.Restart()
	return msg, nil
}
