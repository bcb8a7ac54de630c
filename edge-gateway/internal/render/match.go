// Package render turns what the engine finds about a client's watches into the protocol's messages.
package render

import (
	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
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

// Amounts says whether the tier has them.
func (p PrevoutMeta) Amounts() watchset.SpentAmounts { return p != PrevoutHash }

// Options say what a client's matches carry.
type Options struct {
	RawTx    bool
	Prevouts PrevoutMeta
	Params   *chaincfg.Params
	// Fees is needed only by Match.
	Fees *LastFee
}

// Match is given the cursor of the match's block, or nil for the mempool.
func (o Options) Match(match watchset.Match, block *eventsv1.Cursor) *eventsv1.NodeEvent {
	confirmed, height := block != nil, block.GetHeight()
	var blockTime uint32
	if confirmed {
		o.Prevouts, blockTime = PrevoutFull, match.Transaction().BlockTime
	}
	var fee *uint64
	if o.Prevouts != PrevoutHash {
		fee = o.Fees.of(match.Transaction())
	}
	msg := &eventsv1.NodeEvent{Cursor: block}
	switch m := match.(type) {
	case watchset.ScriptMatch:
		matched := o.script(m, confirmed)
		matched.BlockTime, matched.Fee = blockTime, fee
		msg.Body = &eventsv1.NodeEvent_ScriptMatched{ScriptMatched: matched}
	case watchset.OutpointMatch:
		spent := &m.Tx.Outpoints[m.Input]
		msg.Body = &eventsv1.NodeEvent_OutpointSpent{OutpointSpent: &eventsv1.OutpointSpent{
			OutpointTxid: spent.Hash[:], OutpointVout: spent.Index, SpendingTxid: m.Tx.ID[:], SpendingVin: m.Input, Confirmed: confirmed,
			BlockTime: blockTime, Fee: fee,
		}}
	case watchset.TxidMatch:
		msg.Body = &eventsv1.NodeEvent_TxidMatched{TxidMatched: &eventsv1.TxidMatched{
			Txid: m.Tx.ID[:], Confirmed: confirmed, Height: height, BlockTime: blockTime, Fee: fee,
		}}
	case watchset.PrefixMatch:
		matched := &eventsv1.PrefixMatched{Prefix: Prefix(m.Prefix), RawTx: m.Tx.Raw, Confirmed: confirmed, Height: height, BlockTime: blockTime, Fee: fee}
		for _, input := range m.Inputs {
			matched.MatchedPrevouts = append(matched.MatchedPrevouts, o.prevout(m.Tx, input))
		}
		msg.Body = &eventsv1.NodeEvent_PrefixMatched{PrefixMatched: matched}
	case watchset.SilentMatch:
		f := &m.Found
		msg.Body = &eventsv1.NodeEvent_SilentPaymentMatched{SilentPaymentMatched: &eventsv1.SilentPaymentMatched{
			ScanPubkey: m.Key[:], Txid: m.Tx.ID[:], Vout: f.Vout, OutputPubkey: f.Output.Key[:], Amount: f.Amount, Tweak: m.Tweak[:],
			K: f.K, HasLabel: f.HasLabel, Label: f.Label, Confirmed: confirmed, Height: height, RawTx: o.raw(m.Tx),
			BlockTime: blockTime, Fee: fee,
		}}
	}
	return msg
}

// NeedsRawTx reports whether the match's message has its whole transaction in it.
func (o Options) NeedsRawTx(match watchset.Match) bool {
	switch match.(type) {
	case watchset.PrefixMatch:
		return true
	case watchset.ScriptMatch, watchset.SilentMatch:
		return o.RawTx
	}
	return false
}

func (o Options) raw(tx *record.Tx) []byte {
	if o.RawTx {
		return tx.Raw
	}
	return nil
}

func (o Options) script(m watchset.ScriptMatch, confirmed bool) *eventsv1.ScriptMatched {
	coin := m.Coin()
	msg := &eventsv1.ScriptMatched{
		Scripthash: coin.ScriptHash[:], Txid: m.Tx.ID[:], IsOutput: m.IsOutput, Index: m.Index,
		Confirmed: confirmed, Coinbase: m.Tx.Coinbase(), RawTx: o.raw(m.Tx),
	}
	if m.IsOutput || o.Prevouts != PrevoutHash {
		msg.Amount, msg.HasAmount = coin.Amount, true
	}
	if !m.IsOutput {
		spent := &m.Tx.Outpoints[m.Index]
		msg.SpentTxid, msg.SpentVout = spent.Hash[:], spent.Index
	}
	msg.Address, _ = descriptor.ScriptAddress(coin.Script, o.Params)
	for _, origin := range m.Origins {
		msg.DescriptorMatches = append(msg.DescriptorMatches, &eventsv1.DescriptorMatch{
			Descriptor_: origin.Descriptor, Branch: origin.Branch, DerivationIndex: origin.Index,
		})
	}
	return msg
}

func (o Options) prevout(tx *record.Tx, input uint32) *eventsv1.SpentPrevout {
	outpoint, coin := &tx.Outpoints[input], &tx.Prevouts[input]
	p := &eventsv1.SpentPrevout{OutpointTxid: outpoint.Hash[:], OutpointVout: outpoint.Index}
	if o.Prevouts != PrevoutHash {
		p.Amount, p.HasAmount = coin.Amount, true
	}
	if o.Prevouts == PrevoutFull {
		p.ScriptPubkey = coin.Script
	}
	return p
}

// Prefix returns a prefix as the protocol has it.
func Prefix(p watchset.Prefix) *eventsv1.ScriptPrefix {
	return &eventsv1.ScriptPrefix{Prefix: p.Bytes(), Bits: uint32(p.Bits())}
}
