package client

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/internal/regtest"
)

func scanKey(labels ...uint32) ScanKey {
	return ScanKey{Secret: [32]byte{0xab, 0xcd, 0xef}, SpendKey: ScanKey{Secret: [32]byte{1}}.ID(), Labels: labels}
}

func TestAnInvalidItemIsRefusedAtOnceWithItsFellows(t *testing.T) {
	const wif = "KwDiBf89QgGbjEhKnhXJuH7LrciVrZi3qYjgd9M7rFU73sVHnoWn"
	c := startGateway(t).client(t)
	w, a := c.Watch(WatchOptions{}), c.Assure(AssureOptions{})
	refused := func(add func(...Item) error, items ...Item) {
		for _, item := range items {
			if err := add(script(1), item); err == nil || !strings.HasPrefix(err.Error(), "item 1") || strings.Contains(err.Error(), wif) {
				t.Errorf("%+v: %v", item, err)
			}
		}
	}
	refused(w.Add, nil, Address{Text: wif}, DepthAlarm{}, Prefix{}, Prefix{Bits: 33}, Wallet{Descriptor: account},
		Descriptor{}, Descriptor{Text: "\xff"}, Descriptor{Text: account, Count: 1001}, Descriptor{Text: "wpkh(" + wif + ")"},
		ScanKey{SpendKey: scanKey().SpendKey}, ScanKey{Secret: scanKey().Secret}, scanKey(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16))
	refused(a.Add, Descriptor{Text: account}, DepthAlarm{Depth: 1}, Transaction{CloseAt: 1}, Wallet{Descriptor: wif}, Wallet{Descriptor: account, Gap: never})
	same(t, len(w.set.want)+len(a.set.want), 0)
	check(t, scanKey(make([]uint32, 20)...).Validate())
}

// Were they several, removing one would silently unwatch the others.
func TestSpellingsOfOneWatchAreOneItem(t *testing.T) {
	shop := regtest.NewAddress()
	for _, items := range [][]Item{
		{Script{Hash: HashScript(shop.Script())}, Address{Text: shop.String()}, &Address{Text: strings.ToUpper(shop.String())}},
		{Prefix{0xabc00000, 12}, Prefix{0xabcfffff, 12}},
		{scanKey(), scanKey(1)},
	} {
		w := startGateway(t).client(t).Watch(WatchOptions{})
		check(t, w.Add(items...))
		same(t, len(w.set.want), 1)
	}
}

func TestAScanSecretIsNeverPrinted(t *testing.T) {
	r := &Refusal{Items: []Item{scanKey(), new(scanKey())}}
	encoded, err := json.Marshal(r)
	check(t, err)
	text := fmt.Sprintf("%v %+v %#v %x %d %s", r.Items, r.Items, r.Items, r.Items, r.Items, encoded)
	if strings.Contains(text, "171") || strings.Contains(text, "abcd") || strings.Contains(text, "0xab") || !strings.Contains(text, scanKey().SpendKey.String()) {
		t.Error(text)
	}
}

func TestPlanOrder(t *testing.T) {
	removesFirst := func(added Item) bool {
		w := startGateway(t).client(t).Watch(WatchOptions{})
		check(t, w.Add(script(1)))
		w.set.applied(w.set.plan()[0])
		check(t, w.Add(added))
		check(t, w.Remove(script(1)))
		return w.set.plan()[0].remove
	}
	same(t, removesFirst(script(2)), true)
	same(t, removesFirst(Descriptor{Text: account}), false)
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"1:2:3:4", "4294967296:0:0:0", "1:2:3:4:" + hash(5).String(), hash(5).String() + ":7", "1:2:3"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var cursor, cursorAgain Cursor
		if cursor.UnmarshalText(text) == nil {
			check(t, cursorAgain.UnmarshalText([]byte(cursor.String())))
			same(t, strings.TrimLeft(string(text), "0")[0], strings.TrimLeft(cursor.String(), "0")[0])
		}
		var out, outAgain Outpoint
		if out.UnmarshalText(text) == nil {
			check(t, outAgain.UnmarshalText([]byte(out.String())))
		}
		same(t, []any{cursorAgain, outAgain}, []any{cursor, out})
	})
}

func TestValuesSurviveJSON(t *testing.T) {
	type values struct {
		Checkpoint Checkpoint
		Match      Match
		Outpoint   Outpoint
		Script     Script
		Key        PublicKey
	}
	var got values
	want := values{
		Checkpoint{Cursor{1, never, 1 << 63, 1<<64 - 1, hash(2)}, map[string]Range{account: {1, 2, 3, true}}},
		Match{Txid: hash(3), Confirmed: true, Height: 4, BlockHash: hash(5)}, Outpoint{hash(6), 7}, script(8), scanKey().ID(),
	}
	encoded, err := json.Marshal(want)
	check(t, err)
	check(t, json.Unmarshal(encoded, &got))
	same(t, got, want)
}

func TestCursorFile(t *testing.T) {
	dir := t.TempDir()
	file := CursorFile(filepath.Join(dir, "cursor"))
	got, err := file.Load(t.Context())
	same(t, []any{got, err}, []any{(*Cursor)(nil), nil})

	check(t, os.WriteFile(string(file), []byte("\ufeff 5:0:5:9\r\n"), 0o600))
	got, err = file.Load(t.Context())
	same(t, []any{got, err}, []any{at(5), nil})

	check(t, file.Save(t.Context(), *at(6)))
	text, err := os.ReadFile(string(file))
	same(t, []any{string(text), err}, []any{"6:0:6:9\n", nil})
	files, err := os.ReadDir(dir)
	same(t, []any{len(files), err}, []any{1, nil})
}
