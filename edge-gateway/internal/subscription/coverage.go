package subscription

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/wake"
)

// coverageInterval is the pause between a gateway's questions about the publisher's coverage.
const coverageInterval = 500 * time.Millisecond

// coveragePoll follows how far the publisher can look for a transaction, while any stream wants to
// know. Streams thus share one empty question, and repeat their own only when it could find more.
type coveragePoll struct {
	wanted chan struct{} // holds at most one signal
	last   atomic.Pointer[chain.Coverage]
}

// latest returns the last answer, if any, and has the question put again. Each answer has a pointer of its own.
func (p *coveragePoll) latest() *chain.Coverage {
	wake.Up(p.wanted)
	return p.last.Load()
}

func (h *Hub) pollCoverage(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.coverage.wanted:
		}
		_, coverage, _ := h.history.TxBlocks(ctx, h.ring.Head().Tip, nil) // a failure covers nothing
		h.coverage.last.Store(&coverage)
		h.poke()
		select {
		case <-ctx.Done():
		case <-time.After(coverageInterval):
		}
	}
}
