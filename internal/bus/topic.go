package bus

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/wake"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// RenewInterval is how often a shard announces itself, and a gateway is heard on each link.
	RenewInterval = 500 * time.Millisecond
	// ShardLease is how long a silent shard keeps its partitions.
	ShardLease = 3 * time.Second
	// LinkLease is how long a shard keeps a silent gateway's keys.
	LinkLease = 15 * time.Second

	// topicBacklog bounds a listener's waiting messages. Past it they are dropped, like any that
	// the bus loses.
	topicBacklog = 4096
)

// Topic carries one kind of message between roles. It may drop any of them, and drops all
// those of another release.
type Topic[M proto.Message] struct {
	subject string
	sender  Role
	backlog int
}

var (
	// Announcements carries shards' leases to every gateway.
	Announcements = Topic[*clusterv1.Announcement]{regionRoot + "shards", Shard, topicBacklog}
	// RollCall asks every shard to announce itself now.
	RollCall = Topic[*emptypb.Empty]{regionRoot + "rollcall", Gateway, topicBacklog}
)

// Registrations carries gateways' keys to one shard.
func Registrations(shardID string) Topic[*clusterv1.Registration] {
	return Topic[*clusterv1.Registration]{regionRoot + "shard." + shardID, Gateway, topicBacklog}
}

// Reports carries shards' hits to one gateway.
func Reports(gatewayID string) Topic[*clusterv1.Report] {
	return Topic[*clusterv1.Report]{regionRoot + "gateway." + gatewayID, Shard, topicBacklog}
}

// Send publishes a message. A failure is one more way to lose it, which the link recovers from.
func (t Topic[M]) Send(c *Conn, m M) {
	data, err := proto.Marshal(m)
	if err == nil {
		err = c.nats.PublishMsg(newMsg(t.subject, data))
	}
	if err != nil {
		c.log.Debug("message not sent", "subject", t.subject, "error", err)
	}
}

// Listener receives a topic's messages.
type Listener[M proto.Message] struct {
	conn   *Conn
	sender Role
	sub    *nats.Subscription
	msgs   chan *nats.Msg
}

// Listen subscribes to the topic. Messages wait until Run is called.
func (t Topic[M]) Listen(c *Conn) (*Listener[M], error) {
	l := &Listener[M]{conn: c, sender: t.sender, msgs: make(chan *nats.Msg, t.backlog)}
	var err error
	l.sub, err = c.nats.ChanSubscribe(t.subject, l.msgs)
	return l, err
}

// Run calls handle for each message, in order, until ctx ends. Then it unsubscribes.
func (l *Listener[M]) Run(ctx context.Context, handle func(M)) {
	defer unsubscribe(l.sub)
	drain(ctx, l.msgs, func(msg *nats.Msg) {
		if m, ok := l.open(msg); ok {
			handle(m)
		}
	})
}

// RunLeases is Run for a listener that judges senders by their silence. Several times a second it
// sends itself an echo, which queues with the topic's messages all the way from the server. When one
// comes back, all that had arrived before has been handled, and it calls expire.
//
// The time that both are given passes only while echoes come back. So it leaves out a pause of this
// process or of the server, a broken connection, and a wait behind other data.
func (l *Listener[M]) RunLeases(ctx context.Context, handle func(M, awake.Time), expire func(awake.Time)) {
	defer unsubscribe(l.sub)
	echoes, err := l.conn.nats.ChanSubscribe(regionRoot+"echo."+rand.Text(), l.msgs)
	if err != nil {
		return // the connection is closed
	}
	defer unsubscribe(echoes)
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() {
		// One that cannot be sent holds the clock back, as it should.
		wake.Every(ctx, awake.TickInterval, func() { _ = l.conn.nats.Publish(echoes.Subject, nil) })
	})
	var clock awake.Clock
	drain(ctx, l.msgs, func(msg *nats.Msg) {
		if msg.Sub == echoes {
			clock.Tick()
			expire(clock.Now())
		} else if m, ok := l.open(msg); ok {
			handle(m, clock.Now())
		}
	})
}

func (l *Listener[M]) open(msg *nats.Msg) (m M, ok bool) {
	if l.conn.releases.admit(l.sender, msg) != nil {
		return m, false
	}
	m, err := decode[M](msg.Data)
	if err != nil {
		l.conn.log.Warn("unreadable message on the bus", "subject", msg.Subject, "error", err)
	}
	return m, err == nil
}
