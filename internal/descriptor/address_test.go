package descriptor

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/address/v2/base58"
	"github.com/btcsuite/btcd/address/v2/bech32"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"
)

var networks = []*chaincfg.Params{
	mainnet, &chaincfg.TestNet3Params, &chaincfg.TestNet4Params, &chaincfg.SigNetParams, &chaincfg.RegressionNetParams,
}

// standardAddresses returns one address of each type, made by btcd.
func standardAddresses(params *chaincfg.Params) []address.Address {
	short, long := bytes.Repeat([]byte{0xa7}, 20), bytes.Repeat([]byte{0x3c}, 32)
	return []address.Address{
		must(address.NewAddressPubKeyHash(short, params)),
		must(address.NewAddressScriptHashFromHash(short, params)),
		must(address.NewAddressWitnessPubKeyHash(short, params)),
		must(address.NewAddressWitnessScriptHash(long, params)),
		must(address.NewAddressTaproot(long, params)),
	}
}

func TestAddressesOnEachNetwork(t *testing.T) {
	for _, params := range networks {
		for i, a := range standardAddresses(params) {
			text, script := a.EncodeAddress(), must(txscript.PayToAddrScript(a))
			if got, ok := ScriptAddress(script, params); !ok || got != text {
				t.Errorf("%s: got the address %q, want %s", params.Name, got, text)
			}
			if got := expand(t, must(Parse("addr("+text+")", params)), 0, 1)[0].Script; !bytes.Equal(got, script) {
				t.Errorf("%s: addr(%s) gives %x, want %x", params.Name, text, got, script)
			}
			for _, other := range networks {
				got, err := AddressScript(text, other)
				// The test networks share some of their prefixes.
				if standardAddresses(other)[i].EncodeAddress() != text {
					wantError(t, err, "another network than "+other.Name)
				} else if !bytes.Equal(got, script) {
					t.Errorf("%s on %s: got %x and the error %v, want %x", text, other.Name, got, err, script)
				}
			}
		}
	}
}

func segwit(encode func(string, []byte) (string, error), version byte, size int) string {
	data := must(bech32.ConvertBits(bytes.Repeat([]byte{0x5a}, size), 8, 5, true))
	return must(encode("bc", append([]byte{version}, data...)))
}

func TestFutureWitnessVersionsAndUpperCase(t *testing.T) {
	for _, c := range []struct{ version, size byte }{{1, 2}, {1, 20}, {2, 32}, {16, 40}} {
		text := segwit(bech32.EncodeM, c.version, int(c.size))
		want := append([]byte{0x50 + c.version, c.size}, bytes.Repeat([]byte{0x5a}, int(c.size))...)
		for _, form := range []string{text, strings.ToUpper(text)} {
			if got, err := AddressScript(form, mainnet); !bytes.Equal(got, want) {
				t.Errorf("%s: got %x and the error %v, want %x", form, got, err, want)
			}
		}
		if got, _ := ScriptAddress(want, mainnet); got != text {
			t.Errorf("got %q, want %s", got, text)
		}
	}
}

func badAddresses() map[string]string {
	good := segwit(bech32.Encode, 0, 20)
	return map[string]string{
		"":                           "is empty",
		good + "\n":                  "space or a line break",
		strings.Repeat("1", 91):      "at most 90 characters",
		placeholders.Replace("HEX1"): "a hex public key is not an address",
		mistype(good):                "mistyped",
		"\u200b" + good:              "mistyped",
		"BC" + good[2:]:              "mixes upper and lower case",

		mistype(base58.CheckEncode(bytes.Repeat([]byte{9}, 20), 0)): "mistyped",
		base58.CheckEncode(make([]byte, 21), 0):                     "20-byte hash",

		must(bech32.Encode("bc", nil)): "no valid witness version",
		segwit(bech32.EncodeM, 17, 32): "no valid witness version",
		segwit(bech32.EncodeM, 0, 20):  "wrong kind of checksum",
		segwit(bech32.Encode, 1, 32):   "wrong kind of checksum",
		segwit(bech32.Encode, 0, 21):   "no valid witness program",
		segwit(bech32.EncodeM, 1, 1):   "no valid witness program",
		segwit(bech32.EncodeM, 1, 41):  "no valid witness program",
	}
}

func TestBadAddresses(t *testing.T) {
	for text, cause := range badAddresses() {
		t.Run(text, func(t *testing.T) {
			_, err := AddressScript(text, mainnet)
			wantError(t, err, cause)
		})
	}
}

func TestScriptsWithoutAnAddress(t *testing.T) {
	for _, text := range []string{
		"pk(HEX1)", "multi(1,HEX1)", "raw(6a020102)", "raw(51)", "raw(510101)", "raw(00020102)", "raw(51030102)",
	} {
		if got, ok := ScriptAddress(expand(t, parse(t, text), 0, 1)[0].Script, mainnet); ok {
			t.Errorf("%s has the address %s", text, got)
		}
	}
}

// FuzzAddress checks that the two directions are inverses, taking its input as each in turn.
func FuzzAddress(f *testing.F) {
	for text := range badAddresses() {
		f.Add(text)
	}
	for _, a := range standardAddresses(mainnet) {
		f.Add(a.EncodeAddress())
		f.Add(string(must(txscript.PayToAddrScript(a))))
	}
	f.Fuzz(func(t *testing.T, input string) {
		if script, err := AddressScript(input, mainnet); err != nil {
			wantNoEcho(t, err, input)
		} else if back, _ := ScriptAddress(script, mainnet); !strings.EqualFold(back, input) {
			t.Fatalf("%s came back as %q", input, back)
		}
		if text, ok := ScriptAddress([]byte(input), mainnet); ok {
			if back, err := AddressScript(text, mainnet); string(back) != input {
				t.Fatalf("%x came back as %x, with the error %v", input, back, err)
			}
		}
	})
}

func ExampleAddressScript() {
	script, _ := AddressScript("bc1pfeessrawgf", &chaincfg.MainNetParams)
	fmt.Printf("%x\n", script)
	// Output: 51024e73
}
