// Package rescan matches a range of past blocks for one client, beside its live stream.
package rescan

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/lookback"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/schedule"
	"github.com/satcast/satcast/internal/wake"
)

const (
	// backlog is how many matches may wait for the stream. When it is full the rescan waits, and after
	// patience it fails, to free its place for a client that reads.
	backlog  = 256
	patience = time.Minute
	// matchPause holds a subject to 20,000 matches a second, after its first 160,000. They are counted so many at a time.
	matchPause, pacedMatches = 50 * time.Microsecond, 64
	// cutWait is how long an assured rescan that cannot read a block waits to hear of a reorg.
	cutWait = 5 * time.Second
)

// ErrReorged ends a plain stream's rescan.
var ErrReorged = errors.New("a reorg changed the blocks of the rescan")

// Config is a rescan's work.
type Config struct {
	// Matcher reads one tip's chain by hash, so the matches are of one branch whatever happens meanwhile.
	Matcher *lookback.Matcher
	// To is the matcher's last height.
	To uint32
	// Assured says that a reorg is followed by Cut.
	Assured bool
	// NewestTip returns the gateway's. The stream has not been told of a later one.
	NewestTip func() chain.BlockRef
	// Found is called whenever Next has something more.
	Found func()
}

// Result is a match in a block. The last has no match, and names the last block that was read.
type Result struct {
	Match watchset.Match
	Block chain.BlockRef
}

// Job is one rescan. Run has a goroutine of its own, and the stream calls the rest.
type Job struct {
	cfg     Config
	results chan Result
	// through is below To once Cut has taken blocks of the range.
	through atomic.Uint32
	wasCut  chan struct{} // holds at most one signal
}

// New returns a job that has yet to be run.
func New(cfg Config) *Job {
	j := &Job{cfg: cfg, results: make(chan Result, backlog), wasCut: make(chan struct{}, 1)}
	j.through.Store(cfg.To)
	return j
}

// Cut leaves out the blocks above a height, which a Rewound has taken and a catch-up will replace.
func (j *Job) Cut(height uint32) {
	j.through.Store(min(height, j.through.Load()))
	wake.Up(j.wasCut)
}

// Due reports whether results are waiting.
func (j *Job) Due() bool { return len(j.results) > 0 }

// Next returns a result, if one is waiting.
func (j *Job) Next() (Result, bool) {
	for j.Due() {
		if r := <-j.results; r.Match == nil || r.Block.Height <= j.through.Load() {
			return r, true
		}
	}
	return Result{}, false
}

// Run reads the range. An error means that the stream must end.
func (j *Job) Run(ctx context.Context) error {
	defer j.cfg.Matcher.Close()
	var last chain.BlockRef
	for !j.cfg.Matcher.Done() {
		block, err := j.cfg.Matcher.Next(ctx)
		// The node has no prevouts for a block off its chain, so a reorg may be the cause of an error.
		missing := errors.Is(err, bus.ErrNotFound)
		if block.Ref.Height > j.through.Load() || missing && j.cfg.Assured && j.awaitCut(ctx, block.Ref.Height) {
			break
		} else if missing && errors.Is(j.CheckOnChain(ctx, block.Ref), ErrReorged) {
			return ErrReorged
		} else if err != nil {
			return err
		}
		for i, m := range block.Matches {
			if i%pacedMatches == 0 {
				schedule.Pace(ctx, time.Duration(min(pacedMatches, len(block.Matches)-i))*matchPause)
			}
			if err := j.handOver(ctx, Result{m, block.Ref}); err != nil {
				return err
			}
		}
		last = block.Ref
	}
	return j.handOver(ctx, Result{Block: last})
}

// awaitCut reports whether the stream soon rewinds to below a height.
func (j *Job) awaitCut(ctx context.Context, height uint32) bool {
	ctx, cancel := context.WithTimeout(ctx, cutWait)
	defer cancel()
	for j.through.Load() >= height {
		select {
		case <-j.wasCut:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// CheckOnChain fails with ErrReorged if a block has left the chain.
func (j *Job) CheckOnChain(ctx context.Context, block chain.BlockRef) error {
	active, err := j.cfg.Matcher.View.OnChain(ctx, block, j.cfg.NewestTip())
	if err != nil {
		return fmt.Errorf("rescan: %w", err)
	}
	if !active {
		return ErrReorged
	}
	return nil
}

func (j *Job) handOver(ctx context.Context, r Result) error {
	var tooLong <-chan time.Time
	if len(j.results) == backlog { // Only Run sends. This spares most matches a timer.
		tooLong = time.After(patience)
	}
	select {
	case j.results <- r:
		j.cfg.Found()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-tooLong:
		return errors.New("the client has stopped reading")
	}
}
