package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
)

// A step of deriving is this many keys, and takes about this long.
const stepWork, stepCost = 8, 500 * time.Microsecond

// scripts is all that a request's addresses and wallets pay to.
type scripts struct {
	origins map[chain.ScriptHash][]origin
	wallets []*wallet
	gap     uint32
}

// origin is one reason for which a script is wanted.
type origin struct {
	*entry
	branch *branch // nil unless it was derived at an index
	index  uint32
}

// wallet is a reading, and how much of it has been derived. Its branches are derived together.
type wallet struct {
	reading
	branches []*branch
	derived  uint32
}

type branch struct {
	number uint32
	// next is the index after the last one that is known to be used.
	next uint32
	// unsearched has the scripts that nobody has looked for yet, in order.
	unsearched []indexed
}

type indexed struct {
	script record.Fingerprint
	index  uint32
}

// newScripts has only the addresses' until derive. It takes each branch's next from a token, which may be nil.
func newScripts(r *request, gap uint32, t *token) *scripts {
	s := &scripts{origins: map[chain.ScriptHash][]origin{}, gap: gap}
	for _, a := range r.addresses {
		s.add(a.script, origin{entry: a.entry})
	}
	for _, reading := range r.readings {
		w := &wallet{reading: reading}
		for number := range reading.descriptor.Branches() {
			w.branches = append(w.branches, &branch{number: uint32(number)})
		}
		s.wallets = append(s.wallets, w)
	}
	if t != nil {
		for i, b := range s.branches() {
			b.next = min(t.next[i], maxScripts)
		}
	}
	return s
}

func (s *scripts) add(script []byte, o origin) chain.ScriptHash {
	hash := chain.HashScript(script)
	s.origins[hash] = append(s.origins[hash], o)
	return hash
}

func (s *scripts) branches() (all []*branch) {
	for _, w := range s.wallets {
		all = append(all, w.branches...)
	}
	return all
}

func (s *scripts) keys() (keys []record.Fingerprint) {
	for hash := range s.origins {
		keys = append(keys, record.ScriptFingerprint(hash))
	}
	return keys
}

// end is the index before which a wallet must be derived.
func (s *scripts) end(w *wallet) uint32 {
	if !w.descriptor.Ranged() {
		return 1
	}
	return max(w.branches[0].next, w.branches[len(w.branches)-1].next) + s.gap
}

// derive takes every wallet to a gap beyond its used range. It first checks that the limits allow all of that.
func (s *scripts) derive(ctx context.Context) error {
	count, work := 0, 0
	for _, w := range s.wallets {
		window := max(1, w.Window)
		full, err := w.descriptor.Begin(0, window)
		if err != nil {
			return w.invalid(err)
		}
		count += full.Scripts() / int(window) * int(s.end(w))
		work += full.Work() / int(window) * int(s.end(w))
	}
	if count > maxScripts || work > maxWork {
		return invalid("the wallets' used ranges and gaps take %d scripts and %d keys, and a request may derive at most %d and %d: "+
			"ask for fewer wallets at once, or with a smaller gap", count, work, maxScripts, maxWork)
	}
	for _, w := range s.wallets {
		for end := s.end(w); w.derived < end; {
			if err := s.deriveWindow(ctx, w, min(end-w.derived, max(1, w.Window))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scripts) deriveWindow(ctx context.Context, w *wallet, count uint32) error {
	expansion, err := w.descriptor.Begin(w.derived, count)
	if err != nil {
		return w.invalid(err)
	}
	var turn schedule.Turn
	defer turn.End()
	for !expansion.Done() {
		if err := turn.Take(ctx, stepCost); err != nil {
			return err
		}
		derived, err := expansion.Next(ctx, stepWork)
		if err != nil {
			return cmp.Or(ctx.Err(), w.invalid(err))
		}
		for _, d := range derived {
			if !w.descriptor.Ranged() {
				s.add(d.Script, origin{entry: w.entry})
				continue
			}
			b := w.branches[d.Branch]
			hash := s.add(d.Script, origin{w.entry, b, d.Index})
			b.unsearched = append(b.unsearched, indexed{record.ScriptFingerprint(hash), d.Index})
		}
	}
	w.derived += count
	return nil
}

// markUsed notes a transaction's scripts, and reports whether a used range grew.
func (s *scripts) markUsed(tx *record.Tx) (grew bool) {
	for _, coin := range slices.Concat(tx.Prevouts, tx.Outputs) {
		for _, o := range s.origins[coin.ScriptHash] {
			if o.branch != nil && o.index >= o.branch.next {
				o.branch.next, grew = o.index+1, true
			}
		}
	}
	return grew
}
