package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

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
}

var (
	// Announcements carries shards' leases to every gateway.
	Announcements = Topic[*clusterv1.Announcement]{regionRoot + "shards", Shard}
	// RollCall asks every shard to announce itself now.
	RollCall = Topic[*emptypb.Empty]{regionRoot + "rollcall", Gateway}
)

// Registrations carries gateways' keys to one shard.
func Registrations(shardID string) Topic[*clusterv1.Registration] {
	return Topic[*clusterv1.Registration]{regionRoot + "shard." + shardID, Gateway}
}

// Reports carries shards' hits to one gateway.
func Reports(gatewayID string) Topic[*clusterv1.Report] {
	return Topic[*clusterv1.Report]{regionRoot + "gateway." + gatewayID, Shard}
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
	l := &Listener[M]{conn: c, sender: t.sender, msgs: make(chan *nats.Msg, topicBacklog)}
	var err error
	l.sub, err = c.nats.ChanSubscribe(t.subject, l.msgs)
	return l, err
}

// Run calls handle for each message, in order, until ctx ends. Then it unsubscribes.
func (l *Listener[M]) Run(ctx context.Context, handle func(M)) {
	defer unsubscribe(l.sub)
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-l.msgs:
			if l.conn.releases.admit(l.sender, msg) != nil {
				continue
			}
			m, err := decode[M](msg.Data)
			if err != nil {
				l.conn.log.Warn("unreadable message on the bus", "subject", msg.Subject, "error", err)
				continue
			}
			handle(m)
		}
	}
}
