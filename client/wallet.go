package client

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/satcast/satcast/client/internal/bitcoin"
)

const (
	defaultGap = 20
	// maxIndexes fills the 256 descriptors that a stream may have.
	maxIndexes = 256 * maxWindow
)

// Wallet watches an output descriptor or a bare extended public key from index 0, and keeps its
// gap limit: when a match comes near the end of the range, the range grows, and the new indexes are
// matched against the blocks since the wallet was first watched. The range never shrinks. It is
// only for an [Assured].
//
// Each branch costs a unit of quota for each index, or four with combo, and has twice Gap indexes at
// first. Each 1,000 indexes take one of the 256 descriptors that a stream may have.
type Wallet struct {
	Descriptor string
	// Gap is the fewest unused indexes to watch beyond the last used one. Zero means 20.
	Gap uint32
	// Issued is how many indexes you have handed out, if that can run ahead of the gap. Add the
	// wallet again to raise it before you hand out more; that needs no rescan.
	Issued uint32
}

// Range is how far a [Wallet] has got.
type Range struct {
	Used    uint32 `json:"used"`    // one more than the highest index that has matched, on any branch
	Watched uint32 `json:"watched"` // how many indexes are watched on each branch
	Since   uint32 `json:"since"`   // the height of the first block that was matched
	// Shelved says that the cursor has moved on without the wallet, so it is rescanned if it returns.
	Shelved bool `json:"shelved,omitempty"`
}

// entry returns a stand-in, which an Assured replaces by the wallet's windows.
func (w Wallet) entry() (*entry, error) {
	e, err := Descriptor{Text: w.Descriptor}.entry()
	if err != nil {
		return nil, err
	}
	if max(w.Gap, w.Issued) > maxIndexes {
		return nil, fmt.Errorf("a wallet has at most %d indexes", maxIndexes)
	}
	w.Gap = cmp.Or(w.Gap, defaultGap)
	e.item = w
	return e, nil
}

// grown returns the range that keeps the gap. It takes more than it needs, since each growth costs
// a rescan.
func (r Range) grown(gap uint32) Range {
	if needed := r.Used + gap; needed > r.Watched {
		r.Watched = max(needed, min(needed+max(gap, needed/4), maxIndexes))
	}
	return r
}

// windows returns the entries that watch a descriptor's first indexes.
//
// The server keeps one window for each descriptor text, so those after the first need other
// spellings. They differ in a key origin, which changes no script. The first has the caller's own
// text, so that the server checks its checksum.
func windows(descriptor string, indexes uint32) (entries []*entry) {
	id := sha256.Sum256([]byte(descriptor))
	for start := uint32(0); start < indexes; start += maxWindow {
		text := descriptor
		if start > 0 {
			text = bitcoin.Respell(descriptor, fmt.Sprintf("%x/%d", id[:4], start))
		}
		window := Descriptor{Text: text, Start: start, Count: min(indexes-start, maxWindow)}
		entries = append(entries, &entry{key: descriptorKey(text), item: window, wallet: descriptor})
	}
	return entries
}

// ranged reports whether a descriptor has more than one index.
func ranged(descriptor string) bool { return bitcoin.Respell(descriptor, "") != "" }
