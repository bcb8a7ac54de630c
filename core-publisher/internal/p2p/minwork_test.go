package p2p

import (
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// workAt returns the work of a regtest chain that ends at a height.
func workAt(height int64) *big.Int { return big.NewInt(2 * (height + 1)) }

func needing(height int64) func(*rig) {
	return func(r *rig) { r.nodeCfg.Rules.MinimumWork = workAt(height) }
}

// nearsighted holds 30 headers ahead of the tip.
var nearsighted = tuned(func(n *Network) {
	n.syncer.limits.ahead, n.syncer.limits.stride, n.syncer.limits.survey = 30, 8, 5000
})

// poll has the node ask every peer for headers.
func (r *rig) poll() {
	r.syncer.mu.Lock()
	defer r.syncer.mu.Unlock()
	for _, p := range r.peers() {
		r.syncer.askHeaders(p)
	}
}

// answerHeaders answers the requests for headers until no more come, and returns how many there were.
func (p *remote) answerHeaders(blocks []*wire.MsgBlock) (count int) {
	p.t.Helper()
	after := map[chainhash.Hash]int{blocks[0].Header.PrevBlock: 0}
	for i, block := range blocks {
		after[block.BlockHash()] = i + 1
	}
	for asks := all[*wire.MsgGetHeaders](p); len(asks) > 0; asks = all[*wire.MsgGetHeaders](p) {
		for _, ask := range asks {
			start := 0
			for _, hash := range slices.Backward(ask.BlockLocatorHashes) {
				if i, known := after[*hash]; known {
					start = i
				}
			}
			p.announce(blocks[start:min(len(blocks), start+wire.MaxBlockHeadersPerMsg)]...)
			count++
		}
	}
	return count
}

func TestNoBlockIsFetchedBelowTheMinimumWork(t *testing.T) {
	r := newRig(t, needing(5), func(r *rig) { r.options.Connect = []string{"11.0.0.1:8333"} })
	blocks, p := r.grow(r.node.Tip(), 5), r.called().greet()
	p.announce(blocks[:3]...)
	p.announce(blocks[3])
	p.expectNoRequest()
	if got := r.log.Count("less than the minimum work"); got != 1 {
		t.Errorf("the cause is logged %d times", got)
	}
	p.announce(blocks[4])
	p.serve(blocks...)
	r.awaitTip(blocks[4])
}

func TestAFoundPeerBelowTheMinimumWorkIsDropped(t *testing.T) {
	r := newRig(t, needing(5), seeded("11.0.0.1"))
	p := r.called().greet()
	p.announce(r.grow(r.node.Tip(), 4)...)
	p.expectDrop()
	r.expectBan(p, false)
}

func TestTheMinimumWorkMayLieBeyondTheHeadersHeld(t *testing.T) {
	const length = 2*wire.MaxBlockHeadersPerMsg + 100
	r := newRig(t, needing(length), nearsighted)
	genesis := r.node.Tip()
	blocks, p := r.grow(genesis, length), r.guest()
	r.poll() // so that each answer comes twice
	if asks := p.answerHeaders(blocks[:length-1]); asks > 5 {
		t.Errorf("three runs of headers took %d requests", asks)
	}
	p.expectNoRequest()
	if got := r.Progress().Headers; got != 30 {
		t.Errorf("%d headers are held, want 30", got)
	}

	r.poll()
	p.answerHeaders(blocks)
	p.serve(blocks[:30]...)
	r.awaitTip(blocks[29])

	// The peer cannot now pass off another chain as the one that it has shown.
	other := r.grow(r.node.Tip(), 30)
	p.announce(other...)
	p.expectNoRequest()

	// Nor does that chain hide the real one, though it is the longer of those held.
	honest := r.guest()
	honest.announce(blocks[30:59]...)
	honest.expectNoRequest()
	honest.answerHeaders(blocks)
	honest.serve(blocks[30:60]...)
	r.awaitTip(blocks[59])
}

func TestASurveyedChainIsFollowedToItsEnd(t *testing.T) {
	r := newRig(t, needing(100), nearsighted)
	blocks, p := r.grow(r.node.Tip(), 101), r.guest()
	index := byHash(blocks)
	r.await("the surveyed chain", func() bool {
		r.poll()
		p.answerHeaders(blocks[:100])
		for _, hash := range p.requested() {
			p.send(index[hash])
		}
		return r.node.Tip().Height == 100
	})
	p.announce(blocks[100])
	p.expectRequest(blocks[100].BlockHash())
}

func TestASurveyIsCheckedAndBounded(t *testing.T) {
	r := newRig(t, needing(1_000_000), tuned(func(n *Network) { n.syncer.limits.ahead, n.syncer.limits.survey = 30, 2000 }))
	blocks, endless, forger := r.grow(r.node.Tip(), 2031), r.guest(), r.guest()
	endless.announce(blocks[:2030]...)
	endless.settle()
	endless.announce(blocks[2030])
	endless.expectDrop()

	forger.announce(blocks[:40]...)
	for meetsTarget(&blocks[40].Header) {
		blocks[40].Header.Nonce++
	}
	forger.announce(blocks[40])
	forger.expectDrop()
	r.expectBan(forger, true)
}

// The chain's blocks 3 and 4 each break a script, and two blocks make two weeks.
func TestWhichScriptsAreAssumedValid(t *testing.T) {
	for name, c := range map[string]struct {
		builtIn, given int // heights; zero is none, and -1 is --assumevalid 0
		length, ahead  int32
		reached        uint32
	}{
		"none":                  {length: 9, reached: 2},
		"built in":              {builtIn: 4, length: 9, reached: 9},
		"switched off":          {builtIn: 4, given: -1, length: 9, reached: 2},
		"only ancestors":        {builtIn: 4, given: 3, length: 9, reached: 3},
		"just buried":           {given: 6, length: 7, reached: 7},
		"too recent":            {given: 6, length: 6, reached: 3},
		"found by a survey":     {given: 9, length: 9, ahead: 2, reached: 4},
		"too recent for survey": {given: 6, length: 6, ahead: 2, reached: 3},
		"missed by a survey":    {length: 9, ahead: 2, reached: 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, needing(int64(c.length)))
			var blocks []*wire.MsgBlock
			coins := r.fund(2)
			parent := r.node.Tip()
			for len(blocks) < len(coins) {
				theft := spend(coins[len(blocks)])
				theft.Msg.TxIn[0].Witness = wire.TxWitness{{0}}
				blocks = append(blocks, r.grow(parent, 1, theft)...)
				parent = chain.BlockRef{Hash: blocks[len(blocks)-1].BlockHash(), Height: parent.Height + 1}
			}
			blocks = append(blocks, r.grow(parent, int(c.length)-4)...)

			r.stop()
			r.nodeCfg.Params.TargetTimePerBlock = 7 * 24 * time.Hour
			if c.builtIn > 0 {
				r.nodeCfg.Rules.AssumeValid = blocks[c.builtIn-3].BlockHash()
			}
			if c.given > 0 {
				r.options.AssumeValid = blocks[c.given-3].BlockHash().String()
			} else if c.given < 0 {
				r.options.AssumeValid = none
			}
			wanted := blocks
			if c.ahead > 0 {
				r.tune = func(n *Network) { n.syncer.limits.ahead, n.syncer.limits.stride = c.ahead, 1 }
				wanted = blocks[:c.ahead]
			}
			r.start()

			p := r.guest()
			p.announce(blocks...)
			p.serve(wanted...)
			if int(c.reached) < 2+len(wanted) {
				p.expectDrop()
			}
			r.await("the last good block", func() bool { return r.node.Tip().Height == c.reached })
		})
	}
}

func TestAnUnsignedSignetBlockIsRefusedAndASpoiltCopyIsNot(t *testing.T) {
	// The challenge is met by the script OP_1, and by no empty one.
	r := newRig(t, func(r *rig) { r.nodeCfg.Rules.Challenge = []byte{txscript.OP_1, txscript.OP_EQUAL} })
	unsigned, signed := r.grow(r.node.Tip(), 1)[0], r.grow(r.node.Tip(), 1)[0]
	spoilt := signed.Copy()
	commitment := signed.Transactions[0].TxOut[1]
	commitment.PkScript = append(commitment.PkScript, txscript.OP_DATA_7, 0xec, 0xc7, 0xda, 0xa2, 1, txscript.OP_1, 0)
	spoilt.Header = remine(signed).Header

	for _, bad := range []*wire.MsgBlock{unsigned, spoilt} {
		p := r.guest()
		p.supply(bad)
		p.expectDrop()
		r.expectBan(p, true)
	}
	if r.log.Count("bad-signet-blksig") != 1 {
		t.Error("the unsigned block was not refused for its signature")
	}
	p := r.guest()
	p.announce(unsigned)
	p.expectNoRequest()
	p.supply(signed)
	r.awaitTip(signed)
}
