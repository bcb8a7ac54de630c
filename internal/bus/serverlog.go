package bus

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/disk"
)

const serverLogBurst = 10

// serverLog passes the server's messages on. The server reports a failed start, a failed
// handshake or a failed write to its store only by logging it.
type serverLog struct {
	log   *slog.Logger
	fatal chan error // holds the first; later ones are logged
	// Messages beyond this pace are logged as debug. A role with the wrong token tries four times a second.
	pace    *rate.Limiter
	store   *storeHealth
	refusal *refusal // nil but on a relay's link to a hub
}

func newServerLog(log *slog.Logger, store *storeHealth) *serverLog {
	return &serverLog{log: log, store: store, fatal: make(chan error, 1), pace: rate.NewLimiter(rate.Every(complainEvery), serverLogBurst)}
}

func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}

func (l *serverLog) Errorf(format string, v ...any) {
	detail := fmt.Sprintf(format, v...)
	if cause := l.handshake(format, v); cause != "" {
		detail = fmt.Sprintf("%s (%s)", cause, detail)
	}
	l.pass(slog.LevelError, detail)
}

func (l *serverLog) Debugf(format string, v ...any) { l.handshake(format, v) }

// handshake returns the mismatch behind a message about a failed handshake, and notes it if it is with the hub.
func (l *serverLog) handshake(format string, v []any) (cause string) {
	if !strings.Contains(format, "handshake error") {
		return ""
	}
	for _, arg := range v {
		if err, ok := arg.(error); ok {
			if l.refusal != nil && v[0] == "leafnode" {
				l.refusal.note(explain(err))
			}
			return mismatch(err)
		}
	}
	return ""
}

func (l *serverLog) Warnf(format string, v ...any) { l.pass(slog.LevelWarn, fmt.Sprintf(format, v...)) }

func (l *serverLog) pass(level slog.Level, detail string) {
	if disk.IsFull(detail) || strings.Contains(strings.ToLower(detail), "critical write error") {
		l.store.fail(detail)
		return
	}
	if !l.pace.Allow() {
		level = slog.LevelDebug
	}
	l.log.Log(context.Background(), level, "bus server", "detail", detail)
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Tracef(string, ...any)  {}
