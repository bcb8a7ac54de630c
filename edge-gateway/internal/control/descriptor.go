package control

import (
	"context"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	maxDescriptors = 256
	// maxDescriptorText caps their length together. A match names each descriptor that derives its
	// script, and must stay small enough for satd's SDKs to read, however many spellings there are.
	maxDescriptorText = 1 << 20
	// A window that takes more than costlyWork, in keys derived, is admitted before it is derived.
	costlyWork = 200
	// keyCost is about what deriving one takes, and turnKeys how many are derived at a time.
	keyCost, turnKeys = 40 * time.Microsecond, 25
	// textCost is about what parsing takes for each byte of a descriptor.
	textCost = 500 * time.Nanosecond
	// maxEchoedDescriptor keeps a refusal small enough for satd's SDKs to read.
	maxEchoedDescriptor = 1 << 20
)

// addDescriptor watches a window, or slides the one that the descriptor has.
func (e *Editor) addDescriptor(ctx context.Context, m *eventsv1.AddDescriptor) (Outcome, error) {
	text := m.GetDescriptor_()
	old := e.set.Window(text)
	r, err := e.checkFrom(ctx, m.FromHeight)
	if r == nil && err == nil {
		r, err = e.setWindow(ctx, m, old)
	}
	if err != nil {
		return Outcome{}, err
	} else if r != nil {
		return Outcome{Refused: r.cause, Answers: one(r.ofWindow(m, old != nil))}, nil
	}
	w, told := e.set.Window(text), old
	if m.Extend > 0 && e.set.Extension(text) == nil {
		told = nil // the mempool's matches are sent again, to count as use
	}
	followUp(e.set, m)
	return Outcome{Revision: &watchset.Revision{Named: w.Keys(told), Narrowed: old.Keys(w)}}, nil
}

// ofWindow tells the client that a window is not watched.
func (r *refusal) ofWindow(m *eventsv1.AddDescriptor, oldKept bool) *eventsv1.NodeEvent {
	msg := r.message(eventsv1.WatchAddRejected_DESCRIPTOR)
	msg.GapLimit, msg.Start, msg.DescriptorKept = m.GapLimit, m.Start, oldKept
	if len(m.Descriptor_) <= maxEchoedDescriptor {
		msg.Descriptor_ = m.Descriptor_
	}
	return addRejected(msg)
}

func (e *Editor) removeDescriptor(ctx context.Context, text string) Outcome {
	old := e.set.Window(text)
	e.commit(ctx, old.Len(), func() watchset.Delta { return e.set.SetWindow(text, nil) })
	return Outcome{Revision: &watchset.Revision{Named: old.Keys(nil)}}
}

func (e *Editor) setWindow(ctx context.Context, m *eventsv1.AddDescriptor, old *watchset.Window) (*refusal, error) {
	if old == nil && e.set.Descriptors() >= maxDescriptors {
		return overCap("descriptors", maxDescriptors+1, maxDescriptors), nil
	}
	p, r := e.plan(ctx, m)
	if r != nil || p.window == old && m.FromHeight == nil && m.Extend == 0 {
		return r, nil
	} else if p.window == old {
		return e.charge(ctx, e.set.Size().Entries, 0, p.arrearsBytes())
	}
	if r := checkText(e.set.DescriptorText() + len(p.window.Descriptor)); r != nil && old == nil {
		return r, nil
	}
	costly := p.work > costlyWork
	if costly {
		if r, err := e.admitUnderived(ctx, p, old); r != nil || err != nil {
			return r, err
		}
	}
	if r, err := e.derive(ctx, p); r != nil || err != nil {
		return r, err
	}

	// The new scripts are charged before the old ones are released.
	gained, lost := e.set.WindowChange(p.window)
	size := e.set.Size()
	entries := size.Entries + gained - lost
	var err error
	if !costly {
		r, err = e.charge(ctx, entries, gained, p.bytes())
	} else if r = e.checkAddedEntries(entries, entries); r == nil {
		r, err = e.hold(ctx, size.Units+gained, gained)
	}
	if r == nil && err == nil {
		e.commit(ctx, p.scripts, func() watchset.Delta { return e.set.SetWindow(p.window.Descriptor, p.window) })
	}
	return r, err
}

// admitUnderived makes charge's checks as far as that can be done. The set will have at least the
// window's scripts. What is required takes those for new that are outside the old window's indexes.
func (e *Editor) admitUnderived(ctx context.Context, p plannedWindow, old *watchset.Window) (*refusal, error) {
	scripts, size := uint64(p.scripts), e.set.Size()
	gained := scripts
	for i := range old.Len() {
		if index := old.Scripts[i].Index; index >= p.window.Start && index-p.window.Start < p.window.GapLimit {
			gained--
		}
	}
	entries := size.Entries - min(size.Entries, uint64(old.Len())) + scripts
	if r := e.checkAddedEntries(scripts, entries); r != nil {
		return r, nil
	}
	if r := e.checkRateAndPermission(ctx); r != nil {
		return r, nil
	}
	if r, err := e.hold(ctx, scripts, gained); r != nil || err != nil {
		return r, err
	}
	return e.reserve(e.set.Bytes()+p.bytes(), entries)
}

func checkText(length int) *refusal {
	if length > maxDescriptorText {
		return overCap("bytes of descriptors", uint64(length), maxDescriptorText)
	}
	return nil
}
