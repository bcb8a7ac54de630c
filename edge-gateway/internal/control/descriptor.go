package control

import (
	"context"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	maxDescriptors = 256
	// turnWork is about how many keys are derived in one turn on the pool, so that a costly window
	// does not keep a cheap one waiting.
	turnWork = 200
	// maxEchoedDescriptor keeps a refusal small enough for satd's SDKs to read.
	maxEchoedDescriptor = 1 << 20
)

// addDescriptor watches a window, or slides the one that the descriptor has.
func (e *Editor) addDescriptor(ctx context.Context, m *eventsv1.AddDescriptor) (Outcome, error) {
	text := m.GetDescriptor_()
	old := e.set.Window(text)
	r, err := e.setWindow(ctx, m, old)
	if r == nil {
		w := e.set.Window(text)
		return Outcome{Revision: &watchset.Revision{Named: w.Keys(old), Narrowed: old.Keys(w)}}, err
	}
	msg := r.message(eventsv1.WatchAddRejected_DESCRIPTOR)
	msg.GapLimit, msg.Start, msg.DescriptorKept = m.GetGapLimit(), m.GetStart(), old != nil
	if len(text) <= maxEchoedDescriptor {
		msg.Descriptor_ = text
	}
	return r.answeredBy(msg), nil
}

func (e *Editor) removeDescriptor(ctx context.Context, text string) Outcome {
	old := e.set.Window(text)
	e.commit(ctx, func() watchset.Delta { return e.set.SetWindow(text, nil) })
	return Outcome{Revision: &watchset.Revision{Named: old.Keys(nil)}}
}

func (e *Editor) setWindow(ctx context.Context, m *eventsv1.AddDescriptor, old *watchset.Window) (*refusal, error) {
	if old == nil && e.set.Descriptors() >= maxDescriptors {
		return overCap("descriptors", maxDescriptors+1, maxDescriptors), nil
	}
	w, r, err := e.expand(ctx, m)
	if w == nil || w == old {
		return r, err
	}
	// The new scripts are charged before the old ones are released.
	gained, lost := e.set.WindowChange(w)
	if r, err := e.charge(ctx, e.set.Size().Entries+gained-lost, gained); r != nil || err != nil {
		return r, err
	}
	e.commit(ctx, func() watchset.Delta { return e.set.SetWindow(w.Descriptor, w) })
	return nil, nil
}

// expand returns the window that a message asks for: the set's own, if it has just that one.
func (e *Editor) expand(ctx context.Context, m *eventsv1.AddDescriptor) (*watchset.Window, *refusal, error) {
	w := &watchset.Window{Descriptor: m.GetDescriptor_(), Start: m.GetStart(), GapLimit: max(m.GetGapLimit(), 1)}
	if old := e.set.Window(w.Descriptor); old != nil && old.Start == w.Start && old.GapLimit == w.GapLimit {
		return old, nil, nil
	}
	err := e.rules.derive(ctx, w)
	switch {
	case ctx.Err() != nil:
		return nil, nil, context.Cause(ctx)
	case err != nil:
		return nil, malformed(err), nil
	}
	return w, nil, nil
}

// derive fills in a window's scripts, taking turns on the pool.
func (r *Rules) derive(ctx context.Context, w *watchset.Window) error {
	var d *descriptor.Descriptor
	err := r.Derivers.Do(ctx, func() (err error) {
		d, err = descriptor.Parse(w.Descriptor, r.Params())
		return err
	})
	if err != nil {
		return err
	}
	expansion, err := d.Begin(w.Start, w.GapLimit)
	for err == nil && !expansion.Done() {
		err = r.Derivers.Do(ctx, func() error {
			scripts, err := expansion.Next(ctx, turnWork)
			for _, s := range scripts {
				w.Scripts = append(w.Scripts, watchset.Derived{Hash: chain.HashScript(s.Script), Branch: s.Branch, Index: s.Index})
			}
			return err
		})
	}
	return err
}
