// Package insync holds the one rule for whether a source is in sync: its chain is complete, and so
// is its mempool. A source that is not may add to what clients know, but must take nothing away.
package insync

import (
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/internal/chain"
)

const (
	// Every block is known for a moment before it is had. So a source that is in sync stays so for
	// grace, while it lacks no more than a few.
	fewBlocks = 2
	grace     = 30 * time.Second
)

var (
	errDownloading = errors.New("the node is in its initial block download")
	errUnheard     = errors.New("the node has just started, and has heard from no peer")
	errLoading     = errors.New("the mempool is loading")
)

// Facts is what a source says of itself. The steps that make them true have been offered.
type Facts struct {
	// Height is that of the node's tip.
	Height uint32
	// Work is that of the node's chain.
	Work chain.Work
	// Lacking counts the blocks of a valid chain with more work, of which the node has only headers.
	Lacking uint32
	// Unpublished counts the blocks that the node has, and the source has yet to offer.
	Unpublished uint32
	// Unserved, if set, is why no peer can ever send the next of the lacking blocks.
	Unserved error
	// Downloading is Download.Initial, by the node's clock.
	Downloading bool
	// ExpectsPeers says that the node looks for peers, and Heard that one has shown its chain since it started.
	ExpectsPeers, Heard bool
	MempoolWhole        bool
}

// rule is the state machine. It has no clock, and is not safe for concurrent use.
type rule struct {
	regtest bool
	// patience bounds a wait for blocks or peers that do not come. Anyone who can make headers
	// could otherwise keep the source out of sync for ever.
	patience time.Duration

	inSync  bool
	lagging time.Time // since when the chain has been incomplete; zero while it is complete

	// The node's progress is measured over windows of patience.
	windowStart  time.Time // zero while nothing is awaited
	windowHeight uint32
	gaveUp       bool
}

// judge reports whether the node's own chain counts as complete, without which a transaction's absence
// from its mempool proves nothing. It also returns why the source is not in sync, or nil.
func (r *rule) judge(f Facts, now time.Time) (chainComplete bool, cause error) {
	nodeLag := r.nodeLag(f, now)
	switch cause = nodeLag; {
	case cause == nil && f.Unpublished > 0:
		cause = fmt.Errorf("%d of the node's blocks are yet to be published", f.Unpublished)
	case cause == nil:
		r.lagging = time.Time{}
	}
	if cause != nil && r.lagging.IsZero() {
		r.lagging = now
	}
	if r.inSync && f.Lacking <= fewBlocks && now.Sub(r.lagging) < min(grace, r.patience) {
		cause, nodeLag = nil, nil
	}
	if cause == nil && !f.MempoolWhole {
		cause = errLoading
	}
	r.inSync = cause == nil
	return nodeLag == nil, cause
}

// nodeLag says why the node's chain is incomplete, unless waiting for it has been given up.
func (r *rule) nodeLag(f Facts, now time.Time) error {
	var lag error
	switch {
	case f.Unserved != nil:
		return f.Unserved
	case f.Downloading && (f.Lacking > 0 || f.ExpectsPeers && !r.regtest): // only regtest is ever at rest on an old tip
		return fmt.Errorf("%w, at height %d of %d", errDownloading, f.Height, f.Height+f.Lacking)
	case f.Lacking > 0:
		lag = fmt.Errorf("the node has the headers of %d blocks that it lacks, after height %d", f.Lacking, f.Height)
	case f.ExpectsPeers && !f.Heard:
		lag, r.windowHeight = errUnheard, f.Height // no block is progress towards a peer
	default:
		r.windowStart, r.gaveUp = time.Time{}, false
		return nil
	}
	// The network's ordinary blocks are no progress towards a chain that is being kept back.
	if catchingUp := f.Height > r.windowHeight+fewBlocks; catchingUp || r.windowStart.IsZero() {
		r.windowStart, r.windowHeight, r.gaveUp = now, f.Height, false
	} else if now.Sub(r.windowStart) >= r.patience {
		r.windowStart, r.windowHeight, r.gaveUp = now, f.Height, true
	}
	if r.gaveUp {
		return nil
	}
	return lag
}

// fail notes that the source cannot follow its node. Every wait starts again afterwards.
func (r *rule) fail() { *r = rule{regtest: r.regtest, patience: r.patience} }
