package payment

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Memory is how many blocks a payment is remembered for once it is final, which bounds a book.
const Memory = 10_000

// Snapshot is all that a book needs to go on from its last Settle.
type Snapshot struct {
	Seq uint64 `json:"seq"` // of the last report
	// Forgotten is the height of the newest payment that has passed out of Memory.
	Forgotten uint32 `json:"forgotten"`
	// Payments says how each stood, and so what need not be reported again.
	Payments []Report `json:"payments"`
}

// Retraction says that the mempool has dropped a transaction.
type Retraction struct {
	Txid       Hash
	Reason     string
	ReplacedBy Hash // zero unless it was replaced
}

// Book is a state machine without I/O. Match, Retract and Rewind change what is so. Only Settle
// compares that with what was reported: until then, what a rewind took may yet be matched again.
//
// Each of the four works in proportion to the payments that it changes, and Settle also to those
// that are still confirming. Only NewBook and Snapshot go through them all.
type Book struct {
	required uint32
	watched  Watched

	// held is what is so. Only put and drop change it, and they keep its indexes.
	held      map[ID]Payment
	pending   groups[Hash] // by txid
	confirmed heightIndex
	rewards   heightIndex // those of confirmed that take longer to be final

	// Settle replaces these two, since even an emptied map costs its greatest size to go through.
	changed   idSet
	retracted map[Hash]Retraction

	// reported is as of the last Settle, but for the confirmations: read it with lastReport.
	reported  map[ID]Report
	tip       *uint32 // of the last Settle; nil before the first
	seq       uint64
	forgotten uint32
	changes   Changes // of the last Settle
}

// NewBook returns a book in which a payment is final at the required confirmations. Payments that
// none of the watched items matched are dropped without a report: they would not be matched again,
// which would look like their withdrawal.
func NewBook(from Snapshot, watched Watched, required uint32) *Book {
	b := &Book{
		required: required, watched: watched, seq: from.Seq, forgotten: from.Forgotten,
		held: map[ID]Payment{}, pending: groups[Hash]{}, confirmed: newHeightIndex(), rewards: newHeightIndex(),
		changed: idSet{}, retracted: map[Hash]Retraction{}, reported: map[ID]Report{},
	}
	for _, r := range from.Payments {
		watched.attribute(&r.Payment, r.Items)
		if len(r.Items) > 0 {
			b.put(r.Payment)
			b.reported[r.ID] = r
		}
	}
	return b
}

// Snapshot returns the book as of the last Settle.
func (b *Book) Snapshot() Snapshot {
	s := Snapshot{Seq: b.seq, Forgotten: b.forgotten}
	for id := range b.reported {
		s.Payments = append(s.Payments, b.lastReport(id))
	}
	slices.SortFunc(s.Payments, compare)
	return s
}

// Reported says whether the Snapshot has a payment.
func (b *Book) Reported(id ID) bool {
	_, reported := b.reported[id]
	return reported
}

// Forgotten returns the Snapshot's.
func (b *Book) Forgotten() uint32 { return b.forgotten }

// Match says where a payment is now. Those of its items that are watched join the ones that it has
// already, and give it its label.
func (b *Book) Match(p Payment) {
	if p.Height != 0 && p.Height <= b.forgotten {
		return // a rescan repeats what was reported long ago
	}
	delete(b.retracted, p.Txid)
	old := b.held[p.ID]
	b.watched.attribute(&p, p.Items, old.Items)
	// A transaction that is looked up again comes with nothing but its block.
	if p.Fee = cmp.Or(p.Fee, old.Fee); p.BlockHash == old.BlockHash {
		p.BlockTime = cmp.Or(p.BlockTime, old.BlockTime)
	}
	b.put(p)
}

// Retract takes back a transaction's pending payments.
func (b *Book) Retract(r Retraction) {
	b.retracted[r.Txid] = r
	for id := range b.pending[r.Txid] {
		b.drop(id)
	}
}

// Rewind takes back every pending payment, and those above a height. An error is final.
func (b *Book) Rewind(height uint32) error {
	if height < b.forgotten {
		return fmt.Errorf("the chain went back to block %d, and the payments up to block %d are no longer remembered", height, b.forgotten)
	}
	taken := b.confirmed.above(int64(height))
	for _, ids := range b.pending {
		maps.Copy(taken, ids)
	}
	for id := range taken {
		b.drop(id)
	}
	b.pending = groups[Hash]{}
	return nil
}

func (b *Book) put(p Payment) {
	b.drop(p.ID)
	b.held[p.ID] = p
	if p.Height == 0 {
		b.pending.add(p.Txid, p.ID)
		return
	}
	b.confirmed.add(p.Height, p.ID)
	if p.Coinbase {
		b.rewards.add(p.Height, p.ID)
	}
}

// drop marks the payment as changed, whether or not it is held.
func (b *Book) drop(id ID) {
	b.changed[id] = struct{}{}
	p, held := b.held[id]
	if !held {
		return
	}
	delete(b.held, id)
	b.pending.remove(p.Txid, id)
	b.confirmed.remove(p.Height, id)
	b.rewards.remove(p.Height, id)
}
