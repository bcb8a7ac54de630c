package index

import "github.com/satcast/satcast/internal/record"

// filter is a Bloom filter that keeps all of a key's bits in one word, so that one read turns almost
// every absent key away. It takes fingerprints as they are, unseeded: chosen keys can only make it pass
// more keys on to the table.
type filter []uint64

// place returns a key's word, by the 32 bits after its partition, and its bits there, by lower ones.
func (f filter) place(key record.Fingerprint) (word *uint64, mask uint64) {
	i := uint64(uint32(key>>24)) * uint64(len(f)) >> 32
	return &f[i], 1<<(key>>2&63) | 1<<(key>>8&63) | 1<<(key>>14&63) | 1<<(key>>20&63)
}

func (f filter) add(key record.Fingerprint) {
	word, mask := f.place(key)
	*word |= mask
}
