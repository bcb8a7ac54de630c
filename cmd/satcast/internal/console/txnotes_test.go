package console

import (
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

func TestEachTransactionWithoutALineGetsOneNote(t *testing.T) {
	shown, older, unknown, searched := client.Hash{1}, client.Hash{2}, client.Hash{3}, client.Hash{4}
	book := payment.NewBook(payment.Snapshot{}, payment.Watched{Items: slices.Sorted(slices.Values([]string{shown.String(), older.String()}))}, 1)
	var notes txNotes
	step := func(live bool, events ...client.Event) string {
		batch := &client.Batch{Events: events, Live: live, Checkpoint: client.Checkpoint{Cursor: client.Cursor{Height: 2 * payment.Memory}}}
		reports, err := apply(book, batch, nil)
		if err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		notes.follow(batch, reports, book, Output{Notes: &text})
		return text.String()
	}
	expect := func(got string, want ...string) {
		t.Helper()
		ok := strings.Count(got, "\n") == len(want)
		for _, part := range want {
			ok = ok && strings.Contains(got, part)
		}
		if !ok {
			t.Errorf("got %q, want a line for each of %q", got, want)
		}
	}
	minedAt := func(txid client.Hash, height uint32) client.Event {
		return &client.TxMatched{Match: client.Match{Txid: txid, Confirmed: true, Height: height}}
	}
	unplaced := &client.Unplaced{Txids: []client.Hash{shown, unknown}, Count: 5, Reason: client.UnplacedNoIndex, RecentBlocks: 144}

	expect(step(false, unplaced))
	expect(step(true, minedAt(shown, 9)), unknown.String()+" is not in the mempool or the last 144 blocks", "3 more transactions")
	expect(step(true, unplaced, minedAt(shown, 9))) // as after a reconnection
	expect(step(true, minedAt(older, 8)), older.String()+" is in block 8")
	expect(step(true, &client.Unplaced{Txids: []client.Hash{searched}, Count: 1, Reason: client.UnplacedSearching}), searched.String()+" has not been found yet")
}
