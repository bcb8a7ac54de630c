// Package descriptor turns output descriptors and addresses into the scripts
// that they pay. It covers BIPs 380 to 387 and 389, with miniscript in sh, wsh
// and tr, for public keys only.
//
// No error from this package quotes its input, so errors are safe to log and to
// send to a client.
package descriptor

import (
	"context"
	"fmt"
	"slices"
)

const (
	// MaxLength is the longest descriptor, in bytes. It admits BIP 387's
	// largest multi_a, of 999 hex keys.
	MaxLength = 64 << 10
	// MaxBranches is the most branches of a multipath descriptor.
	MaxBranches = 2
	// MaxWindow is the most indexes that one Expand covers in each branch.
	MaxWindow = 1000
	// MaxWork is the most that one Expand may cost, in key derivations. It
	// admits a full window on both branches of a 20-key multisig.
	MaxWork = 50_000

	// bytesPerWork prices the building and hashing of long scripts: this much
	// descriptor text counts as one derivation for each script.
	bytesPerWork = 1024
	// leavesPerWork prices a script tree, whose leaves cost two hashes each
	// however short their text is.
	leavesPerWork = 32

	firstHardenedIndex = 1 << 31
)

// Descriptor is a parsed descriptor. It is immutable and safe for concurrent use.
type Descriptor struct {
	keys    []*key   // each distinct key expression once
	outputs []output // one, unless it is a combo
	length  int
}

// Derived is a script and the place where it was derived.
type Derived struct {
	Script        []byte
	Branch, Index uint32
}

// Branches returns 2 for a multipath descriptor and otherwise 1.
func (d *Descriptor) Branches() int {
	if slices.ContainsFunc(d.keys, func(k *key) bool { return k.multipath }) {
		return MaxBranches
	}
	return 1
}

// Ranged reports whether the descriptor has a wildcard.
func (d *Descriptor) Ranged() bool {
	return slices.ContainsFunc(d.keys, func(k *key) bool { return k.wildcard })
}

// Expand derives the scripts at indexes [start, start+count), ordered by branch
// and then by index. An index has one script, or with combo two or four. A count
// of 0 acts as 1. Without a wildcard each branch has only the index start.
//
// A window that breaks a limit is refused before any work is done. If ctx ends,
// Expand returns its error within one script's work.
func (d *Descriptor) Expand(ctx context.Context, start, count uint32) ([]Derived, error) {
	if count == 0 || !d.Ranged() {
		count = 1
	}
	if err := d.CheckWindow(start, count); err != nil {
		return nil, err
	}
	scripts := make([]Derived, 0, d.Branches()*int(count)*len(d.outputs))
	for branch := range uint32(d.Branches()) {
		b, err := d.newDeriver(ctx, branch)
		if err != nil {
			return nil, err
		}
		for offset := range count {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			index := start + offset
			if scripts, err = b.appendScripts(scripts, index); err != nil {
				return nil, fmt.Errorf("index %d: %w", index, err)
			}
		}
	}
	return scripts, nil
}

// CheckWindow returns the error with which Expand would refuse a window of at least one index.
func (d *Descriptor) CheckWindow(start, count uint32) error {
	if count > MaxWindow {
		return fmt.Errorf("the window has %d indexes, and the limit is %d", count, MaxWindow)
	}
	if d.Ranged() && uint64(start)+uint64(count) > firstHardenedIndex {
		return fmt.Errorf("the window goes past index %d, where hardened keys begin", firstHardenedIndex-1)
	}

	fixed, perScript := 0, d.length/bytesPerWork
	if taproot, ok := d.outputs[0].(tr); ok {
		perScript += 1 + taproot.tree.leaves()/leavesPerWork
	}
	for _, k := range d.keys {
		fixed += len(k.path)
		if k.wildcard {
			perScript++
		}
	}
	budget := MaxWork/d.Branches() - fixed
	switch {
	case perScript*int(count) <= budget:
		return nil
	case perScript > budget:
		return fmt.Errorf("too much derivation work: the descriptor's paths alone reach the limit of %d", MaxWork)
	default:
		return fmt.Errorf("too much derivation work: this descriptor allows a window of at most %d", budget/perScript)
	}
}

// deriver makes the scripts of one branch.
type deriver struct {
	descriptor *Descriptor
	branch     uint32
	parents    []extendedKey // each key at the end of its fixed path
	keys       keySet
}

func (d *Descriptor) newDeriver(ctx context.Context, branch uint32) (*deriver, error) {
	n := len(d.keys)
	b := &deriver{
		descriptor: d,
		branch:     branch,
		parents:    make([]extendedKey, n),
		keys:       keySet{points: make([]point, n), serialized: make([][]byte, n)},
	}
	for i, k := range d.keys {
		parent := k.root
		for _, s := range k.path {
			err := ctx.Err()
			if err != nil {
				return nil, err
			}
			if parent, err = parent.child(s[branch]); err != nil {
				return nil, err
			}
		}
		b.parents[i] = parent
		b.setKey(i, parent.point)
	}
	return b, nil
}

func (b *deriver) setKey(i int, p point) {
	b.keys.points[i], b.keys.serialized[i] = p, b.descriptor.keys[i].serialize(p)
}

func (b *deriver) appendScripts(scripts []Derived, index uint32) ([]Derived, error) {
	for i, k := range b.descriptor.keys {
		if !k.wildcard {
			continue
		}
		child, err := b.parents[i].child(index)
		if err != nil {
			return nil, err
		}
		b.setKey(i, child.point)
	}
	for _, out := range b.descriptor.outputs {
		script, err := out.script(b.keys)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, Derived{Script: script, Branch: b.branch, Index: index})
	}
	return scripts, nil
}
