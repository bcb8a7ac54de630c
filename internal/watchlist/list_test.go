package watchlist

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/descriptor"
)

// From BIPs 32, 49, 84, 173 and 380.
const (
	bech32 = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"
	base58 = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
	txid   = "4a5e1e4baab89f3a32518a88c31bc87f618f76673e2cc77ab2127b7afdeda33b"
	raw    = "raw(deadbeef)"
	rawSum = "#89f8spxm"
	xpub   = "xpub661MyMwAqRbcFtXgS5sYJABqqG9YLmC4Q1Rdap9gSE8NqtwybGhePY2gZ29ESFjqJoCu1Rupje8YtGqsefD265TMg7usUDFdp6W1EGMcet8"
	upub   = "upub5EFU65HtV5TeiSHmZZm7FUffBGy8UKeqp7vw43jYbvZPpoVsgU93oac7Wk3u6moKegAEWtGNF8DehrnHtv21XXEMYRUocHqguyjknFHYfgY"
	zpub   = "zpub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3EfH1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs"
	xprv   = "xprv9s21ZrQH143K3QTDL4LXw2F7HEK3wJUD2nW2nRk4stbPy6cq3jPPqjiChkVvvNKmPGJxWUtg6LnF5kejMRNNU3TGtRBeJgk33yuGBxrMPHi"
	wif    = "L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	os.Exit(m.Run())
}

func readFile(t rapid.TB, dir, text string) ([]Item, error) {
	path := filepath.Join(dir, "list")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(nil, []string{path})
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	hash, _ := client.ParseHash(txid)
	dir, regtest := t.TempDir(), "addr(bcrt1qlzl8ps4klqngy9whpw6wy205ak8jfd8rdw5ed6nd4ruw0qkacmxsuzzuaa)"
	cases := []struct {
		want  Item
		other string
	}{
		{Item{Text: bech32, Watch: client.Address{Text: bech32}}, strings.ToUpper(bech32)},
		{Item{Text: base58, Watch: client.Address{Text: base58}}, base58 + "#rent"},
		{Item{Text: txid, Watch: client.Transaction{Txid: hash}}, strings.ToUpper(txid)},
		{Item{Text: txid + ":1", Watch: client.Outpoint{Txid: hash, Vout: 1}}, txid + ":01"},
		{Item{Text: raw, Watch: client.Wallet{Descriptor: raw}}, raw + rawSum},
		{Item{Text: zpub, Watch: client.Wallet{Descriptor: zpub}}, "\ufeff" + zpub},
		{Item{Text: regtest, Watch: client.Wallet{Descriptor: regtest}}, regtest},
	}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "text") }
		var lines []string
		var want []Item
		for _, c := range rapid.Permutation(cases).Draw(t, "items") {
			lines = append(lines, pick("", " \t", "# "+wif, "  #café"), pick("", " ", "\t\u00a0")+pick(c.want.Text, c.other)+pick("", " ", " # (a) #b"))
			c.want.Place = fmt.Sprintf("%s, line %d", filepath.Join(dir, "list"), len(lines))
			want, lines = append(want, c.want), append(lines, pick("", c.other))
		}
		text := pick("", "\ufeff") + strings.Join(lines, pick("\n", "\r\n", "\r"))
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if got, err := readFile(t, dir, pick(text, wide)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q gave %+v, %v", text, got, err)
		}
	})
}

func TestABadLineIsNamedAndNeverQuoted(t *testing.T) {
	for line, cause := range map[string]string{
		"address":                       "mistyped",
		bech32[:41] + "5":               "mistyped",
		"BC" + bech32[2:]:               "mistyped",
		strings.ToLower(base58):         "mistyped",
		txid[1:]:                        "mistyped",
		txid + ":-1":                    "TXID:VOUT",
		bech32 + " " + base58:           "one at a time",
		raw + "#89f8spxn":               "checksum",
		zpub[:110] + "t":                "mistyped",
		"wpkh(" + xpub + "/0h/*)":       "hardened",
		"b\x00c\x001\x00":               "UTF-16",
		wif:                             "private key",
		xprv:                            "private key",
		"key: " + wif:                   "private key",
		"wpkh(" + xprv[:110] + "j/0/*)": "private key",
	} {
		items, err := readFile(t, t.TempDir(), bech32+"\r\n\r\n"+line)
		if got := fmt.Sprint(err); items != nil || !strings.Contains(got, "line 3: ") || !strings.Contains(got, cause) || len(line) > 10 && strings.Contains(got, line[5:]) {
			t.Errorf("%q gave %v, want %q", line, err, cause)
		}
	}
}

func TestProblemsOfAWholeList(t *testing.T) {
	for want, arguments := range map[string][]string{
		"nothing to watch": nil,
		"argument 2: ":     {bech32, ""},
		"\nand 2 more":     slices.Repeat([]string{"x"}, maxProblems+2),
	} {
		if _, err := Read(arguments, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %q", arguments, err, want)
		}
	}
	if _, err := Read([]string{bech32}, []string{filepath.Join(t.TempDir(), "absent")}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestNotesAreForTheServersNetwork(t *testing.T) {
	main, test := &chaincfg.MainNetParams, &chaincfg.TestNet3Params
	for _, c := range []struct {
		text   string
		params *chaincfg.Params
		want   string
	}{
		{zpub, main, "read as native segwit (P2WPKH), first address bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu"},
		{zpub, test, "read as native segwit (P2WPKH), first address tb1qcr8te4kr609gcawutmrza0j4xv80jy8z"},
		{upub, test, "read as nested segwit (P2SH-P2WPKH), first address 2Mww8dCYPUpKHofjgcXcBCEGmniw9CoaiD2"},
		{xpub, main, "read as legacy (P2PKH), first address 1"},
		{"tr(" + xpub + "/0/*)", main, "first address bc1p"},
		{"pk(" + xpub + "/0/*)", main, "first script 21"},
		{bech32, test, "the address is for another network"},
	} {
		item, err := parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		got, err := item.On(t.Context(), c.params)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s on %s: got %q, want %q", c.text, c.params.Name, got, c.want)
		}
	}
}

// FuzzLines holds that whatever is accepted is no secret, suits the SDK and reads back as itself.
func FuzzLines(f *testing.F) {
	for _, seed := range []string{strings.ToUpper(bech32) + " # a\r\n" + base58, txid + "\n" + txid + ":0", raw + rawSum, zpub, "tr(" + xpub + "/<0;1>/*)", wif} {
		f.Add(seed)
	}
	c, err := client.New(client.Config{Servers: []string{"never dialled"}})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l := list{seen: map[string]bool{}}
		l.addLines(text, "list")
		for _, item := range l.items {
			again, err := parse(item.Text)
			again.Place = item.Place
			if err = errors.Join(err, c.Assure(client.AssureOptions{}).Add(item.Watch)); err != nil || again != item || descriptor.HoldsPrivateKey(item.Text) {
				t.Errorf("%+v reads back as %+v, %v", item, again, err)
			}
		}
	})
}
