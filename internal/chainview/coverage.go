package chainview

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/wake"
)

// coverageInterval is the pause between a view's questions about the publisher's coverage.
const coverageInterval = 500 * time.Millisecond

// coveragePoll follows how far the publisher can look for a transaction, while anyone wants to
// know. Searchers thus share one empty question, and repeat their own only when it could find more.
type coveragePoll struct {
	wanted chan struct{} // holds at most one signal
	last   atomic.Pointer[chain.Coverage]
}

// Coverage returns the publisher's last answer, if any, and has the question put again. Each answer
// has a pointer of its own.
func (v *View) Coverage() *chain.Coverage {
	wake.Up(v.coverage.wanted)
	return v.coverage.last.Load()
}

func (v *View) pollCoverage(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-v.coverage.wanted:
		}
		_, coverage, _ := v.TxBlocks(ctx, v.Head().Tip, nil) // a failure covers nothing
		v.coverage.last.Store(&coverage)
		v.cfg.Changed()
		select {
		case <-ctx.Done():
		case <-time.After(coverageInterval):
		}
	}
}
