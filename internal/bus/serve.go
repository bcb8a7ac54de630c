package bus

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/disk"
)

const (
	// requestBacklog bounds each method's waiting requests, and messageBacklog its unread messages of
	// every kind. Past either they are dropped, and their calls time out.
	requestBacklog = 1024
	messageBacklog = 16 * requestBacklog
	// heldBytes bounds each method's replies that are being fetched. Past it, its workers wait.
	heldBytes = 256 << 20
)

var errReplyGone = errors.New("the rest of the reply was not fetched in time")

// Serve answers the method until ctx ends, working on at most workers requests at once.
//
// It drops a request whose deadline has passed, or whose caller has left, by the time a worker is
// free. Work that has begun is finished, since the next request may need what it caches.
func (m Method[Request, Reply]) Serve(ctx context.Context, c *Conn, workers int, handle func(context.Context, Request) (Reply, error)) error {
	msgs := make(chan *nats.Msg, messageBacklog)
	sub, err := c.nats.ChanSubscribe(m.subject(), msgs)
	if err != nil {
		return err
	}
	defer unsubscribe(sub)

	damageLog := rate.Sometimes{Interval: time.Minute}
	answer := func(data []byte) ([]byte, error) {
		req, err := decode[Request](data)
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
	s := &service{conn: c, queue: make(chan *job, requestBacklog), room: semaphore.NewWeighted(heldBytes), jobs: map[string]*job{}}
	var wg sync.WaitGroup
	defer wg.Wait()
	for range workers {
		wg.Go(func() { drain(ctx, s.queue, func(j *job) { s.work(j, answer) }) })
	}
	drain(ctx, msgs, func(msg *nats.Msg) { s.receive(ctx, msg) })
	return nil
}

// drain calls f with each value until ctx ends.
func drain[T any](ctx context.Context, values <-chan T, f func(T)) {
	for {
		select {
		case <-ctx.Done():
			return
		case v := <-values:
			f(v)
		}
	}
}

// service is the publisher's side of one method.
type service struct {
	conn  *Conn
	queue chan *job
	room  *semaphore.Weighted // for held replies

	mu   sync.Mutex
	jobs map[string]*job // by the caller's inbox
}

// job is a request, from its arrival until its reply has been fetched or given up.
type job struct {
	request  *nats.Msg
	deadline time.Time
	ctx      context.Context
	end      context.CancelFunc
	timeout  *awake.Timer // ends the job of a caller that has died
	reply    []byte       // nil until it is held; guarded by service.mu
}

func (s *service) receive(ctx context.Context, msg *nats.Msg) {
	if s.conn.releases.admit("", msg) != nil {
		s.fail(msg, mixedReleases(Publisher, release, msg.Header.Get(releaseHeader)))
		return
	}
	s.mu.Lock()
	j := s.jobs[msg.Reply]
	s.mu.Unlock()
	switch {
	case msg.Header.Get(partHeader) != "":
		s.sendPart(j, msg)
	case msg.Header.Get(endHeader) == "":
		s.admit(ctx, msg)
	case j != nil:
		j.end()
	}
}

func (s *service) admit(ctx context.Context, msg *nats.Msg) {
	left, err := time.ParseDuration(msg.Header.Get(deadlineHeader))
	if err != nil {
		s.fail(msg, err)
		return
	}
	j := &job{request: msg, deadline: time.Now().Add(left)}
	j.ctx, j.end = context.WithCancel(ctx)
	j.timeout = s.conn.clock.AfterFunc(requestTimeout, j.end)
	s.mu.Lock()
	s.jobs[msg.Reply] = j
	s.mu.Unlock()
	context.AfterFunc(j.ctx, func() {
		j.timeout.Stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.jobs, msg.Reply)
	})
	select {
	case s.queue <- j:
	default:
		j.end()
	}
}

func (s *service) work(j *job, answer func([]byte) ([]byte, error)) {
	if j.ctx.Err() != nil || !time.Now().Before(j.deadline) {
		j.end()
		return
	}
	reply, err := answer(j.request.Data)
	if err != nil {
		s.fail(j.request, err)
		j.end()
		return
	}
	if len(reply) <= firstPartSize {
		defer j.end()
	} else if !s.hold(j, reply) {
		return
	}
	s.respond(j.request, sizeHeader, strconv.Itoa(len(reply)), reply[:min(len(reply), firstPartSize)])
}

// hold keeps a reply until its job ends. It reports false if that happens before there is room.
func (s *service) hold(j *job, reply []byte) bool {
	size := min(int64(len(reply)), heldBytes)
	if s.room.Acquire(j.ctx, size) != nil {
		return false
	}
	context.AfterFunc(j.ctx, func() { s.room.Release(size) })
	j.timeout.Restart()
	s.mu.Lock()
	defer s.mu.Unlock()
	j.reply = reply
	return true
}

func (s *service) sendPart(j *job, msg *nats.Msg) {
	var reply []byte
	if j != nil {
		s.mu.Lock()
		reply = j.reply
		s.mu.Unlock()
	}
	offset := msg.Header.Get(partHeader)
	from, err := strconv.Atoi(offset)
	if err != nil || from < 0 || from >= len(reply) {
		s.fail(msg, errReplyGone)
		return
	}
	j.timeout.Restart()
	to := min(from+partSize, len(reply))
	s.respond(msg, partHeader, offset, reply[from:to])
	if to == len(reply) {
		j.end()
	}
}

func (s *service) fail(to *nats.Msg, failure error) {
	header := errorHeader
	if errors.Is(failure, ErrNotFound) {
		header = notFoundHeader
	} else if errors.Is(failure, disk.ErrDamaged) {
		header = damagedHeader
	}
	s.respond(to, header, "1", []byte(failure.Error()))
}

func (s *service) respond(to *nats.Msg, header, value string, data []byte) {
	msg := newMsg(to.Reply, data)
	msg.Header.Set(header, value)
	if err := to.RespondMsg(msg); err != nil {
		s.conn.log.Debug("reply not sent", "subject", to.Subject, "error", err)
	}
}
