package client

import (
	"fmt"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// errNoExtend keeps a server that ignores extend from leaving a wallet short in silence.
var errNoExtend = fmt.Errorf("%w: it does not extend a wallet's range", ErrIncompatible)

// reach is how far a wallet has got on one connection. It enters the wallet's Range only with a batch:
// until then the new indexes' matches may be lost with the connection.
type reach struct{ used, watched uint32 }

// windowOf returns the one that the server has for a descriptor. It needs the lock.
func (r *assuredRun) windowOf(descriptor string) (w walletWindow) {
	if e := r.set.have[descriptorKey(descriptor)]; e != nil {
		w, _ = e.item.(walletWindow)
	}
	return w
}

func (r *assuredRun) noteUse(match *ScriptMatched) {
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	for _, at := range match.Derivations {
		if g := r.windowOf(at.Descriptor).of; g != nil {
			r.reached[g] = reach{max(r.reached[g].used, at.Index+1), r.reached[g].watched}
		}
	}
}

// noteRange returns a refusal if the range is short of its gap.
func (r *assuredRun) noteRange(m *pb.DescriptorRange) error {
	if m.Short {
		refusal := refusalOf(&pb.Ack{Error: m.Error}, r.lastRejection)
		refusal.Items = []Item{Wallet{Descriptor: m.Descriptor_}}
		return refusal
	}
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	w := r.windowOf(m.Descriptor_)
	if w.of == nil {
		return nil
	}
	grew := m.GapLimit > max(w.Count, r.reached[w.of].watched)
	r.reached[w.of] = reach{r.reached[w.of].used, m.GapLimit}
	// Rescans go further back than the server's own search. The block under way counts for MaxLookback.
	if from := r.a.searchFrom(r.a.ranges[m.Descriptor_], r.a.uncommitted+1); grew && m.SearchedFrom > from && r.a.wallets[m.Descriptor_] == w.of {
		r.a.lookBack(from)
	}
	return nil
}

// checkRanges is for a checkpoint, before which the server has given each wallet's range. It needs the lock.
func (r *assuredRun) checkRanges() error {
	for descriptor := range r.a.wallets {
		if g := r.windowOf(descriptor).of; g != nil && r.reached[g].watched == 0 {
			return errNoExtend
		}
	}
	return nil
}

// commitRanges is for a batch. It needs the lock.
func (r *assuredRun) commitRanges() {
	for descriptor, g := range r.a.wallets {
		at := r.a.ranges[descriptor]
		at.Used, at.Watched = max(at.Used, r.reached[g].used), max(at.Watched, r.reached[g].watched)
		r.a.ranges[descriptor] = at
	}
}

// removed returns an item as a Removed event names it, and forgets a wallet's reach.
func (r *assuredRun) removed(e *entry) Item {
	w, isWallet := e.item.(walletWindow)
	if !isWallet {
		return e.item
	}
	w.Count = max(w.Count, r.reached[w.of].watched)
	delete(r.reached, w.of)
	return w.Descriptor
}
