package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxEventSize is far above gRPC's default, which a match with the largest transaction would pass.
const maxEventSize = 64 << 20

// sparseSilence is the least SilenceLimit for which a heartbeat every five seconds will do. They are most of what a quiet
// stream costs its gateway.
const sparseSilence = 20 * time.Second

var (
	errSilent = passing{errors.New("the server has gone silent")}
	errEnded  = passing{errors.New("the server ended the stream")}
)

// link is one gRPC stream on a connection of its own, so that giving up a silent stream gives up
// its socket too. It belongs to one goroutine, but for send.
type link struct {
	client  *Client
	name    *naming
	address string
	// ctx ends with the reason why the link has.
	ctx context.Context
	end context.CancelCauseFunc

	conn   *grpc.ClientConn
	stream grpc.ClientStream
	token  string // that opened the stream
	// workers are the reader, and what renews the token.
	workers sync.WaitGroup
	sending sync.Mutex
	// inbox is unbuffered: a caller who does not read holds the server back by flow control.
	inbox chan *pb.NodeEvent

	server   Server
	head     *Cursor // where the stream began, if the server said
	gotEvent bool    // something other than an answer has come
}

func (c *Client) newLink(ctx context.Context, name *naming, address string) *link {
	l := &link{client: c, name: name, address: address, inbox: make(chan *pb.NodeEvent)}
	l.ctx, l.end = context.WithCancelCause(name.attempt(ctx))
	return l
}

// run lends the link to use, and leaves nothing of it running.
func (l *link) run(use func(*link) error) (err error) {
	defer l.workers.Wait()
	defer l.end(nil)
	if l.conn, err = l.client.dial(l.address); err != nil {
		return err
	}
	defer l.conn.Close()
	return use(l)
}

// watchdog ends the link unless it is stopped in time.
func (l *link) watchdog() *time.Timer {
	return time.AfterFunc(l.client.cfg.SilenceLimit, func() { l.end(errSilent) })
}

// fail ends the link with an error of gRPC's, unless that only follows from an earlier cause.
func (l *link) fail(err error) error {
	if errors.Is(err, io.EOF) {
		err = errEnded
	}
	l.end(l.name.classify(classify(err)))
	return context.Cause(l.ctx)
}

// open starts the call, and returns once the server has made it live. Shown is what the caller will see of it.
func (l *link) open(shown Categories, call func(context.Context, pb.NodeEventStreamClient) (grpc.ClientStream, error)) error {
	ctx := l.ctx
	if shown&CategoryHeartbeat == 0 && l.client.cfg.SilenceLimit >= sparseSilence {
		ctx = metadata.AppendToOutgoingContext(ctx, "satcast-heartbeats", "sparse")
	}
	header, err := l.handshake(ctx, call)
	if err != nil {
		return l.fail(err)
	}
	if err := l.client.checkVersion(first(header, "satd-version"), first(header, "satd-events-schema")); err != nil {
		return err
	}
	if head := (&Cursor{}); head.UnmarshalText([]byte(first(header, "satd-head-cursor"))) == nil {
		l.head = head
	}
	l.server = Server{Address: l.address, Version: first(header, "satcast-version"), Network: first(header, "satcast-network")}
	if tell := l.client.cfg.OnConnect; tell != nil {
		tell(l.server)
	}
	l.workers.Go(l.read)
	return nil
}

func (l *link) handshake(ctx context.Context, call func(context.Context, pb.NodeEventStreamClient) (grpc.ClientStream, error)) (header metadata.MD, err error) {
	defer l.watchdog().Stop()
	if l.token, err = l.client.token(l.ctx); err != nil {
		l.end(passing{err})
		return nil, err
	}
	if l.stream, err = call(withToken(ctx, l.token), pb.NewNodeEventStreamClient(l.conn)); err != nil {
		return nil, err
	}
	if header, err = l.stream.Header(); header == nil && err == nil {
		err = l.stream.RecvMsg(&pb.NodeEvent{}) // a refusal has no headers, only a status
	}
	return header, err
}

func first(header metadata.MD, key string) string {
	if values := header.Get(key); len(values) > 0 {
		return values[0]
	}
	return ""
}

// read ends the link only after every event before the failure has been taken.
func (l *link) read() {
	silence := l.watchdog()
	for ; ; silence.Reset(l.client.cfg.SilenceLimit) {
		msg := &pb.NodeEvent{}
		err := l.stream.RecvMsg(msg)
		silence.Stop()
		if err != nil {
			_ = l.fail(l.outlivedToken(err)) // next reports it
			return
		}
		if ack := msg.GetAck(); ack != nil && ack.RequestId == 0 { // only a renewal is refused unasked
			l.warnUnrenewed(ack.Error)
			continue
		}
		select {
		case l.inbox <- msg:
		case <-l.ctx.Done():
			return
		}
	}
}

// next returns the next event, or nil if wake or timeout comes first. Either may be nil.
func (l *link) next(wake <-chan struct{}, timeout <-chan time.Time) (Event, error) {
	select {
	case msg := <-l.inbox:
		event, err := decode(msg)
		if err != nil {
			return nil, fmt.Errorf("%s sent a malformed event: %w", l.address, err)
		}
		if _, isAnswer := event.(*answer); !isAnswer {
			l.gotEvent = true
		}
		return event, nil
	case <-l.ctx.Done():
		return nil, context.Cause(l.ctx)
	case <-wake:
	case <-timeout:
	}
	return nil, nil
}

// send leaves it to next to report a stream that has ended, since only reading gives the cause.
func (l *link) send(control *pb.SubscribeControl) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	defer l.watchdog().Stop()
	if err := l.stream.SendMsg(control); err != nil && !errors.Is(err, io.EOF) {
		return l.fail(err)
	}
	return nil
}
