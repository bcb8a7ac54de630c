package console

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

func savedState() state {
	return state{
		Format: stateFormat, Network: "regtest", Items: []string{"shop"},
		Checkpoint: &client.Checkpoint{Cursor: client.Cursor{Height: 5, BlockHash: client.Hash{5}}},
	}
}

func TestADamagedStateIsNotTakenForANewOne(t *testing.T) {
	with := func(damage func(*state)) string {
		s := savedState()
		damage(&s)
		data, _ := json.Marshal(s)
		return string(data)
	}
	good := with(func(*state) {})
	for text, want := range map[string]string{
		good:               "<nil>",
		"":                 "empty",
		"null":             "damaged",
		good[:len(good)-1]: "damaged",
		strings.Replace(good, `"seq":0`, `"seq":"0"`, 1):                                           "damaged",
		strings.Replace(good, `"payments":null`, `"payments":[{"items":["shop"],"txid":"01"}]`, 1): "damaged",
		with(func(s *state) { s.Format = 0 }):                                                      "damaged",
		with(func(s *state) { s.Format++ }):                                                        "format 3",
		with(func(s *state) { s.Items = nil }):                                                     "damaged",
		with(func(s *state) { s.Checkpoint = nil }):                                                "damaged",
		with(func(s *state) { s.Checkpoint.Cursor = client.Cursor{} }):                             "damaged",
		with(func(s *state) { s.Book.Payments = make([]payment.Report, 1) }):                       "damaged",
	} {
		if _, err := parseState([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestAStateIsLockedUnderEachOfItsNames(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	first, _, err := openState(path)
	if err != nil {
		t.Fatal(err)
	}
	defer first.close()
	if err := first.save(savedState()); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(path, path+"-link"); err != nil {
		t.Fatal(err)
	}
	if _, _, err := openState(path + "-link"); !strings.Contains(fmt.Sprint(err), "another process") {
		t.Errorf("a second open gave %v", err)
	}
}

func TestBadOptionsStopACommandBeforeItConnects(t *testing.T) {
	const remote = "gateway.invalid:7350"
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Server: []string{"http://127.0.0.1:7351"}}, "not HOST:PORT"},
		{Options{Server: []string{"localhost:1", remote}, Token: "t"}, remote + " in plaintext"},
		{Options{Server: []string{"localhost:1", " [::1]:1"}, Token: "t\r\n"}, "<nil>"},
		{Options{Server: []string{remote}, Token: "t", TLS: true}, "<nil>"},
		{Options{Server: []string{remote}, Token: "t", AllowPlaintextToken: true}, "<nil>"},
	} {
		if _, err := c.options.newClient(Output{Notes: io.Discard}, nil); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v gave %v, want %q", c.options, err, c.want)
		}
	}
	if err := (&Watch{Gap: 1}).Follow(t.Context(), Output{}); !strings.Contains(fmt.Sprint(err), "--confirmations") {
		t.Errorf("no confirmations gave %v", err)
	}
}

func TestAmountsAreExact(t *testing.T) {
	for satoshis, want := range map[uint64]string{
		1: "0.00000001 BTC", 2_099_999_997_690_001: "20999999.97690001 BTC", math.MaxUint64: "184467440737.09551615 BTC",
	} {
		if got := btc(satoshis); got != want {
			t.Errorf("%d is %s, want %s", satoshis, got, want)
		}
	}
}

func TestTooManyDescriptorsAreRefusedWithTheRemedy(t *testing.T) {
	w := Watch{Confirmations: 1, Gap: 1}
	for n := range maxDescriptors + 1 {
		w.Items = append(w.Items, fmt.Sprintf("raw(%04x)", n))
	}
	if err := w.Follow(t.Context(), Output{}); !strings.Contains(fmt.Sprint(err), "split the items") {
		t.Errorf("got %v", err)
	}
}
