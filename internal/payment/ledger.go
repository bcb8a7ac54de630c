package payment

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satcast/satcast/client"
)

// Memory is how many blocks a payment is remembered for once it is final, which bounds a ledger.
const Memory = 10_000

// Snapshot is all that a ledger needs to go on from a live batch.
type Snapshot struct {
	Seq uint64 `json:"seq"` // of the last report
	// Forgotten is the height of the newest payment that has passed out of Memory.
	Forgotten uint32 `json:"forgotten"`
	// Payments says how each stood, and so what need not be reported again.
	Payments []Report `json:"payments"`
}

// Ledger is a state machine without I/O. It keeps what is so apart from what it has reported, and
// compares the two only at a live batch: until then, what a rewind took may yet be sent again.
type Ledger struct {
	required uint32
	watched  Watched

	held      map[ID]Payment
	retracted map[client.Hash]*client.Retracted // since the last live batch

	told      map[ID]Report
	seq       uint64
	forgotten uint32
}

// NewLedger returns a ledger in which a payment is final at the required confirmations. Payments
// that none of the watched items matched are dropped without a report: the server would not send
// them again, which would look like their withdrawal.
func NewLedger(from Snapshot, watched Watched, required uint32) *Ledger {
	l := &Ledger{
		required: required, watched: watched, seq: from.Seq, forgotten: from.Forgotten,
		held: map[ID]Payment{}, retracted: map[client.Hash]*client.Retracted{}, told: map[ID]Report{},
	}
	for _, r := range from.Payments {
		watched.attribute(&r.Payment, r.Items)
		if len(r.Items) > 0 {
			l.held[r.ID], l.told[r.ID] = r.Payment, r
		}
	}
	return l
}

// Snapshot returns the ledger as of the last live batch.
func (l *Ledger) Snapshot() Snapshot {
	return Snapshot{Seq: l.seq, Forgotten: l.forgotten, Payments: slices.SortedFunc(maps.Values(l.told), compare)}
}

// Apply takes the stream's next batch, and returns what there is to report. An error is final.
func (l *Ledger) Apply(batch *client.Batch) ([]Report, error) {
	for _, event := range batch.Events {
		switch e := event.(type) {
		case *client.Rewound:
			if err := l.Rewind(e.Height); err != nil {
				return nil, err
			}
		case *client.Retracted:
			l.retracted[e.Txid] = e
			maps.DeleteFunc(l.held, func(id ID, p Payment) bool { return p.Height == 0 && id.Txid == e.Txid })
		case *client.ScriptMatched:
			l.hold(l.watched.scriptPayment(e))
		case *client.OutpointSpent:
			l.hold(paymentOf(SpentOutpoint, e.Match, e.Vin, e.Outpoint.String()))
		case *client.TxMatched:
			l.hold(paymentOf(Transaction, e.Match, 0, e.Txid.String()))
		}
	}
	if !batch.Live {
		return nil, nil
	}
	return l.settle(batch.Checkpoint.Cursor.Height), nil
}

// Rewind does what a client.Rewound asks.
func (l *Ledger) Rewind(height uint32) error {
	if height < l.forgotten {
		return fmt.Errorf("the chain went back to block %d, and the payments up to block %d are no longer remembered", height, l.forgotten)
	}
	maps.DeleteFunc(l.held, func(_ ID, p Payment) bool { return p.Height == 0 || p.Height > height })
	return nil
}

func (l *Ledger) hold(p Payment) {
	if p.Height != 0 && p.Height <= l.forgotten {
		return // a rescan repeats what was reported long ago
	}
	delete(l.retracted, p.Txid)
	l.watched.attribute(&p, p.Items, l.held[p.ID].Items)
	l.held[p.ID] = p
}

func (l *Ledger) settle(tip uint32) (reports []Report) {
	for id, old := range l.told {
		if _, stands := l.held[id]; !stands {
			reports = append(reports, l.withdrawal(old))
			delete(l.told, id)
		}
	}
	clear(l.retracted)
	for id, p := range l.held {
		r, old := l.standing(p, tip), l.told[id]
		if r.Status != old.Status || r.BlockHash != old.BlockHash || r.Status == Confirming && r.Confirmations != old.Confirmations {
			if old.Height != 0 && (r.BlockHash != old.BlockHash || r.Confirmations < old.Confirmations) {
				r.Reason = Reorg
			}
			reports = append(reports, r)
		}
		l.told[id] = r
		if r.Status == Final && r.Confirmations-l.required > Memory {
			l.forgotten = max(l.forgotten, p.Height)
			delete(l.held, id)
			delete(l.told, id)
		}
	}
	slices.SortFunc(reports, compare)
	for i := range reports {
		l.seq++
		reports[i].Seq = l.seq
	}
	return reports
}

func (l *Ledger) standing(p Payment, tip uint32) Report {
	r := Report{Status: Pending, Payment: p}
	if p.Height != 0 {
		r.Status, r.Confirmations = Confirming, tip-p.Height+1
	}
	required := p.Required(l.required)
	if old := l.told[p.ID]; old.Status == Final && old.BlockHash == p.BlockHash && old.Confirmations <= r.Confirmations {
		required = l.required // a saved ledger may have a young reward as final, and only a reorg takes that back
	}
	if r.Confirmations >= required {
		r.Status = Final
	}
	return r
}

func (l *Ledger) withdrawal(old Report) Report {
	r := Report{Status: Withdrawn, Payment: old.Payment, Reason: Missing}
	r.Height, r.BlockHash = 0, client.Hash{}
	if e := l.retracted[old.Txid]; e != nil {
		r.Reason, r.ReplacedBy = e.Reason, e.ReplacedBy
	} else if old.Height != 0 {
		r.Reason = Reorg
	}
	return r
}
