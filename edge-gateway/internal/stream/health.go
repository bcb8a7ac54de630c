package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

// watchdogInterval is how often the engine checks that the log and the shards are still heard.
const watchdogInterval = 250 * time.Millisecond

var (
	errNoLog   = errors.New("the gateway is not getting the log")
	errNoShard = errors.New("no shard is running")
)

// Ready says why new streams should go to another gateway, or returns nil.
func (e *Engine) Ready() error {
	if e.draining.Load() {
		return ErrShutdown
	}
	if err := e.logReached(); err != nil {
		return err
	}
	if e.router.Shards() == 0 {
		return errNoShard
	}
	return e.ring.Head().SyncError()
}

// Shards returns how many are live.
func (e *Engine) Shards() int { return e.router.Shards() }

// Await returns once a stream that opens will start at a position or after it, or ctx ends.
func (e *Engine) Await(ctx context.Context, at record.Position) error {
	_, err := e.view.Await(ctx, func(p record.Place) bool { return p.Instance == at.Instance && p.Seq >= at.Seq })
	return err
}

func (e *Engine) logReached() error {
	if err := e.cfg.Bus.Ready(); err != nil {
		return fmt.Errorf("%w: %w", errNoLog, err)
	}
	if e.ring.Head().Era == 0 {
		return errNoLog
	}
	return e.silent()
}

func (e *Engine) silent() error {
	if e.tooLong(e.meter.Silence()) {
		return fmt.Errorf("%w: no record for %s", errNoLog, e.cfg.SilenceLimit)
	}
	return nil
}

func (e *Engine) tooLong(silence time.Duration) bool {
	return e.cfg.SilenceLimit > 0 && silence > e.cfg.SilenceLimit
}

// watchdog ends the streams that have stood still for the silence limit. satd's SDKs do not notice
// silence, and would wait here while another gateway could serve them.
func (e *Engine) watchdog(ctx context.Context) {
	clock := e.cfg.Bus.Clock()
	hadShards := clock.Now()
	wake.Every(ctx, watchdogInterval, func() {
		for _, s := range e.streams.list(nil) {
			s.slack.Settle()
			s.chargeStalls()
		}
		if e.router.Shards() > 0 {
			hadShards = clock.Now()
		}
		if err := e.silent(); err != nil {
			e.endStalled(err, func(*Stream) bool { return true })
		} else if e.tooLong(clock.Since(hadShards)) {
			e.endStalled(errNoShard, func(s *Stream) bool { return s.entries.Load() > 0 })
		}
	})
}

func (e *Engine) endStalled(cause error, stalled func(*Stream) bool) {
	ended := 0
	for _, s := range e.streams.list(nil) {
		if !s.life.ended() && stalled(s) {
			s.End(cause)
			ended++
		}
	}
	if ended > 0 {
		e.cfg.Log.Warn("ended streams that were stalled", "streams", ended, "cause", cause)
	}
}

// Drain makes the gateway unready, and serves on for delay while a load balancer notices. Then it
// refuses new streams and ends the open ones, evenly over period, so that their clients do not all
// reconnect at once. It returns when each has given back its quota.
func (e *Engine) Drain(ctx context.Context, delay, period time.Duration) {
	e.draining.Store(true)
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	streams, start := e.streams.seal(), time.Now()
	for i, s := range streams {
		select {
		case <-time.After(time.Until(start.Add(period / time.Duration(len(streams)) * time.Duration(i)))):
		case <-s.life.ctx.Done():
		case <-ctx.Done():
		}
		s.End(ErrShutdown)
	}
	for _, s := range streams {
		<-s.Context().Done()
	}
}

// Closing is closed once the engine admits no more streams.
func (e *Engine) Closing() <-chan struct{} { return e.streams.closing.Done() }
