package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/satcast/satcast/internal/disk"
)

// storeSettle is far longer than the store takes to write what it has acknowledged.
const storeSettle = time.Second

// storeHealth is whether a server's store can write. The store acknowledges a chunk before it writes
// it, so a new log on a full disk seems to work at first.
type storeHealth struct {
	dir string
	log *slog.Logger

	mu       sync.Mutex
	fault    error // the first since the store last worked
	failedAt time.Time
}

func (h *storeHealth) fail(detail string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failedAt = time.Now(); h.fault == nil {
		h.fault = errors.New(disk.WithRemedy(fmt.Sprintf("cannot write the log in %s: %s", h.dir, detail)))
		h.log.Error("the log's store has failed", "error", h.fault)
	}
}

// acknowledged notes an answer from a log that has been answering since a time.
func (h *storeHealth) acknowledged(since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fault != nil && min(time.Since(since), time.Since(h.failedAt)) > storeSettle {
		h.fault = nil
		h.log.Info("the log's store works again")
	}
}

func (h *storeHealth) ready() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fault
}
