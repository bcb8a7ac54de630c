package item

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/descriptor"
)

// From BIPs 32, 39, 49, 84, 173 and 380.
const (
	bech32  = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"
	base58  = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
	txid    = "4a5e1e4baab89f3a32518a88c31bc87f618f76673e2cc77ab2127b7afdeda33b"
	pubkey  = "0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
	raw     = "raw(deadbeef)"
	rawSum  = "#89f8spxm"
	xpub    = "xpub661MyMwAqRbcFtXgS5sYJABqqG9YLmC4Q1Rdap9gSE8NqtwybGhePY2gZ29ESFjqJoCu1Rupje8YtGqsefD265TMg7usUDFdp6W1EGMcet8"
	upub    = "upub5EFU65HtV5TeiSHmZZm7FUffBGy8UKeqp7vw43jYbvZPpoVsgU93oac7Wk3u6moKegAEWtGNF8DehrnHtv21XXEMYRUocHqguyjknFHYfgY"
	zpub    = "zpub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3EfH1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs"
	xprv    = "xprv9s21ZrQH143K3QTDL4LXw2F7HEK3wJUD2nW2nRk4stbPy6cq3jPPqjiChkVvvNKmPGJxWUtg6LnF5kejMRNNU3TGtRBeJgk33yuGBxrMPHi"
	wif     = "L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1"
	seed    = "ozone drill grab fiber curtain grace pudding thank cruise elder eight picnic"
	zpubTop = "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu" // its first address
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	os.Exit(m.Run())
}

// madeKey returns the nth test key in a version of SLIP 132.
func madeKey(n byte, version ...byte) string {
	master, _ := hdkeychain.NewMaster(bytes.Repeat([]byte{n}, 32), &chaincfg.MainNetParams)
	public, _ := master.Neuter()
	if version != nil {
		public, _ = public.CloneWithVersion(version)
	}
	return public.String()
}

// fill puts keys and addresses in the place of their names. $K1, $Z1 and $M1 are one key as an
// xpub, a zpub and a multisig Zpub.
var fill = func() func(string) string {
	pairs := []string{"$A", bech32, "$B", base58, "$C", zpubTop, "$T", txid}
	for n := byte(1); n <= 3; n++ {
		pairs = append(pairs, fmt.Sprint("$K", n), madeKey(n),
			fmt.Sprint("$Z", n), madeKey(n, 0x04, 0xb2, 0x47, 0x46), fmt.Sprint("$M", n), madeKey(n, 0x02, 0xaa, 0x7e, 0xd3))
	}
	return strings.NewReplacer(pairs...).Replace
}()

type fataler interface{ Fatal(...any) }

func readFile(t fataler, dir, text string) (List, error) {
	path := filepath.Join(dir, "list")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(nil, []string{path})
}

// addressesOf returns the first two addresses of each branch.
func addressesOf(t *testing.T, text string, params *chaincfg.Params) (addresses []string) {
	t.Helper()
	d, err := descriptor.Parse(text, params)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	derived, err := d.Expand(t.Context(), 0, 2)
	if err != nil {
		t.Fatal(err)
	}
	for _, one := range derived {
		address, _ := descriptor.ScriptAddress(one.Script, params)
		addresses = append(addresses, address)
	}
	return addresses
}

// labels has the label of each address or id that is watched.
type labels map[string]string

func watchedBy(t *testing.T, params *chaincfg.Params, items ...Item) labels {
	t.Helper()
	watched := labels{}
	for _, item := range items {
		if item.Kind != Wallet {
			watched[item.Text] = item.Label
		}
		for _, r := range item.Readings {
			for _, address := range addressesOf(t, r.Descriptor, params) {
				watched[address] = item.Label
			}
		}
	}
	return watched
}

// expect checks that the items watch just what is wanted: addresses, ids and plain descriptors,
// each with its label after a space.
func expect(t *testing.T, items []Item, wanted ...string) {
	t.Helper()
	want := labels{}
	for _, text := range wanted {
		text, label, _ := strings.Cut(fill(text), " ")
		if !strings.Contains(text, "(") {
			want[text] = label
			continue
		}
		for _, address := range addressesOf(t, text, &chaincfg.MainNetParams) {
			want[address] = label
		}
	}
	if got := watchedBy(t, &chaincfg.MainNetParams, items...); !maps.Equal(got, want) {
		t.Errorf("got %+v\nwant %q", items, wanted)
	}
}

// expectRefusal checks that an error has the cause, and no long word of the input.
func expectRefusal(t *testing.T, input string, err error, cause string) {
	t.Helper()
	got := fmt.Sprint(err)
	quoted := func(token string) bool { return len(token) > 15 && strings.Contains(got, token[:15]) }
	if !strings.Contains(got, cause) || slices.ContainsFunc(slices.Collect(tokens(input)), quoted) || strings.Contains(got, "pudding") {
		t.Errorf("%q gave %v, want %q", input, err, cause)
	}
}
