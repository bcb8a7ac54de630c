package node

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// As in Core, P2SH applies whatever a block's time. btcd's only setting for that is the process's.
func init() { txscript.Bip16Activation = time.Unix(0, 0) }

// trust is what goes unchecked in a block. Unless it is trustNothing, it follows the block in the
// redo log: a replay that checked more, or less, could undo a published block or connect a bad one.
type trust byte

const (
	trustNothing trust = iota
	// trustTransactions is found only in redo logs that an earlier version wrote.
	trustTransactions
	trustScripts
)

// newChain opens btcd's chain with a switch for its script checks.
//
// btcd skips scripts, and nothing else, up to the height of its last checkpoint. So it is given two
// that no chain can reach. It waits for the first for ever, and sparing moves the second.
func newChain(cfg *blockchain.Config) (*blockchain.BlockChain, error) {
	cfg.Checkpoints = []chaincfg.Checkpoint{{Height: math.MaxInt32 - 1, Hash: &chainhash.Hash{}}, {Height: math.MaxInt32, Hash: &chainhash.Hash{}}}
	c, err := blockchain.New(cfg)
	if err == nil {
		c.LatestCheckpoint().Height = 0
	}
	return c, err
}

// sparing runs connect with no script checks up to a height. connect must lead btcd only to a
// branch whose block at that height is known to be good, since that vouches for its ancestors.
func (n *Node) sparing(height uint32, connect func() error) error {
	last := n.chain.LatestCheckpoint()
	last.Height = int32(height)
	defer func() { last.Height = 0 }()
	return connect()
}

// processBlock is btcd's ProcessBlock for a child of a stored block.
func (n *Node) processBlock(block *btcutil.Block, parent chain.BlockRef, trusted trust) (err error) {
	flags, spared := blockchain.BFNone, parent.Height+1
	if trusted == trustTransactions {
		flags = blockchain.BFFastAdd
	}
	if n.runsScripts(block, trusted) {
		if spared, err = n.lastException(parent.Hash); err != nil {
			return err
		}
	}
	return n.sparing(spared, func() error {
		_, _, err := n.chain.ProcessBlock(block, flags)
		return err
	})
}

// reconsiderBlock is btcd's ReconsiderBlock.
func (n *Node) reconsiderBlock(hash chainhash.Hash) error {
	spared, err := n.lastException(hash)
	if err != nil {
		return err
	}
	return n.sparing(spared, func() error { return n.chain.ReconsiderBlock(&hash) })
}

func (n *Node) runsScripts(block *btcutil.Block, trusted trust) bool {
	return trusted == trustNothing && !slices.Contains(n.cfg.Rules.Exceptions, *block.Hash())
}

// lastException returns the height of the last exception that a reorg to a stored block would
// connect, or zero.
func (n *Node) lastException(end chainhash.Hash) (height uint32, err error) {
	for _, hash := range n.cfg.Rules.Exceptions {
		if n.chain.MainChainHasBlock(&hash) {
			continue
		}
		exception, err := getRow(n.store.View, hash)
		if errors.Is(err, source.ErrNotFound) {
			continue
		} else if err != nil {
			return 0, err
		}
		from, err := getRow(n.store.View, end)
		if err != nil {
			return 0, err
		}
		_, met, err := n.walkBack(from.BlockRef, func(ref chain.BlockRef) bool { return ref.Height <= exception.Height })
		if err != nil {
			return 0, err
		}
		if met == exception.BlockRef {
			height = max(height, exception.Height)
		}
	}
	return height, nil
}

// checkBeforeSegwit takes a child of the tip. Until segwit is active, btcd would store witnesses
// that were added to the block, and let anyone spend a witness program.
func (n *Node) checkBeforeSegwit(block *btcutil.Block, trusted trust) (*Rejection, error) {
	switch active, err := n.chain.IsDeploymentActive(chaincfg.DeploymentSegwit); {
	case active || err != nil:
		return nil, err
	case hasWitness(block):
		return &Rejection{reasons[blockchain.ErrUnexpectedWitness], "segwit is not active"}, nil
	case !n.runsScripts(block, trusted):
		return nil, nil
	}
	earlier := map[chainhash.Hash][]*wire.TxOut{}
	for _, tx := range block.Transactions() {
		for i, in := range tx.MsgTx().TxIn {
			spent, err := n.spentOutput(in.PreviousOutPoint, earlier)
			if err != nil {
				return nil, err
			}
			if spent == nil || !spendsWitnessProgram(in, spent) { // btcd reports a missing coin
				continue
			}
			if err := runScript(tx.MsgTx(), i, spent, txscript.ScriptBip16|txscript.ScriptVerifyWitness|txscript.ScriptVerifyTaproot, nil); err != nil {
				return &Rejection{reasons[blockchain.ErrScriptValidation], fmt.Sprintf("input %d of %s: %v", i, tx.Hash(), err)}, nil
			}
		}
		earlier[*tx.Hash()] = tx.MsgTx().TxOut
	}
	return nil, nil
}

// spentOutput looks among the outputs of a block's earlier transactions, and then in the chain.
func (n *Node) spentOutput(out wire.OutPoint, earlier map[chainhash.Hash][]*wire.TxOut) (*wire.TxOut, error) {
	if outputs := earlier[out.Hash]; int64(out.Index) < int64(len(outputs)) {
		return outputs[out.Index], nil
	}
	coin, err := n.coins().Coin(out)
	if coin == nil {
		return nil, err
	}
	return &coin.TxOut, nil
}

func spendsWitnessProgram(in *wire.TxIn, spent *wire.TxOut) bool {
	if !txscript.IsPayToScriptHash(spent.PkScript) {
		return txscript.IsWitnessProgram(spent.PkScript)
	}
	var redeem []byte
	for ops := txscript.MakeScriptTokenizer(0, in.SignatureScript); ops.Next(); {
		redeem = ops.Data()
	}
	return txscript.IsWitnessProgram(redeem)
}

// runScript checks one input. Only an input with a witness needs hashes.
func runScript(tx *wire.MsgTx, input int, spent *wire.TxOut, flags txscript.ScriptFlags, hashes *txscript.TxSigHashes) error {
	engine, err := txscript.NewEngine(spent.PkScript, tx, input, flags, nil, hashes, spent.Value,
		txscript.NewCannedPrevOutputFetcher(spent.PkScript, spent.Value))
	if err != nil {
		return err
	}
	return engine.Execute()
}
