package p2p

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/p2p/headers"
	"github.com/satcast/satcast/internal/chain"
)

// maxUnconnected is how many runs of headers in a row may follow an unknown block.
const maxUnconnected = 10

// headerLimits bound the headers in memory, however cheap they were to make.
type headerLimits struct {
	// ahead is how far past the tip they are taken. The rest are asked for again later.
	ahead int32
	// A peer is dropped when its branch is this long, and still has less work than the best.
	outboundBranch, inboundBranch int32
	// If a chain lacks the minimum work within ahead, up to survey more of its headers are checked,
	// and one hash in each stride of them is kept.
	survey, stride int32
}

var defaultHeaderLimits = headerLimits{ahead: 1_500_000, outboundBranch: 200_000, inboundBranch: 10_000, survey: 50_000_000, stride: 2000}

// syncer follows the chain with the most work that any peer has shown. Every peer is asked for
// headers, so that none can hold the sync up by keeping them back.
type syncer struct {
	*Network
	limits  headerLimits
	assumed chainhash.Hash
	changed signal // the tip has moved
	arrived signal // a block may be ready to connect

	// These let Progress and Facts do without the lock.
	headerHeight atomic.Int32
	timeLeft     atomic.Int64
	facts        atomic.Pointer[insync.Facts]

	announced chain.BlockRef // these three belong to run
	movedAt   time.Time
	meter     meter

	mu        sync.Mutex
	tree      *headers.Tree
	proven    int32           // the height up to which the plan leads to the minimum work
	survey    *headers.Survey // of what follows the plan, or nil
	heardPeer bool            // see insync.Facts
	goal      int32           // the height at which the last plan ended
	slots     map[chainhash.Hash]*slot
	inFlight  int
	buffered  int             // bytes of the blocks in slots
	next      *headers.Header // the first of the plan
	nextSince time.Time
	patience  time.Duration // added to timing.stall
}

// peerChain is what is known of a peer's chain.
type peerChain struct {
	best          *headers.Header // nil until it shows one
	survey        *headers.Survey // of what follows best, or nil
	heard         bool            // whether it is outbound, and has shown its chain
	lowWorkLogged bool
	shared        int32     // the height of the last planned block that it has, or zero
	asked         time.Time // for headers
	unconnected   int
	inFlight      int
}

func newSyncer(n *Network) (*syncer, error) {
	assumed, err := n.cfg.assumed(n.node.Rules().AssumeValid)
	if err != nil {
		return nil, fmt.Errorf("--assumevalid: %w", err)
	}
	s := &syncer{
		Network: n, limits: defaultHeaderLimits, assumed: assumed, changed: newSignal(), arrived: newSignal(),
		announced: n.node.Tip(), tree: headers.New(n.node), slots: map[chainhash.Hash]*slot{},
	}
	s.facts.Store(&insync.Facts{})
	return s, nil
}

func (s *syncer) run(ctx context.Context) {
	s.movedAt = time.Now()
	s.repeat(ctx, s.changed, func(now time.Time) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.replan()
		s.dropStaller(now)
		s.announce(now)
		s.exchangePeer(now)
		s.report(now)
		for _, p := range s.peers() {
			// An announcement can be missed, and a peer that is itself syncing makes none.
			if now.Sub(p.chain.asked) >= s.timing.poll {
				s.askHeaders(p)
			}
		}
	})
}

func (s *syncer) join(p *peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.chain.asked.IsZero() {
		s.askHeaders(p)
	}
	if int64(p.version.LastBlock) <= int64(s.node.Tip().Height) {
		s.hear(p) // one that is itself syncing may never answer
	}
}

func (s *syncer) leave(p *peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disown(p)
	s.replan()
}

func (s *syncer) askHeaders(p *peer) {
	if survey := p.chain.survey; survey != nil && !s.enough(survey.Last()) {
		s.askHeadersAfter(p, survey.Last())
	} else {
		s.askHeadersAfter(p, p.chain.best)
	}
}

