package watchset

import "slices"

// Extension makes a descriptor's window grow as it is used. The set only notes the use: its editor does the growing.
type Extension struct {
	Gap uint32
	// Used is one more than the highest index that has matched, or 0. It never falls.
	Used uint32
	// Since is the height from which new indexes are to be searched. It never rises.
	Since uint32
	// Cut is nil unless the last search could not start there.
	Cut *Cut
}

// Cut says how far back a search can go, and why no further.
type Cut struct {
	From  uint32
	Cause error
}

// Needs returns how many indexes the descriptor's window has to have.
func (x *Extension) Needs(w *Window) uint32 {
	if !w.Ranged {
		return w.GapLimit
	}
	return max(x.Used, w.Start) - w.Start + x.Gap
}

// Extension returns a descriptor's, or nil.
func (s *Set) Extension(descriptor string) *Extension { return s.extensions[descriptor] }

// Extends reports whether any descriptor has one.
func (s *Set) Extends() bool { return len(s.extensions) > 0 }

// Extend gives a descriptor that has a window an extension, or with a gap of 0 none. One that it has
// already keeps what it knows.
func (s *Set) Extend(descriptor string, gap, since uint32) {
	if gap == 0 {
		delete(s.extensions, descriptor)
		s.changedRanges.remove(descriptor)
		return
	}
	x := &Extension{Gap: gap, Since: since}
	x.inherit(s.extensions[descriptor])
	s.extensions[descriptor] = x
	s.changedRanges.add(descriptor)
}

func (x *Extension) inherit(old *Extension) {
	if old != nil {
		x.Used, x.Since, x.Cut = old.Used, min(x.Since, old.Since), old.Cut
	}
}

// NoteUse is due for each match that the client is sent.
func (s *Set) NoteUse(match Match) {
	m, _ := match.(ScriptMatch)
	for _, origin := range m.Origins {
		s.NoteUsed(origin.Descriptor, origin.Index+1)
	}
}

// NoteUsed says that a descriptor has matched at the index before that one.
func (s *Set) NoteUsed(descriptor string, used uint32) {
	if x := s.extensions[descriptor]; x != nil && used > x.Used {
		x.Used = used
		if w := s.windows[descriptor]; x.Needs(w) > w.GapLimit {
			s.changedRanges.add(descriptor)
		}
	}
}

// SearchSince says that the windows are being matched from a height on, so their new indexes must be too.
func (s *Set) SearchSince(height uint32) {
	for descriptor, x := range s.extensions {
		if height < x.Since {
			x.Since = height
			s.changedRanges.add(descriptor)
		}
	}
}

// RangesChanged reports whether an extending window has to grow, or has changed since the client was told of it.
func (s *Set) RangesChanged() bool { return len(s.changedRanges) > 0 }

// TakeChangedRanges returns the descriptors of those, and unmarks them.
func (s *Set) TakeChangedRanges() []string {
	defer clear(s.changedRanges)
	return slices.Sorted(s.changedRanges.all())
}
