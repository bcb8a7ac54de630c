package headers

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
)

// Header is a checked header, and through its parents the chain that ends in it. A sync holds a
// million, so it keeps only what the rules need. It implements blockchain.HeaderCtx.
type Header struct {
	Hash   chainhash.Hash
	tree   *Tree
	parent *Header // may be nil once stored, and is then read from the node
	work   work    // of the whole chain; zero in an ancestor that was read for the rules
	height int32
	bits   uint32
	time   uint32
	stored bool // the node has its block
}

// Height returns the number of its ancestors.
func (h *Header) Height() int32 { return h.height }

// Bits returns its target, in compact form.
func (h *Header) Bits() uint32 { return h.bits }

// Timestamp returns its time in Unix seconds.
func (h *Header) Timestamp() int64 { return int64(h.time) }

// Work returns the work of its chain.
func (h *Header) Work() *big.Int {
	be := binary.BigEndian
	return new(big.Int).SetBytes(be.AppendUint64(be.AppendUint64(nil, h.work.high), h.work.low))
}

// Ancestor returns the header of its chain at a height, or the last stored one if that is higher.
func (h *Header) Ancestor(height int32) *Header {
	for h.height > height && !h.stored {
		h = h.parent
	}
	return h
}

// Beats reports whether its chain has more work than another's, or the other is nil.
func (h *Header) Beats(other *Header) bool { return other == nil || h.work.compare(other.work) > 0 }

// Follows reports whether a block is h, or an ancestor no older than the last that is stored.
func (h *Header) Follows(hash chainhash.Hash) bool {
	for h.Hash != hash && !h.stored {
		h = h.parent
	}
	return h.Hash == hash
}

// Parent returns nil for the genesis block.
func (h *Header) Parent() blockchain.HeaderCtx { return h.RelativeAncestorCtx(1) }

// RelativeAncestorCtx returns nil past the genesis block.
func (h *Header) RelativeAncestorCtx(distance int32) blockchain.HeaderCtx {
	for ; distance > 0; distance-- {
		if h.parent == nil && !h.loadParent() {
			return nil
		}
		h = h.parent
	}
	return h
}

func (h *Header) loadParent() bool {
	own, err := h.tree.chain.BlockHeader(h.Hash)
	if err != nil || h.height == 0 {
		return false
	}
	parent, err := h.tree.chain.BlockHeader(own.PrevBlock)
	if err != nil {
		return false
	}
	h.parent = &Header{Hash: own.PrevBlock, tree: h.tree, height: h.height - 1, bits: parent.Bits, time: uint32(parent.Timestamp.Unix()), stored: true}
	return true
}

// work is a count of hashes. Every unit of it has been proved, so 128 bits cannot overflow.
type work struct{ high, low uint64 }

func workOf(n *big.Int) work {
	var raw [32]byte
	n.FillBytes(raw[:])
	return work{binary.BigEndian.Uint64(raw[16:]), binary.BigEndian.Uint64(raw[24:])}
}

func (w work) plus(other work) work {
	low, carry := bits.Add64(w.low, other.low, 0)
	return work{w.high + other.high + carry, low}
}

func (w work) compare(other work) int {
	return cmp.Or(cmp.Compare(w.high, other.high), cmp.Compare(w.low, other.low))
}

// rules is what btcd's header checks ask of a chain. The tree applies checkpoints itself.
type rules struct{ chain Chain }

func (r rules) ChainParams() *chaincfg.Params { return r.chain.Params() }

func (r rules) BlocksPerRetarget() int32 {
	return int32(r.ChainParams().TargetTimespan / r.ChainParams().TargetTimePerBlock)
}

func (r rules) MinRetargetTimespan() int64 {
	return int64(r.ChainParams().TargetTimespan/time.Second) / r.ChainParams().RetargetAdjustmentFactor
}

func (r rules) MaxRetargetTimespan() int64 {
	return int64(r.ChainParams().TargetTimespan/time.Second) * r.ChainParams().RetargetAdjustmentFactor
}

func (rules) VerifyCheckpoint(int32, *chainhash.Hash) bool          { return true }
func (rules) FindPreviousCheckpoint() (blockchain.HeaderCtx, error) { return nil, nil }

func (r rules) AdjustedTime() time.Time       { return r.chain.Now() }
func (rules) AddTimeSample(string, time.Time) {}
func (rules) Offset() time.Duration           { return 0 }
