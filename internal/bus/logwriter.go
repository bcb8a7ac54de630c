package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/satcast/satcast/internal/record"
)

const (
	// writeWindow bounds the chunks that await JetStream's acknowledgement.
	writeWindow = 64
	// writeTimeout is for each acknowledgement. A store that cannot write sends none, and no error.
	writeTimeout = 10 * time.Second
)

// Each run has its own stream, so no reader can splice one run's records onto another's.
func logStream(run record.Instance) string { return fmt.Sprintf("SATCAST_V1_%016x", uint64(run)) }

// logSubject is regional, or a relay's stream would also store what the publisher writes to its own.
func logSubject(run record.Instance) string {
	return fmt.Sprintf("%slog.%016x", regionRoot, uint64(run))
}

// LogWriter appends to one run's log.
type LogWriter struct {
	conn    *Conn
	subject string
	pending []jetstream.PubAckFuture
	store   *storeHealth
	since   time.Time // when it first had all its acknowledgements
}

// CreateLog deletes the logs of earlier runs and starts an empty one.
func (s *Server) CreateLog(ctx context.Context, c *Conn, run record.Instance) (*LogWriter, error) {
	names := c.js.StreamNames(ctx)
	var old []string
	for name := range names.Name() {
		old = append(old, name)
	}
	if err := names.Err(); err != nil {
		return nil, fmt.Errorf("listing logs: %w", err)
	}
	for _, name := range old {
		if err := c.js.DeleteStream(ctx, name); err != nil {
			return nil, fmt.Errorf("deleting an old log: %w", err)
		}
	}
	_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:        logStream(run),
		Subjects:    []string{logSubject(run)},
		MaxBytes:    s.cfg.LogBytes,
		Discard:     jetstream.DiscardOld,
		Storage:     jetstream.FileStorage,
		PersistMode: jetstream.AsyncPersistMode, // the log is not read again after a crash
	})
	if err != nil {
		return nil, fmt.Errorf("creating the log: %w", errors.Join(err, s.StoreReady()))
	}
	return &LogWriter{conn: c, subject: logSubject(run), store: &s.store}, nil
}

// Append returns once the records are in the log. After an error the log may have a hole, and
// the run is over.
func (w *LogWriter) Append(ctx context.Context, records []*record.Record) error {
	for _, r := range records {
		data, err := r.Marshal()
		if err != nil {
			return err
		}
		for part := range split(r.Start(), r.End.Tip.Height, data) {
			if err := w.put(ctx, part); err != nil {
				return err
			}
		}
	}
	return w.await(ctx)
}

// put writes one chunk. A failure may be reported only by a later put, or by await.
func (w *LogWriter) put(ctx context.Context, chunk []byte) error {
	ack, err := w.conn.js.PublishAsync(w.subject, chunk, jetstream.WithRetryAttempts(0))
	if err != nil {
		return err
	}
	if w.pending = append(w.pending, ack); len(w.pending) < writeWindow {
		return nil
	}
	return w.await(ctx)
}

func (w *LogWriter) await(ctx context.Context) error {
	for _, ack := range w.pending {
		if err := w.awaitOne(ctx, ack); err != nil {
			return err
		}
	}
	w.pending, w.since = nil, cmp.Or(w.since, time.Now())
	w.store.acknowledged(w.since)
	return nil
}

func (w *LogWriter) awaitOne(ctx context.Context, ack jetstream.PubAckFuture) error {
	wait, cancel := w.conn.clock.WithTimeout(ctx, writeTimeout)
	defer cancel()
	select {
	case <-ack.Ok():
		return nil
	case err := <-ack.Err():
		return err
	case <-wait.Done():
		return cmp.Or(ctx.Err(), errors.New("the log's store does not answer"))
	}
}
