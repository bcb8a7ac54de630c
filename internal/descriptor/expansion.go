package descriptor

import (
	"context"
	"fmt"
)

// Expansion is a [Descriptor.Expand] that is done in parts, between which other work can have a
// turn. The parts together cost no more than the whole. It is not safe for concurrent use.
type Expansion struct {
	descriptor   *Descriptor
	start, count uint32

	branch, offset uint32        // the next place to derive
	parents        []extendedKey // each key at the end of its fixed path, in this branch
	followed       int           // how many of parents are known
	keys           keySet
}

// Begin checks a window as Expand does, and derives nothing.
func (d *Descriptor) Begin(start, count uint32) (*Expansion, error) {
	if count == 0 || !d.Ranged() {
		count = 1
	}
	if err := d.CheckWindow(start, count); err != nil {
		return nil, err
	}
	n := len(d.keys)
	return &Expansion{
		descriptor: d, start: start, count: count,
		parents: make([]extendedKey, n),
		keys:    keySet{points: make([]point, n), serialized: make([][]byte, n)},
	}, nil
}

// Scripts returns how many the whole window has.
func (e *Expansion) Scripts() int {
	return int(e.count) * e.descriptor.Branches() * len(e.descriptor.outputs)
}

// Work returns what the whole window takes, in the units of [MaxWork].
func (e *Expansion) Work() int {
	perBranch, perIndex := e.descriptor.work()
	return (perBranch + int(e.count)*perIndex) * e.descriptor.Branches()
}

// IndexWork returns what each further index of a window takes, on all branches, in the units of [MaxWork].
func (d *Descriptor) IndexWork() int {
	_, perIndex := d.work()
	return perIndex * d.Branches()
}

// Done reports whether the whole window has been derived.
func (e *Expansion) Done() bool { return int(e.branch) == e.descriptor.Branches() }

// Next derives further indexes until it has done that much work, in the units of [MaxWork], or the
// window ends.
func (e *Expansion) Next(ctx context.Context, work int) (scripts []Derived, err error) {
	_, perIndex := e.descriptor.work()
	for work > 0 && !e.Done() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if e.followed < len(e.parents) {
			if err := e.followPath(e.followed); err != nil {
				return nil, err
			}
			k := e.descriptor.keys[e.followed]
			work -= len(k.path)
			if !k.rangedParticipants {
				work -= workPerParticipant * len(k.participants)
			}
			e.followed++
			continue
		}
		work -= perIndex
		index := e.start + e.offset
		if scripts, err = e.appendScripts(scripts, index); err != nil {
			return nil, fmt.Errorf("index %d: %w", index, err)
		}
		if e.offset++; e.offset == e.count {
			e.branch, e.offset, e.followed = e.branch+1, 0, 0
		}
	}
	return scripts, nil
}

// followPath derives what all indexes of the branch share, for one key.
func (e *Expansion) followPath(i int) (err error) {
	k := e.descriptor.keys[i]
	if k.rangedParticipants {
		return nil
	}
	parent := k.root
	if k.form == aggregated {
		if parent, err = k.aggregate(e.keys.points); err != nil {
			return err
		}
	}
	for _, s := range k.path {
		if parent, err = parent.child(s[e.branch]); err != nil {
			return err
		}
	}
	e.parents[i] = parent
	e.setKey(i, parent.point)
	return nil
}

func (e *Expansion) setKey(i int, p point) {
	e.keys.points[i], e.keys.serialized[i] = p, e.descriptor.keys[i].serialize(p)
}

func (e *Expansion) appendScripts(scripts []Derived, index uint32) ([]Derived, error) {
	for i, k := range e.descriptor.keys {
		var child extendedKey
		var err error
		switch {
		case k.wildcard:
			child, err = e.parents[i].child(index)
		case k.rangedParticipants:
			child, err = k.aggregate(e.keys.points)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		e.setKey(i, child.point)
	}
	for _, out := range e.descriptor.outputs {
		script, err := out.script(e.keys)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, Derived{Script: script, Branch: e.branch, Index: index})
	}
	return scripts, nil
}
