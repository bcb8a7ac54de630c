package replica

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// story is what was done to a node, and what one client was told. At its start the client is live at
// a block that confirms one payment. Another is pending, with a child.
type story struct {
	*testing.T
	*History
	Recording
	core *coretest.Core
	node *regtest.Client
	run  uint64 // of its Checkpoints

	base, tip                chain.BlockRef
	confirmed, parent, child *regtest.Tx
}

func newStory(t *testing.T) *story {
	core := coretest.Start(t, coretest.Settings{})
	s := &story{T: t, core: core, node: core.RPC}
	wallet, err := regtest.NewWallet(t.Context(), s.node, 2)
	s.check(err)
	s.base, err = s.node.Tip(t.Context())
	s.check(err)
	s.History = NewHistory(s.base)
	shop := regtest.NewAddress()
	for _, tx := range []**regtest.Tx{&s.confirmed, &s.parent} {
		*tx, err = wallet.Pay(shop.Output(10_000))
		s.check(err)
	}
	s.child = regtest.NewTx(regtest.CoinsOf(s.parent.Msg, shop), shop)
	for _, tx := range []*regtest.Tx{s.confirmed, s.parent, s.child} {
		s.send(tx)
	}
	_, err = s.node.MineOnly(t.Context(), shop, s.confirmed)
	s.check(err)
	s.tip, err = s.Reached(t.Context(), s.node)
	s.check(err)
	s.tell(want.In(s.tip, want.Seen(s.confirmed)))
	s.catchUp(s.tip, true, s.parent, s.child)
	return s
}

func (s *story) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// tick returns a time that no other deed or event shares.
func (s *story) tick() time.Time {
	defer time.Sleep(time.Millisecond)
	time.Sleep(time.Millisecond)
	return time.Now()
}

func (s *story) send(tx *regtest.Tx) {
	s.Offered(tx.Msg)
	s.Entered(s.tick(), tx.Msg)
}

// reorg replaces the tip with a branch that holds these transactions.
func (s *story) reorg(txs ...*regtest.Tx) {
	_, err := s.node.Reorg(s.Context(), 1, regtest.NewAddress(), txs...)
	s.check(err)
	tip, err := s.Reached(s.Context(), s.node)
	s.check(err)
	s.Moved(s.tick(), s.tip, tip)
}

func (s *story) tell(e *pb.NodeEvent) {
	s.Events, s.Times = append(s.Events, e), append(s.Times, s.tick())
}

func (s *story) reconnect() {
	s.tell(probe.Event(&pb.SetCursorResult{Outcome: &pb.SetCursorResult_Accepted{Accepted: &pb.CursorAccepted{}}}))
}

func (s *story) retract(tx *regtest.Tx) { s.tell(probe.Event(&pb.MatchRetracted{Txid: want.ID(tx)})) }

func (s *story) checkpoint(at chain.BlockRef, live bool) {
	e := probe.Event(&pb.Checkpoint{Live: live})
	e.Cursor = &pb.Cursor{Height: at.Height, TxIndex: math.MaxUint32, BlockHash: at.Hash[:], InstanceId: s.run}
	s.tell(e)
}

func (s *story) catchUp(at chain.BlockRef, live bool, pending ...*regtest.Tx) {
	s.tell(want.In(at, &pb.Rewound{}))
	for _, tx := range pending {
		s.tell(probe.Event(want.Seen(tx)))
	}
	s.checkpoint(at, live)
}

func TestWhatExplainsALoss(t *testing.T) {
	for name, c := range map[string]struct {
		alarm error
		play  func(*story)
	}{
		"a rival explains a payment and its child": {nil, func(s *story) {
			s.send(s.parent.Rival())
			s.retract(s.child)
			s.catchUp(s.tip, true)
		}},
		"a child's rival does not explain the parent": {errVanished, func(s *story) {
			s.send(s.child.Rival())
			s.catchUp(s.tip, true)
		}},
		"a rival that was refused explains nothing": {errRetracted, func(s *story) {
			s.Offered(s.parent.Rival().Msg)
			s.retract(s.parent)
		}},
		"a later rival explains nothing": {errRetracted, func(s *story) {
			s.retract(s.parent)
			s.send(s.parent.Rival())
		}},
		"a payment may be absent until a Checkpoint is live": {nil, func(s *story) {
			s.catchUp(s.tip, false)
			s.catchUp(s.tip, true, s.parent, s.child)
		}},
		"it is still owed on the next stream": {errVanished, func(s *story) {
			s.catchUp(s.tip, false)
			s.reconnect()
			s.catchUp(s.tip, true, s.parent)
		}},
		"its return does not undo a false alarm": {errVanished, func(s *story) {
			s.catchUp(s.tip, true)
			s.catchUp(s.tip, true, s.parent, s.child)
		}},
		"a crash of Core explains what it cost": {nil, func(s *story) {
			s.Lost(s.tick(), s.child.ID())
			s.catchUp(s.tip, true, s.parent)
		}},
		"a loss that was not committed may be told again": {nil, func(s *story) {
			s.Lost(s.tick(), s.child.ID())
			s.retract(s.child)
			s.reconnect()
			s.checkpoint(s.tip, false)
			s.catchUp(s.tip, true, s.parent)
		}},
		"one deed does not explain two losses": {errVanished, func(s *story) {
			s.Lost(s.tick(), s.child.ID())
			s.catchUp(s.tip, true, s.parent)
			s.catchUp(s.tip, true, s.parent, s.child)
			s.catchUp(s.tip, true, s.parent)
		}},
		"a Rewound needs a reorg, even if its stream then ends": {errRewound, func(s *story) {
			s.tell(want.In(s.base, &pb.Rewound{}))
		}},
		"a reorg explains a payment that is pending again": {nil, func(s *story) {
			s.reorg()
			s.catchUp(s.base, true, s.confirmed, s.parent, s.child)
		}},
		"a reorg alone does not explain one that is gone": {errVanished, func(s *story) {
			s.reorg()
			s.catchUp(s.base, true, s.parent, s.child)
		}},
		"a rival in the new branch does": {nil, func(s *story) {
			s.reorg(s.confirmed.Rival())
			s.catchUp(s.base, true, s.parent, s.child)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			c.play(s)
			if err := s.Truth(s.node).noFalseAlarm(t.Context(), s.Recording); !errors.Is(err, c.alarm) {
				t.Errorf("got %v, want %v", err, c.alarm)
			}
		})
	}
}
