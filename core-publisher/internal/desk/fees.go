package desk

import (
	"context"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// feesLife is how long one answer serves all gateways.
	feesLife = time.Second
	// sampleBlocks is how many recent blocks are looked at, and sampleTime how long one answer may spend reading
	// them. The next goes on from there.
	sampleBlocks = 24
	sampleTime   = time.Second
)

// The sources of an estimate.
const fromNode, fromMempool, fromBlocks = "node", "mempool", "blocks"

// estimator is not safe for concurrent use.
type estimator struct {
	cfg      Config
	last     *clusterv1.FeesReply
	lastTime time.Time
	sampled  map[chainhash.Hash]blockSample
}

func (e *estimator) answer(ctx context.Context, _ *clusterv1.FeesRequest) (*clusterv1.FeesReply, error) {
	if e.cfg.Sender == nil {
		return nil, errNoNode
	}
	if time.Since(e.lastTime) < feesLife {
		return e.last, nil
	}
	targets := []uint32{1, 2, 3, 6, 12, 24, 144}
	minimum, ofNode, err := e.cfg.Sender.FeeRates(ctx, targets)
	if err != nil {
		return nil, err
	}
	var cutoffs []int64
	if ofNode == nil {
		if cutoffs, err = e.recentCutoffs(ctx); err != nil {
			return nil, err
		}
		ofNode = make([]int64, len(targets))
	}
	var waiting queue
	if slices.Contains(ofNode, 0) {
		waiting = newQueue(e.cfg.Mempool())
	}
	e.last, e.lastTime = estimate(targets, minimum, ofNode, waiting, cutoffs), time.Now()
	return e.last, nil
}

// estimate takes the node's word where it has one. Elsewhere it goes by the mempool, unless recent blocks asked
// for more: the mempool alone knows nothing of what will arrive before the next block.
func estimate(targets []uint32, minimum int64, ofNode []int64, waiting queue, cutoffs []int64) *clusterv1.FeesReply {
	reply := &clusterv1.FeesReply{Minimum: uint64(minimum), Estimates: make([]*clusterv1.FeesReply_Estimate, len(targets))}
	for i, blocks := range slices.Backward(targets) {
		rate, source := max(ofNode[i], minimum), fromNode
		if ofNode[i] == 0 {
			rate, source = max(waiting.rateToEnter(blocks), minimum), fromMempool
			if past := rateThatEntered(cutoffs, int(blocks)); past > rate {
				rate, source = past, fromBlocks
			}
		}
		e := &clusterv1.FeesReply_Estimate{Blocks: blocks, Rate: uint64(rate), Source: source}
		if i+1 < len(targets) && reply.Estimates[i+1].Rate > e.Rate { // sooner is never cheaper
			e.Rate, e.Source = reply.Estimates[i+1].Rate, reply.Estimates[i+1].Source
		}
		reply.Estimates[i] = e
	}
	return reply
}

// recentCutoffs returns the rates that the last blocks asked for, the newest first.
func (e *estimator) recentCutoffs(ctx context.Context) (cutoffs []int64, _ error) {
	tip, err := e.cfg.Tip()
	if err != nil {
		return nil, err
	}
	from := tip.Height - min(tip.Height, sampleBlocks-1)
	hashes, err := e.cfg.Source.Hashes(ctx, tip, from, tip.Height)
	if err != nil {
		return nil, err
	}
	sampled, deadline := map[chainhash.Hash]blockSample{}, time.Now().Add(sampleTime)
	for i, hash := range slices.Backward(hashes) {
		sample, ok := e.sampled[hash]
		if !ok {
			if time.Now().After(deadline) {
				continue
			}
			block, err := e.cfg.Source.Block(ctx, chain.BlockRef{Hash: hash, Height: from + uint32(i)})
			if err != nil {
				continue // a reorg may have taken it, and the others will do
			}
			sample = sampleBlock(block)
		}
		if sampled[hash] = sample; !sample.empty {
			cutoffs = append(cutoffs, sample.cutoff)
		}
	}
	e.sampled = sampled
	return cutoffs, nil
}
