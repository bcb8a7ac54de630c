package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/satcast/satcast/internal/record"
)

const (
	// backfill is how much of the past a new copy starts with, so that the region's readers can go
	// on from where they were when their relay restarted.
	backfill = 5 * time.Minute
	// mirrorAhead is small enough that history's replies behind it still cross a slow link in time.
	mirrorAhead = 2 << 20
)

var errChunkLost = errors.New("a part of the log was lost on the way")

// Mirror copies the log from the server's upstream into its own store until ctx ends. It calls
// copied with the size of each chunk.
//
// JetStream's own mirrors back off for up to minutes after an outage, and fall silent when their
// origin is replaced. This one retries as every reader does, and follows each new run. It copies
// over a gap, since readers check for themselves that each record follows the last.
func (s *Server) Mirror(ctx context.Context, c *Conn, meter *Meter, copied func(bytes int)) error {
	hub, err := jetstream.NewWithDomain(c.nats, hubDomain)
	if err != nil {
		return err
	}
	m := mirror{server: s, conn: c, hub: hub, meter: meter, copied: copied}
	c.persist(ctx, func() error { return m.copy(ctx) })
	return nil
}

type mirror struct {
	server *Server
	conn   *Conn
	hub    jetstream.JetStream
	meter  *Meter
	copied func(bytes int)

	run  record.Instance
	log  *LogWriter // nil until the copy is made, and after it has failed
	next uint64     // the hub's number for the next chunk; 0 before the first
}

// copy works through one consumer on the hub, until something fails.
func (m *mirror) copy(ctx context.Context) error {
	link, cancel := m.conn.untilDisconnect(ctx)
	defer cancel()
	msgs, err := m.open(link)
	if err != nil {
		return err
	}
	defer msgs.Stop()
	defer context.AfterFunc(link, msgs.Stop)()

	for first := true; ; first = false {
		msg, err := m.conn.next(msgs)
		if err != nil {
			return fmt.Errorf("reading the hub's log: %w", errors.Join(context.Cause(link), err))
		}
		if err := m.store(ctx, msg, first); err != nil {
			return err
		}
	}
}

func (m *mirror) open(ctx context.Context) (jetstream.MessagesContext, error) {
	if err := m.server.UpstreamReady(); err != nil {
		return nil, err
	}
	head, stream, err := m.conn.findLog(ctx, m.hub)
	if err != nil {
		return nil, err
	}
	if run := record.DecodePosition(head.Position).Instance; run != m.run || m.log == nil {
		m.run, m.next = run, 0
		if m.log, err = m.server.CreateLog(ctx, m.conn, run); err != nil {
			return nil, err
		}
		m.meter.Begin(record.Position{Instance: run})
		m.conn.log.Info("copying the log", "instance", uint64(run))
	}
	start := fromOffset(max(m.next, 1))
	if state := stream.CachedInfo().State; m.next == 0 && state.LastTime.Sub(state.FirstTime) > backfill {
		start = jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: new(state.LastTime.Add(-backfill))}
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	return pull(ctx, stream, start, mirrorAhead)
}

// store writes a chunk to the copy. A chunk is gone from the hub only if a new consumer does not
// begin with it.
func (m *mirror) store(ctx context.Context, msg jetstream.Msg, first bool) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	c, err := parseChunk(msg.Data())
	if err != nil {
		return err
	}
	if meta.Sequence.Stream != m.next && m.next != 0 {
		if !first {
			return errChunkLost
		}
		m.meter.Begin(record.Position{Instance: m.run, Seq: c.start})
	}
	if err = m.log.put(ctx, msg.Data()); err == nil && meta.NumPending == 0 {
		err = m.log.await(ctx)
	}
	if err != nil {
		m.log = nil
		return fmt.Errorf("writing the copy of the log: %w", err)
	}
	m.next = meta.Sequence.Stream + 1
	m.meter.reach(c.start, meta.Timestamp)
	m.copied(len(msg.Data()))
	return nil
}
