package watchset

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/satcast/satcast/internal/chain"
)

// pageSize is how many hashes are stored together, so that a large set grows without being copied.
const pageSize = 1024

// scriptSet is a set of scripthashes in 42 to 53 bytes each, where a map takes up to 90. It packs them
// without gaps, and finds them by their first four bytes.
type scriptSet struct {
	pages  [][]chain.ScriptHash // all full but the last
	places map[tag]uint32       // one for each hash in pages
	// others are the few hashes whose tag was taken. A client that picks such hashes gets a map's cost.
	others members[chain.ScriptHash]
}

type tag uint32

func tagOf(h chain.ScriptHash) tag { return tag(binary.BigEndian.Uint32(h[:])) }

func newScriptSet() *scriptSet {
	return &scriptSet{places: map[tag]uint32{}, others: members[chain.ScriptHash]{}}
}

func (s *scriptSet) len() int { return len(s.places) + len(s.others) }

func (s *scriptSet) at(place uint32) *chain.ScriptHash {
	return &s.pages[place/pageSize][place%pageSize]
}

func (s *scriptSet) has(h chain.ScriptHash) bool {
	place, taken := s.places[tagOf(h)]
	return taken && *s.at(place) == h || s.others.has(h)
}

// add reports whether h is new.
func (s *scriptSet) add(h chain.ScriptHash) bool {
	if s.has(h) {
		return false
	}
	if _, taken := s.places[tagOf(h)]; taken {
		return s.others.add(h)
	}
	place := uint32(len(s.places))
	if place == 0 {
		s.pages = append(s.pages, nil) // it grows as needed, since most sets are small
	} else if place%pageSize == 0 {
		s.pages = append(s.pages, make([]chain.ScriptHash, 0, pageSize))
	}
	s.pages[place/pageSize] = append(s.pages[place/pageSize], h)
	s.places[tagOf(h)] = place
	return true
}

// remove fills the gap with the last hash.
func (s *scriptSet) remove(h chain.ScriptHash) {
	place, taken := s.places[tagOf(h)]
	if !taken || *s.at(place) != h {
		s.others.remove(h)
		return
	}
	last := uint32(len(s.places) - 1)
	*s.at(place), s.places[tagOf(*s.at(last))] = *s.at(last), place
	delete(s.places, tagOf(h))
	page := int(last / pageSize)
	if s.pages[page] = s.pages[page][:last%pageSize]; len(s.pages[page]) == 0 {
		s.pages = slices.Delete(s.pages, page, page+1)
	}
}

func (s *scriptSet) all() iter.Seq[chain.ScriptHash] {
	return func(yield func(chain.ScriptHash) bool) {
		for _, page := range s.pages {
			for _, h := range page {
				if !yield(h) {
					return
				}
			}
		}
		s.others.all()(yield)
	}
}

func (s *scriptSet) clone() *scriptSet {
	c := &scriptSet{places: maps.Clone(s.places), others: maps.Clone(s.others)}
	for _, page := range s.pages {
		c.pages = append(c.pages, slices.Clone(page))
	}
	return c
}
