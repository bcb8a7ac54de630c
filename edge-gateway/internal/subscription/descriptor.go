package subscription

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
func (s *Subscription) addDescriptor(m *eventsv1.AddDescriptor) (outcome, error) {
	text := m.GetDescriptor_()
	old := s.watches().Window(text)
	r, err := s.setWindow(m, old)
	if w := s.set.Window(text); r == nil {
		return outcome{revision: &revision{named: w.Keys(old), narrowed: old.Keys(w)}}, err
	}
	msg := r.message(eventsv1.WatchAddRejected_DESCRIPTOR)
	msg.GapLimit, msg.Start, msg.DescriptorKept = m.GetGapLimit(), m.GetStart(), old != nil
	if len(text) <= maxEchoedDescriptor {
		msg.Descriptor_ = text
	}
	s.emitRejected(msg)
	return outcome{refused: r.cause}, nil
}

func (s *Subscription) removeDescriptor(text string) outcome {
	old := s.watches().Window(text)
	s.edit(func() watchset.Delta { return s.set.SetWindow(text, nil) })
	return outcome{revision: &revision{named: old.Keys(nil)}}
}

func (s *Subscription) setWindow(m *eventsv1.AddDescriptor, old *watchset.Window) (*refusal, error) {
	if old == nil && s.set.Descriptors() >= maxDescriptors {
		return overCap("descriptors", maxDescriptors+1, maxDescriptors), nil
	}
	w, r, err := s.expand(m)
	if w == nil || w == old {
		return r, err
	}
	// The new scripts are charged before the old ones are released.
	gained, lost := s.set.WindowChange(w)
	if r, err := s.charge(s.set.Size().Entries+gained-lost, gained); r != nil || err != nil {
		return r, err
	}
	s.edit(func() watchset.Delta { return s.set.SetWindow(w.Descriptor, w) })
	return nil, nil
}

// expand returns the window that a message asks for: the set's own, if it has just that one.
func (s *Subscription) expand(m *eventsv1.AddDescriptor) (*watchset.Window, *refusal, error) {
	w := &watchset.Window{Descriptor: m.GetDescriptor_(), Start: m.GetStart(), GapLimit: max(m.GetGapLimit(), 1)}
	if old := s.set.Window(w.Descriptor); old != nil && old.Start == w.Start && old.GapLimit == w.GapLimit {
		return old, nil, nil
	}
	s.flush()
	err := s.hub.derive(s.ctx, w)
	switch {
	case s.ctx.Err() != nil:
		return nil, nil, context.Cause(s.ctx)
	case err != nil:
		return nil, malformed(err), nil
	}
	return w, nil, nil
}

// derive fills in a window's scripts, taking turns on the pool.
func (h *Hub) derive(ctx context.Context, w *watchset.Window) error {
	var d *descriptor.Descriptor
	err := onPool(ctx, h.expanders, func() (err error) {
		d, err = descriptor.Parse(w.Descriptor, h.chain.Load().params)
		return err
	})
	if err != nil {
		return err
	}
	expansion, err := d.Begin(w.Start, w.GapLimit)
	for err == nil && !expansion.Done() {
		err = onPool(ctx, h.expanders, func() error {
			scripts, err := expansion.Next(ctx, turnWork)
			for _, s := range scripts {
				w.Scripts = append(w.Scripts, watchset.Derived{Hash: chain.HashScript(s.Script), Branch: s.Branch, Index: s.Index})
			}
			return err
		})
	}
	return err
}
