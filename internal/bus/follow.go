package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	retryWait = 100 * time.Millisecond
	// complainEvery spaces out the warnings of a reader that cannot reach the log.
	complainEvery = 10 * time.Second
)

// Start is where a reader begins, or begins again.
type Start struct {
	record.Point
	Network chain.Network
	// These say whether the publisher keeps the silent-payment index, and the address index.
	TweakIndex, AddressIndex bool
	// Standing is the node's conditions at the point.
	Standing *record.Standing
}

// Reader receives the log from one goroutine: each record, or its keys.
type Reader[R any] interface {
	// Begin comes first, and again after each gap or new run: what follows does not continue
	// what came before, not even in its tip. Within a run it never goes back.
	Begin(Start)
	// Append gives the record that follows the last.
	Append(R)
}

// Follow feeds the log to a reader until ctx ends, through outages and publisher restarts.
func (c *Conn) Follow(ctx context.Context, reader Reader[*record.Record], meter *Meter) {
	wholeRecords.follow(ctx, c, reader, meter)
}

// FollowKeys is Follow for the records' keys alone.
func (c *Conn) FollowKeys(ctx context.Context, reader Reader[*record.Keys], meter *Meter) {
	keysOnly.follow(ctx, c, reader, meter)
}

func (e extent[R]) follow(ctx context.Context, c *Conn, reader Reader[R], meter *Meter) {
	state := following[R]{conn: c, extent: e, reader: reader, meter: meter}
	c.persist(ctx, func() error {
		err := state.read(ctx)
		state.gap = state.gap || errors.Is(err, ErrGap)
		return err
	})
}

// persist calls read again whenever it fails, until ctx ends.
func (c *Conn) persist(ctx context.Context, read func() error) {
	complained := time.Now().Add(time.Second - complainEvery) // a start-up race deserves no warning
	for {
		err := read()
		logged := errors.Is(err, errMixedReleases)
		if ctx.Err() == nil && !logged && time.Since(complained) > complainEvery {
			complained = time.Now()
			c.log.Warn("waiting for the log", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryWait):
		}
	}
}

// Head asks the chosen publisher how far it has got. It is less patient than other requests, since a question that
// was lost keeps a whole region waiting.
func (c *Conn) Head(ctx context.Context) (*clusterv1.HeadReply, error) { return c.head(ctx, c.chooser) }

func (c *Conn) head(ctx context.Context, chosen *chooser) (*clusterv1.HeadReply, error) {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	head, err := Head.Call(ctx, c, &clusterv1.HeadRequest{})
	if err == nil {
		err = chosen.admit(record.DecodePosition(head.Position).Instance, head.Tip.GetHeight())
	}
	return head, err
}

// findLog returns the chosen publisher's head, and the stream of that run among js's.
func (c *Conn) findLog(ctx context.Context, js jetstream.JetStream, chosen *chooser) (*clusterv1.HeadReply, jetstream.Stream, error) {
	head, err := c.head(ctx, chosen)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	stream, err := js.Stream(ctx, logStream(record.DecodePosition(head.Position).Instance))
	if err != nil {
		return nil, nil, fmt.Errorf("opening the log: %w", err)
	}
	return head, stream, nil
}

type following[R any] struct {
	conn   *Conn
	extent extent[R]
	reader Reader[R]
	meter  *Meter
	at     record.Position // zero before the first Begin
	height uint32          // of the tip there
	gap    bool
}

func (s *following[R]) read(ctx context.Context) error {
	ctx, cancel := s.conn.untilDisconnect(ctx)
	defer cancel()
	// Behind a relay the head may be ahead of the relay's copy. The reader then waits for it.
	head, _, err := s.conn.findLog(ctx, s.conn.js, s.conn.chooser)
	if err != nil {
		return err
	}
	at, tip, unsynced := record.DecodePosition(head.Position), head.Tip, head.Unsynced
	var none *record.Standing
	standing := none.After(head.Standing...)
	newRun := at.Instance != s.at.Instance
	if s.gap && !newRun && at.Seq <= s.at.Seq {
		// The head moves only after a whole batch. Beginning there would repeat records.
		return ErrGap
	}
	if newRun || s.gap {
		if newRun && continues(head, s.at.Instance, s.height) {
			at.Seq, tip, standing, unsynced = 0, head.FirstTip, none, record.Starting
		}
		ref, err := record.DecodeBlockRef(tip)
		if err != nil {
			return err
		}
		s.gap = false
		s.reach(at, ref.Height)
		s.meter.Begin(at, head.Name)
		s.reader.Begin(Start{record.Point{Position: at, Tip: ref, Unsynced: unsynced}, chain.Network(head.Network), head.TweakIndex, head.AddressIndex != nil, standing})
	}
	return s.extent.read(ctx, s.conn, s.at, func(r R) bool {
		summary := s.extent.summary(r)
		s.reach(summary.End.Position, summary.End.Tip.Height)
		s.meter.Record(summary)
		s.reader.Append(r)
		return true
	})
}

func (s *following[R]) reach(at record.Position, height uint32) {
	s.at, s.height = at, height
	s.conn.chooser.read(at.Instance, height)
}

// continues reports whether a run begins where a reader of another stopped. It then starts with what changed while the
// publisher was down, which open streams want. The start of any other run would take them back in time.
func continues(head *clusterv1.HeadReply, run record.Instance, height uint32) bool {
	return run != 0 && record.Instance(head.PreviousInstanceId) == run && head.FirstTip.GetHeight() >= height
}
