package p2p

import (
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/insync"
)

// Facts returns what the peers have shown of the chain. It takes neither the syncer's lock nor the node's.
func (n *Network) Facts() insync.Facts {
	facts := *n.syncer.facts.Load()
	facts.Height, facts.Downloading, facts.ExpectsPeers = n.node.Tip().Height, n.node.Download().Initial(), n.expectsPeers
	return facts
}

// hear notes that a peer has shown all that it has beyond the plan. Anyone can be an inbound peer.
func (s *syncer) hear(p *peer) {
	p.chain.heard = p.kind != Inbound
	s.heardPeer = s.heardPeer || vouches(p)
	s.noteFacts()
}

// vouches reports whether the plan has all that a trusted peer has shown. It leaves out a dropped peer's chain.
func vouches(p *peer) bool { return p.chain.heard && !p.dropped() }

// noteFacts is due, under the lock, whenever the plan or the peers have changed.
func (s *syncer) noteFacts() {
	plan, peers, old := s.tree.Plan(), s.peers(), s.facts.Load()
	if len(plan) > 0 {
		s.goal = plan[len(plan)-1].Height()
	} else if old.Lacking > 0 && int32(s.node.Tip().Height) < s.goal {
		s.heardPeer = slices.ContainsFunc(peers, vouches) // the plan has gone with its peer, and was not carried out
	}
	facts := insync.Facts{Lacking: uint32(len(plan)), Heard: s.heardPeer}
	allPruned := !slices.ContainsFunc(peers, func(p *peer) bool { return p.offers(wire.SFNodeNetwork) })
	if len(plan) > 0 && len(peers) > 0 && allPruned && s.supplier(plan[0], nil) == nil {
		facts.Unserved = fmt.Errorf("no peer can send block %d, since each is pruned and serves only its last %d: connect to one that is not pruned",
			plan[0].Height(), wire.NodeNetworkLimitedBlockThreshold)
		if old.Unserved == nil {
			s.cfg.Log.Warn("cannot sync", "cause", facts.Unserved)
		}
	}
	s.facts.Store(&facts)
}
