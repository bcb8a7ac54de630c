package watchset

import (
	"slices"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// PrevoutMeta is how much an unconfirmed match tells of the coins that it spends.
type PrevoutMeta string

// Each tier adds to the one before.
const (
	PrevoutHash   PrevoutMeta = "hash"
	PrevoutAmount PrevoutMeta = "amount"
	PrevoutFull   PrevoutMeta = "full"
)

// Context is where transactions were seen, and what their matches carry.
type Context struct {
	Confirmed bool
	Height    uint32 // 0 unless Confirmed
	RawTx     bool
	Prevouts  PrevoutMeta
	Params    *chaincfg.Params
}

// Match passes emit the matches of one mempool transaction, or of a block's, in the protocol's
// order: first each transaction's outpoints, outputs and id, then each one's spent scripts.
func (s *Set) Match(txs []*record.Tx, c Context, emit func(*eventsv1.NodeEvent)) {
	if c.Confirmed {
		c.Prevouts = PrevoutFull
	}
	m := matcher{set: s, Context: c, emit: emit}
	for bits, count := range s.prefixCounts {
		if count > 0 {
			m.prefixLengths = append(m.prefixLengths, uint8(bits))
		}
	}
	for _, tx := range txs {
		m.outpoints(tx)
		m.outputs(tx)
		if s.hasLifecycle(tx.ID) {
			emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_TxidMatched{
				TxidMatched: &eventsv1.TxidMatched{Txid: tx.ID[:], Confirmed: c.Confirmed, Height: c.Height},
			}})
		}
	}
	for _, tx := range txs {
		for i := range tx.Prevouts {
			m.script(tx, &tx.Prevouts[i], i, false)
		}
		m.spentPrefixes(tx)
	}
}

type matcher struct {
	Context
	set           *Set
	emit          func(*eventsv1.NodeEvent)
	prefixLengths []uint8
}

func (m *matcher) outpoints(tx *record.Tx) {
	for i := range tx.Outpoints {
		if o := &tx.Outpoints[i]; m.set.outpoints.has(*o) {
			m.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_OutpointSpent{OutpointSpent: &eventsv1.OutpointSpent{
				OutpointTxid: o.Hash[:], OutpointVout: o.Index,
				SpendingTxid: tx.ID[:], SpendingVin: uint32(i), Confirmed: m.Confirmed,
			}}})
		}
	}
}

func (m *matcher) outputs(tx *record.Tx) {
	var reported []Prefix
	for i := range tx.Outputs {
		coin := &tx.Outputs[i]
		m.script(tx, coin, i, true)
		for _, bits := range m.prefixLengths {
			if p := NewPrefix(coin.ScriptHash, bits); m.set.prefixes.has(p) && !slices.Contains(reported, p) {
				reported = append(reported, p)
				m.prefix(tx, p, nil)
			}
		}
	}
}

func (m *matcher) script(tx *record.Tx, coin *record.Coin, index int, isOutput bool) {
	if !m.set.scripts.has(coin.ScriptHash) {
		return
	}
	match := &eventsv1.ScriptMatched{
		Scripthash: coin.ScriptHash[:], Txid: tx.ID[:], IsOutput: isOutput, Index: uint32(index),
		Confirmed: m.Confirmed, Coinbase: tx.Coinbase(),
	}
	if isOutput || m.Prevouts != PrevoutHash {
		match.Amount, match.HasAmount = coin.Amount, true
	}
	// An amount that is withheld counts as 0, so it passes no floor.
	if match.Amount < m.set.floors[coin.ScriptHash] {
		return
	}
	match.Address, _ = descriptor.ScriptAddress(coin.Script, m.Params)
	for _, o := range m.set.origins[coin.ScriptHash] {
		match.DescriptorMatches = append(match.DescriptorMatches, &eventsv1.DescriptorMatch{
			Descriptor_: o.descriptor, Branch: o.branch, DerivationIndex: o.index,
		})
	}
	if m.RawTx {
		match.RawTx = tx.Raw
	}
	m.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_ScriptMatched{ScriptMatched: match}})
}

// spentPrefixes reports each prefix once, with all the inputs that fall under it.
func (m *matcher) spentPrefixes(tx *record.Tx) {
	var order []Prefix
	spent := map[Prefix][]*eventsv1.SpentPrevout{}
	for i := range tx.Prevouts {
		for _, bits := range m.prefixLengths {
			p := NewPrefix(tx.Prevouts[i].ScriptHash, bits)
			if !m.set.prefixes.has(p) {
				continue
			}
			if spent[p] == nil {
				order = append(order, p)
			}
			spent[p] = append(spent[p], m.prevout(tx, i))
		}
	}
	for _, p := range order {
		m.prefix(tx, p, spent[p])
	}
}

func (m *matcher) prevout(tx *record.Tx, input int) *eventsv1.SpentPrevout {
	outpoint, coin := &tx.Outpoints[input], &tx.Prevouts[input]
	p := &eventsv1.SpentPrevout{OutpointTxid: outpoint.Hash[:], OutpointVout: outpoint.Index}
	if m.Prevouts != PrevoutHash {
		p.Amount, p.HasAmount = coin.Amount, true
	}
	if m.Prevouts == PrevoutFull {
		p.ScriptPubkey = coin.Script
	}
	return p
}

func (m *matcher) prefix(tx *record.Tx, p Prefix, spent []*eventsv1.SpentPrevout) {
	m.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_PrefixMatched{PrefixMatched: &eventsv1.PrefixMatched{
		Prefix: p.Message(), RawTx: tx.Raw, Confirmed: m.Confirmed, Height: m.Height, MatchedPrevouts: spent,
	}}})
}
