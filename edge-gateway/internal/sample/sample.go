// Package sample bounds the lines that clients can make a gateway log.
package sample

import (
	"context"
	"log/slog"
	"sync"

	"golang.org/x/time/rate"
)

// Each kind of line may come in a burst, and then so often in a second.
const (
	Burst     = 100
	perSecond = 10
)

// Logger limits each kind of line by itself, so that a flood of one does not hide another. It is safe for concurrent use.
type Logger struct {
	log *slog.Logger

	mu    sync.Mutex
	kinds map[[2]string]*kind
}

type kind struct {
	limiter *rate.Limiter
	skipped uint64
}

// New returns one that writes to log.
func New(log *slog.Logger) *Logger { return &Logger{log: log, kinds: map[[2]string]*kind{}} }

// Log writes a line, unless there have been too many with its message and reason, which must come from fixed lists.
// The next that is written says how many were skipped. attrs is called only for a line that is written.
func (l *Logger) Log(level slog.Level, message, reason string, attrs func() []any) {
	ctx := context.Background()
	if !l.log.Enabled(ctx, level) {
		return
	}
	switch skipped, ok := l.admit([2]string{message, reason}); {
	case ok && skipped > 0:
		l.log.Log(ctx, level, message, append(attrs(), "skipped", skipped)...)
	case ok:
		l.log.Log(ctx, level, message, attrs()...)
	}
}

func (l *Logger) admit(key [2]string) (skipped uint64, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k := l.kinds[key]
	if k == nil {
		k = &kind{limiter: rate.NewLimiter(perSecond, Burst)}
		l.kinds[key] = k
	}
	if !k.limiter.Allow() {
		k.skipped++
		return 0, false
	}
	skipped, k.skipped = k.skipped, 0
	return skipped, true
}
