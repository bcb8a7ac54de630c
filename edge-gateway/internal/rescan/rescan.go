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
	"github.com/satcast/satcast/internal/wake"
)

const (
	// backlog is how many matches may wait for the stream. When it is full the rescan waits, and after
	// patience it fails, to free its place for a client that reads.
	backlog  = 256
	patience = time.Minute
	// cutWait is how long an assured rescan that cannot read a block waits to hear of a reorg.
	cutWait = 5 * time.Second
)

// ErrReorged ends a plain stream's rescan.
var ErrReorged = errors.New("a reorg changed the blocks of the rescan")

// Config is a rescan's work.
type Config struct {
	Matcher *lookback.Matcher
	// Tip names the chain. It is read by hash, so the matches are of one branch whatever happens meanwhile.
	Tip      chain.BlockRef
	From, To uint32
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
	var last chain.BlockRef
	for ref, err := range j.cfg.Matcher.View.Chain(ctx, j.cfg.Tip, j.cfg.From, j.cfg.To) {
		if err != nil {
			return err
		}
		if ref.Height > j.through.Load() {
			break
		}
		if err := j.read(ctx, ref); err != nil {
			return err
		}
		last = ref
	}
	return j.handOver(ctx, Result{Block: last})
}

func (j *Job) read(ctx context.Context, ref chain.BlockRef) error {
	block, err := j.cfg.Matcher.Match(ctx, ref)
	// The node has no prevouts for a block off its chain, so a reorg may be the cause.
	switch {
	case err == nil:
	case j.cfg.Assured && errors.Is(err, bus.ErrNotFound) && j.awaitCut(ctx, ref.Height):
		return nil
	case errors.Is(j.CheckOnChain(ctx, ref), ErrReorged):
		return ErrReorged
	default:
		return fmt.Errorf("block %s: %w", ref, err)
	}
	for _, m := range block.Matches {
		if err := j.handOver(ctx, Result{m, ref}); err != nil {
			return err
		}
	}
	return nil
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
	select {
	case j.results <- r:
		j.cfg.Found()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return errors.New("the client has stopped reading")
	}
}
