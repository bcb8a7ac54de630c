package subscription

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/record"
)

// watchdogInterval is how often the hub checks that the log and the shards are still heard.
const watchdogInterval = 250 * time.Millisecond

var (
	errNoLog   = errors.New("the gateway is not getting the log")
	errNoShard = errors.New("no shard is running")
)

// Ready says why new streams should go to another gateway, or returns nil.
func (h *Hub) Ready() error {
	if h.draining.Load() {
		return ErrShutdown
	}
	if err := h.logReached(); err != nil {
		return err
	}
	if h.router.Shards() == 0 {
		return errNoShard
	}
	return h.ring.Head().SyncError()
}

// Await returns once a stream that opens will start at a position or after it, or ctx ends.
func (h *Hub) Await(ctx context.Context, at record.Position) error {
	_, err := h.ring.Await(ctx, func(p ring.Place) bool { return p.Instance == at.Instance && p.Seq >= at.Seq })
	return err
}

func (h *Hub) logReached() error {
	if err := h.cfg.Bus.Ready(); err != nil {
		return fmt.Errorf("%w: %w", errNoLog, err)
	}
	if h.ring.Head().Era == 0 {
		return errNoLog
	}
	return h.silent()
}

func (h *Hub) silent() error {
	if h.tooLong(h.meter.Silence()) {
		return fmt.Errorf("%w: no record for %s", errNoLog, h.cfg.SilenceLimit)
	}
	return nil
}

func (h *Hub) tooLong(silence time.Duration) bool {
	return h.cfg.SilenceLimit > 0 && silence > h.cfg.SilenceLimit
}

// watchdog ends the streams that have stood still for the silence limit. satd's SDKs do not notice
// silence, and would wait here while another gateway could serve them.
func (h *Hub) watchdog(ctx context.Context) {
	ticker := time.NewTicker(watchdogInterval)
	defer ticker.Stop()
	hadShards := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if h.router.Shards() > 0 {
			hadShards = time.Now()
		}
		if err := h.silent(); err != nil {
			h.endStalled(err, func(*Subscription) bool { return true })
		} else if h.tooLong(time.Since(hadShards)) {
			h.endStalled(errNoShard, func(s *Subscription) bool { return s.entries.Load() > 0 })
		}
	}
}

func (h *Hub) endStalled(cause error, stalled func(*Subscription) bool) {
	ended := 0
	for _, s := range h.snapshot(nil) {
		if s.ctx.Err() == nil && stalled(s) {
			s.End(cause)
			ended++
		}
	}
	if ended > 0 {
		h.cfg.Log.Warn("ended streams that were stalled", "streams", ended, "cause", cause)
	}
}

// Drain makes the gateway unready, and serves on for delay while a load balancer notices. Then it
// refuses new streams and ends the open ones, evenly over period, so that their clients do not all
// reconnect at once. It returns when each has given back its quota.
func (h *Hub) Drain(ctx context.Context, delay, period time.Duration) {
	h.draining.Store(true)
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	subs, start := h.stopAdmitting(), time.Now()
	for i, s := range subs {
		select {
		case <-time.After(time.Until(start.Add(period / time.Duration(len(subs)) * time.Duration(i)))):
		case <-s.ctx.Done():
		case <-ctx.Done():
		}
		s.End(ErrShutdown)
	}
	for _, s := range subs {
		<-s.Context().Done()
	}
}

// Closing is closed once the hub admits no more streams.
func (h *Hub) Closing() <-chan struct{} { return h.closing.Done() }

// stopAdmitting returns the last subscriptions that there will be.
func (h *Hub) stopAdmitting() []*Subscription {
	h.close()
	return h.snapshot(nil)
}
