package headers

import (
	"errors"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// stored is a chain with no side branches.
type stored struct {
	params  chaincfg.Params
	headers []*wire.BlockHeader
}

func (s *stored) Params() *chaincfg.Params           { return &s.params }
func (*stored) Now() time.Time                       { return time.Now() }
func (*stored) Refuses(chainhash.Hash) (bool, error) { return false, nil }

func (s *stored) Tip() chain.BlockRef {
	return chain.BlockRef{Hash: s.headers[len(s.headers)-1].BlockHash(), Height: uint32(len(s.headers) - 1)}
}

func (s *stored) HashAt(height int64) (chainhash.Hash, bool) {
	if height >= int64(len(s.headers)) {
		return chainhash.Hash{}, false
	}
	return s.headers[height].BlockHash(), true
}

func (s *stored) Locate(hash chainhash.Hash) (chain.BlockRef, *big.Int, error) {
	total := new(big.Int)
	for height, h := range s.headers {
		if total.Add(total, blockchain.CalcWork(h.Bits)); h.BlockHash() == hash {
			return chain.BlockRef{Hash: hash, Height: uint32(height)}, total, nil
		}
	}
	return chain.BlockRef{}, nil, source.ErrNotFound
}

func (s *stored) BlockHeader(hash chainhash.Hash) (wire.BlockHeader, error) {
	ref, _, err := s.Locate(hash)
	return *s.headers[ref.Height], err
}

// grow returns a copy of a chain with n more headers.
func grow(all []*wire.BlockHeader, n int, gap time.Duration, bits uint32) []*wire.BlockHeader {
	all = slices.Clone(all)
	for range n {
		parent := all[len(all)-1]
		h := &wire.BlockHeader{Version: 4, PrevBlock: parent.BlockHash(), Timestamp: parent.Timestamp.Add(gap), Bits: bits}
		for blockchain.HashToBig(new(h.BlockHash())).Cmp(blockchain.CompactToBig(bits)) > 0 {
			h.Nonce++
		}
		all = append(all, h)
	}
	return all
}

// The difficulty changes every 20 blocks here, and the first period is fast enough to quadruple it.
func TestDifficultyAcrossStoredAndPlannedBlocks(t *testing.T) {
	params := chaincfg.RegressionNetParams
	params.PoWNoRetargeting, params.TargetTimespan = false, 20*params.TargetTimePerBlock
	easy := params.PowLimitBits
	hard := blockchain.BigToCompact(new(big.Int).Rsh(blockchain.CompactToBig(easy), 2))
	period := grow([]*wire.BlockHeader{&params.GenesisBlock.Header}, 19, time.Second, easy)

	node := &stored{params, period[:8]}
	tree := New(node)
	if _, err := tree.Extend(nil, grow(period, 1, time.Second, easy)[8:]); !errors.Is(err, ErrInvalid) {
		t.Errorf("a missed retarget gave %v", err)
	}
	short := grow(period, 3, time.Second, hard)
	// A test network takes an easy block after a long gap.
	long := grow(short[:21], 7, time.Hour, easy)
	shortEnd, err1 := tree.Extend(nil, short[8:])
	longEnd, err2 := tree.Extend(nil, long[8:])
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	if !shortEnd.Beats(longEnd) || longEnd.Beats(shortEnd) {
		t.Error("the longer chain wins over the one with more work")
	}

	node.headers = short[:15]
	if err := errors.Join(tree.Aim(longEnd), tree.Aim(shortEnd)); err != nil {
		t.Fatal(err)
	}
	if plan := tree.Plan(); len(plan) != 8 || plan[0].Height() != 15 || tree.End() != shortEnd || tree.Planned(longEnd.Hash) != nil {
		t.Errorf("the plan has %d blocks", len(plan))
	}
	if fork, planned := tree.Fork(longEnd); fork != 20 || !planned {
		t.Errorf("the other branch forks at %d", fork)
	}
	if _, err := tree.Extend(longEnd, grow(long, 1, time.Second, hard)[len(long):]); err != nil {
		t.Errorf("a peer's own branch cannot be continued: %v", err)
	}
}

func TestWorkCarries(t *testing.T) {
	half := workOf(new(big.Int).Lsh(big.NewInt(1), 63))
	if sum := half.plus(half); sum != workOf(new(big.Int).Lsh(big.NewInt(1), 64)) || sum.compare(half) <= 0 {
		t.Errorf("the sum is %v", sum)
	}
}

// The difficulty changes every 20 blocks, so the rules look back across what the survey has let go.
func TestASurveyKeepsLittleAndRecognisesItsChain(t *testing.T) {
	params := chaincfg.RegressionNetParams
	params.PoWNoRetargeting, params.TargetTimespan = false, 20*params.TargetTimePerBlock
	easy, slow := params.PowLimitBits, 2*params.TargetTimePerBlock
	all := grow([]*wire.BlockHeader{&params.GenesisBlock.Header}, 200, slow, easy)
	tree := New(&stored{params, all[:1]})
	held := func(headers []*wire.BlockHeader) *Header {
		t.Helper()
		h, err := tree.Extend(nil, headers[1:])
		if err != nil {
			t.Fatal(err)
		}
		return h
	}

	start := held(all[:6])
	survey := NewSurvey(start, 10, all[77].BlockHash())
	for run := range slices.Chunk(all[6:], 7) {
		if err := survey.Extend(run); err != nil {
			t.Fatal(err)
		}
		kept := 0
		for h := survey.Last(); h != nil && h != start; h = h.parent {
			kept++
		}
		if kept > 20+medianTimeSpan+1 || start.Ancestor(1).Hash != all[1].BlockHash() {
			t.Fatalf("at height %d, the survey holds %d headers", survey.Last().Height(), kept)
		}
	}
	if work := survey.Last().Work(); work.Int64() != 2*201 || survey.Found() != 77 {
		t.Errorf("the work is %d, and the block sought is at %d", work, survey.Found())
	}
	if err := survey.Extend(grow(all, 1, -time.Hour*24, easy)[201:]); !errors.Is(err, ErrInvalid) {
		t.Errorf("a header from the past gave %v", err)
	}

	fork := grow(all[:51], 10, slow+time.Second, easy)
	for want, headers := range map[int32][]*wire.BlockHeader{5: all[:15], 15: all[:16], 195: all, 45: fork[:55], 0: fork} {
		if got := survey.Shared(held(headers)); got != want {
			t.Errorf("a chain of %d headers shares %d, want %d", len(headers), got, want)
		}
	}
}
