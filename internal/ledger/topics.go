package ledger

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/satcast/satcast/internal/wake"
)

const relistenPause = 500 * time.Millisecond

// Topic is something that can be waited for, in every process that shares the database.
type Topic string

// WorkTopic says that the keeper has a new ledger, add or wallet to see to.
const WorkTopic Topic = "work"

// FeedTopic says that a ledger has new events, or has been deleted.
func FeedTopic(id ID) Topic { return Topic(fmt.Sprint("ledger ", id)) }

// TenantTopic says that one of a tenant's ledgers has new events.
func TenantTopic(tenant string) Topic {
	return Topic(fmt.Sprintf("tenant %.12x", sha256.Sum256([]byte(tenant))))
}

// hub wakes this process's subscribers.
type hub struct {
	mu      sync.Mutex
	waiting map[Topic]map[chan struct{}]bool
}

// Subscribe returns a channel that holds a signal once the topic may have changed. Subscribe first, then read,
// and then wait. It needs Run.
func (s *Store) Subscribe(topic Topic) (changed <-chan struct{}, stop func()) {
	h, signal := &s.hub, make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == nil {
		h.waiting = map[Topic]map[chan struct{}]bool{}
	}
	if h.waiting[topic] == nil {
		h.waiting[topic] = map[chan struct{}]bool{}
	}
	h.waiting[topic][signal] = true
	return signal, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.waiting[topic], signal); len(h.waiting[topic]) == 0 {
			delete(h.waiting, topic)
		}
	}
}

func (h *hub) wake(topics ...Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		for signal := range h.waiting[topic] {
			wake.Up(signal)
		}
	}
}

func (h *hub) wakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, signals := range h.waiting {
		for signal := range signals {
			wake.Up(signal)
		}
	}
}

// Run hears other processes' commits until ctx ends.
func (s *Store) Run(ctx context.Context) {
	for {
		err := s.dialect.listen(ctx, &s.hub)
		select {
		case <-ctx.Done():
			return
		case <-time.After(relistenPause):
			s.log.Debug("cannot listen to the database", "error", err)
		}
	}
}
