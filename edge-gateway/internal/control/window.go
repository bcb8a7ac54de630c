package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// plannedWindow is one that has been checked. With no descriptor, it is one of the set's own.
type plannedWindow struct {
	add    *eventsv1.AddDescriptor
	window *watchset.Window
	// scripts is how many it has once it is derived. The first kept are those of the window that it grows from.
	scripts, kept int
	descriptor    *descriptor.Descriptor
	// derived is how many indexes those kept are, and work what the rest take.
	derived uint32
	work    int
}

// bytes is at least what the add takes beyond what the set has.
func (p plannedWindow) bytes() int64 {
	return watchset.WindowBytes(p.window.Descriptor, p.scripts-p.kept) + p.arrearsBytes()
}

func (p plannedWindow) arrearsBytes() int64 {
	if p.add.FromHeight == nil {
		return 0
	}
	return watchset.ArrearsBytes(p.scripts)
}

// plan parses the window that a message asks for, and derives nothing.
func (e *Editor) plan(ctx context.Context, m *eventsv1.AddDescriptor) (plannedWindow, *refusal) {
	if r := checkExtend(m); r != nil {
		return plannedWindow{}, r
	}
	w := &watchset.Window{Descriptor: m.Descriptor_, Start: m.Start, GapLimit: cmp.Or(m.GapLimit, m.Extend, 1)}
	p := plannedWindow{add: m, window: w}
	if old := e.set.Window(w.Descriptor); old != nil && old.Start == w.Start {
		grows := m.Extend > 0 && old.Ranged
		if old.GapLimit == w.GapLimit || grows && old.GapLimit > w.GapLimit {
			return plannedWindow{add: m, window: old, scripts: old.Len(), kept: old.Len()}, nil
		} else if grows {
			w.Scripts, p.kept, p.derived = slices.Clip(old.Scripts), old.Len(), old.GapLimit
		}
	}
	e.turn.Spend(ctx, time.Duration(min(len(w.Descriptor), descriptor.MaxLength))*textCost)
	var err error
	if p.descriptor, err = descriptor.Parse(w.Descriptor, e.rules.Params()); err != nil {
		return p, malformed(err)
	}
	w.Ranged = p.descriptor.Ranged()
	// No part is larger than the first, or ends later than the last. A window that grows is held to the
	// same, or a later stream could not ask for it.
	first, count, err := p.part(0)
	if err == nil {
		err = p.descriptor.CheckWindow(w.Start+w.GapLimit-1, 1)
	}
	if err != nil {
		return p, malformed(err)
	}
	rest := int(w.GapLimit - p.derived)
	p.scripts, p.work = p.kept+first.Scripts()*rest/int(count), first.Work()*rest/int(count)
	return p, nil
}

// part begins the indexes after that many. A window that extends has several, each within the limits of a window.
func (p plannedWindow) part(derived uint32) (_ *descriptor.Expansion, count uint32, _ error) {
	if count = p.window.GapLimit - derived; p.add.Extend > 0 && p.window.Ranged {
		count = min(count, descriptor.MaxWindow)
	}
	part, err := p.descriptor.Begin(p.window.Start+derived, count)
	return part, count, err
}

// derive fills in a window's scripts.
func (e *Editor) derive(ctx context.Context, p plannedWindow) (*refusal, error) {
	if p.descriptor != nil {
		p.window.Scripts = slices.Grow(p.window.Scripts, p.scripts-p.kept)
	}
	for derived := p.derived; p.descriptor != nil && derived < p.window.GapLimit; {
		part, count, err := p.part(derived)
		for err == nil && !part.Done() {
			if e.turn.Take(ctx, time.Duration(min(p.work, turnKeys))*keyCost) != nil {
				return nil, context.Cause(ctx)
			}
			var scripts []descriptor.Derived
			scripts, err = part.Next(ctx, turnKeys)
			for _, s := range scripts {
				p.window.Scripts = append(p.window.Scripts, watchset.Derived{Hash: chain.HashScript(s.Script), Branch: s.Branch, Index: s.Index})
			}
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return malformed(err), nil
		}
		derived += count
	}
	return nil, nil
}
