package stream

import (
	"errors"
	"iter"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/limit"
)

// maxEnded is how many ended streams a gateway remembers. A further one takes the oldest one's place.
const maxEnded = 10_000

// endings holds the streams that have ended lately.
type endings struct {
	mu      sync.Mutex
	streams []*Info
}

func (e *endings) add(info *Info) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.streams = append(e.streams, info); len(e.streams) > maxEnded {
		e.streams[0], e.streams = nil, e.streams[1:]
	}
}

// Ended yields the streams that have ended lately, each as it stood then.
func (e *Engine) Ended() iter.Seq[Info] {
	return func(yield func(Info) bool) {
		e.endings.mu.Lock()
		streams := slices.Clone(e.endings.streams)
		e.endings.mu.Unlock()
		for _, info := range streams {
			if !yield(*info) {
				return
			}
		}
	}
}

// noteEnd comes before the transport hears of the end, and so sees what the stream was waiting for.
func (s *Stream) noteEnd(cause error) {
	e, info := s.engine, s.inspect()
	if info.Waiting == ForOpening && !errors.Is(cause, ErrOperator) {
		if streamReason(cause) != clientReason {
			e.cfg.Tenants.CountRefusal(info.Tenant)
		}
		e.logRefusal(info, cause)
		return
	}
	info.Ended, info.Reason, info.Cause = time.Now(), streamReason(cause), describe(cause)
	if info.Reason == clientReason && (s.writes.stalled.Load() || errors.Is(cause, os.ErrDeadlineExceeded)) {
		info.Cause = "the client had stopped reading"
	}
	e.endings.add(&info)
	e.log.Log(slog.LevelInfo, "stream ended", info.Reason, func() []any {
		return append(info.logAttrs(),
			"reason", info.Reason, "cause", info.Cause, "age", info.Ended.Sub(info.Opened).Round(time.Millisecond),
			"watches", info.Watches, "sent", info.Sent, "lagged", info.Lagged, "refusals", info.Refusals)
	})
}

// describe words why a stream was refused or ended. It repeats only errors that are known to quote nothing of
// the client's: a transport's may hold a frame, and a look-up's a txid.
func describe(cause error) string {
	for _, plain := range []error{tenant.ErrUnauthenticated, tenant.ErrPermissionDenied, limit.ErrFull} {
		if errors.Is(cause, plain) {
			return cause.Error()
		}
	}
	for _, r := range streamReasons {
		if errors.Is(cause, r.cause) {
			return r.cause.Error()
		}
	}
	return "the client left, or sent something unreadable"
}
