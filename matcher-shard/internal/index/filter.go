package index

import "math/bits"

// filter is a Bloom filter that keeps all of a key's bits in one word. It answers for almost every
// absent key with one read and no branch, so the processor can wait for many such reads at once.
type filter []uint64

// place returns a hash's word, by its high bits, and its bits there, by its low ones.
func (f filter) place(hash uint64) (word *uint64, mask uint64) {
	i, _ := bits.Mul64(hash, uint64(len(f)))
	return &f[i], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f filter) add(hash uint64) {
	word, mask := f.place(hash)
	*word |= mask
}

func (f filter) mayHave(hash uint64) bool {
	word, mask := f.place(hash)
	return *word&mask == mask
}
