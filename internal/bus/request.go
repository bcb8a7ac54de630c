package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/disk"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

var (
	// ErrNoHistory is wrapped by the error of every call that gets no reply.
	ErrNoHistory = errors.New("history is unavailable")
	// ErrNotFound is the publisher's answer about a block that it does not have.
	ErrNotFound = errors.New("the publisher does not have the block")
)

const (
	requestTimeout = 15 * time.Second
	// requestBacklog bounds each method's waiting requests. Past it they are dropped and time out.
	requestBacklog = 1024
	// replyBacklog bounds a reply's unread chunks. Past it they are dropped and the call fails. Each call
	// allocates that queue, and the library's own length would make it half a megabyte.
	replyBacklog = 1024

	errorHeader    = "Satcast-Error"
	notFoundHeader = "Satcast-Not-Found"
	damagedHeader  = "Satcast-Damaged"
)

// Method is a question that the publisher answers. Replies may be of any size.
type Method[Request, Reply proto.Message] struct{ name string }

// The publisher's methods.
var (
	Head     = Method[*clusterv1.HeadRequest, *clusterv1.HeadReply]{"head"}
	Hashes   = Method[*clusterv1.HashesRequest, *clusterv1.HashesReply]{"hashes"}
	Branch   = Method[*clusterv1.BranchRequest, *clusterv1.BranchReply]{"branch"}
	Block    = Method[*clusterv1.BlockRequest, *clusterv1.BlockReply]{"block"}
	TxBlocks = Method[*clusterv1.TxBlocksRequest, *clusterv1.TxBlocksReply]{"txblocks"}
	Journal  = Method[*clusterv1.JournalRequest, *clusterv1.JournalReply]{"journal"}
	Tweaks   = Method[*clusterv1.TweaksRequest, *clusterv1.TweaksReply]{"tweaks"}
	Unspent  = Method[*clusterv1.UnspentRequest, *clusterv1.UnspentReply]{"unspent"}
	Mempool  = Method[*clusterv1.MempoolRequest, *clusterv1.MempoolReply]{"mempool"}
)

// The most that one request may ask about.
const (
	MaxHashes    = 20_000
	MaxTxids     = 1_000
	MaxOutpoints = 10_000
)

func (m Method[_, _]) String() string { return m.name }

func (m Method[_, _]) subject() string { return subjectRoot + "history." + m.name }

// Call asks the publisher once.
func (m Method[Request, Reply]) Call(ctx context.Context, c *Conn, req Request) (Reply, error) {
	data, err := c.request(ctx, m.subject(), req)
	if err != nil {
		var none Reply
		return none, fmt.Errorf("%w: asking the publisher for %s: %w", ErrNoHistory, m.name, err)
	}
	return decode[Reply](data)
}

func (c *Conn) request(ctx context.Context, subject string, req proto.Message) ([]byte, error) {
	ctx, cancel := c.untilDisconnect(ctx)
	defer cancel()
	ctx, cancelTimeout := context.WithTimeout(ctx, requestTimeout)
	defer cancelTimeout()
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
	question := newMsg(subject, data)
	question.Reply = inbox.Subject
	if err := c.nats.PublishMsg(question); err != nil {
		return nil, err
	}
	return join(0, func() (chunk, error) {
		msg, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return chunk{}, cmp.Or(context.Cause(ctx), err)
		}
		if err := c.releases.admit(Publisher, msg); err != nil {
			return chunk{}, err
		}
		switch {
		case msg.Header.Get(notFoundHeader) != "":
			return chunk{}, ErrNotFound
		case msg.Header.Get(damagedHeader) != "":
			return chunk{}, disk.ErrDamaged
		case msg.Header.Get(errorHeader) != "":
			return chunk{}, errors.New(string(msg.Data))
		}
		return parseChunk(msg.Data)
	})
}

// Serve answers the method until ctx ends, working on at most workers requests at once.
func (m Method[Request, Reply]) Serve(ctx context.Context, c *Conn, workers int, handle func(context.Context, Request) (Reply, error)) error {
	requests := make(chan *nats.Msg, requestBacklog)
	sub, err := c.nats.ChanSubscribe(m.subject(), requests)
	if err != nil {
		return err
	}
	defer unsubscribe(sub)

	damageLog := rate.Sometimes{Interval: time.Minute}
	answer := func(msg *nats.Msg) ([]byte, error) {
		if c.releases.admit("", msg) != nil {
			return nil, mixedReleases(Publisher, release, msg.Header.Get(releaseHeader))
		}
		req, err := decode[Request](msg.Data)
		if err != nil {
			return nil, err
		}
		reply, err := handle(ctx, req)
		if damage, ok := errors.AsType[*disk.Damage](err); ok {
			damageLog.Do(func() { c.log.Error("cannot answer", "method", m.name, "error", damage) })
		}
		if err != nil {
			return nil, err
		}
		return proto.Marshal(reply)
	}
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case msg := <-requests:
					data, err := answer(msg)
					if err := respond(msg, data, err); err != nil {
						c.log.Debug("reply not sent", "method", m.name, "error", err)
					}
				}
			}
		})
	}
	wg.Wait()
	return nil
}

func respond(req *nats.Msg, data []byte, failure error) error {
	if failure != nil {
		header := errorHeader
		if errors.Is(failure, ErrNotFound) {
			header = notFoundHeader
		} else if errors.Is(failure, disk.ErrDamaged) {
			header = damagedHeader
		}
		reply := newMsg(req.Reply, []byte(failure.Error()))
		reply.Header.Set(header, "1")
		return req.RespondMsg(reply)
	}
	for part := range split(0, data) {
		if err := req.RespondMsg(newMsg(req.Reply, part)); err != nil {
			return err
		}
	}
	return nil
}

func decode[M proto.Message](data []byte) (M, error) {
	var m M
	m = m.ProtoReflect().New().Interface().(M)
	return m, proto.Unmarshal(data, m)
}

// unsubscribe can fail only on a closed connection, which has no subscriptions left.
func unsubscribe(sub *nats.Subscription) { _ = sub.Unsubscribe() }
