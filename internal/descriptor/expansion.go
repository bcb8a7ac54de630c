package descriptor

import (
	"cmp"
	"context"
	"fmt"
)

// batchWork is about how many keys are derived together.
const batchWork = 32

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
		if e.followed < len(e.parents) {
			if err := cmp.Or(ctx.Err(), e.followPath(e.followed)); err != nil {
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
		count := min(uint32((min(work, batchWork)-1)/max(1, perIndex)+1), e.count-e.offset)
		work -= int(count) * perIndex
		if scripts, err = e.appendBatch(ctx, scripts, e.start+e.offset, count); err != nil {
			return nil, err
		}
		if e.offset += count; e.offset == e.count {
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

func (e *Expansion) appendBatch(ctx context.Context, scripts []Derived, first, count uint32) (_ []Derived, err error) {
	children := make([][]point, len(e.parents))
	for i, k := range e.descriptor.keys {
		if k.wildcard {
			if children[i], err = e.parents[i].children(first, count); err != nil {
				return nil, err
			}
		}
	}
	for n := range count {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if scripts, err = e.appendScripts(scripts, first+n, func(key int) point { return children[key][n] }); err != nil {
			return nil, fmt.Errorf("index %d: %w", first+n, err)
		}
	}
	return scripts, nil
}

// appendScripts is given the child at the index of each key that has a wildcard.
func (e *Expansion) appendScripts(scripts []Derived, index uint32, child func(key int) point) ([]Derived, error) {
	for i, k := range e.descriptor.keys {
		if k.wildcard {
			e.setKey(i, child(i))
		} else if k.rangedParticipants {
			sum, err := k.aggregate(e.keys.points)
			if err != nil {
				return nil, err
			}
			e.setKey(i, sum.point)
		}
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
