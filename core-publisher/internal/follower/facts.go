package follower

import (
	"time"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/internal/chain"
)

// greetingTime is how long Core's first peer gets to show its chain. Core counts a connection from
// before its handshake.
const greetingTime = 2 * time.Second

// startup is what is known of Core's contact with the network since it last may have started.
type startup struct {
	hadPeers  bool // in any of its runs, or of the data folder's
	heardPeer bool
	// alone is the last status without a peer, and when it was read.
	alone   *corerpc.Status
	aloneAt time.Time
}

func (u *startup) notice(s *corerpc.Status, now time.Time) {
	switch connected := s.Network.PeersIn+s.Network.PeersOut > 0; {
	case u.alone != nil && u.alone.Chain.Blocks < s.Chain.Blocks:
		u.heardPeer = true // a block came from somewhere
	case connected:
		u.hadPeers, u.heardPeer = true, u.heardPeer || now.Sub(u.aloneAt) >= greetingTime
	default:
		u.alone, u.aloneAt = s, now
	}
}

// restarted forgets what a restart of Core would have undone.
func (f *Follower) restarted() {
	f.startup, f.work.load, f.work.sequence = startup{hadPeers: f.startup.hadPeers}, unlisted, 0
}

// notice begins a round.
func (f *Follower) notice(s *corerpc.Status, now time.Time) {
	w := &f.work
	switch {
	case !s.Mempool.Loaded:
		f.restarted()
	case w.load == unlisted:
		w.relist = true
	case w.load == fetched && !w.relist && s.Tip() == f.tip:
		w.load = whole
	}
	known := f.startup.hadPeers
	f.startup.notice(s, now)
	if f.startup.hadPeers && !known {
		// If both crash, the next run could not tell this Core from one that never has peers.
		if err := f.cfg.Journal.NotePeers(); err != nil {
			f.cfg.Log.Warn("cannot write the journal", "error", err)
		}
	}
	f.judge(s)
}

// judge reports how far the published chain and mempool are from those of a status.
func (f *Follower) judge(s *corerpc.Status) {
	f.work.chainComplete = f.cfg.Judge.Report(insync.Facts{
		Height: s.Chain.Blocks, Work: s.Chain.Work, Lacking: s.Lacking(), Unpublished: s.Chain.Blocks - min(s.Chain.Blocks, f.tip.Height),
		Downloading: s.Chain.Downloading,
		// Core does not say whether it looks for peers. On regtest it often does not.
		ExpectsPeers: f.cfg.Network != chain.Regtest || f.startup.hadPeers, Heard: f.startup.heardPeer,
		MempoolWhole: f.work.load == whole,
	})
}
