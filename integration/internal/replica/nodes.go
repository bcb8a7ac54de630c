package replica

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Nodes is the History of several nodes. They pass things on in their own time, and a client may be moved between them,
// so deeds cannot be counted. Instead it has what each node was seen to hold, and when. No block may be invalidated.
type Nodes struct {
	*History
	base     chain.BlockRef
	sights   map[int][]sight // by node, oldest first
	runs     map[uint64]Run
	contents map[chainhash.Hash][]chainhash.Hash // what txids has worked out
}

// sight is what a node held at some moment between two times.
type sight struct {
	began, ended time.Time
	tip          chain.BlockRef
	mempool      []chainhash.Hash
}

// Run is one run of a publisher.
type Run struct {
	Node  int
	Began time.Time
	// Firsts is when its log had blocks and transactions. It serves only as a clock: no place in the log
	// shows the node as it was before those things were made.
	Firsts []First
}

// First is the seq by which a log had told of a block or a transaction.
type First struct {
	Seq uint64
	ID  chainhash.Hash
}

// OnNodes makes it the history of several nodes, which all have the base.
func (h *History) OnNodes(base chain.BlockRef) *Nodes {
	h.nodes = &Nodes{h, base, map[int][]sight{}, map[uint64]Run{}, map[chainhash.Hash][]chainhash.Hash{}}
	h.forgotten = h.blocks // Neither node need have every branch.
	return h.nodes
}

// Made notes a block that a node did not refuse.
func (n *Nodes) Made(began time.Time, b *wire.MsgBlock) {
	n.blocks[b.BlockHash()], n.born[b.BlockHash()] = b, began
	for _, tx := range b.Transactions[1:] {
		n.accept(began, tx)
	}
}

// Look notes what a node holds, and returns its tip. The node must have the base, and have loaded its mempool.
func (n *Nodes) Look(ctx context.Context, i int, node *regtest.Client) (_ chain.BlockRef, err error) {
	s := sight{began: time.Now()}
	if s.mempool, err = node.Mempool(ctx); err != nil {
		return s.tip, err
	}
	if s.tip, err = n.Reached(ctx, node); err == nil {
		s.ended = time.Now()
		n.sights[i] = append(n.sights[i], s)
	}
	return s.tip, err
}

// Wiped notes that a node has lost all that it had.
func (n *Nodes) Wiped(i int) {
	n.sights[i] = append(n.sights[i], sight{began: time.Now(), ended: time.Now(), tip: n.base})
}

// Ran notes a run, by its instance id.
func (n *Nodes) Ran(id uint64, r Run) { n.runs[id] = r }

// ancestry returns the blocks from one down to the base, without that.
func (n *Nodes) ancestry(id chainhash.Hash) (blocks []chainhash.Hash) {
	for ; n.blocks[id] != nil; id = n.blocks[id].Header.PrevBlock {
		blocks = append(blocks, id)
	}
	return blocks
}

func (n *Nodes) txids(block chainhash.Hash) []chainhash.Hash {
	if n.contents[block] == nil {
		n.contents[block], _ = n.blocks[block].TxHashes() // It never fails.
	}
	return n.contents[block]
}

func (n *Nodes) height(id chainhash.Hash) uint32 { return n.base.Height + uint32(len(n.ancestry(id))) }

// overtaken says why a client that had been told of a height may not lose a block, or returns nil. That takes
// a chain without the block, and at least as long. Clients' heights rise, so an old reorg explains no new loss.
func (n *Nodes) overtaken(block chainhash.Hash, told uint32, when time.Time) error {
	for id := range n.blocks {
		if n.blocks[block] != nil && n.born[id].Before(when) && n.height(id) >= told && !slices.Contains(n.ancestry(id), block) {
			return nil
		}
	}
	return fmt.Errorf("by then no chain without it had reached height %d", told)
}

// lacked says why the publisher that issued a cursor may not be without a transaction at or after that place, or returns nil.
func (n *Nodes) lacked(tx chainhash.Hash, place *pb.Cursor, when time.Time) error {
	run, known := n.runs[place.GetInstanceId()]
	if !known {
		return fmt.Errorf("no publisher had the run %d", place.GetInstanceId())
	}
	since := run.Began
	for _, first := range run.Firsts {
		if born := n.born[first.ID]; first.Seq <= place.MempoolSeq && born.After(since) {
			since = born
		}
	}
	confirms := func(tip chainhash.Hash) bool {
		return slices.ContainsFunc(n.ancestry(tip), func(id chainhash.Hash) bool { return slices.Contains(n.txids(id), tx) })
	}

	sights := n.sights[run.Node]
	from := len(sights) - 1
	for from >= 0 && sights[from].ended.After(since) {
		from--
	}
	if from < 0 {
		from = 0 // Before that the workload had done nothing.
	}
	for i, s := range sights[from:] {
		pooled := slices.Contains(s.mempool, tx)
		if !pooled && !confirms(s.tip.Hash) {
			return nil
		}
		// Between two sights a peer's rival may have replaced it, and a block brought it back.
		if i > 0 && !pooled && slices.Contains(sights[from+i-1].mempool, tx) && n.peerHadRival(run.Node, tx, when) {
			return nil
		}
		// Between two sights a slow node may have followed a reorg and the one that undid it.
		for id := range n.blocks {
			if i > 0 && !pooled && n.between(id, sights[from+i-1].tip, s.tip) && !confirms(id) {
				return nil
			}
		}
		if s.began.After(when) {
			break
		}
	}
	return fmt.Errorf("node %d had it from %s on", run.Node+1, since.Format(time.StampMilli))
}

// peerHadRival reports whether another node's mempool had a rival, when it was last seen before a time.
func (n *Nodes) peerHadRival(node int, tx chainhash.Hash, when time.Time) bool {
	var pool []chainhash.Hash
	for _, s := range n.sights[1-node] {
		if s.began.Before(when) {
			pool = s.mempool
		}
	}
	return slices.ContainsFunc(n.rivals(tx, when), func(rival chainhash.Hash) bool { return slices.Contains(pool, rival) })
}

// between reports whether a block is off a node's way from one tip to another, but can have been its tip meanwhile.
func (n *Nodes) between(id chainhash.Hash, from, to chain.BlockRef) bool {
	if to.Height <= from.Height+1 {
		return false
	}
	height := n.height(id)
	return from.Height < height && height < to.Height && !slices.Contains(n.ancestry(to.Hash), id)
}

// Switches is the name under which CountSwitches has all of them.
const Switches = "switches of publisher"

// CountSwitches adds up how often a client went from one node's publisher to another's, and what that cost it.
func (t *Truth) CountSwitches(r Recording, tally map[string]int) {
	n := t.history.nodes
	var l, was Replica // now, and at the last live Checkpoint
	for _, e := range r.Events {
		if !l.Read(e) || !l.Live {
			continue
		}
		if was.Cursor != nil && n.runs[was.Cursor.InstanceId].Node != n.runs[l.Cursor.InstanceId].Node {
			tally[Switches]++
			if old := blockOf(was.Cursor); old != n.base && !slices.Contains(n.ancestry(blockOf(l.Cursor).Hash), old.Hash) {
				tally["switches to a rival chain"]++
			} else if old == blockOf(l.Cursor) && slices.ContainsFunc(slices.Collect(maps.Keys(was.unconfirmed)), func(x entry) bool { return !l.unconfirmed[x] }) {
				tally["switches to a mempool that lacks a match"]++
			}
		}
		was = Replica{Cursor: l.Cursor, unconfirmed: maps.Clone(l.unconfirmed)}
	}
}
