package payment

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var shopOnly = Watched{Items: []string{"shop"}}

// input is one call that changes what is so.
type input func(*Book) error

func match(p Payment) input { return func(b *Book) error { b.Match(p); return nil } }

func toShop(txid Hash, height uint32, block Hash, otherItems ...string) Payment {
	return Payment{ID: ID{Kind: Received, Txid: txid}, Address: "shop", Items: append(otherItems, "shop"), Height: height, BlockHash: block}
}

func paid(txid Hash, height uint32, block Hash, otherItems ...string) input {
	return match(toShop(txid, height, block, otherItems...))
}

func expire(txid Hash) input {
	return func(b *Book) error { b.Retract(Retraction{Txid: txid, Reason: "expiry"}); return nil }
}

func rewind(height uint32) input { return func(b *Book) error { return b.Rewind(height) } }

func feed(t rapid.TB, b *Book, inputs ...input) {
	t.Helper()
	for _, in := range inputs {
		if err := in(b); err != nil {
			t.Fatal(err)
		}
	}
}

func settle(t rapid.TB, b *Book, tip uint32, inputs ...input) []Report {
	t.Helper()
	feed(t, b, inputs...)
	return b.Settle(tip)
}

// expect names each report by its transaction's first byte, status and reason.
func expect(t *testing.T, reports []Report, want ...string) {
	t.Helper()
	var got []string
	for _, r := range reports {
		got = append(got, fmt.Sprintf("%d %s %s", r.Txid[0], r.Status, r.Reason))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAFinalPaymentSaysWhyItIsReportedAgain(t *testing.T) {
	b, tx := NewBook(Snapshot{}, shopOnly, 2), Hash{1}
	expect(t, settle(t, b, 6, paid(tx, 5, Hash{5})), "1 final ")
	expect(t, settle(t, b, 5, rewind(5)), "1 confirming reorg")
	expect(t, settle(t, b, 6), "1 final ")
	expect(t, settle(t, b, 7, rewind(4), paid(tx, 5, Hash{55})), "1 final reorg")
	expect(t, settle(t, b, 8, rewind(4), paid(tx, 0, Hash{})), "1 pending reorg")
}

func TestARetractionThatWasUndoneIsNoReason(t *testing.T) {
	b, pending := NewBook(Snapshot{}, shopOnly, 1), paid(Hash{1}, 0, Hash{})
	expect(t, settle(t, b, 5, pending), "1 pending ")
	expect(t, settle(t, b, 5, expire(Hash{1}), pending, rewind(5)), "1 withdrawn missing")
}

func TestOldPaymentsAreForgottenButNotRepeatedNorLostInSilence(t *testing.T) {
	b, old := NewBook(Snapshot{}, shopOnly, 1), paid(Hash{1}, 5, Hash{5})
	expect(t, settle(t, b, 6+Memory, old, paid(Hash{2}, 6, Hash{6})), "1 final ", "2 final ")
	saved := b.Snapshot()
	if len(saved.Payments) != 1 || saved.Payments[0].Height != 6 {
		t.Fatalf("the book holds %+v", saved.Payments)
	}
	b = NewBook(saved, shopOnly, 1)
	expect(t, settle(t, b, 6+Memory, old))
	expect(t, settle(t, b, 7+Memory, rewind(5)), "2 withdrawn reorg")
	if b.Rewind(4) == nil {
		t.Error("a reorg took a forgotten payment unremarked")
	}
}

func TestAPaymentIsFollowedWhileAnyOfItsItemsIs(t *testing.T) {
	watched := Watched{Items: []string{"shop", "wallet"}}
	b, none := NewBook(Snapshot{}, watched, 2), Hash{}
	both := Hash{2}
	expect(t, settle(t, b, 5, paid(Hash{1}, 0, none), paid(both, 5, Hash{5}, "wallet"), paid(both, 5, Hash{5})), "2 confirming ", "1 pending ")
	watched.Items = watched.Items[1:]
	b = NewBook(b.Snapshot(), watched, 2)
	expect(t, settle(t, b, 6, rewind(5)), "2 final ")
}

func reward(height uint32) Payment {
	p := toShop(Hash{1}, height, Hash{byte(height)})
	p.Coinbase = true
	return p
}

func TestAMiningRewardIsFinalOnceItCanBeSpent(t *testing.T) {
	b := NewBook(Snapshot{}, shopOnly, 1)
	expect(t, settle(t, b, 1, match(reward(1))), "1 confirming ")
	expect(t, settle(t, b, 99), "1 confirming ")
	expect(t, settle(t, b, 100), "1 final ")
	expect(t, settle(t, b, 99, rewind(99)), "1 confirming reorg")
	expect(t, settle(t, NewBook(Snapshot{}, shopOnly, 101), 100, match(reward(1))), "1 confirming ")
}

func TestAYoungRewardThatWasSavedAsFinalIsNotReportedAgain(t *testing.T) {
	b := NewBook(Snapshot{Payments: []Report{{Status: Final, Payment: reward(1), Confirmations: 6}}}, shopOnly, 6)
	expect(t, settle(t, b, 6, rewind(6)))
	expect(t, settle(t, b, 7))
	expect(t, settle(t, b, 100))
}

func TestAPaymentNamesItsItemsAndTheNearestLabel(t *testing.T) {
	watched := Watched{
		Items:  []string{"key", "other key"},
		Labels: map[string]string{"key": "savings"},
	}
	b := NewBook(Snapshot{}, watched, 1)
	reports := settle(t, b, 1, paid(Hash{1}, 0, Hash{}, "other key", "key"))
	if len(reports) != 1 || reports[0].Label != "savings" || !slices.Equal(reports[0].Items, []string{"key", "other key"}) {
		t.Fatalf("got %+v", reports)
	}
	watched.Items, watched.Labels["shop"] = append(watched.Items, "shop"), "rent"
	b = NewBook(b.Snapshot(), watched, 1)
	expect(t, settle(t, b, 1))
	if reports = settle(t, b, 1, rewind(1)); len(reports) != 1 || reports[0].Label != "rent" {
		t.Fatalf("got %+v", reports)
	}
}
