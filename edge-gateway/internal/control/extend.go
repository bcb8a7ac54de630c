package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxIndexes caps a window that extends.
const maxIndexes = 256_000

// checkExtend refuses what a descriptor's add says of its growth.
func checkExtend(m *eventsv1.AddDescriptor) *refusal {
	switch count := max(m.GetGapLimit(), m.GetExtend()); {
	case m.GetExtend() == 0 && m.ExtendFrom != nil:
		return malformed(errors.New("extend_from needs extend"))
	case m.GetExtend() == 0:
		return nil
	case count > maxIndexes:
		return overCap("indexes of one descriptor", uint64(count), maxIndexes)
	}
	return checkHeight("extend_from", m.ExtendFrom)
}

// followUp notes what an add asks for beside its window, which the set has by now.
func followUp(set *watchset.Set, m *eventsv1.AddDescriptor) {
	since := uint32(math.MaxUint32) // the tracker lowers it to where the add applies
	if m.FromHeight != nil {
		since = *m.FromHeight
		set.OwePastOf(set.Window(m.Descriptor_).Scripts, since)
	}
	if m.ExtendFrom != nil {
		since = min(since, *m.ExtendFrom)
	}
	set.Extend(m.GetDescriptor_(), m.GetExtend(), since)
}

// Extend grows the windows that have been used too near their ends, and owes the new scripts their past.
// It returns those, and answers that give each range that has changed. An error must end the stream.
func (e *Editor) Extend(ctx context.Context) (added []watchset.Derived, _ Outcome, _ error) {
	defer e.settle(ctx)
	var answers []*eventsv1.NodeEvent
	for _, text := range e.set.TakeChangedRanges() {
		old, x := e.set.Window(text), e.set.Extension(text)
		r, err := e.keepGap(ctx, old, x)
		if err != nil {
			return nil, Outcome{}, err
		}
		w := e.set.Window(text)
		added = append(added, w.Scripts[old.Len():]...)
		if r != nil {
			answers = append(answers, r.ofWindow(&eventsv1.AddDescriptor{Descriptor_: text, Start: w.Start, GapLimit: x.Needs(w)}, true))
		}
		answers = append(answers, rangeOf(w, x, r))
	}
	return added, Outcome{Answers: slices.Values(answers)}, nil
}

// keepGap takes more indexes than a used window needs if it can, since each growth costs a search of the past.
func (e *Editor) keepGap(ctx context.Context, w *watchset.Window, x *watchset.Extension) (*refusal, error) {
	needed := x.Needs(w)
	if needed <= w.GapLimit {
		return nil, nil
	}
	if roomy := min(needed+max(x.Gap, needed/4), maxIndexes); roomy > needed && x.Used > w.Start {
		if r, err := e.grow(ctx, w, x, roomy); r == nil {
			return nil, err
		}
	}
	return e.grow(ctx, w, x, needed)
}

// grow spends no rate token, since the client cannot choose when it is paid.
func (e *Editor) grow(ctx context.Context, old *watchset.Window, x *watchset.Extension, count uint32) (*refusal, error) {
	p, r := e.plan(ctx, &eventsv1.AddDescriptor{Descriptor_: old.Descriptor, Start: old.Start, GapLimit: count, Extend: x.Gap})
	if r != nil {
		return r, nil
	}
	size, gained := e.set.Size(), uint64(p.scripts-p.kept)
	if r := e.checkAddedEntries(size.Entries+gained, size.Entries+gained); r != nil {
		return r, nil
	}
	if r, err := e.hold(ctx, size.Units+gained, gained); r != nil || err != nil {
		return r, err
	}
	if r, err := e.reserve(e.set.Bytes()+p.bytes()+watchset.ArrearsBytes(int(gained)), size.Entries+gained); r != nil || err != nil {
		return r, err
	}
	if r, err := e.derive(ctx, p); r != nil || err != nil {
		return r, err
	}
	e.turn.End()
	cut, err := e.client.CutSearch(ctx, x.Since)
	if err != nil {
		return nil, err
	}
	x.Cut = cut
	e.commit(ctx, p.scripts, func() watchset.Delta { return e.set.SetWindow(old.Descriptor, p.window) })
	e.set.OwePastOf(p.window.Scripts[p.kept:], searchedFrom(x))
	return nil, nil
}

func searchedFrom(x *watchset.Extension) uint32 {
	return cmp.Or(x.Cut, &watchset.Cut{From: x.Since}).From
}

// rangeOf is given why the window is short, if it is.
func rangeOf(w *watchset.Window, x *watchset.Extension, short *refusal) *eventsv1.NodeEvent {
	m := &eventsv1.DescriptorRange{Descriptor_: w.Descriptor, Start: w.Start, GapLimit: w.GapLimit, ExtendFrom: x.Since, SearchedFrom: searchedFrom(x)}
	if short != nil {
		m.Short, m.Error = true, fmt.Sprintf("the window cannot grow to %d indexes: %v", x.Needs(w), short.cause)
	} else if x.Cut != nil {
		m.Error = fmt.Sprintf("new indexes are searched only from height %d: %v", x.Cut.From, x.Cut.Cause)
	}
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_DescriptorRange{DescriptorRange: m}}
}
