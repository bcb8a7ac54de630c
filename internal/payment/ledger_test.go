package payment

import (
	"fmt"
	"slices"
	"testing"

	"github.com/satcast/satcast/client"
)

var shopOnly = map[string]bool{"shop": true}

func paid(txid client.Hash, height uint32, block client.Hash, wallets ...string) client.Event {
	e := &client.ScriptMatched{Match: client.Match{Txid: txid, Confirmed: height != 0, Height: height, BlockHash: block}, Address: "shop", IsOutput: true}
	for _, wallet := range wallets {
		e.Derivations = append(e.Derivations, client.Derivation{Descriptor: wallet})
	}
	return e
}

func liveAt(tip uint32, events ...client.Event) *client.Batch {
	return &client.Batch{Events: events, Checkpoint: client.Checkpoint{Cursor: client.Cursor{Height: tip}}, Live: true}
}

// expect names each report by its transaction's first byte, status and reason.
func expect(t *testing.T, l *Ledger, b *client.Batch, want ...string) {
	t.Helper()
	reports, err := l.Apply(b)
	var got []string
	for _, r := range reports {
		got = append(got, fmt.Sprintf("%d %s %s", r.Txid[0], r.Status, r.Reason))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v, want %q", got, err, want)
	}
}

func TestAFinalPaymentSaysWhyItIsReportedAgain(t *testing.T) {
	l, tx := NewLedger(Snapshot{}, shopOnly, 2), client.Hash{1}
	expect(t, l, liveAt(6, paid(tx, 5, client.Hash{5})), "1 final ")
	expect(t, l, liveAt(5, &client.Rewound{Height: 5}), "1 confirming reorg")
	expect(t, l, liveAt(6), "1 final ")
	expect(t, l, liveAt(7, &client.Rewound{Height: 4}, paid(tx, 5, client.Hash{55})), "1 final reorg")
	expect(t, l, liveAt(8, &client.Rewound{Height: 4}, paid(tx, 0, client.Hash{})), "1 pending reorg")
}

func TestARetractionThatWasUndoneIsNoReason(t *testing.T) {
	l, pending := NewLedger(Snapshot{}, shopOnly, 1), paid(client.Hash{1}, 0, client.Hash{})
	expect(t, l, liveAt(5, pending), "1 pending ")
	expect(t, l, liveAt(5, &client.Retracted{Txid: client.Hash{1}, Reason: "expiry"}, pending, &client.Rewound{Height: 5}), "1 withdrawn missing")
}

func TestOldPaymentsAreForgottenButNotRepeatedNorLostInSilence(t *testing.T) {
	l, old := NewLedger(Snapshot{}, shopOnly, 1), paid(client.Hash{1}, 5, client.Hash{5})
	expect(t, l, liveAt(6+Memory, old, paid(client.Hash{2}, 6, client.Hash{6})), "1 final ", "2 final ")
	saved := l.Snapshot()
	if len(saved.Payments) != 1 || saved.Payments[0].Height != 6 {
		t.Fatalf("the ledger holds %+v", saved.Payments)
	}
	l = NewLedger(saved, shopOnly, 1)
	expect(t, l, liveAt(6+Memory, old))
	expect(t, l, liveAt(7+Memory, &client.Rewound{Height: 5}), "2 withdrawn reorg")
	if _, err := l.Apply(liveAt(8+Memory, &client.Rewound{Height: 4})); err == nil {
		t.Error("a reorg took a forgotten payment unremarked")
	}
}

func TestAPaymentIsFollowedWhileAnyOfItsItemsIs(t *testing.T) {
	l, none := NewLedger(Snapshot{}, map[string]bool{"shop": true, "wallet": true}, 2), client.Hash{}
	both := client.Hash{2}
	expect(t, l, liveAt(5, paid(client.Hash{1}, 0, none), paid(both, 5, client.Hash{5}, "wallet"), paid(both, 5, client.Hash{5})), "2 confirming ", "1 pending ")
	l = NewLedger(l.Snapshot(), map[string]bool{"wallet": true}, 2)
	expect(t, l, liveAt(6, &client.Rewound{Height: 5}), "2 final ")
}
