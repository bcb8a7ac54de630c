package tweakindex

import (
	"log/slog"
	"time"
)

const progressInterval = 10 * time.Second

// progress logs a backfill: any time that the index spends too far behind for readers to wait.
type progress struct {
	log *slog.Logger
	// started is zero between backfills.
	started time.Time
	// The time and height of the last line. Blocks grow, so only the recent pace is a guide.
	logged time.Time
	height uint32
}

func (p *progress) at(height, tip uint32, now time.Time) {
	switch {
	case p.started.IsZero():
		if tip > height+nearBlocks {
			p.log.Info("building the tweak index", "height", height, "tip", tip)
			p.started, p.logged, p.height = now, now, height
		}
	case height >= tip:
		p.log.Info("the tweak index is complete", "height", tip, "took", now.Sub(p.started).Round(time.Millisecond))
		p.started = time.Time{}
	case height < p.height: // a reorg
		p.logged, p.height = now, height
	case height > p.height && now.Sub(p.logged) >= progressInterval:
		left := now.Sub(p.logged) / time.Duration(height-p.height) * time.Duration(tip-height)
		p.log.Info("building the tweak index", "height", height, "tip", tip, "time_left", left.Round(time.Second))
		p.logged, p.height = now, height
	}
}
