package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/record"
)

// ErrGap means that the log no longer holds the record that comes next.
var ErrGap = errors.New("the log no longer holds the next record")

const (
	// silenceLimit is three heartbeats. A longer silence may be a lost consumer or a new run.
	silenceLimit = 3 * time.Second
	// A reader asks for this much at a time, and again when half of the chunks are handled. With a bound on bytes
	// alone, the library would make room for a million.
	readChunks, readBytes = 8192, 4 << 20
	// consumerLease is how long the server keeps a reader that has gone.
	consumerLease = 10 * time.Second
)

// extent is how much of each record a reader takes, and what it makes of that.
type extent[R any] struct {
	last    chunkFlags
	decode  func(pieces ...[]byte) (R, error)
	summary func(R) record.Summary
}

var (
	wholeRecords = extent[*record.Record]{endsRecord, record.Decode, (*record.Record).Summary}
	keysOnly     = extent[*record.Keys]{endsKeys, record.DecodeKeys, func(k *record.Keys) record.Summary { return k.Summary }}
)

// ReadLog calls handle with each record after a position, in order and with none missing, until
// it returns false. It fails with ErrGap rather than skip one, and when the log falls silent.
func (c *Conn) ReadLog(ctx context.Context, after record.Position, handle func(*record.Record) bool) error {
	return wholeRecords.read(ctx, c, after, handle)
}

// ReadKeys is ReadLog for the records' keys alone. The rest of a block is not even sent.
func (c *Conn) ReadKeys(ctx context.Context, after record.Position, handle func(*record.Keys) bool) error {
	return keysOnly.read(ctx, c, after, handle)
}

func (e extent[R]) read(ctx context.Context, c *Conn, after record.Position, handle func(R) bool) error {
	ctx, cancel := c.untilDisconnect(ctx)
	defer cancel()
	for {
		reached, err := e.readOnce(ctx, c, after, handle)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("reading the log: %w", context.Cause(ctx))
		case !errors.Is(err, ErrGap) || reached == after:
			return err
		}
		// Nothing is acknowledged or sent twice, so a record may have been lost on the way. It is
		// gone from the log only if a new consumer does not begin with it.
		after = reached
	}
}

// readOnce reads through one consumer, and returns the end of the last record that it handled.
func (e extent[R]) readOnce(ctx context.Context, c *Conn, at record.Position, handle func(R) bool) (record.Position, error) {
	msgs, err := c.consume(ctx, at, e.last == endsKeys)
	if err != nil {
		return at, fmt.Errorf("opening the log: %w", err)
	}
	defer msgs.Stop()
	defer context.AfterFunc(ctx, msgs.Stop)()

	for {
		pieces, err := join(at.Seq, e.last, func() (chunk, error) { return c.nextChunk(msgs, at.Seq) })
		if errors.Is(err, errBrokenChunks) {
			return at, ErrGap
		}
		if err != nil {
			return at, fmt.Errorf("reading the log: %w", err)
		}
		r, err := e.decode(pieces...)
		if err != nil {
			return at, errors.Join(ErrGap, err)
		}
		summary := e.summary(r)
		if summary.End.Instance != at.Instance || summary.Start != at.Seq {
			return at, ErrGap
		}
		if at = summary.End.Position; !handle(r) {
			return at, nil
		}
	}
}

// nextChunk skips the chunks of records that start before start.
func (c *Conn) nextChunk(msgs jetstream.MessagesContext, start record.Seq) (chunk, error) {
	for {
		msg, err := c.next(msgs)
		if err != nil {
			return chunk{}, err
		}
		if part, err := parseChunk(msg.Data()); err != nil || part.start >= start {
			return part, err
		}
	}
}

// next returns a consumer's next message, and fails after silenceLimit without one.
func (c *Conn) next(msgs jetstream.MessagesContext) (jetstream.Msg, error) {
	for began := c.clock.Now(); ; {
		msg, err := msgs.Next(jetstream.NextMaxWait(awake.TickInterval))
		if !errors.Is(err, nats.ErrTimeout) || c.clock.Since(began) >= silenceLimit {
			return msg, err
		}
	}
}

func (c *Conn) consume(ctx context.Context, after record.Position, onlyKeys bool) (jetstream.MessagesContext, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, logStream(after.Instance))
	if err != nil {
		return nil, err
	}
	offset, err := seek(ctx, stream, after.Seq)
	if err != nil {
		return nil, err
	}
	start := fromOffset(offset)
	if onlyKeys {
		start.FilterSubject, _ = logSubjects(after.Instance)
	}
	return pull(ctx, stream, start, jetstream.PullMaxMessagesWithBytesLimit(readChunks, readBytes))
}

func fromOffset(offset uint64) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: offset}
}

// pull reads a stream from where start says. Nothing is acknowledged, and nothing is sent twice.
func pull(ctx context.Context, stream jetstream.Stream, start jetstream.ConsumerConfig, ahead jetstream.PullMessagesOpt) (jetstream.MessagesContext, error) {
	start.AckPolicy, start.MemoryStorage, start.InactiveThreshold = jetstream.AckNonePolicy, true, consumerLease
	consumer, err := stream.CreateConsumer(ctx, start)
	if err != nil {
		return nil, err
	}
	return consumer.Messages(ahead)
}

// seek returns the stream's number for the first chunk that starts at or after start.
func seek(ctx context.Context, stream jetstream.Stream, start record.Seq) (uint64, error) {
	state := stream.CachedInfo().State
	low, high := max(state.FirstSeq, 1), state.LastSeq+1
	// Most readers start at the end, so that is tried first.
	for probe := state.LastSeq; low < high; probe = low + (high-low)/2 {
		msg, err := stream.GetMsg(ctx, probe)
		if errors.Is(err, jetstream.ErrMsgNotFound) { // aged out during the search
			low = probe + 1
			continue
		}
		if err != nil {
			return 0, err
		}
		c, err := parseChunk(msg.Data)
		if err != nil {
			return 0, err
		}
		if c.start < start {
			low = probe + 1
		} else {
			high = probe
		}
	}
	return low, nil
}
