package console

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

// Programs read these lines, and later releases this snapshot.
func TestEachKindOfEventAsJSON(t *testing.T) {
	tx, block, rival := client.Hash{1}, client.Hash{2}, client.Hash{3}
	coin, mined := client.Outpoint{Txid: rival, Vout: 7}, client.Match{Txid: tx, Confirmed: true, Height: 5, BlockHash: block}
	full := mined
	full.BlockTime, full.Fee, full.HasFee = time.Unix(77, 0), 8, true
	watched := payment.Watched{Items: []string{"shop", "xpub", tx.String(), coin.String()}, Labels: map[string]string{"xpub": "savings"}}
	slices.Sort(watched.Items)
	book := payment.NewBook(payment.Snapshot{}, watched, 1)
	short := strings.NewReplacer(tx.String(), "TX", block.String(), "BLOCK", rival.String(), "RIVAL")
	expect := func(value any, want string) {
		t.Helper()
		data, err := json.Marshal(value)
		if got := short.Replace(string(data)); err != nil || got != strings.Join(strings.Fields(want), "") {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
	step := func(live bool, tip uint32, events ...client.Event) []payment.Report {
		t.Helper()
		batch := &client.Batch{Events: events, Live: live, Checkpoint: client.Checkpoint{Cursor: client.Cursor{Height: tip}}}
		reports, err := apply(book, batch, wallets{"segwit": {"xpub"}})
		if err != nil {
			t.Fatal(err)
		}
		return reports
	}

	expect(book.Snapshot(), `{"seq":0,"forgotten":0,"payments":null}`)
	expect(step(false, 5,
		&client.ScriptMatched{Match: mined, Address: "own", IsOutput: true, Index: 1, Amount: 9, HasAmount: true, Coinbase: true, Derivations: []client.Derivation{{Descriptor: "segwit", Index: 4}}},
		&client.ScriptMatched{Match: client.Match{Txid: tx}, Address: "shop", Index: 2, Spent: client.Outpoint{Txid: rival}},
	), `null`)
	expect(step(true, 5, &client.OutpointSpent{Match: mined, Outpoint: coin, Vin: 3}, &client.TxMatched{Match: full}, &client.TxMatched{Match: mined}), `[
		{"seq":1,"status":"confirming","kind":"received","txid":"TX","index":1,"address":"own","amount_sat":9,"coinbase":true,
			"items":["xpub"],"label":"savings","height":5,"block_hash":"BLOCK","branch":0,"derivation_index":4,"confirmations":1},
		{"seq":2,"status":"final","kind":"spent_outpoint","txid":"TX","index":3,"items":["RIVAL:7"],"height":5,"block_hash":"BLOCK",
			"spent_txid":"RIVAL","spent_vout":7,"confirmations":1},
		{"seq":3,"status":"final","kind":"transaction","txid":"TX","index":0,"items":["TX"],"height":5,"block_hash":"BLOCK",
			"block_time":77,"fee_sat":8,"confirmations":1},
		{"seq":4,"status":"pending","kind":"spent","txid":"TX","index":2,"address":"shop","items":["shop"],"spent_txid":"RIVAL","spent_vout":0,"confirmations":0}]`)
	expect(step(true, 5, &client.Retracted{Txid: tx, Reason: "replaced", ReplacedBy: rival}), `[
		{"seq":5,"status":"withdrawn","kind":"spent","txid":"TX","index":2,"address":"shop","items":["shop"],"spent_txid":"RIVAL","spent_vout":0,"confirmations":0,
			"reason":"replaced","replaced_by":"RIVAL"}]`)
	step(true, 5, &client.Rewound{Height: 4}, &client.TxMatched{Match: mined})
	expect(step(true, 9), `null`)
	expect(book.Snapshot(), `{"seq":7,"forgotten":0,"payments":[
		{"status":"final","kind":"transaction","txid":"TX","index":0,"items":["TX"],"height":5,"block_hash":"BLOCK","confirmations":5}]}`)
}
