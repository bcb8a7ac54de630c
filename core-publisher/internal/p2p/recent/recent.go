// Package recent remembers the last hashes of an endless series.
package recent

import "github.com/btcsuite/btcd/chainhash/v2"

// Set holds at least the last Size hashes added, and at most twice as many. It is not safe for
// concurrent use.
type Set struct {
	Size       int
	young, old map[chainhash.Hash]struct{}
}

// Add remembers a hash.
func (s *Set) Add(hash chainhash.Hash) {
	if s.young == nil || len(s.young) >= s.Size {
		s.young, s.old = map[chainhash.Hash]struct{}{}, s.young
	}
	s.young[hash] = struct{}{}
}

// Has reports whether a hash is remembered.
func (s *Set) Has(hash chainhash.Hash) bool {
	_, young := s.young[hash]
	_, old := s.old[hash]
	return young || old
}

// Clear forgets all.
func (s *Set) Clear() { s.young, s.old = nil, nil }
