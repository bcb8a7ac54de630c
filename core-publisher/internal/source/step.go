package source

import (
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// Step is a run of changes that nobody may see half of, in Bitcoin Core's order. It is one of:
//
//   - an admission, of one transaction or a parent and its child, with the removals that it causes, or removals alone;
//   - one block: its mempool removals, then Connected;
//   - one reorg or invalidation: every Disconnected, newest first, before any Connected, oldest
//     first, with the mempool's changes where Core makes them;
//   - one Verdict.
type Step []Change

// Change is an Entered, Left, Connected, Disconnected or Verdict.
type Change interface{ change() }

// Entered is a transaction's admission to the mempool.
type Entered struct {
	Tx   *Tx
	Fee  int64 // satoshis
	Time time.Time
	// Sequence is Core's mempool sequence: every entry and exit takes the next number, from 1.
	Sequence uint64
}

// Left is a transaction's removal from the mempool.
type Left struct {
	Tx     *Tx
	Reason Reason
	// ReplacedBy is the newcomer, for Replaced. Descendants of its conflicts name it too.
	ReplacedBy chainhash.Hash
	// Block is the cause, for Mined and BlockConflict.
	Block    chain.BlockRef
	Sequence uint64
}

// Connected is a block that became the tip.
type Connected struct{ Block *Block }

// Disconnected is a block that stopped being the tip. Its prevouts may be missing.
type Disconnected struct {
	Block *Block
	// Invalidated is set if it was marked invalid, and did not merely lose to another branch.
	// Only the embedded node can tell.
	Invalidated bool
}

// Verdict says whether the source is in sync, given the steps before it. Package insync adds these.
type Verdict struct {
	// Unsynced is why it is not, and is empty if it is.
	Unsynced string
}

func (Verdict) change()      {}
func (Entered) change()      {}
func (Left) change()         {}
func (Connected) change()    {}
func (Disconnected) change() {}

// Reason is why a transaction left the mempool.
type Reason uint8

// The reasons for leaving the mempool. A descendant leaves for its ancestor's reason.
const (
	Mined Reason = iota + 1
	Replaced
	BlockConflict
	FullPool
	Expired
	Policy
	Reorged // a reorg took its inputs, or made it immature or non-final
)

// Tx is a transaction with the outputs that it spends.
type Tx struct {
	ID  chainhash.Hash
	Msg *wire.MsgTx
	// Prevouts runs parallel to Msg.TxIn, and is empty for a coinbase.
	Prevouts []wire.TxOut
}

// Block is a block at its place in the chain.
type Block struct {
	Ref    chain.BlockRef
	Header wire.BlockHeader
	Txs    []*Tx // the coinbase first
	// Forgotten says that the node no longer has the block, which can only be Disconnected. Of its
	// header only PrevBlock is known, and of its transactions at most their ids.
	Forgotten bool
	// ShelvedTxs is how many transactions were left on the Shelf.
	ShelvedTxs uint32
	// Shelf, unless it is nil, says that Txs is left out to save memory. Whole and Bare read it again.
	Shelf Shelf
}
