package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/regtest"
)

// The objections to a ledger's feed, beyond those that it shares with a replica.
var (
	errWithdrawn = errors.New("a false alarm: a payment is withdrawn")
	errBackwards = errors.New("a false alarm: a payment goes backwards")
	errCredit    = errors.New("an event's credit is wrong")
)

const pending, confirming, final, withdrawn = "pending", "confirming", "final", "withdrawn"

// Feed is all of a ledger's events. The ledger has addresses, each labelled with itself, which were added before any was used.
type Feed struct {
	Addresses     []regtest.Address
	Confirmations uint32
	Events        []client.LedgerEvent
	Times         []time.Time // when each was read
}

// payment is what stays the same in all of a payment's events.
type payment struct {
	kind, label string
	tx          chainhash.Hash
	index       uint32
	amount      uint64
	coinbase    bool
}

func (p payment) String() string { return fmt.Sprintf("%s %s:%d", p.kind, p.tx, p.index) }

func paymentOf(e client.LedgerEvent) payment {
	p := payment{kind: e.Kind, label: e.Label, tx: chainhash.Hash(e.Txid), index: e.Index, coinbase: e.Coinbase}
	if e.Amount != nil {
		p.amount = *e.Amount
	}
	return p
}

func (f Feed) payments(txs ...*transaction) (payments []payment) {
	for _, tx := range txs {
		for kind, coins := range map[string][]*wire.TxOut{"received": tx.TxOut, "spent": tx.prevouts} {
			for i, coin := range coins {
				for _, a := range f.Addresses {
					if slices.Equal(a.Script(), coin.PkScript) {
						payments = append(payments, payment{kind, a.String(), tx.id, uint32(i), uint64(coin.Value), tx.prevouts == nil})
					}
				}
			}
		}
	}
	return payments
}

func (f Feed) status(p payment, confirmations uint32) string {
	switch {
	case confirmations == 0:
		return pending
	case confirmations < f.Confirmations, p.coinbase && confirmations < regtest.CoinbaseMaturity:
		return confirming
	}
	return final
}

// AuditFeed checks that each event was true and no false alarm, and that they add up to the node's present state.
// It needs a History of several nodes.
func (t *Truth) AuditFeed(ctx context.Context, f Feed) error {
	b := books{Truth: t, Feed: f, last: map[payment]client.LedgerEvent{}}
	for i, e := range f.Events {
		if err := b.read(ctx, e, f.Times[i]); err != nil {
			return fmt.Errorf("the ledger, event %d at %s: %w\n%s", e.Seq, f.Times[i].Format(time.StampMilli), err, f.story(paymentOf(e)))
		}
	}
	now, err := t.Now(ctx)
	if err != nil {
		return err
	}
	if p, err := b.agree(now); err != nil {
		return fmt.Errorf("the ledger, at the end: %w: %s\n%s", err, p, f.story(p))
	}
	return nil
}

func (f Feed) story(p payment) (text string) {
	for i, e := range f.Events {
		if paymentOf(e) == p {
			text += fmt.Sprintf("  %d %s %s: %s %s, %d deep in %.8s at %d, credit %d\n",
				e.Seq, f.Times[i].Format(time.StampMilli), p, e.Status, e.Reason, e.Confirmations, e.BlockHash, e.Height, e.Credit)
		}
	}
	return text
}

// books follows a feed.
type books struct {
	*Truth
	Feed
	last map[payment]client.LedgerEvent
	told uint32 // the highest tip that an event has implied
}

func (b *books) read(ctx context.Context, e client.LedgerEvent, when time.Time) error {
	p := paymentOf(e)
	was := b.last[p]
	b.last[p] = e
	if err := errors.Join(b.onlyReorgsUndo(was, e, when), b.onlyRivalsWithdraw(e, when), b.isTrue(ctx, p, e)); err != nil {
		return err
	}
	if e.Confirmations > 0 {
		b.told = max(b.told, e.Height+e.Confirmations-1)
	}
	var credited int64
	if e.Status == final && e.Kind == "received" {
		credited = int64(p.amount)
	}
	if e.Credited != credited || e.Credit != credited-was.Credited {
		return errCredit
	}
	return nil
}

func (b *books) isTrue(ctx context.Context, p payment, e client.LedgerEvent) error {
	if e.Status != withdrawn && e.Status != b.status(p, e.Confirmations) {
		return fmt.Errorf("%w: its status is not that of its depth", errFalse)
	} else if e.Confirmations == 0 {
		return nil
	}
	in, err := b.block(ctx, chainhash.Hash(e.BlockHash))
	if err != nil || in.Height != e.Height || !slices.Contains(b.payments(in.txs...), p) {
		return errors.Join(fmt.Errorf("%w: its block lacks it", errFalse), err)
	}
	return nil
}

func (b *books) onlyReorgsUndo(was, e client.LedgerEvent, when time.Time) error {
	switch {
	case was.Confirmations == 0:
	case e.BlockHash != was.BlockHash:
		if err := b.history.nodes.overtaken(chainhash.Hash(was.BlockHash), b.told, when); err != nil {
			return fmt.Errorf("%w, out of its block; %w", errBackwards, err)
		}
	case e.Confirmations <= was.Confirmations, was.Status == final:
		return fmt.Errorf("%w, or is final twice, in one block", errBackwards)
	}
	return nil
}

// onlyRivalsWithdraw holds since no run lasts the hour after which a payment that is merely missing goes too.
func (b *books) onlyRivalsWithdraw(e client.LedgerEvent, when time.Time) error {
	if e.Status != withdrawn || e.Coinbase {
		return nil
	}
	switch rivals := b.history.rivals(chainhash.Hash(e.Txid), when); {
	case len(rivals) == 0:
		return fmt.Errorf("%w, though nothing conflicted with it", errWithdrawn)
	case e.Reason == "replaced" && !slices.Contains(rivals, chainhash.Hash(e.ReplacedBy)):
		return fmt.Errorf("%w for %s, which is no rival", errWithdrawn, e.ReplacedBy)
	}
	return nil
}

// agree returns a payment whose last event is not what the state has. One that the node merely lacks may be pending.
func (b *books) agree(now State) (payment, error) {
	held, spent := map[payment]bool{}, map[wire.OutPoint]bool{}
	for in := (&block{txs: now.mempool, parent: now.tip}); in != nil; in = in.parent {
		var confirmations uint32
		if in.parent != now.tip {
			confirmations = now.tip.Height - in.Height + 1
		}
		for _, p := range b.payments(in.txs...) {
			e := b.last[p]
			if held[p] = true; e.Status != b.status(p, confirmations) || chainhash.Hash(e.BlockHash) != in.Hash ||
				e.Status != final && e.Confirmations != confirmations {
				return p, errMissing
			}
		}
		for _, tx := range in.txs {
			for _, input := range tx.TxIn {
				spent[input.PreviousOutPoint] = true
			}
		}
	}
	for p, e := range b.last {
		switch {
		case held[p], e.Status == withdrawn:
		case e.Status != pending, b.history.txs[p.tx] == nil:
			return p, errFalse
		case slices.ContainsFunc(b.history.inputs(p.tx), func(in *wire.TxIn) bool { return spent[in.PreviousOutPoint] }):
			return p, errOutdated
		}
	}
	return payment{}, nil
}

// Count adds up what a feed put to the test.
func (f Feed) Count(tally map[string]int) {
	for _, e := range f.Events {
		tally["ledger events"]++
		if e.Status == withdrawn {
			tally["ledger withdrawals"]++
		}
		if e.Credit < 0 {
			tally["credits taken back"]++
		}
	}
}
