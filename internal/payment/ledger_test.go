package payment

import (
	"fmt"
	"slices"
	"testing"

	"github.com/satcast/satcast/client"
)

var shopOnly = Watched{Items: []string{"shop"}}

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
	watched := Watched{Items: []string{"shop", "wallet"}, Wallets: map[string][]string{"wallet": {"wallet"}}}
	l, none := NewLedger(Snapshot{}, watched, 2), client.Hash{}
	both := client.Hash{2}
	expect(t, l, liveAt(5, paid(client.Hash{1}, 0, none), paid(both, 5, client.Hash{5}, "wallet"), paid(both, 5, client.Hash{5})), "2 confirming ", "1 pending ")
	watched.Items = watched.Items[1:]
	l = NewLedger(l.Snapshot(), watched, 2)
	expect(t, l, liveAt(6, &client.Rewound{Height: 5}), "2 final ")
}

func reward(height uint32) client.Event {
	e := paid(client.Hash{1}, height, client.Hash{byte(height)}).(*client.ScriptMatched)
	e.Coinbase = true
	return e
}

func TestAMiningRewardIsFinalOnceItCanBeSpent(t *testing.T) {
	l := NewLedger(Snapshot{}, shopOnly, 1)
	expect(t, l, liveAt(1, reward(1)), "1 confirming ")
	expect(t, l, liveAt(99), "1 confirming ")
	expect(t, l, liveAt(100), "1 final ")
	expect(t, l, liveAt(99, &client.Rewound{Height: 99}), "1 confirming reorg")
	expect(t, NewLedger(Snapshot{}, shopOnly, 101), liveAt(100, reward(1)), "1 confirming ")
}

func TestAYoungRewardThatWasSavedAsFinalIsNotReportedAgain(t *testing.T) {
	p := shopOnly.scriptPayment(reward(1).(*client.ScriptMatched))
	l := NewLedger(Snapshot{Payments: []Report{{Status: Final, Payment: p, Confirmations: 6}}}, shopOnly, 6)
	expect(t, l, liveAt(6, &client.Rewound{Height: 6}))
	expect(t, l, liveAt(7))
	expect(t, l, liveAt(100))
}

func TestAPaymentNamesItsItemsAndTheNearestLabel(t *testing.T) {
	watched := Watched{
		Items:   []string{"key", "other key"},
		Labels:  map[string]string{"key": "savings"},
		Wallets: map[string][]string{"segwit": {"other key", "key"}},
	}
	l := NewLedger(Snapshot{}, watched, 1)
	reports, err := l.Apply(liveAt(1, paid(client.Hash{1}, 0, client.Hash{}, "segwit")))
	if err != nil || len(reports) != 1 || reports[0].Label != "savings" || !slices.Equal(reports[0].Items, []string{"key", "other key"}) {
		t.Fatalf("got %+v, %v", reports, err)
	}
	watched.Items, watched.Labels["shop"] = append(watched.Items, "shop"), "rent"
	l = NewLedger(l.Snapshot(), watched, 1)
	expect(t, l, liveAt(1))
	if reports, err = l.Apply(liveAt(1, &client.Rewound{Height: 1})); err != nil || len(reports) != 1 || reports[0].Label != "rent" {
		t.Fatalf("got %+v, %v", reports, err)
	}
}
