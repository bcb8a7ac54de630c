package replica

import (
	"errors"
	"testing"

	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const firstRun, secondRun = 1, 2

// look takes the story's one node for either of two.
func (s *story) look(node int) {
	_, err := s.nodes.Look(s.Context(), node, s.node)
	s.check(err)
}

// rivalBranch makes that many blocks on the base.
func (s *story) rivalBranch(n int) {
	blocks, err := s.node.Draft(s.Context(), s.base, n, regtest.NewAddress())
	s.check(err)
	for _, b := range blocks {
		s.nodes.Made(s.tick(), b)
	}
}

// In each story the second node lacks the child.
func TestWhatExplainsALossOnTwoNodes(t *testing.T) {
	// regain has the second node get the child, and its log then tell of a newer transaction.
	regain := func(s *story, seq uint64) {
		s.check(s.node.Send(s.Context(), s.child))
		s.look(1)
		s.tick()
		newer := regtest.NewTx([]regtest.Coin{s.child.Change()}, regtest.NewAddress())
		s.Offered(newer.Msg)
		s.nodes.Ran(secondRun, Run{Node: 1, Firsts: []First{{seq, newer.ID()}}})
	}
	// flicker has the child retracted, although the second node is next seen with it in a block.
	flicker := func(s *story, peerHasRival bool) {
		regain(s, 0)
		rival := s.child.Rival()
		if s.send(rival); peerHasRival {
			s.check(s.node.Send(s.Context(), rival))
			s.look(0)
		}
		s.catchUp(s.tip, false)
		s.retract(s.child)
		_, err := s.node.MineOnly(s.Context(), regtest.NewAddress(), s.parent, s.child)
		s.check(err)
		s.look(1)
	}
	for name, c := range map[string]struct {
		alarm error
		play  func(*story)
	}{
		"a peer's rival may replace a payment just before it is mined": {nil, func(s *story) { flicker(s, true) }},
		"a rival that no peer had may not":                             {errRetracted, func(s *story) { flicker(s, false) }},
		"a move to a node that lacks a payment explains its absence":   {nil, func(s *story) { s.catchUp(s.tip, true, s.parent) }},
		"it does not explain that of another":                          {errVanished, func(s *story) { s.catchUp(s.tip, true) }},
		"it does not explain a retraction":                             {errRetracted, func(s *story) { s.catchUp(s.tip, false); s.retract(s.child) }},
		"a rival does": {nil, func(s *story) {
			s.send(s.parent.Rival())
			s.catchUp(s.tip, false)
			s.retract(s.child)
		}},
		"what the other node lacks explains nothing": {errVanished, func(s *story) {
			s.run = firstRun
			s.catchUp(s.tip, true, s.parent)
		}},
		"a lack that was over at that place in the log explains nothing": {errVanished, func(s *story) {
			regain(s, 0)
			s.catchUp(s.tip, true, s.parent)
		}},
		"an earlier place in the log may still show it": {nil, func(s *story) {
			regain(s, 1)
			s.catchUp(s.tip, true, s.parent)
		}},
		"a rival chain of the same height explains a Rewound": {nil, func(s *story) {
			s.rivalBranch(1)
			s.tell(want.In(s.base, &pb.Rewound{}))
		}},
		"a later one does not": {errRewound, func(s *story) {
			s.tell(want.In(s.base, &pb.Rewound{}))
			s.rivalBranch(2)
		}},
		"a shorter one does not": {errRewound, func(s *story) {
			s.rivalBranch(1)
			_, err := s.node.MineOnly(s.Context(), regtest.NewAddress())
			s.check(err)
			tip, err := s.Reached(s.Context(), s.node)
			s.check(err)
			s.checkpoint(tip, false)
			s.tell(want.In(s.base, &pb.Rewound{}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.OnNodes(s.base)
			s.check(errors.Join(s.node.Send(t.Context(), s.parent), s.node.Send(t.Context(), s.child)))
			s.look(0)
			s.core.Evict(s.child.ID())
			s.look(1)
			s.nodes.Ran(firstRun, Run{Node: 0})
			s.nodes.Ran(secondRun, Run{Node: 1})
			s.run = secondRun
			c.play(s)
			if err := s.Truth(s.node).noFalseAlarm(t.Context(), s.Recording); !errors.Is(err, c.alarm) {
				t.Errorf("got %v, want %v", err, c.alarm)
			}
		})
	}
}
