package api

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/satcast/satcast/internal/ledger"
)

// turnsPerLine lets one call be prepared while the database works on another.
const turnsPerLine = 2

// lines makes the calls about one ledger take turns, so that they cannot hold all of the store's connections. A line
// is no longer than the calls that have been admitted.
type lines struct {
	mu     sync.Mutex
	byName map[ledger.Name]*line
}

type line struct {
	turns *semaphore.Weighted
	calls int
}

func newLines() *lines { return &lines{byName: map[ledger.Name]*line{}} }

// do runs work in its turn, unless ctx ends first.
func (ls *lines) do(ctx context.Context, name ledger.Name, work func() error) error {
	l := ls.join(name)
	defer ls.leave(name, l)
	if err := l.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.turns.Release(1)
	return work()
}

func (ls *lines) join(name ledger.Name) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byName[name] == nil {
		ls.byName[name] = &line{turns: semaphore.NewWeighted(turnsPerLine)}
	}
	ls.byName[name].calls++
	return ls.byName[name]
}

func (ls *lines) leave(name ledger.Name, l *line) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.calls--; l.calls == 0 {
		delete(ls.byName, name)
	}
}
