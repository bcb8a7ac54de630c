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
	// switchBackfill is the same for another publisher's log, which they join at its head.
	switchBackfill = 5 * time.Second
	// mirrorAhead is small enough that history's replies behind it still cross a slow link in time.
	mirrorAhead = 2 << 20
)

var errChunkLost = errors.New("a part of the log was lost on the way")

// mirror copies the log from the publisher in use into the relay's own store.
//
// JetStream's own mirrors back off for up to minutes after an outage, and fall silent when their
// origin is replaced. This one retries as every reader does, and follows each new run. It copies
// over a gap, since readers check for themselves that each record follows the last.
type mirror struct {
	*Upstream
	copied func(bytes int)

	run       record.Instance
	publisher string
	height    uint32        // of the last chunk
	past      time.Duration // how much of the run's past the copy starts with
	log       *LogWriter    // nil until the copy is made, and after it has failed
	next      uint64        // the hub's number for the next chunk; 0 before the first
}

// copy works through one consumer on the hub, until something fails.
func (m *mirror) copy(ctx context.Context) error {
	from := m.link()
	link, cancel := from.conn.untilDisconnect(ctx)
	defer cancel()
	if from != m.link() { // and so the change did not end link
		return errDisconnected
	}
	msgs, err := m.open(link, from)
	if err != nil {
		return err
	}
	defer msgs.Stop()
	defer context.AfterFunc(link, msgs.Stop)()

	for first := true; ; first = false {
		msg, err := from.conn.next(msgs)
		if err != nil {
			return fmt.Errorf("reading the hub's log: %w", errors.Join(context.Cause(link), err))
		}
		if err := m.store(ctx, msg, first); err != nil {
			return err
		}
	}
}

func (m *mirror) open(ctx context.Context, from *uplink) (jetstream.MessagesContext, error) {
	if err := from.ready(); err != nil {
		return nil, err
	}
	head, stream, err := from.conn.findLog(ctx, from.hub, m.chooser)
	if err != nil {
		return nil, err
	}
	if run := record.DecodePosition(head.Position).Instance; run != m.run || m.log == nil {
		if m.past = backfill; m.run != 0 && run != m.run && !continues(head, m.run, m.height) {
			m.past = switchBackfill
		}
		if run != m.run {
			m.height = head.Tip.GetHeight()
			m.chooser.read(run, m.height)
		}
		m.run, m.publisher, m.next = run, head.Name, 0
		if m.log, err = m.server.CreateLog(ctx, m.region, run); err != nil {
			return nil, err
		}
		m.meter.Begin(record.Position{Instance: run}, m.publisher)
		m.region.log.Info("copying the log", "instance", uint64(run))
		m.cut()
	}
	start := fromOffset(max(m.next, 1))
	if state := stream.CachedInfo().State; m.next == 0 && state.LastTime.Sub(state.FirstTime) > m.past {
		start = jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: new(state.LastTime.Add(-m.past))}
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	return pull(ctx, stream, start, jetstream.PullMaxBytes(mirrorAhead))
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
		m.meter.Begin(record.Position{Instance: m.run, Seq: c.start}, m.publisher)
	}
	if err = m.log.put(ctx, msg.Data(), c.flags); err == nil && meta.NumPending == 0 {
		err = m.log.await(ctx)
	}
	if err != nil {
		m.log = nil
		return fmt.Errorf("writing the copy of the log: %w", err)
	}
	m.next, m.height = meta.Sequence.Stream+1, c.height
	m.chooser.read(m.run, m.height)
	m.meter.reach(c.start, meta.Timestamp)
	m.copied(len(msg.Data()))
	return nil
}