func (s *syncer) askHeadersAfter(p *peer, last *headers.Header) {
	p.chain.asked = time.Now()
	if p.offers(wire.SFNodeWitness) && (p.offers(wire.SFNodeNetwork) || p.offers(wire.SFNodeNetworkLimited)) {
		p.send(&wire.MsgGetHeaders{ProtocolVersion: wire.ProtocolVersion, BlockLocatorHashes: s.tree.Locator(last)})
	}
}

func (s *syncer) onInv(p *peer, list []*wire.InvVect) {
	for _, item := range slices.Backward(list) {
		if isBlock(item) && p.offers(wire.SFNodeWitness) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if h, err := s.tree.Find(item.Hash); err != nil {
				s.askHeaders(p)
			} else if h.Beats(p.chain.best) { // btcd announces its side blocks too
				p.chain.best = h
				s.replan()
			}
			return
		}
	}
}

func (s *syncer) onHeaders(p *peer, run []*wire.BlockHeader) {
	if !p.offers(wire.SFNodeWitness) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(run) == 0 {
		s.hear(p)
		return
	}
	if s.surveyed(p, run) {
		return
	}
	last, err := s.tree.Extend(p.chain.best, run)
	if errors.Is(err, headers.ErrUnconnected) {
		if p.chain.unconnected++; p.chain.unconnected > maxUnconnected {
			p.drop(otherChain, err)
		}
		s.askHeaders(p)
		return
	}
	defer s.hear(p)
	if p.chain.unconnected = 0; err != nil {
		s.refuseHeaders(p, err)
	}
	if last == nil || p.dropped() {
		return
	}
	full := err == nil && len(run) == wire.MaxBlockHeadersPerMsg
	if s.tooFar(last) {
		s.onFarHeaders(p, run, last, full)
		return
	}
	if !s.note(p, last) {
		return
	}
	if full {
		s.replan()
		s.askHeaders(p)
		return
	}
	if err == nil && p.chain.survey == nil {
		s.judgeWork(p, last)
	}
	s.replan()
}

func (s *syncer) refuseHeaders(p *peer, err error) {
	switch {
	case errors.Is(err, headers.ErrInvalid):
		s.punish(p, badHeaders, err)
	case errors.Is(err, headers.ErrRefused) && p.kind == Automatic:
		p.drop(otherChain, err)
	default:
		p.log.Log(p.alive, p.logLevel(), "ignoring headers", "error", err)
	}
}

func (s *syncer) horizon() int32 { return int32(s.node.Tip().Height) + s.limits.ahead }

func (s *syncer) tooFar(h *headers.Header) bool { return h.Height() > s.horizon() }

// onFarHeaders holds a run up to the horizon. last is the end of what was good in it.
func (s *syncer) onFarHeaders(p *peer, run []*wire.BlockHeader, last *headers.Header, full bool) {
	edge := last.Ancestor(s.horizon())
	s.note(p, edge)
	next := slices.IndexFunc(run, func(h *wire.BlockHeader) bool { return h.PrevBlock == edge.Hash })
	if next >= 0 && p.chain.best.Hash == edge.Hash {
		s.startSurvey(p, run[next:], full)
	}
	s.replan()
}

// note takes h as the end of the peer's chain, unless it has shown more of the plan before.
func (s *syncer) note(p *peer, h *headers.Header) (news bool) {
	old := p.chain.best
	if old != nil && (old.Hash == h.Hash || s.tree.Planned(old.Hash) != nil && !h.Beats(old) && s.leadsToPlan(h)) {
		return false
	}
	p.chain.best = h
	return true
}

func (s *syncer) leadsToPlan(h *headers.Header) bool {
	active, _ := s.node.HashAt(int64(h.Height()))
	return active == h.Hash || s.tree.Planned(h.Hash) != nil
}

