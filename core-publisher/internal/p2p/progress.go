package p2p

import "time"

// meterMemory is roughly how far back the rate of a sync is averaged.
const meterMemory = 10 * time.Minute

// Progress is how far the node is with the chain.
type Progress struct {
	Blocks, Headers uint32
	// Fraction goes by blocks and by the tip's time, not by transactions.
	Fraction float64
	// Initial holds during the initial block download. Till its end the node relays nothing.
	Initial bool
	// TimeLeft is at the recent rate of blocks. It is zero when there is no estimate.
	TimeLeft time.Duration
}

// Progress takes neither the syncer's lock nor the node's.
func (n *Network) Progress() Progress {
	s, tip := n.syncer, n.node.Tip()
	p := Progress{Blocks: tip.Height, Headers: max(tip.Height, uint32(s.headerHeight.Load())), Fraction: 1, TimeLeft: time.Duration(s.timeLeft.Load())}
	if p.Headers > p.Blocks {
		p.Fraction = float64(p.Blocks) / float64(p.Headers)
	}
	if p.Initial = n.node.Download().Initial(); p.Initial {
		header, _ := n.node.BlockHeader(tip.Hash) // the tip is stored
		now, genesis := n.node.Now(), n.node.Params().GenesisBlock.Header.Timestamp
		p.Fraction = min(p.Fraction, max(0, header.Timestamp.Sub(genesis).Seconds())/max(1, now.Sub(genesis).Seconds()))
	}
	return p
}

// meter measures a sync. Its zero value means that none is under way.
type meter struct {
	started, at time.Time
	height      uint32
	rate        float64 // blocks a second
}

// measure returns the time left, or zero if no block has come yet.
func (m *meter) measure(now time.Time, p Progress) time.Duration {
	elapsed := now.Sub(m.at).Seconds()
	weight := min(1, elapsed/min(now.Sub(m.started), meterMemory).Seconds())
	m.rate += weight * (max(0, float64(p.Blocks)-float64(m.height))/elapsed - m.rate)
	m.at, m.height = now, p.Blocks
	if m.rate == 0 {
		return 0
	}
	const longest = 10 * 365 * 24 * time.Hour // keeps a Duration from overflowing
	return time.Duration(min(float64(p.Headers-p.Blocks)/m.rate, longest.Seconds())) * time.Second
}

// report logs a sync. A few blocks in the ordinary way are not one.
func (s *syncer) report(now time.Time) {
	p, m := s.Progress(), &s.meter
	switch idle := m.started.IsZero(); {
	case idle && p.Headers-p.Blocks > maxUnpaced:
		*m = meter{started: now, at: now, height: p.Blocks}
		s.cfg.Log.Info("sync started", "height", p.Blocks, "headers", p.Headers)
	case idle:
	case p.Headers == p.Blocks:
		outcome := "sync finished"
		if p.Initial {
			outcome = "sync paused: no peer has a later block"
		}
		s.cfg.Log.Info(outcome, "height", p.Blocks, "took", now.Sub(m.started).Round(time.Millisecond))
		*m = meter{}
		s.timeLeft.Store(0)
	case now.Sub(m.at) >= s.timing.report:
		left := m.measure(now, p)
		s.timeLeft.Store(int64(left))
		attrs := []any{"height", p.Blocks, "headers", p.Headers, "percent", int(100 * p.Fraction), "peers", len(s.peers())}
		if left > 0 {
			attrs = append(attrs, "left", left)
		}
		s.cfg.Log.Info("syncing", attrs...)
	}
}
