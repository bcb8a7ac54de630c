package bip352

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/btcec/v2"
)

func count(n int) []uint32 {
	numbers := make([]uint32, n)
	for i := range numbers {
		numbers[i] = uint32(i)
	}
	return numbers
}

func TestNewScanKeyChecksItsTarget(t *testing.T) {
	w := newWallet("shop")
	secret, spend := w.scan.Serialize(), public(&w.spend.Key)
	last := new(btcec.ModNScalar).SetInt(1).Negate().Bytes()
	for name, c := range map[string]struct {
		secret, spend []byte
		labels        []uint32
		want          error
	}{
		"n-1":             {last[:], spend, nil, nil},
		"repeated labels": {secret, spend, slices.Repeat(count(16), 1000), nil},
		"no secret":       {nil, spend, nil, errSecretSize},
		"long secret":     {spend, spend, nil, errSecretSize},
		"zero":            {make([]byte, 32), spend, nil, errSecretRange},
		"n":               {btcec.S256().N.Bytes(), spend, nil, errSecretRange},
		"over n":          {bytes.Repeat([]byte{0xff}, 32), spend, nil, errSecretRange},
		"no spend key":    {secret, nil, nil, errSpendKey},
		"infinity":        {secret, []byte{0}, nil, errSpendKey},
		"uncompressed":    {secret, w.spend.PubKey().SerializeUncompressed(), nil, nil},
		"long, off curve": {secret, append([]byte{4}, make([]byte, 64)...), nil, errSpendKey},
		"off the curve":   {secret, append([]byte{2}, make([]byte, 32)...), nil, errSpendKey},
		"17 labels":       {secret, spend, count(17), errLabels},
		"endless labels":  {secret, spend, count(1 << 20), errLabels},
	} {
		if key, err := NewPool().NewScanKey(t.Context(), c.secret, c.spend, c.labels); !errors.Is(err, c.want) || (key == nil) == (err == nil) {
			t.Errorf("%s: got error %v, want %v", name, err, c.want)
		}
	}
}

func TestBothFormsOfASpendKeyAreOneKey(t *testing.T) {
	w := newWallet("shop")
	short := must(NewPool().NewScanKey(t.Context(), w.scan.Serialize(), public(&w.spend.Key), nil))
	long := must(NewPool().NewScanKey(t.Context(), w.scan.Serialize(), w.spend.PubKey().SerializeUncompressed(), nil))
	if short.material().spend.Equal(&long.material().spend) == 0 {
		t.Error("they are different points")
	}
}

func TestCloneOutlivesWipe(t *testing.T) {
	w, target := newWallet("shop"), newTarget()
	want := w.pay(&target, Match{HasLabel: true, Label: 9})
	secret, spend, labels := w.scan.Serialize(), public(&w.spend.Key), []uint32{9}
	key := must(NewPool().NewScanKey(t.Context(), secret, spend, labels))
	clear(secret)
	clear(spend)
	clear(labels)
	clone, memory := key.Clone(), key.material()
	key.Wipe()
	key.Wipe()
	if !reflect.ValueOf(*memory).IsZero() {
		t.Error("Wipe left something behind")
	}
	id := KeyID(public(&w.scan.Key))
	equal(t, "IDs", []KeyID{key.ID(), clone.ID()}, []KeyID{id, id})
	equal(t, "matches", scan(t, target, clone), []Match{want})
}

// Whatever form a secret were printed in, wiping it would change the text.
func TestPrintingShowsNoSecret(t *testing.T) {
	key := newWallet("shop").key(t, NewPool(), 1)
	type holder struct {
		pointer *ScanKey
		value   ScanKey
	}
	values := []any{key, *key, []*ScanKey{key}, holder{key, *key}, &holder{key, *key}}
	timeless := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}
	printed := func() string {
		var out bytes.Buffer
		for _, v := range values {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d", "%p", "%t", "%w"} {
				fmt.Fprintf(&out, verb, v)
			}
			slog.New(slog.NewTextHandler(&out, timeless)).Info("", "key", v)
			slog.New(slog.NewJSONHandler(&out, timeless)).Info("", "key", v)
		}
		return out.String()
	}
	before := printed()
	if key.Wipe(); before != printed() {
		t.Errorf("the secret shows in %s", before)
	}
}
