package headers

import (
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// Plan returns the blocks to fetch, oldest first. It is valid until the next Aim or Advance.
func (t *Tree) Plan() []*Header { return t.plan }

// Planned returns a block of the plan, or nil.
func (t *Tree) Planned(hash chainhash.Hash) *Header { return t.planned[hash] }

// End returns the last block of the plan, or nil.
func (t *Tree) End() *Header {
	if len(t.plan) == 0 {
		return nil
	}
	return t.plan[len(t.plan)-1]
}

// Height returns the height at which the plan ends, or else the tip's.
func (t *Tree) Height() int32 {
	if end := t.End(); end != nil {
		return end.height
	}
	return int32(t.chain.Tip().Height)
}

// Fork returns the height of the last planned or stored block in the chain that ends in h.
func (t *Tree) Fork(h *Header) (height int32, planned bool) {
	for ; !h.stored && !t.active(h); h = h.parent {
		if t.planned[h.Hash] != nil {
			return h.height, true
		}
	}
	return h.height, false
}

// Aim makes the plan end in h, or empties it if h is nil.
func (t *Tree) Aim(h *Header) error {
	keep, added := 0, []*Header(nil)
	if h != nil {
		fork, planned := t.Fork(h)
		if planned {
			keep = int(fork-t.plan[0].height) + 1
		}
		for ; h.height > fork; h = h.parent {
			added = append(added, h)
		}
	}
	for _, dropped := range t.plan[keep:] {
		delete(t.planned, dropped.Hash)
	}
	clear(t.plan[keep:])
	if t.plan = t.plan[:keep]; t.planned == nil {
		t.planned = map[chainhash.Hash]*Header{}
	}
	for _, h := range slices.Backward(added) {
		t.plan, t.planned[h.Hash] = append(t.plan, h), h
	}
	return t.Advance()
}

// Advance takes the blocks that the node has stored off the plan.
func (t *Tree) Advance() error {
	for len(t.plan) > 0 {
		h := t.plan[0]
		if !t.active(h) {
			if stored, err := t.has(h.Hash); !stored {
				return err
			}
		}
		h.stored, h.parent = true, nil
		delete(t.planned, h.Hash)
		t.plan[0], t.plan = nil, t.plan[1:]
	}
	t.plan, t.planned = nil, nil // a map never shrinks
	return nil
}

// Checkpointed returns the height up to which the plan leads to a checkpoint. more reports that the
// network has a later one: the plan's remainder may then be a cheap fake, and is not worth fetching.
func (t *Tree) Checkpointed() (height int32, more bool) {
	height = t.lastCheckpoint(t.Height())
	all := t.chain.Params().Checkpoints
	return height, len(all) > 0 && all[len(all)-1].Height > height
}

// Locator lists blocks from which a peer may continue, best first. last is the peer's own last
// header, or nil. The list starts one short of the best block known, so that a peer that has that
// block shows it.
func (t *Tree) Locator(last *Header) (locator []*chainhash.Hash) {
	if last != nil && !last.stored && t.planned[last.Hash] == nil && !t.active(last) {
		locator = append(locator, new(last.Hash)) // a branch of its own
		last = nil
	}
	for i, step := len(t.plan)-2, 1; i >= 0; i, step = i-step, step*2 {
		if last != nil && last.height >= t.plan[i].height {
			locator, last = append(locator, new(last.Hash)), nil
		}
		locator = append(locator, new(t.plan[i].Hash))
	}
	if last != nil {
		locator = append(locator, new(last.Hash))
	}
	height := int64(t.chain.Tip().Height)
	if len(t.plan) == 0 {
		height--
	}
	for step := int64(1); height > 0; height, step = height-step, step*2 {
		if hash, ok := t.chain.HashAt(height); ok {
			locator = append(locator, &hash)
		}
	}
	return append(locator, t.chain.Params().GenesisHash)
}
