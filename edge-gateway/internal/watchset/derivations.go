package watchset

import (
	"maps"
	"slices"

	"github.com/satcast/satcast/internal/chain"
)

// positionBits of a derived script's place are its position in its window, and the rest are the window's number.
const positionBits = 30

// derivations finds the scripts of a set's windows, which alone keep them. The zero value has none.
type derivations struct {
	windows []*Window // by number, with nil for one that is free
	// finder has each script's first place, in the order of their claims, and later any others. Its lists are
	// replaced, never changed, so that a copy can share them.
	finder finder
	later  map[chain.ScriptHash][]place
}

func (d *derivations) script(p place) (*Window, *Derived) {
	w := d.windows[p>>positionBits]
	return w, &w.Scripts[p&(1<<positionBits-1)]
}

func (d *derivations) at(p place) *chain.ScriptHash {
	_, script := d.script(p)
	return &script.Hash
}

func (d *derivations) has(h chain.ScriptHash) bool {
	_, found := d.finder.find(d, h)
	return found
}

// origins returns the claims on a script, if it has any.
func (d *derivations) origins(h chain.ScriptHash) (origins []Origin) {
	first, found := d.finder.find(d, h)
	if !found {
		return nil
	}
	for _, p := range append([]place{first}, d.later[h]...) {
		w, script := d.script(p)
		origins = append(origins, Origin{w.Descriptor, script.Branch, script.Index})
	}
	return origins
}

// claim adds a window, which may be nil, and tells of each script that had no claim before.
func (d *derivations) claim(w *Window, first func(chain.ScriptHash)) {
	if w == nil {
		return
	}
	number := slices.Index(d.windows, nil)
	if number < 0 {
		number, d.windows = len(d.windows), append(d.windows, nil)
	}
	d.windows[number] = w
	for i, script := range w.Scripts {
		p, h := place(number)<<positionBits|place(i), script.Hash
		if d.has(h) {
			d.setLater(h, append(slices.Clip(d.later[h]), p))
		} else {
			d.finder.insert(d, p)
			first(h)
		}
	}
}

// release undoes claim, and tells of each script that has no claim left.
func (d *derivations) release(w *Window, last func(chain.ScriptHash)) {
	if w == nil {
		return
	}
	number := slices.Index(d.windows, w)
	own := func(p place) bool { return int(p>>positionBits) == number }
	for _, script := range w.Scripts {
		h := script.Hash
		first, found := d.finder.find(d, h)
		others := slices.DeleteFunc(slices.Clone(d.later[h]), own)
		switch {
		case !found || !own(first): // the window has it twice, or is not the first to claim it
		case len(others) == 0:
			d.finder.remove(d, h)
			last(h)
		default:
			d.finder.move(d, h, others[0])
			others = others[1:]
		}
		d.setLater(h, others)
	}
	d.windows[number] = nil
}

func (d *derivations) setLater(h chain.ScriptHash, places []place) {
	switch {
	case len(places) == 0:
		delete(d.later, h)
	case d.later == nil:
		d.later = map[chain.ScriptHash][]place{h: places}
	default:
		d.later[h] = places
	}
}

// copyTo gives part the claims on one more of d's scripts. It has none from elsewhere, and d's windows do not change meanwhile.
func (d *derivations) copyTo(part *derivations, h chain.ScriptHash) {
	if part.windows == nil {
		part.windows = slices.Clone(d.windows)
	}
	first, _ := d.finder.find(d, h)
	part.finder.insert(part, first)
	part.setLater(h, d.later[h])
}

func (d *derivations) clone() derivations {
	return derivations{slices.Clone(d.windows), d.finder.clone(), maps.Clone(d.later)}
}
