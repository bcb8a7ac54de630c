package node

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// The redo log is emptied at either limit, which bounds its disk and the time to replay it.
const (
	maxRedoBytes  = 32 << 20
	maxRedoBlocks = 10_000
)

var errPanicked = errors.New("a change to the chain panicked")

// durability is how a change is made to survive a crash.
type durability int

const (
	// byRedoLog suits new blocks: given the same blocks again, btcd picks the same tip.
	byRedoLog durability = iota
	// byFlush suits invalidations, after which it may pick any of several.
	byFlush
)

// change is the only way in which the chain changes. It runs apply under the writer lock and in
// one database transaction, makes the outcome durable, and only then shows it and offers the
// steps. An error from apply stops the node, whose memory may no longer match its disk, so apply
// must report a mere refusal in some other way.
func (n *Node) change(how durability, apply func() ([]source.Step, error)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.Ready(); err != nil {
		return err
	}
	fault := errPanicked // net/http would recover, and leave the node running
	defer func() { _ = n.halt(fault) }()
	fault = n.commit(how, apply)
	return fault
}

// commit writes the mempool's entries before the chain, and its leaves after. A crash in between
// leaves the mempool's file with too much, never too little, and the restore drops whatever does
// not fit the chain.
func (n *Node) commit(how durability, apply func() ([]source.Step, error)) error {
	var steps []source.Step
	var entered, left []mempool.Saved
	err := n.store.atomically(func() (err error) {
		if steps, err = apply(); err != nil {
			return err
		}
		entered, left = n.netChanges(steps...)
		if err := n.saved.AppendSynced(entered); err != nil {
			return err
		}
		return n.redo.Sync()
	})
	if err == nil && how == byFlush {
		err = n.checkpoint()
	}
	if err == nil {
		err = n.saved.Append(nil, left)
	}
	if err != nil {
		return err
	}
	for _, s := range entered {
		n.backlog.Remove(s.ID) // if it was mined and has returned, all before its turn
	}
	if err := n.show(); err != nil {
		return err
	}
	n.offer(steps...)
	if n.redo.Size() >= maxRedoBytes || n.logged >= maxRedoBlocks {
		return n.checkpoint()
	}
	return nil
}

// checkpoint puts the database on disk, which leaves the redo log nothing to hold.
func (n *Node) checkpoint() error {
	// btcd rebuilds unwritten coins from the blocks at start-up. This only keeps that short.
	if err := n.chain.FlushUtxoCache(blockchain.FlushPeriodic); err != nil {
		return err
	}
	if err := n.store.flush(); err != nil {
		return err
	}
	n.logged = 0
	return n.redo.Reset()
}

// replay gives btcd a block of the redo log, which the database may already have.
func (n *Node) replay(raw []byte) error {
	msg, rest := new(wire.MsgBlock), bytes.NewBuffer(raw)
	if err := msg.Deserialize(rest); err != nil {
		return err
	}
	block, trusted := btcutil.NewBlock(msg), trustNothing
	if rest.Len() == 1 {
		trusted = trust(rest.Bytes()[0])
	}
	n.logged++
	return n.store.atomically(func() error {
		return n.clock.leniently(func() error {
			v, err := n.process(block, trusted)
			n.moves = moves{node: n} // nobody is attached yet
			if err == nil && !v.stored && !v.known {
				err = fmt.Errorf("block %s no longer fits the chain: %w", block.Hash(), v.rejection)
			}
			return err
		})
	})
}
