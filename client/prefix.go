package client

import (
	"slices"
	"sync"

	"github.com/satcast/satcast/client/internal/bitcoin"
)

// PrefixWatcher keeps your scripts to yourself. You watch their prefixes, and it picks your own
// payments and spends out of what those match. It is safe for concurrent use.
type PrefixWatcher struct {
	bits int

	mu      sync.RWMutex
	scripts map[ScriptHash]bool
}

// NewPrefixWatcher returns one whose prefixes have that many bits. Fewer hide a script among more
// others, and cost more traffic and quota.
func NewPrefixWatcher(bits int) *PrefixWatcher {
	return &PrefixWatcher{bits: bits, scripts: map[ScriptHash]bool{}}
}

// Add remembers scripts, and returns the prefixes to add to a stream for them.
func (w *PrefixWatcher) Add(scripts ...ScriptHash) (prefixes []Item) {
	w.mu.Lock()
	defer w.mu.Unlock()
	listed := map[Prefix]bool{}
	for _, script := range scripts {
		w.scripts[script] = true
		if p := script.Prefix(w.bits); !listed[p] {
			listed[p], prefixes = true, append(prefixes, p)
		}
	}
	return prefixes
}

// Filter returns what a match holds for your scripts, as if they were watched directly. Only the
// match's own prefix and side count, so a transaction that matches several times repeats nothing.
// Address is left empty.
//
// unresolved has the spent outputs that came without their scripts. Compare them with the outputs
// that you own, or wait for the block, whose matches have every script.
func (w *PrefixWatcher) Filter(match *PrefixMatched) (own []*ScriptMatched, unresolved []Outpoint, err error) {
	tx, err := bitcoin.ParseTx(match.RawTx)
	if err != nil {
		return nil, nil, err
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	keep := func(script []byte, m ScriptMatched) {
		if m.ScriptHash = HashScript(script); w.scripts[m.ScriptHash] && m.ScriptHash.Prefix(match.Prefix.Bits) == match.Prefix {
			m.envelope, m.Match, m.RawTx = match.envelope, match.Match, match.RawTx
			own = append(own, &m)
		}
	}
	if len(match.Prevouts) == 0 {
		coinbase := len(tx.Inputs) == 1 && tx.Inputs[0].Txid == [32]byte{}
		for vout, out := range tx.Outputs {
			keep(out.Script, ScriptMatched{IsOutput: true, Index: uint32(vout), Amount: out.Amount, HasAmount: true, Coinbase: coinbase})
		}
	}
	for _, spent := range match.Prevouts {
		vin := slices.Index(tx.Inputs, bitcoin.Input{Txid: spent.Outpoint.Txid, Vout: spent.Outpoint.Vout})
		if len(spent.Script) == 0 || vin < 0 {
			unresolved = append(unresolved, spent.Outpoint)
		} else {
			keep(spent.Script, ScriptMatched{Index: uint32(vin), Amount: spent.Amount, HasAmount: spent.HasAmount})
		}
	}
	return own, unresolved, nil
}
