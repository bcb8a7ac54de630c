package client

import (
	"cmp"
	"fmt"

	"github.com/satcast/satcast/client/internal/bitcoin"
)

const (
	defaultGap = 20
	// maxIndexes is the most that the protocol allows a window which extends.
	maxIndexes = 256_000
)

// Wallet watches an output descriptor or a bare extended public key from index 0, and keeps its
// gap limit: when a match comes near the end of the range, the gateway extends the range, and matches
// the new indexes against the blocks since the wallet was first watched. The range never shrinks. It is
// only for an [Assured].
//
// Each branch costs a unit of quota for each index, or four with combo, and has twice Gap indexes at first.
type Wallet struct {
	Descriptor string
	// Gap is the fewest unused indexes to watch beyond the last used one. Zero means 20.
	Gap uint32
	// Used is one more than the highest index that is known to have been paid, on any branch. It
	// makes a wallet with a history start with the range that it needs.
	Used uint32
	// Issued is how many indexes you have handed out, if that can run ahead of the gap. Add the
	// wallet again to raise it before you hand out more; that needs no search of the past.
	Issued uint32
}

// Range is how far a [Wallet] has got.
type Range struct {
	Used    uint32 `json:"used"`    // one more than the highest index that has matched, on any branch
	Watched uint32 `json:"watched"` // how many indexes are watched on each branch
	Since   uint32 `json:"since"`   // the height of the first block that was matched
	// Shelved says that the cursor has moved on without the wallet, so its past is searched if it returns.
	Shelved bool `json:"shelved,omitempty"`
}

// entry returns a stand-in, which an Assured replaces by the wallet's window.
func (w Wallet) entry() (*entry, error) {
	e, err := Descriptor{Text: w.Descriptor}.entry()
	if err != nil {
		return nil, err
	}
	w.Gap = cmp.Or(w.Gap, defaultGap)
	if max(uint64(w.Used)+uint64(w.Gap), uint64(w.Issued)) > maxIndexes {
		return nil, fmt.Errorf("a wallet has at most %d indexes", maxIndexes)
	}
	e.item = w
	return e, nil
}

// grown returns the range that keeps the gap. Like the gateway it takes more than it needs, since each
// growth costs a search.
func (r Range) grown(gap uint32) Range {
	if needed := r.Used + gap; needed > r.Watched {
		r.Watched = max(needed, min(needed+max(gap, needed/4), maxIndexes))
	}
	return r
}

// growing is a ranged wallet from its Add to its Remove. A wallet that comes back is another, so that
// it cannot be credited with how far the last one had grown.
type growing struct {
	descriptor string
	gap        uint32
}

// walletWindow is a wallet as the server is asked for it.
type walletWindow struct {
	Descriptor
	gap        uint32   // 0 if it has only one index
	extendFrom uint32   // never if the server is to choose
	of         *growing // nil if it has only one index
}

func (a *Assured) putWindow(w walletWindow) {
	a.put(&entry{key: descriptorKey(w.Text), item: w})
}

func (a *Assured) addWallet(w Wallet) {
	if !bitcoin.Ranged(w.Descriptor) {
		a.putWindow(walletWindow{Descriptor: Descriptor{Text: w.Descriptor, Count: 1}, extendFrom: never})
		return
	}
	old, known := a.ranges[w.Descriptor]
	if !known {
		old = Range{Used: w.Used, Since: a.unseen}.grown(w.Gap)
	}
	r := old
	r.Used = max(r.Used, w.Used)
	// The server searches only what it adds itself, and cannot know of a use before this connection.
	if r = r.grown(w.Gap); r.Watched > old.Watched || r.Shelved {
		a.backfills = append(a.backfills, backfill{a.searchFrom(r, a.uncommitted), []key{descriptorKey(w.Descriptor)}})
	}
	r.Watched, r.Shelved = max(r.Watched, w.Issued), false
	a.ranges[w.Descriptor] = r

	g := cmp.Or(a.wallets[w.Descriptor], &growing{descriptor: w.Descriptor})
	if g.gap != w.Gap || r.Watched > old.Watched {
		a.wallets[w.Descriptor], g.gap = g, w.Gap
		a.watchWallet(g)
	}
}

// watchWallet asks for the range of the last batch. The server extends it again for any use since.
func (a *Assured) watchWallet(g *growing) {
	r := a.ranges[g.descriptor]
	a.putWindow(walletWindow{Descriptor{Text: g.descriptor, Count: r.Watched}, g.gap, a.searchFrom(r, a.uncommitted), g})
}

// searchFrom returns the first block for a wallet's new indexes. It keeps to MaxLookback blocks before
// next, unless the caller's own Rescan is going further.
func (a *Assured) searchFrom(r Range, next uint32) uint32 {
	if limit := a.options.MaxLookback; limit != 0 && next != never {
		return max(r.Since, min(a.lookback, next-min(limit, next)))
	}
	return r.Since
}

// restoreWallets prepares the wallets for a new connection, and shelves the checkpoint's that have not been added again.
func (a *Assured) restoreWallets() {
	for descriptor, r := range a.ranges {
		if g := a.wallets[descriptor]; g != nil {
			a.watchWallet(g)
		} else {
			r.Shelved = true
			a.ranges[descriptor] = r
		}
	}
}

func (a *Assured) lowerSince(descriptor string, height uint32) {
	if r, known := a.ranges[descriptor]; known {
		r.Since = min(r.Since, height)
		a.ranges[descriptor] = r
	}
}
