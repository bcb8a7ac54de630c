package p2p

import (
	"errors"
	"fmt"
	"math/big"
	"sort"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/p2p/headers"
)

// burial is how much work, as time at the best header's difficulty, must follow a block before its
// scripts are assumed valid. As in Core, it keeps miners from demanding trust in a recent block.
const burial = 14 * 24 * time.Hour

var errLittleWork = errors.New("its chain has less than the minimum work")

func (s *syncer) enough(h *headers.Header) bool { return s.node.Rules().Enough(h.Work()) }

// provenHeight returns the height up to which a peer's chain is known to lead to the minimum work.
func (s *syncer) provenHeight(c *peerChain) int32 {
	switch {
	case s.enough(c.best):
		return c.best.Height()
	case c.survey != nil && s.enough(c.survey.Last()):
		return c.survey.Shared(c.best)
	}
	return 0
}

// startSurvey takes the headers that follow a peer's best, and are too far ahead to hold.
func (s *syncer) startSurvey(p *peer, run []*wire.BlockHeader, full bool) {
	if s.provenHeight(&p.chain) == 0 {
		p.chain.survey = headers.NewSurvey(p.chain.best, s.limits.stride, s.assumed)
		s.extendSurvey(p, run, full)
	}
}

// surveyed reports whether a run of headers was for the peer's survey, and has been dealt with.
func (s *syncer) surveyed(p *peer, run []*wire.BlockHeader) bool {
	if p.chain.survey == nil {
		return false
	}
	last := p.chain.survey.Last().Hash
	if run[0].PrevBlock == last {
		s.extendSurvey(p, run, len(run) == wire.MaxBlockHeadersPerMsg)
		return true
	}
	// An announcement can make the node ask twice. To answer both would double all later runs.
	return len(run) == wire.MaxBlockHeadersPerMsg && run[len(run)-1].BlockHash() == last && s.tooFar(p.chain.survey.Last())
}

// extendSurvey goes on past the minimum work, since the assumed block and its burial may lie beyond.
func (s *syncer) extendSurvey(p *peer, run []*wire.BlockHeader, full bool) {
	survey := p.chain.survey
	switch err := survey.Extend(run); {
	case err != nil:
		s.refuseHeaders(p, err)
	case survey.Length() > s.limits.survey:
		p.drop(otherChain, fmt.Errorf("its chain goes on for over %d headers", s.limits.survey))
	case full:
		s.askHeadersAfter(p, survey.Last())
	default:
		s.judgeWork(p, survey.Last())
	}
	s.replan()
}

// judgeWork takes the last header that a peer has. One that the node chose makes room for a better.
func (s *syncer) judgeWork(p *peer, last *headers.Header) {
	switch {
	case s.enough(last) || s.node.HasMinimumWork():
	case p.kind == Automatic:
		p.drop(otherChain, errLittleWork)
	case !p.chain.lowWorkLogged:
		p.chain.lowWorkLogged = true
		p.log.Log(p.alive, p.logLevel(), "fetching no blocks from a peer", "error", errLittleWork, "height", last.Height(),
			"work", last.Work().Text(16), "minimumchainwork", s.node.Rules().MinimumWork.Text(16))
	}
}

// trustedHeight returns the height up to which the plan's scripts are assumed valid. As in Core,
// those blocks lead to the assumed one, on the best chain, which has the minimum work and buries them.
func (s *syncer) trustedHeight() int32 {
	if s.tree.End() == nil {
		return 0
	}
	best, height := s.tree.End(), int32(0)
	if h := s.tree.Planned(s.assumed); h != nil {
		height = h.Height()
	}
	if s.survey != nil {
		if shared := s.survey.Shared(best); shared > 0 {
			best, height = s.survey.Last(), max(height, min(shared, s.survey.Found()))
		}
	}
	if height = min(height, s.proven); height == 0 {
		return 0
	}
	plan, blocks := s.tree.Plan(), big.NewInt(int64(burial/s.node.Params().TargetTimePerBlock))
	limit := new(big.Int).Sub(best.Work(), blocks.Mul(blocks, blockchain.CalcWork(best.Bits())))
	buried := sort.Search(len(plan), func(i int) bool { return plan[i].Work().Cmp(limit) >= 0 })
	if buried == 0 {
		return 0
	}
	return min(height, plan[buried-1].Height())
}
