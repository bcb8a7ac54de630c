// Package headers checks block headers ahead of their blocks, and holds the plan: the blocks that
// the node lacks of the chain that it is fetching.
//
// Nothing here reaches the disk. A branch off the plan is held only by whoever keeps its last
// header, so a peer's headers leave with the peer.
package headers

import (
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/p2p/recent"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const maxCondemned = 1000

// The errors of Extend. Any other is the node's own.
var (
	ErrInvalid     = errors.New("invalid header")
	ErrUnconnected = errors.New("the headers follow an unknown block")
	ErrTooNew      = errors.New("a header is from the future, by this node's clock")
	ErrRefused     = errors.New("the headers are of a chain that this node refuses")
)

// Chain is the node's stored blocks.
type Chain interface {
	Params() *chaincfg.Params
	Now() time.Time
	Tip() chain.BlockRef
	HashAt(height int64) (chainhash.Hash, bool)
	Locate(chainhash.Hash) (chain.BlockRef, *big.Int, error)
	BlockHeader(chainhash.Hash) (wire.BlockHeader, error)
	Refuses(chainhash.Hash) (bool, error)
}

// Tree is not safe for concurrent use.
type Tree struct {
	chain     Chain
	plan      []*Header // oldest first; the first one's parent is stored
	planned   map[chainhash.Hash]*Header
	condemned recent.Set
}

// New returns a tree with an empty plan.
func New(c Chain) *Tree { return &Tree{chain: c, condemned: recent.Set{Size: maxCondemned}} }

// Find returns the header of a planned or stored block, or source.ErrNotFound.
func (t *Tree) Find(hash chainhash.Hash) (*Header, error) {
	if h := t.planned[hash]; h != nil {
		return h, nil
	}
	ref, total, err := t.chain.Locate(hash)
	if err != nil {
		return nil, err
	}
	raw, err := t.chain.BlockHeader(hash)
	return &Header{
		Hash: hash, tree: t, work: workOf(total), height: int32(ref.Height), bits: raw.Bits, time: uint32(raw.Timestamp.Unix()), stored: true,
	}, err
}

// Extend checks a run of headers, which is not empty, and returns the last that passed, if any.
// The run follows a planned or stored block, or else from or one of its recent ancestors.
func (t *Tree) Extend(from *Header, run []*wire.BlockHeader) (last *Header, err error) {
	parent, err := t.findParent(from, run[0].PrevBlock)
	if err != nil {
		return nil, err
	}
	settled := t.lastCheckpoint(t.Height())
	for _, raw := range run {
		if parent, err = t.child(parent, raw, settled); err != nil {
			break
		}
		last = parent
	}
	return last, err
}

func (t *Tree) findParent(from *Header, hash chainhash.Hash) (*Header, error) {
	h, err := t.Find(hash)
	if !errors.Is(err, source.ErrNotFound) {
		return h, err
	}
	for range wire.MaxBlockHeadersPerMsg {
		if from == nil || from.stored {
			break
		}
		if from.Hash == hash {
			return from, nil
		}
		from = from.parent
	}
	if t.condemned.Has(hash) {
		return nil, ErrRefused
	}
	return nil, ErrUnconnected
}

// child returns the header of raw. No new branch may start at or below the height settled.
func (t *Tree) child(parent *Header, raw *wire.BlockHeader, settled int32) (*Header, error) {
	hash := raw.BlockHash()
	if raw.PrevBlock != parent.Hash {
		return nil, errOutOfOrder(hash)
	}
	if h := t.planned[hash]; h != nil {
		return h, nil
	}
	h := t.newHeader(hash, raw, parent.height+1)
	var err error
	if h.stored = t.active(h); !h.stored && parent.stored {
		if h.stored, err = t.has(hash); err != nil {
			return nil, err
		}
	}
	if !h.stored {
		if err := t.check(h, parent, raw, settled); err != nil {
			return nil, err
		}
		h.parent = parent
	}
	h.work = parent.work.plus(workOf(blockchain.CalcWork(raw.Bits)))
	return h, nil
}

func (t *Tree) newHeader(hash chainhash.Hash, raw *wire.BlockHeader, height int32) *Header {
	return &Header{Hash: hash, tree: t, height: height, bits: raw.Bits, time: uint32(raw.Timestamp.Unix())}
}

func errOutOfOrder(hash chainhash.Hash) error {
	return fmt.Errorf("%w: %s does not follow the one before it", ErrInvalid, hash)
}

func (t *Tree) check(h, parent *Header, raw *wire.BlockHeader, settled int32) error {
	r := rules{t.chain}
	err := blockchain.CheckBlockHeaderSanity(raw, r.ChainParams().PowLimit, r, blockchain.BFNone)
	if err == nil {
		err = blockchain.CheckBlockHeaderContext(raw, parent, blockchain.BFNone, r, true)
	}
	switch rule, broken := errors.AsType[blockchain.RuleError](err); {
	case broken && rule.ErrorCode == blockchain.ErrTimeTooNew:
		return ErrTooNew
	case broken:
		return fmt.Errorf("%w: %s: %w", ErrInvalid, h.Hash, err)
	case err != nil:
		return err
	case h.height <= settled:
		return fmt.Errorf("%w: %s forks below the checkpoint at %d", ErrInvalid, h.Hash, settled)
	case t.condemned.Has(h.Hash):
		return ErrRefused
	}
	for _, c := range r.ChainParams().Checkpoints {
		if c.Height == h.height && *c.Hash != h.Hash {
			return fmt.Errorf("%w: %s is not the checkpoint at %d", ErrInvalid, h.Hash, c.Height)
		}
	}
	if !parent.stored || t.active(parent) {
		return nil
	}
	refused, err := t.chain.Refuses(parent.Hash)
	if refused {
		return ErrRefused
	}
	return err
}

// Condemn has Extend refuse a block that is invalid, but that the node has not stored.
func (t *Tree) Condemn(hash chainhash.Hash) { t.condemned.Add(hash) }

func (t *Tree) active(h *Header) bool {
	hash, _ := t.chain.HashAt(int64(h.height))
	return hash == h.Hash
}

func (t *Tree) has(hash chainhash.Hash) (bool, error) {
	_, _, err := t.chain.Locate(hash)
	if errors.Is(err, source.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// lastCheckpoint returns the height of the last checkpoint at or below a height, or zero.
func (t *Tree) lastCheckpoint(height int32) (last int32) {
	for _, c := range t.chain.Params().Checkpoints {
		if c.Height <= height {
			last = c.Height
		}
	}
	return last
}
