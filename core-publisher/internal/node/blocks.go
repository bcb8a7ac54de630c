package node

import (
	"errors"
	"math/big"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/database"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// Outcome is what became of a block that was not rejected.
type Outcome int

// The outcomes of SubmitBlock.
const (
	BecameTip Outcome = iota + 1
	// SideBranch blocks are stored, but their transactions are not checked until they connect.
	SideBranch
	Duplicate
)

// SubmitBlock offers a block, which the node then keeps. A *Rejection names the rule that it breaks.
func (n *Node) SubmitBlock(msg *wire.MsgBlock) (Outcome, error) {
	outcome, err := n.submitExactly(msg)
	// As in Core, a miner may leave out the coinbase's witness, which is then all zeros.
	rejection, _ := errors.AsType[*Rejection](err)
	if rejection != nil && rejection.Reason == reasons[blockchain.ErrInvalidWitnessCommitment] && !msg.Transactions[0].HasWitness() {
		msg = msg.Copy()
		msg.Transactions[0].TxIn[0].Witness = wire.TxWitness{make([]byte, blockchain.CoinbaseWitnessDataLen)}
		return n.submitExactly(msg)
	}
	return outcome, err
}

func (n *Node) submitExactly(msg *wire.MsgBlock) (outcome Outcome, err error) {
	block := btcutil.NewBlock(msg)
	var rejection *Rejection
	err = n.change(byRedoLog, func() ([]source.Step, error) {
		v, steps, err := n.accept(block, trustNothing)
		if err != nil {
			return nil, err
		}
		switch rejection = v.rejection; {
		case v.known:
			outcome = Duplicate
			rejection, err = n.recheckHeader(*block.Hash())
		case n.working.tip().Hash == *block.Hash():
			outcome = BecameTip
		default:
			outcome = SideBranch
		}
		return steps, err
	})
	if err == nil && rejection != nil {
		return 0, rejection
	}
	return outcome, err
}

// verdict is btcd's on one block. One that fails only when it is connected is both stored and rejected.
type verdict struct {
	known     bool // it was stored before
	stored    bool
	rejection *Rejection
}

// accept is the one way in for a new block. It applies the rules that btcd lacks, logs the block,
// and follows the chain's moves.
func (n *Node) accept(block *btcutil.Block, trusted trust) (verdict, []source.Step, error) {
	if rejection := n.checkSignature(block); rejection != nil {
		return verdict{rejection: rejection}, nil, nil
	}
	if block.MsgBlock().Header.PrevBlock == n.working.tip().Hash {
		if rejection, err := n.checkBeforeSegwit(block, trusted); rejection != nil || err != nil {
			return verdict{rejection: rejection}, nil, err
		}
	}
	v, err := n.process(block, trusted)
	if err != nil || !v.stored {
		return v, nil, err
	}
	raw, err := block.Bytes()
	if err != nil {
		return v, nil, err
	}
	if trusted != trustNothing {
		raw = append(slices.Clip(raw), byte(trusted))
	}
	n.redo.Append(raw)
	n.logged++
	steps, err := n.follow()
	return v, steps, err
}

// process gives btcd a block. Its error is a fault of the node's, never of the block's.
func (n *Node) process(block *btcutil.Block, trusted trust) (v verdict, err error) {
	if _, err := getRow(n.store.View, *block.Hash()); !errors.Is(err, source.ErrNotFound) {
		return verdict{known: true}, err
	}
	// btcd would keep an orphan in memory and connect it later, where the redo log cannot see it.
	header := &block.MsgBlock().Header
	parent, err := getRow(n.store.View, header.PrevBlock)
	if errors.Is(err, source.ErrNotFound) {
		return verdict{rejection: &Rejection{unknownParent, "its parent " + header.PrevBlock.String() + " is unknown"}}, nil
	} else if err != nil {
		return v, err
	}

	if v.rejection, err = asRejection(n.processBlock(block, parent.BlockRef, trusted)); err != nil {
		return v, err
	}
	if v.stored, err = n.chain.HaveBlock(block.Hash()); err != nil || !v.stored {
		return v, err
	}
	return v, n.store.Update(func(tx database.Tx) error {
		return addRow(tx, row{
			BlockRef: chain.BlockRef{Hash: *block.Hash(), Height: parent.Height + 1},
			txs:      uint32(len(block.Transactions())),
			work:     new(big.Int).Add(parent.work, blockchain.CalcWork(header.Bits)),
		})
	})
}

// recheckHeader returns a rejection if a stored block, or its parent, is marked invalid.
func (n *Node) recheckHeader(hash chainhash.Hash) (*Rejection, error) {
	if hash == *n.cfg.Params.GenesisHash {
		return nil, nil
	}
	header, err := n.chain.HeaderByHash(&hash)
	if err != nil {
		return nil, err
	}
	rejection, err := asRejection(n.clock.leniently(func() error {
		_, err := n.chain.ProcessBlockHeader(&header, blockchain.BFNone, true)
		return err
	}))
	if rejection != nil {
		rejection.Reason = "duplicate-invalid"
	}
	return rejection, err
}
