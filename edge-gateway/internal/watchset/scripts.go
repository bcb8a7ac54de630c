package watchset

import (
	"iter"
	"slices"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// scripts is a set's watched scripts. Each was added directly, or is derived by a window, or both. It stays until
// it has neither kind of owner.
type scripts struct {
	direct  scriptSet
	derived derivations
	both    int
}

func (s *scripts) len() int { return s.direct.finder.count + s.derived.finder.count - s.both }

func (s *scripts) has(h chain.ScriptHash) bool { return s.direct.has(h) || s.derived.has(h) }

func (s *scripts) all() iter.Seq[chain.ScriptHash] {
	return func(yield func(chain.ScriptHash) bool) {
		for p := range place(s.direct.finder.count) {
			if !yield(*s.direct.at(p)) {
				return
			}
		}
		for p := range s.derived.finder.all() {
			if h := *s.derived.at(p); (s.both == 0 || !s.direct.has(h)) && !yield(h) {
				return
			}
		}
	}
}

// add watches h directly, and reports whether it was not watched at all.
func (s *scripts) add(h chain.ScriptHash) bool {
	return s.direct.add(h) && s.alone(s.derived.has(h), +1)
}

// remove undoes add, and reports whether h has stopped being watched.
func (s *scripts) remove(h chain.ScriptHash) bool {
	return s.direct.remove(h) && s.alone(s.derived.has(h), -1)
}

// alone is for a script that has gained or lost one kind of owner, and is told whether it has the other.
func (s *scripts) alone(hasOther bool, change int) bool {
	if hasOther {
		s.both += change
	}
	return !hasOther
}

// replaceWindow puts one window in the place of another. Either may be nil. It returns the fingerprints of the scripts that were
// not watched before, and the scripts that no longer are.
func (s *scripts) replaceWindow(old, next *Window) (added []record.Fingerprint, dropped []chain.ScriptHash) {
	var released []chain.ScriptHash
	s.derived.release(old, func(h chain.ScriptHash) {
		if s.alone(s.direct.has(h), -1) {
			released = append(released, h)
		}
	})
	// Those that come back must stay registered throughout.
	var returning scriptSet
	for i := 0; next != nil && i < len(released); i++ {
		returning.add(released[i])
	}
	s.derived.claim(next, func(h chain.ScriptHash) {
		if s.alone(s.direct.has(h), +1) && !returning.has(h) {
			added = append(added, record.ScriptFingerprint(h))
		}
	})
	return added, slices.DeleteFunc(released, s.derived.has)
}

// copyTo makes part match h as s does.
func (s *scripts) copyTo(part *scripts, h chain.ScriptHash) {
	if !s.derived.has(h) {
		part.add(h)
	} else if !part.has(h) {
		s.derived.copyTo(&part.derived, h)
	}
}

func (s *scripts) clone() *scripts { return &scripts{s.direct.clone(), s.derived.clone(), s.both} }

// pageSize is how many hashes are stored together, so that a large set grows without being copied.
const pageSize = 1024

// scriptSet is a set of scripthashes in 41 to 46 bytes each, where a map takes up to 90. The zero set is empty.
type scriptSet struct {
	pages  [][]chain.ScriptHash // all full but the last
	finder finder
}

func (s *scriptSet) at(p place) *chain.ScriptHash { return &s.pages[p/pageSize][p%pageSize] }

func (s *scriptSet) has(h chain.ScriptHash) bool {
	_, found := s.finder.find(s, h)
	return found
}

// add reports whether h is new.
func (s *scriptSet) add(h chain.ScriptHash) bool {
	if s.has(h) {
		return false
	}
	p := place(s.finder.count)
	if p == 0 {
		s.pages = append(s.pages, nil) // it grows as needed, since most sets are small
	} else if p%pageSize == 0 {
		s.pages = append(s.pages, make([]chain.ScriptHash, 0, pageSize))
	}
	s.pages[p/pageSize] = append(s.pages[p/pageSize], h)
	s.finder.insert(s, p)
	return true
}

// remove fills the gap with the last hash, and reports whether h was there.
func (s *scriptSet) remove(h chain.ScriptHash) bool {
	gap, found := s.finder.find(s, h)
	if !found {
		return false
	}
	s.finder.remove(s, h)
	last := place(s.finder.count)
	if gap != last {
		*s.at(gap) = *s.at(last)
		s.finder.move(s, *s.at(last), gap)
	}
	page := int(last / pageSize)
	if s.pages[page] = s.pages[page][:last%pageSize]; len(s.pages[page]) == 0 {
		s.pages = slices.Delete(s.pages, page, page+1)
	}
	return true
}

func (s *scriptSet) clone() scriptSet {
	c := scriptSet{finder: s.finder.clone()}
	for _, page := range s.pages {
		c.pages = append(c.pages, slices.Clone(page))
	}
	return c
}
