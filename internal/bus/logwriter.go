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

// logSubjects returns that of the chunks with keys, which are all that a shard asks for, and that of the rest. They
// are regional, or a relay's stream would also store what the publisher writes to its own.
func logSubjects(run record.Instance) (keys, rest string) {
	root := fmt.Sprintf("%slog.%016x.", regionRoot, uint64(run))
	return root + "keys", root + "rest"
}

// LogWriter appends to one run's log.
type LogWriter struct {
	conn       *Conn
	keys, rest string // subjects
	splitter   splitter
	pending    []jetstream.PubAckFuture
	store      *storeHealth
	since      time.Time // when it first had all its acknowledgements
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
	keys, rest := logSubjects(run)
	_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:        logStream(run),
		Subjects:    []string{keys, rest},
		MaxBytes:    s.cfg.LogBytes,
		Discard:     jetstream.DiscardOld,
		Storage:     jetstream.FileStorage,
		PersistMode: jetstream.AsyncPersistMode, // the log is not read again after a crash
	})
	if err != nil {
		return nil, fmt.Errorf("creating the log: %w", errors.Join(err, s.StoreReady()))
	}
	return &LogWriter{conn: c, keys: keys, rest: rest, store: &s.store}, nil
}

// Append returns once the records are in the log. After an error the log may have a hole, and
// the run is over.
func (w *LogWriter) Append(ctx context.Context, records []*record.Record) error {
	w.splitter.put = func(chunk []byte, flags chunkFlags) error { return w.put(ctx, chunk, flags) }
	for _, r := range records {
		if err := w.splitter.split(r); err != nil {
			return err
		}
	}
	return w.await(ctx)
}

// put writes one chunk. A failure may be reported only by a later put, or by await.
func (w *LogWriter) put(ctx context.Context, chunk []byte, flags chunkFlags) error {
	subject := w.rest
	if flags&hasKeys != 0 {
		subject = w.keys
	}
	// The library copies the chunk before it returns, and reads it again only for a retry.
	ack, err := w.conn.js.PublishAsync(subject, chunk, jetstream.WithRetryAttempts(0))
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
