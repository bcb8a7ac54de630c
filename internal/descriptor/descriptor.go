// Package descriptor turns output descriptors and addresses into the scripts
// that they pay. It covers BIPs 380 to 387, 389 and 390, with miniscript in sh, wsh
// and tr, for public keys only.
//
// No error from this package quotes its input, so errors are safe to log and to
// send to a client.
package descriptor

import (
	"context"
	"fmt"
	"math"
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
	// workPerParticipant prices musig, which multiplies each of its keys. A
	// derivation multiplies only the generator, for which there are tables.
	workPerParticipant = 3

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
// Expand returns its error within one index's work.
func (d *Descriptor) Expand(ctx context.Context, start, count uint32) ([]Derived, error) {
	e, err := d.Begin(start, count)
	if err != nil {
		return nil, err
	}
	return e.Next(ctx, math.MaxInt)
}

// CheckWindow returns the error with which Expand would refuse a window of at least one index.
func (d *Descriptor) CheckWindow(start, count uint32) error {
	if count > MaxWindow {
		return fmt.Errorf("the window has %d indexes, and the limit is %d", count, MaxWindow)
	}
	if d.Ranged() && uint64(start)+uint64(count) > firstHardenedIndex {
		return fmt.Errorf("the window goes past index %d, where hardened keys begin", firstHardenedIndex-1)
	}

	perBranch, perIndex := d.work()
	budget := MaxWork/d.Branches() - perBranch
	switch {
	case perIndex*int(count) <= budget:
		return nil
	case perIndex > budget:
		return fmt.Errorf("too much derivation work: the descriptor's paths alone reach the limit of %d", MaxWork)
	default:
		return fmt.Errorf("too much derivation work: this descriptor allows a window of at most %d", budget/perIndex)
	}
}

// work returns what it costs to begin a branch, and then to derive each of its indexes.
func (d *Descriptor) work() (perBranch, perIndex int) {
	perIndex = d.length / bytesPerWork
	if taproot, ok := d.outputs[0].(tr); ok {
		perIndex += 1 + taproot.tree.leaves()/leavesPerWork
	}
	for _, k := range d.keys {
		perBranch += len(k.path)
		if k.wildcard {
			perIndex++
		}
		if aggregation := workPerParticipant * len(k.participants); k.rangedParticipants {
			perIndex += aggregation
		} else {
			perBranch += aggregation
		}
	}
	return perBranch, perIndex
}
