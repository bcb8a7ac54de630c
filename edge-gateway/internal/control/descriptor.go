package control

import (
	"context"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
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
	return Outcome{Refused: r.cause, Answers: one(addRejected(msg))}, nil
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
	if r != nil || p.window == old {
		return r, nil
	}
	if r := checkText(e.set.DescriptorText() + len(p.window.Descriptor)); r != nil && old == nil {
		return r, nil
	}
	costly, bytes := p.work() > costlyWork, watchset.WindowBytes(p.window.Descriptor, p.scripts())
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
		r, err = e.charge(ctx, entries, gained, bytes)
	} else if r = e.checkAddedEntries(entries, entries); r == nil {
		r, err = e.hold(ctx, size.Units+gained, gained)
	}
	if r == nil && err == nil {
		e.commit(ctx, p.scripts(), func() watchset.Delta { return e.set.SetWindow(p.window.Descriptor, p.window) })
	}
	return r, err
}

// admitUnderived makes charge's checks as far as that can be done. The set will have at least the
// window's scripts. What is required takes those for new that are outside the old window's indexes.
func (e *Editor) admitUnderived(ctx context.Context, p plannedWindow, old *watchset.Window) (*refusal, error) {
	scripts, size := uint64(p.scripts()), e.set.Size()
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
	return e.reserve(e.set.Bytes()+watchset.WindowBytes(p.window.Descriptor, p.scripts()), entries)
}

func checkText(length int) *refusal {
	if length > maxDescriptorText {
		return overCap("bytes of descriptors", uint64(length), maxDescriptorText)
	}
	return nil
}

// plannedWindow is one that has been checked. With no expansion, it is one of the set's own.
type plannedWindow struct {
	window    *watchset.Window
	expansion *descriptor.Expansion
}

func (p plannedWindow) scripts() int {
	if p.expansion == nil {
		return p.window.Len()
	}
	return p.expansion.Scripts()
}

func (p plannedWindow) work() int {
	if p.expansion == nil {
		return 0
	}
	return p.expansion.Work()
}

// plan parses the window that a message asks for, and derives nothing.
func (e *Editor) plan(ctx context.Context, m *eventsv1.AddDescriptor) (p plannedWindow, _ *refusal) {
	w := &watchset.Window{Descriptor: m.GetDescriptor_(), Start: m.GetStart(), GapLimit: max(m.GetGapLimit(), 1)}
	if old := e.set.Window(w.Descriptor); old != nil && old.Start == w.Start && old.GapLimit == w.GapLimit {
		return plannedWindow{window: old}, nil
	}
	e.turn.Spend(ctx, time.Duration(min(len(w.Descriptor), descriptor.MaxLength))*textCost)
	d, err := descriptor.Parse(w.Descriptor, e.rules.Params())
	if err == nil {
		p.window = w
		p.expansion, err = d.Begin(w.Start, w.GapLimit)
	}
	if err != nil {
		return p, malformed(err)
	}
	return p, nil
}

// derive fills in a window's scripts.
func (e *Editor) derive(ctx context.Context, p plannedWindow) (*refusal, error) {
	for p.expansion != nil && !p.expansion.Done() {
		if e.turn.Take(ctx, time.Duration(min(p.work(), turnKeys))*keyCost) != nil {
			return nil, context.Cause(ctx)
		}
		scripts, err := p.expansion.Next(ctx, turnKeys)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return malformed(err), nil
		}
		for _, s := range scripts {
			p.window.Scripts = append(p.window.Scripts, watchset.Derived{Hash: chain.HashScript(s.Script), Branch: s.Branch, Index: s.Index})
		}
	}
	return nil, nil
}
