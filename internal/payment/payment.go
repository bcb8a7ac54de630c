// Package payment turns matches, retractions and rewinds into reports that say how each payment stands.
package payment

import (
	"cmp"
	"slices"
)

// Kind says what a transaction has to do with the watched item.
type Kind string

// The kinds. Their order as text puts a coin's receipt before its spend.
const (
	Received      Kind = "received"       // an output to a watched script
	Spent         Kind = "spent"          // an input from a watched script
	SpentOutpoint Kind = "spent_outpoint" // an input that spends a watched outpoint
	Transaction   Kind = "transaction"    // a watched txid
)

// ID is the same in every report of one payment.
type ID struct {
	Kind  Kind   `json:"kind"`
	Txid  Hash   `json:"txid"`
	Index uint32 `json:"index"` // of the output or input; 0 for a Transaction
}

// Payment is a match, and where it was last seen.
type Payment struct {
	ID
	Address   string   `json:"address,omitempty"`
	Amount    *uint64  `json:"amount_sat,omitempty"` // nil if the server does not say
	Coinbase  bool     `json:"coinbase,omitempty"`
	Items     []string `json:"items"`           // those that matched, sorted
	Label     string   `json:"label,omitempty"` // the address's own, or else the first item's that has one
	Height    uint32   `json:"height,omitzero"` // 0 outside a block
	BlockHash Hash     `json:"block_hash,omitzero"`
	BlockTime uint32   `json:"block_time,omitzero"` // in Unix seconds
	Fee       *uint64  `json:"fee_sat,omitempty"`   // of the whole transaction
	// SpentTxid and SpentVout name the coin that an input took.
	SpentTxid Hash    `json:"spent_txid,omitzero"`
	SpentVout *uint32 `json:"spent_vout,omitempty"`
	// Branch and DerivationIndex say where a wallet has the script.
	Branch          *uint32 `json:"branch,omitempty"`
	DerivationIndex *uint32 `json:"derivation_index,omitempty"`
}

// maturity is the confirmations at which the next block may spend a mining reward.
const maturity = 100

// Required returns the confirmations that make the payment final, where others need that many.
func (p Payment) Required(usual uint32) uint32 {
	if p.Coinbase {
		return max(usual, maturity)
	}
	return usual
}

// Watched is the items whose payments a book reports.
type Watched struct {
	Items  []string          // sorted, since a map of millions takes three times the memory
	Labels map[string]string // of the items that have one
}

// Has reports whether the item is watched.
func (w Watched) Has(item string) bool {
	_, found := slices.BinarySearch(w.Items, item)
	return found
}

// attribute gives the payment those of the items that are watched, and their label.
func (w Watched) attribute(p *Payment, items ...[]string) {
	p.Items = slices.DeleteFunc(slices.Concat(items...), func(item string) bool { return !w.Has(item) })
	slices.Sort(p.Items)
	p.Items, p.Label = slices.Compact(p.Items), w.Labels[p.Address]
	for _, item := range p.Items {
		p.Label = cmp.Or(p.Label, w.Labels[item])
	}
}

// Status is how a payment stands. Any can follow any other.
type Status string

// The statuses.
const (
	Pending    Status = "pending"
	Confirming Status = "confirming"
	Final      Status = "final"
	Withdrawn  Status = "withdrawn"
)

// The reasons beside those of a Retraction.
const (
	// Reorg says that the payment's block, or one on top of it, has left the chain.
	Reorg = "reorg"
	// Missing says that a pending payment was not among those matched again after a rewind.
	Missing = "missing"
)

// Report is a change in how a payment stands.
type Report struct {
	Seq    uint64 `json:"seq,omitzero"` // counts a book's reports from 1
	Status Status `json:"status"`
	Payment
	Confirmations uint32 `json:"confirmations"`
	// Reason says why the payment was withdrawn, moved to another block or lost confirmations.
	Reason     string `json:"reason,omitempty"`
	ReplacedBy Hash   `json:"replaced_by,omitzero"`
}

// compare puts withdrawals first, so that a sum over the reports never counts a payment together
// with its replacement. The rest follow by age.
func compare(a, b Report) int {
	age := func(r Report) uint32 {
		if r.Status == Withdrawn {
			return 0
		}
		return cmp.Or(r.Height, ^uint32(0))
	}
	return cmp.Or(cmp.Compare(age(a), age(b)), cmp.Compare(a.Kind, b.Kind), slices.Compare(a.Txid[:], b.Txid[:]), cmp.Compare(a.Index, b.Index))
}
