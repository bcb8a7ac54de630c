package api

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/satcast/satcast/internal/ledger"
)

// writersPerLedger lets one change be prepared while another is stored. The database takes a ledger's changes
// one at a time, and more would only hold its connections while they wait.
const writersPerLedger = 2

// writers has a line for each ledger that is being changed. --max-calls bounds them.
type writers struct {
	mu    sync.Mutex
	lines map[ledger.Name]*writerLine
}

type writerLine struct {
	turns *semaphore.Weighted
	calls int
}

func newWriters() *writers { return &writers{lines: map[ledger.Name]*writerLine{}} }

func (w *writers) join(name ledger.Name) (_ *semaphore.Weighted, leave func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	line := w.lines[name]
	if line == nil {
		line = &writerLine{turns: semaphore.NewWeighted(writersPerLedger)}
		w.lines[name] = line
	}
	line.calls++
	return line.turns, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if line.calls--; line.calls == 0 {
			delete(w.lines, name)
		}
	}
}

// change runs work in its turn. That may be long, or behind a long one, so only the call's own time bounds it.
func (s ledgersServer) change(ctx context.Context, name ledger.Name, work func(context.Context, *ledger.Store) error) error {
	turns, leave := s.writers.join(name)
	defer leave()
	if err := turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turns.Release(1)
	return s.db.run(ctx, work)
}
