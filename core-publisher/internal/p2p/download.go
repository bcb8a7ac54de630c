package p2p

import (
	"context"
	"fmt"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/p2p/headers"
)

const (
	// Blocks are asked for only within these limits, except for the next one, which frees the rest.
	window          = 1024
	maxBuffered     = 64 << 20
	maxInFlight     = 64
	maxPeerInFlight = 16

	// A batch shares one fsync, and one hold of the writer lock.
	maxBatch, maxBatchBytes = 250, 2 << 20
	// With no more blocks than this to go, the node is following the network, and waits for no log.
	maxUnpaced = 6
	// prunedDepth is how many blocks a pruned peer can be relied on to have.
	prunedDepth = wire.NodeNetworkLimitedBlockThreshold - 2
)

// slot is a planned block that has been asked for.
type slot struct {
	from  *peer
	asked time.Time
	block *btcutil.Block // nil while in flight
	size  int
}

// release forgets a slot, so that its block is asked for again if it is still planned.
func (s *syncer) release(hash chainhash.Hash) {
	sl := s.slots[hash]
	if sl == nil {
		return
	}
	if sl.block == nil {
		s.land(sl)
	}
	s.buffered -= sl.size
	delete(s.slots, hash)
}

func (s *syncer) land(sl *slot) {
	s.inFlight--
	sl.from.chain.inFlight--
}

// disown stops counting on a peer for blocks, until it shows its chain again.
func (s *syncer) disown(p *peer) {
	p.chain.best, p.chain.survey, p.chain.shared = nil, nil, 0
	for hash, sl := range s.slots {
		if sl.from == p && sl.block == nil {
			s.release(hash)
		}
	}
}

func (s *syncer) request() {
	plan, wanted, now := s.tree.Plan(), map[*peer][]chainhash.Hash{}, time.Now()
	checkpointed, more := s.tree.Checkpointed()
	for i, h := range plan[:min(window, len(plan))] {
		if h.Height() > s.proven || more && h.Height() > checkpointed || i > 0 && (s.inFlight >= maxInFlight || s.buffered >= maxBuffered) {
			break
		}
		if s.slots[h.Hash] != nil {
			continue
		}
		p := s.supplier(h, nil)
		if p == nil || i > 0 && p.chain.inFlight >= maxPeerInFlight {
			break
		}
		s.slots[h.Hash] = &slot{from: p, asked: now}
		s.inFlight++
		p.chain.inFlight++
		wanted[p] = append(wanted[p], h.Hash)
	}
	for p, hashes := range wanted {
		p.sendGetData(inventory(wire.InvTypeWitnessBlock, hashes...))
	}
}

// supplier returns the least busy peer that has a planned block, or nil. Anyone can be an inbound
// peer, so one of those is chosen only if no other has the block.
func (s *syncer) supplier(h *headers.Header, except *peer) (best *peer) {
	load := func(p *peer) int {
		if p.kind == Inbound {
			return p.chain.inFlight + window
		}
		return p.chain.inFlight
	}
	for _, p := range s.peers() {
		if p == except || p.dropped() || p.chain.shared < h.Height() {
			continue
		}
		pruned := !p.offers(wire.SFNodeNetwork) && p.chain.best.Height()-h.Height() >= prunedDepth
		if !pruned && (best == nil || load(p) < load(best)) {
			best = p
		}
	}
	return best
}

func (s *syncer) onBlock(p *peer, msg *wire.MsgBlock, size int) {
	block := btcutil.NewBlock(msg)
	if rejection := node.CheckBody(block); rejection != nil {
		s.punish(p, badBlock, fmt.Errorf("block %s: %w", block.Hash(), rejection))
		return
	}
	if !s.fill(p, block, size) {
		s.onHeaders(p, []*wire.BlockHeader{&msg.Header}) // unasked, it is only an announcement
	}
}

func (s *syncer) fill(p *peer, block *btcutil.Block, size int) (asked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sl := s.slots[*block.Hash()]
	if sl == nil || sl.from != p || sl.block != nil {
		return false
	}
	s.land(sl)
	sl.block, sl.size = block, size
	s.buffered += size
	s.request()
	s.arrived.raise()
	return true
}

func (s *syncer) onNotFound(p *peer, list []*wire.InvVect) {
	for _, item := range list {
		if isBlock(item) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.disown(p)
			s.replan()
			return
		}
	}
}

// dropStaller drops the peer that the chain is waiting for: soon, if another that has the block
// stands idle. Each drop doubles the patience, since the slow link may be our own.
func (s *syncer) dropStaller(now time.Time) {
	plan := s.tree.Plan()
	if len(plan) == 0 {
		return
	}
	sl := s.slots[plan[0].Hash]
	if sl == nil || sl.block != nil {
		return
	}
	limit := s.timing.loneStall
	if other := s.supplier(plan[0], sl.from); other != nil && other.chain.inFlight == 0 {
		limit = min(limit, s.timing.stall+s.patience)
	}
	if waited := min(now.Sub(sl.asked), now.Sub(s.nextSince)); waited >= limit {
		sl.from.drop(stalled, fmt.Errorf("block %s has not come in %s", plan[0].Hash, waited.Round(time.Second)))
		s.patience = min(s.timing.stall+2*s.patience, s.timing.loneStall)
		s.disown(sl.from)
		s.replan()
	}
}

// connect hands the node the blocks that have arrived, in order, until ctx ends or the node fails.
func (s *syncer) connect(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.arrived:
		}
		batch, senders, behind := s.nextBatch()
		if len(batch) == 0 {
			continue
		}
		if behind > maxUnpaced && s.node.Pace(ctx) != nil {
			return
		}
		added, rejection, err := s.node.AddBlocks(batch)
		if err != nil {
			return // the node has stopped, and its Run says why
		}
		s.mu.Lock()
		if rejection != nil {
			s.reject(*batch[added].Block.Hash(), senders[added], rejection)
		}
		s.patience = s.patience * 7 / 8
		s.replan()
		s.mu.Unlock()
	}
}

// nextBatch leaves the blocks in their slots, so that they are not asked for again meanwhile.
func (s *syncer) nextBatch() (batch []node.Download, senders []*peer, behind int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	plan, size, trusted := s.tree.Plan(), 0, s.trustedHeight()
	for _, h := range plan {
		sl := s.slots[h.Hash]
		if sl == nil || sl.block == nil || len(batch) == maxBatch || size >= maxBatchBytes {
			break
		}
		batch = append(batch, node.Download{Block: sl.block, Assumed: h.Height() <= trusted})
		senders, size = append(senders, sl.from), size+sl.size
	}
	return batch, senders, len(plan)
}

// reject deals with a block that the node would not take. Only its sender is blamed: a peer that
// has merely announced it may not have checked it yet.
func (s *syncer) reject(hash chainhash.Hash, sender *peer, rejection *node.Rejection) {
	s.release(hash)
	if err := fmt.Errorf("block %s: %w", hash, rejection); rejection.Circumstantial() {
		sender.log.Info("ignoring a chain", "error", err)
	} else {
		s.punish(sender, badBlock, err)
	}
	if rejection.Malleable() {
		return
	}
	// The node remembers those that it has stored, and reconsiderblock must be able to clear them.
	if _, _, notFound := s.node.Locate(hash); notFound != nil && !rejection.Circumstantial() {
		s.tree.Condemn(hash)
	}
	for _, p := range s.peers() {
		if p.chain.best != nil && p.chain.best.Follows(hash) {
			s.disown(p)
		}
	}
}
