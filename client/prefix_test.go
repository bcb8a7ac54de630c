package client

import (
	"testing"

	"github.com/satcast/satcast/internal/regtest"
)

func TestPrefixWatcherKeepsOnlyItsOwn(t *testing.T) {
	tx, shop, owner := spend(1), regtest.NamedAddress("shop").Script(), regtest.NamedAddress("owner").Script()
	spent := tx.Msg.TxIn[0].PreviousOutPoint
	coin, seen := Outpoint{Hash(spent.Hash), spent.Index}, Match{Txid: Hash(tx.ID())}
	filter := func(w *PrefixWatcher, under []byte, prevouts ...Prevout) []any {
		own, unresolved, err := w.Filter(&PrefixMatched{Match: seen, Prefix: HashScript(under).Prefix(16), RawTx: tx.Bytes(), Prevouts: prevouts})
		check(t, err)
		return []any{each(own, func(m *ScriptMatched) ScriptMatched { return *m }), unresolved}
	}
	only := func(own ...ScriptMatched) []any { return []any{own, []Outpoint(nil)} }
	w := NewPrefixWatcher(16)
	same(t, filter(w, shop), only())
	same(t, len(w.Add(HashScript(shop), HashScript(owner), HashScript(shop))), 2)

	// The change goes to the owner, but is another match's business.
	same(t, filter(w, shop), only(ScriptMatched{Match: seen, ScriptHash: HashScript(shop), IsOutput: true, Amount: 5000, HasAmount: true, RawTx: tx.Bytes()}))
	same(t, filter(w, owner, Prevout{coin, owner, 9, true}), only(ScriptMatched{Match: seen, ScriptHash: HashScript(owner), Amount: 9, HasAmount: true, RawTx: tx.Bytes()}))
	same(t, filter(w, owner, Prevout{Outpoint: coin}), []any{[]ScriptMatched(nil), []Outpoint{coin}})
}
