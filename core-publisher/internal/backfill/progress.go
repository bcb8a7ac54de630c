package backfill

import (
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// NearBlocks is how far behind the tip an index may be, and not count as being built.
	NearBlocks = 100

	progressInterval = 10 * time.Second
)

// Progress logs a build: any time that an index spends far behind the tip.
type Progress struct {
	name string
	log  *slog.Logger
	left atomic.Int64 // a time.Duration

	// The rest is At's alone. started is zero between builds.
	started time.Time
	// The time and height of the last line. Blocks grow, so only the recent pace is a guide.
	logged time.Time
	height uint32
}

// Left estimates the rest of the build. It is 0 if there is none, or if its pace is not known yet.
func (p *Progress) Left() time.Duration { return time.Duration(p.left.Load()) }

// At notes the index's height. Only the loop's advance may call it.
func (p *Progress) At(height, tip uint32, now time.Time) {
	switch {
	case p.started.IsZero():
		if tip > height+NearBlocks {
			p.log.Info("building "+p.name, "height", height, "tip", tip)
			p.started, p.logged, p.height = now, now, height
		}
	case height >= tip:
		p.log.Info(p.name+" is complete", "height", tip, "took", now.Sub(p.started).Round(time.Millisecond))
		p.started = time.Time{}
		p.left.Store(0)
	case height < p.height: // a reorg
		p.logged, p.height = now, height
	case height > p.height:
		left := now.Sub(p.logged) / time.Duration(height-p.height) * time.Duration(tip-height)
		p.left.Store(int64(left))
		if now.Sub(p.logged) >= progressInterval {
			p.log.Info("building "+p.name, "height", height, "tip", tip, "time_left", left.Round(time.Second))
			p.logged, p.height = now, height
		}
	}
}