// replan brings the plan into line with the tip and the peers, and asks for what it lacks.
func (s *syncer) replan() {
	if err := s.aim(); err != nil {
		s.cfg.Log.Error("cannot read the chain", "error", err)
		return
	}
	s.headerHeight.Store(s.tree.Height())
	if plan := s.tree.Plan(); len(plan) > 0 && plan[0] != s.next {
		s.next, s.nextSince = plan[0], time.Now()
	}
	for _, p := range s.peers() {
		if p.chain.shared = 0; p.chain.best == nil {
			continue
		}
		if survey := p.chain.survey; survey != nil && survey.Last().Height() <= p.chain.best.Height() {
			p.chain.survey = nil // or it would take the peer's new blocks for its own
		}
		fork, planned := s.tree.Fork(p.chain.best)
		if planned {
			p.chain.shared = fork
		}
		limit := s.limits.outboundBranch
		if p.kind == Inbound {
			limit = s.limits.inboundBranch
		}
		if length := p.chain.best.Height() - fork; length > limit {
			p.drop(otherChain, fmt.Errorf("its branch of %d headers has too little work", length))
			s.disown(p)
		}
	}
	for hash := range s.slots {
		if s.tree.Planned(hash) == nil {
			s.release(hash)
		}
	}
	s.request()
	s.noteFacts()
	s.arrived.raise()
}

// aim plans the best chain that beats the tip.
func (s *syncer) aim() error {
	tip, err := s.tree.Find(s.node.Tip().Hash)
	if err != nil {
		return err
	}
	for {
		leader, proven := s.leader(tip)
		if leader == nil {
			s.proven, s.survey = 0, nil
			return s.tree.Aim(nil)
		}
		s.proven, s.survey = proven, leader.survey
		if err := s.tree.Aim(leader.best); err != nil || s.tree.End() != nil {
			return err
		}
		leader.best = nil // the node has all of it, so it must not hide the next best
	}
}

// leader returns the chain with the most work that beats the tip, and its provenHeight. One that is
// known to reach the minimum work comes before any that is not. Of equals, the present plan stays.
func (s *syncer) leader(tip *headers.Header) (leader *peerChain, proven int32) {
	for _, p := range s.peers() {
		h := p.chain.best
		if h == nil || p.dropped() || !h.Beats(tip) {
			continue
		}
		height := s.provenHeight(&p.chain)
		better := leader == nil || h.Beats(leader.best) || !leader.best.Beats(h) && s.tree.Planned(h.Hash) != nil
		if (height > 0) != (proven > 0) {
			better = height > 0
		}
		if better {
			leader, proven = &p.chain, height
		}
	}
	return leader, proven
}

// announce tells peers of a new tip. One that lacks the blocks before it asks for their headers.
func (s *syncer) announce(now time.Time) {
	tip, last := s.node.Tip(), s.announced
	if tip == last {
		return
	}
	s.announced, s.movedAt = tip, now
	header, err := s.node.BlockHeader(tip.Hash)
	if err != nil || s.Progress().Initial {
		return
	}
	for _, p := range s.peers() {
		switch {
		case p.chain.best != nil && p.chain.best.Hash == tip.Hash:
		case p.wantsHeaders.Load() && header.PrevBlock == last.Hash:
			p.send(&wire.MsgHeaders{Headers: []*wire.BlockHeader{&header}})
		default:
			p.sendInv(inventory(wire.InvTypeBlock, tip.Hash))
		}
	}
}

// exchangePeer makes room for a new peer when the tip has stood still, in case all are keeping quiet.
func (s *syncer) exchangePeer(now time.Time) {
	if now.Sub(s.movedAt) < s.timing.staleTip {
		return
	}
	s.movedAt = now
	automatic := slices.DeleteFunc(slices.Clone(s.peers()), func(p *peer) bool { return p.kind != Automatic })
	if len(automatic) > 0 && len(automatic) >= s.dialer.target {
		automatic[rand.IntN(len(automatic))].drop(exchanged, errors.New("no peer has had a new block for a long time"))
	}
}
