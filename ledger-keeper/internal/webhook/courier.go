package webhook

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/satcast/satcast/internal/ledger"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	batchEvents  = 500
	longestRetry = time.Hour
)

// courier moves one hook on.
type courier struct {
	*Deliverer
	epoch, id ledger.ID
	// news signals that the feed with this topic may have grown.
	topic    ledger.Topic
	news     <-chan struct{}
	stopNews func()
}

// pause is what a courier waits for, beside a change to its hook. The zero value is nothing else.
type pause struct {
	news  <-chan struct{}
	timer <-chan time.Time
}

func atOnce() pause { return pause{timer: time.After(0)} }

func (c *courier) run(ctx context.Context) {
	changed, unsubscribe := c.store.Subscribe(ledger.HookTopic(c.id))
	defer unsubscribe()
	c.stopNews = func() {}
	defer func() { c.stopNews() }()
	defer c.metrics.forget(c)
	for stalls := uint32(0); ctx.Err() == nil; {
		p, err := c.step(ctx)
		switch {
		case err == nil:
			stalls = 0
		case errors.Is(err, ledger.ErrHookChanged):
			p = atOnce()
		case errors.Is(err, ledger.ErrNoHook):
			p = pause{} // it is deleted or the epoch is over, so ctx is about to end
		default: // a database that cannot be written would otherwise have one batch sent every second
			stalls++
			p = pause{timer: c.heldUp(ctx, err, stalls)}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-p.news:
		case <-p.timer:
		}
	}
}

func (c *courier) step(ctx context.Context) (pause, error) {
	h, err := ask(ctx, c.Deliverer, func(ctx context.Context) (ledger.Hook, error) { return c.store.LeadersHook(ctx, c.epoch, c.id) })
	if err != nil {
		return pause{}, err
	}
	c.metrics.note(c, h)
	switch {
	case h.Stopped != "":
		return pause{}, nil
	case h.Topic() != c.topic: // it must subscribe before it reads
		c.stopNews()
		c.topic = h.Topic()
		c.news, c.stopNews = c.store.Subscribe(c.topic)
		return atOnce(), nil
	case h.Seq < h.Newest && time.Now().Before(h.RetryAt):
		return pause{timer: time.After(time.Until(h.RetryAt))}, nil
	case h.Seq < h.Newest:
		return atOnce(), c.attempt(ctx, h)
	case h.LedgerDeleted:
		return atOnce(), c.stop(ctx, h, ledger.HookLedgerDeleted, "the ledger was deleted")
	}
	return pause{news: c.news}, nil
}

// attempt sends the hook's batch, which it first chooses and stores if there is none.
func (c *courier) attempt(ctx context.Context, h ledger.Hook) error {
	slots := c.firstAttempts
	if h.Failures > 0 {
		slots = c.retries
	}
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	count := uint64(batchEvents)
	if h.Batch.ID != 0 {
		count = h.Batch.End - h.Seq
	}
	events, err := ask(ctx, c.Deliverer, func(ctx context.Context) ([]*satcastv1.LedgerPayment, error) {
		return c.store.HookEvents(ctx, c.epoch, h, int(count))
	})
	if err != nil {
		return err
	} else if len(events) == 0 {
		return c.stop(ctx, h, ledger.HookExpired, fmt.Sprintf("event %d was not delivered, and is no longer kept", h.Seq+1))
	}
	end := h.Seq + uint64(len(events))
	events = slices.DeleteFunc(events, func(e *satcastv1.LedgerPayment) bool {
		return len(h.Statuses) > 0 && e.GetCreditSat() == 0 && !slices.Contains(h.Statuses, e.Status)
	})
	if len(events) == 0 {
		h.Progress = ledger.Progress{Seq: end}
		return c.save(ctx, &h)
	}
	if h.Batch.ID == 0 {
		h.Batch = ledger.NewBatch(end)
		if err := c.save(ctx, &h); err != nil {
			return err
		}
	}
	return c.conclude(ctx, h, c.post(ctx, h, events))
}

// conclude stores how an attempt went.
func (c *courier) conclude(ctx context.Context, h ledger.Hook, a answer) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case a.failure == "":
		c.metrics.delivered.Inc()
		if h.Failures > 0 {
			c.log.Info("a webhook works again", "tenant", h.Tenant, "webhook", h.Name)
		}
		h.Progress = ledger.Progress{Seq: h.Batch.End}
		return c.save(ctx, &h)
	}
	c.metrics.failed.Inc()
	if h.Failures++; a.status == http.StatusGone {
		return c.stop(ctx, h, ledger.HookDisabled, a.failure)
	} else if h.Failures == 1 {
		c.log.Warn("a webhook is failing", "tenant", h.Tenant, "webhook", h.Name, "error", a.failure)
	}
	h.LastError, h.RetryAt = a.failure, time.Now().Add(max(backoff(c.firstRetry, h.Failures), a.retryAfter))
	return c.save(ctx, &h)
}

// backoff doubles with each failure, and adds up to half at random. It follows from the stored count, so a new leader goes on with it.
func backoff(first time.Duration, failures uint32) time.Duration {
	least := min(first<<min(failures-1, 30), longestRetry*2/3)
	return least + rand.N(least/2)
}

func (c *courier) stop(ctx context.Context, h ledger.Hook, state ledger.HookState, cause string) error {
	h.Stopped, h.LastError, h.RetryAt = state, cause, time.Time{}
	err := c.save(ctx, &h)
	if err == nil {
		c.log.Warn("a webhook has stopped", "tenant", h.Tenant, "webhook", h.Name, "error", cause)
	}
	return err
}

func (c *courier) save(ctx context.Context, h *ledger.Hook) (err error) {
	*h, err = ask(ctx, c.Deliverer, func(ctx context.Context) (ledger.Hook, error) { return c.store.SaveProgress(ctx, c.epoch, *h) })
	return err
}
