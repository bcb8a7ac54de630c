package watchset

import (
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Match is one way in which a transaction concerns a watch: a ScriptMatch, OutpointMatch, TxidMatch,
// PrefixMatch or SilentMatch.
type Match interface {
	// Transaction returns the one that matched, which must not be changed.
	Transaction() *record.Tx
}

// ScriptMatch is an output that pays a watched script, or an input that spends from one.
type ScriptMatch struct {
	Tx       *record.Tx
	IsOutput bool
	Index    uint32
	// Origins are the watched descriptors that derive the script.
	Origins []Origin
}

// Coin returns the output that is created or spent.
func (m ScriptMatch) Coin() *record.Coin {
	if m.IsOutput {
		return &m.Tx.Outputs[m.Index]
	}
	return &m.Tx.Prevouts[m.Index]
}

// OutpointMatch is an input that spends a watched outpoint.
type OutpointMatch struct {
	Tx    *record.Tx
	Input uint32
}

// TxidMatch is a transaction whose lifecycle is watched. Of Tx, only the ID need be known.
type TxidMatch struct{ Tx *record.Tx }

// PrefixMatch is a transaction with scripts under a watched prefix: those of the inputs, or with no
// inputs, those of some outputs.
type PrefixMatch struct {
	Tx     *record.Tx
	Prefix Prefix
	Inputs []uint32
}

// SilentMatch is an output that pays a scan key.
type SilentMatch struct {
	Tx    *record.Tx
	Key   bip352.KeyID
	Tweak bip352.Tweak
	Found bip352.Match
}

// Transaction implements Match.
func (m ScriptMatch) Transaction() *record.Tx { return m.Tx }

// Transaction implements Match.
func (m OutpointMatch) Transaction() *record.Tx { return m.Tx }

// Transaction implements Match.
func (m TxidMatch) Transaction() *record.Tx { return m.Tx }

// Transaction implements Match.
func (m PrefixMatch) Transaction() *record.Tx { return m.Tx }

// Transaction implements Match.
func (m SilentMatch) Transaction() *record.Tx { return m.Tx }

// SpentAmounts says whether the client is told the amounts of the coins that inputs spend.
type SpentAmounts bool

// An amount that is withheld counts as 0, so it passes no floor.
const (
	AmountsTold     SpentAmounts = true
	AmountsWithheld SpentAmounts = false
)

// Match passes found the matches of one mempool transaction, or of a block's, in the protocol's
// order: first each transaction's outpoints, outputs and id, then each one's spent scripts. Scan keys
// are left to a Scanner.
func (s *Set) Match(txs []*record.Tx, amounts SpentAmounts, found func(Match)) {
	m := matcher{set: s, amounts: amounts, found: found}
	for bits, count := range s.prefixCounts {
		if count > 0 {
			m.prefixLengths = append(m.prefixLengths, uint8(bits))
		}
	}
	for _, tx := range txs {
		m.outpoints(tx)
		m.outputs(tx)
		if s.HasLifecycle(tx.ID) {
			found(TxidMatch{tx})
		}
	}
	for _, tx := range txs {
		for i := range tx.Prevouts {
			m.script(ScriptMatch{Tx: tx, Index: uint32(i)})
		}
		m.spentPrefixes(tx)
	}
}

type matcher struct {
	set           *Set
	amounts       SpentAmounts
	found         func(Match)
	prefixLengths []uint8
	// shared has the origins of scripts that have several. A block may hold thousands of matches of one with hundreds.
	shared map[chain.ScriptHash][]Origin
}

func (m *matcher) outpoints(tx *record.Tx) {
	for i, o := range tx.Outpoints {
		if m.set.outpoints.has(o) {
			m.found(OutpointMatch{tx, uint32(i)})
		}
	}
}

func (m *matcher) outputs(tx *record.Tx) {
	var reported members[Prefix]
	for i := range tx.Outputs {
		m.script(ScriptMatch{Tx: tx, IsOutput: true, Index: uint32(i)})
		for _, bits := range m.prefixLengths {
			if p := NewPrefix(tx.Outputs[i].ScriptHash, bits); m.set.prefixes.has(p) && !reported.has(p) {
				if reported == nil {
					reported = members[Prefix]{}
				}
				reported.add(p)
				m.found(PrefixMatch{Tx: tx, Prefix: p})
			}
		}
	}
}

// script passes on a candidate if its script is watched and its amount is enough.
func (m *matcher) script(candidate ScriptMatch) {
	coin := candidate.Coin()
	if !m.set.scripts.has(coin.ScriptHash) {
		return
	}
	amount := coin.Amount
	if !candidate.IsOutput && m.amounts == AmountsWithheld {
		amount = 0
	}
	if amount >= m.set.floors[coin.ScriptHash] {
		candidate.Origins = m.origins(coin.ScriptHash)
		m.found(candidate)
	}
}

func (m *matcher) origins(h chain.ScriptHash) []Origin {
	if known := m.shared[h]; known != nil {
		return known
	}
	origins := m.set.scripts.derived.origins(h)
	if len(origins) > 1 {
		if m.shared == nil {
			m.shared = map[chain.ScriptHash][]Origin{}
		}
		m.shared[h] = origins
	}
	return origins
}

// spentPrefixes reports each prefix once, with all the inputs that fall under it.
func (m *matcher) spentPrefixes(tx *record.Tx) {
	var order []Prefix
	inputs := map[Prefix][]uint32{}
	for i := range tx.Prevouts {
		for _, bits := range m.prefixLengths {
			p := NewPrefix(tx.Prevouts[i].ScriptHash, bits)
			if !m.set.prefixes.has(p) {
				continue
			}
			if inputs[p] == nil {
				order = append(order, p)
			}
			inputs[p] = append(inputs[p], uint32(i))
		}
	}
	for _, p := range order {
		m.found(PrefixMatch{tx, p, inputs[p]})
	}
}
