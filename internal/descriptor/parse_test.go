package descriptor

import (
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/address/v2/base58"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/descriptor/syntax"
)

// refusals maps faulty descriptors to what the error must say.
var refusals = map[string]string{
	"":                       "is empty",
	"wpkh(HEX1) ":            "spaces, line breaks",
	"wpkh(HEX1)\r\n":         "spaces, line breaks",
	"\ufeffwpkh(HEX1)":       "character 1: spaces, line breaks and characters outside printable ASCII",
	"wpkh(HEX1)#":            "must be 8 characters",
	"wpkh(HEX1)#qqqqqqqq":    "checksum does not match",
	"wpkh(HEX1":              "expected ',' or ')'",
	"wpkh(HEX1))":            "text follows the end",
	"HEX1":                   "expected a script expression",
	"wpkh(HEX1,HEX2)":        "wrong number of arguments",
	"sh(pk(HEX1),pk(HEX2))":  "wrong number of arguments",
	"wsh(pk(HEX1),pk(HEX2))": "wrong number of arguments",
	"raw(51,51)":             "wrong number of arguments",
	"unknown(HEX1)":          "unknown script expression",
	"combo":                  "wrong number of arguments",
	"combo(HEX1,HEX2)":       "wrong number of arguments",
	"combo(XONLY)":           "x-only keys",
	"sh(combo(HEX1))":        "only at the top level",
	"tr(HEX1,combo(HEX1))":   "only at the top level",
	"sh(sh(pk(HEX1)))":       "only at the top level",
	"wsh(raw(51))":           "only at the top level",
	"wsh(wpkh(HEX1))":        "directly inside sh",
	"raw()":                  "pairs of hex digits",
	"raw(515)":               "pairs of hex digits",
	"raw(51(51))":            "cannot hold another expression",
	"addr(nonsense)":         "the address is mistyped",

	"tr(HEX1,pk(HEX1),pk(HEX2))": "at most one tree",
	"tr(HEX1,{pk(HEX2)})":        "exactly two subtrees",
	"tr(HEX1,{0,0,0})":           "exactly two subtrees",

	"pk()":                                  "expected a public key",
	"pk(HEX1(0))":                           "expected a public key",
	"pk(06XONLYXONLY)":                      "expected a public key",
	"pk(02" + strings.Repeat("0", 64) + ")": "not a point on the curve",
	"wpkh(XONLY)":                           "x-only keys",
	"wpkh(UNCOMPRESSED)":                    "uncompressed keys",
	"sh(wsh(pk(UNCOMPRESSED)))":             "uncompressed keys",
	"tr(UNCOMPRESSED)":                      "uncompressed keys",
	"pk(HEX1/0)":                            "only an extended key",
	"pk(XPUB1a)":                            "must be 111 characters",
	"pk(" + mistype(xpubOf(1)) + ")":        "the extended key is mistyped",

	"pk(XPUB1/0h/*)":        "hardened child",
	"pk(XPUB1/*')":          "hardened child",
	"pk(XPUB1/<0;1h>)":      "hardened child",
	"pk(XPUB1/*/0)":         "wildcard must end",
	"pk(XPUB1/**/0)":        "wildcard must end",
	"pk(XPUB1/*/**)":        "wildcard must end",
	"pk(XPUB1/***)":         "a path step must be",
	"pk(XPUB1/0**)":         "a path step must be",
	"pk(XPUB1/**h)":         "a path step must be",
	"pk(XPUB1/<2;3>/**)":    "only one multipath step",
	"pk(XPUB1/)":            "a path step must be",
	"pk(XPUB1/-1)":          "a path step must be",
	"pk(XPUB1/2147483648)":  "a path step must be",
	"pk(XPUB1/<0>)":         "needs two values",
	"pk(XPUB1/<0;1;2>/*)":   "3 branches, and the limit is 2",
	"pk(XPUB1/<1;1>)":       "must differ",
	"pk(XPUB1/<0;1>/<0;1>)": "only one multipath step",
	"pk([0badf00dHEX1)":     "lacks its ']'",
	"pk([badf00d]HEX1)":     "fingerprint of 8 hex digits",
	"pk([0badf00d/*]HEX1)":  "key origin: a path step",

	"musig(HEX1,HEX2)":                   "musig is a key, not a script",
	"tr(HEX1,musig(HEX1,HEX2))":          "musig is a key, not a script",
	"wsh(musig(HEX1,HEX2))":              "musig is a key, not a script",
	"pk(musig(HEX1,HEX2))":               "only inside tr and rawtr",
	"combo(musig(HEX1,HEX2))":            "only inside tr and rawtr",
	"sh(wsh(pk(musig(HEX1,HEX2))))":      "only inside tr and rawtr",
	"tr(musig)":                          "expected a public key",
	"tr(musig())":                        "expected a public key",
	"tr(musig(HEX1,))":                   "expected a public key",
	"tr(musig(HEX1,musig(HEX2)))":        "cannot hold another musig",
	"tr([0badf00d]musig(HEX1,HEX2))":     "cannot have an origin",
	"tr(XONLY,pk(musig(XONLY,HEX2)))":    "cannot be x-only",
	"tr(musig(UNCOMPRESSED,HEX2))":       "uncompressed keys",
	"tr(musig(XPUB1,HEX2)/0)":            "all its keys are extended",
	"tr(musig(XPUB1,XPUB2/*)/0)":         "one of its keys has a wildcard",
	"tr(musig(XPUB1,XPUB2/<0;1>)/**)":    "cannot both have a multipath step",
	"tr(musig(XPUB1,XPUB2)/0h/*)":        "hardened child",
	"tr(musig(XPUB1,XPUB2)/*h)":          "hardened child",
	"tr(musig(XPUB1,XPUB2)/)":            "a path step must be",
	"tr(musig(XPUB1,XPUB2)0)":            "expected ',' or ')'",
	"tr(musig(XPUB1),pk([0badf00d][0]))": "expected a public key",
	"tr(HEX1,pk(XPUB1)/0)":               "expected ',' or ')'",
	"wpkh(XPUB1)/0/*":                    "text follows the end",

	"XPUB1/0/*":                                  "must stand inside a script expression",
	withVersion(versionMultisigZpub):             "a multisig key needs a full descriptor",
	"wpkh(" + withVersion(versionZpub+1) + "/*)": "not one of Bitcoin's",
}

// mistype changes one character in the middle of base58 or bech32 text.
func mistype(text string) string {
	other := "q"
	if text[20] == 'q' {
		other = "p"
	}
	return text[:20] + other + text[21:]
}

func TestRefusals(t *testing.T) {
	for text, cause := range refusals {
		t.Run(text, func(t *testing.T) { wantRefused(t, placeholders.Replace(text), mainnet, cause) })
	}
}

func TestChecksumCatchesAnyOneWrongCharacter(t *testing.T) {
	const body = "raw(deadbeef)"
	text := body + "#89f8spxm" // BIP 380's example.
	parse(t, text)
	for i := range body {
		for _, c := range inputCharset {
			changed := text[:i] + string(c) + text[i+1:]
			if _, err := stripChecksum(changed); err == nil && changed != text {
				t.Errorf("accepted %s", changed)
			}
		}
	}
}

func TestSizeLimits(t *testing.T) {
	chain := func(levels int) string { return strings.Repeat("{0,", levels) + "0" + strings.Repeat("}", levels) }
	for _, c := range []struct {
		name, refusal string
		most          int
		build         func(n int) string
	}{
		{"length", "the limit is 65536", MaxLength, func(n int) string {
			return "pk([0badf00d/" + strings.Repeat("0", n-len("pk([0badf00d/])")-66) + "]HEX1)"
		}},
		{"nesting", "nest more than 256 deep", syntax.MaxDepth, func(n int) string {
			return "tr(HEX1," + strings.Repeat("and_v(v:1,", n-2) + "pk(HEX2)" + strings.Repeat(")", n-1)
		}},
		{"tree depth", "more than 128 levels", 128, func(n int) string { return "tr(HEX1," + chain(n) + ")" }},
		{"path", "more than 255 levels", 255, func(n int) string { return "pk(XPUB1" + strings.Repeat("/0", n) + ")" }},
		{"path with /**", "more than 255 levels", 253, func(n int) string { return "pk(XPUB1" + strings.Repeat("/0", n) + "/**)" }},
		{"keys in multi_a", "999 are allowed", 999, func(n int) string {
			return "tr(HEX1,multi_a(1" + strings.Repeat(",XONLY", n) + "))"
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			expand(t, parse(t, c.build(c.most)), 0, 1)
			wantRefused(t, placeholders.Replace(c.build(c.most+1)), mainnet, c.refusal)
		})
	}
}

func TestPrivateKeysAreRefusedAndNeverQuoted(t *testing.T) {
	private := must(master(1).ECPrivKey())
	secrets := []string{master(1).String(), mistype(master(1).String())}
	for _, version := range []string{"04358394", "049d7878", "04b2430c"} { // tprv, yprv, zprv
		secrets = append(secrets, must(master(1).CloneWithVersion(must(hex.DecodeString(version)))).String())
	}
	for _, params := range []*chaincfg.Params{mainnet, &chaincfg.TestNet4Params} {
		for _, compressed := range []bool{true, false} {
			secrets = append(secrets, must(btcutil.NewWIF(private, params, compressed)).String())
		}
	}
	for _, secret := range secrets {
		for _, form := range []string{
			"SECRET", "wpkh(SECRET)", "wpkh([0badf00d/1h]SECRET/0h/*)", "wpkh(SECRET)#qqqqqqqq", " wpkh( SECRET",
			"SECRET(HEX1)", "addr(SECRET)", "raw(SECRET)", "combo(SECRET)", "wsh(multi(1,HEX1,SECRET))",
			"tr(musig(HEX1,SECRET))", "tr(musig(XPUB1)/SECRET)",
		} {
			text := strings.ReplaceAll(placeholders.Replace(form), "SECRET", secret)
			wantRefused(t, text, mainnet, ErrPrivateKey.Error())
		}
		// One that is run together with other text is not recognized, but is not quoted either.
		wantRefused(t, "wpkh(00"+secret+")", mainnet, "")
		if _, err := AddressScript(secret, mainnet); !errors.Is(err, ErrPrivateKey) {
			t.Errorf("as an address: got %v", err)
		}
	}
	parse(t, "raw(5"+strings.Repeat("1", 51)+")") // As long as a WIF key, and starts like one.
}

func FuzzParse(f *testing.F) {
	for text := range refusals {
		f.Add(placeholders.Replace(text), uint32(0))
	}
	for _, text := range []string{
		"XPUB1", "raw(6a)", "rawtr(XONLY)", "addr(" + base58.CheckEncode(make([]byte, 20), 0) + ")",
		"wpkh(" + master(1).String() + "/*)", "sh(multi(1,UNCOMPRESSED,HEX2))",
		"sh(wsh(sortedmulti(2,[0badf00d/48h]XPUB1/<0;1>/*,XPUB2/0/*)))",
		"combo(XPUB1/**)", "combo(UNCOMPRESSED)", "wsh(multi(1," + withVersion(versionMultisigZpub) + "/7/**))",
		"tr(musig(XPUB1/<0;1>,[0badf00d]XPUB2)/5/*,{pk(musig(XPUB1/*,HEX2)),pkh(musig(XPUB1,XPUB1)/**)})",
		"sh(or_i(and_v(v:pk(UNCOMPRESSED),pkh(UNCOMPRESSED)),and_b(after(1),a:after(500000000))))",
		"wsh(thresh(2,pk(HEX1),s:pk(HEX2),sln:older(144)))",
		"wsh(andor(pk(HEX1),sha256(XONLY),and_v(v:pkh(HEX2),after(500000000))))",
		"tr(XPUB1/*,{multi_a(1,XONLY,HEX2),{0,t:or_c(pk(HEX1),v:pk(XPUB2/*))}})",
	} {
		f.Add(placeholders.Replace(text), uint32(firstHardenedIndex-2))
	}
	f.Fuzz(func(t *testing.T, text string, start uint32) {
		d, err := Parse(text, mainnet)
		if err != nil {
			wantNoEcho(t, err, text)
			return
		}
		scripts, err := d.Expand(t.Context(), start, 2)
		if err != nil {
			if d.CheckWindow(start, 2) == nil {
				t.Fatalf("a window within the limits failed: %v", err)
			}
			return
		}
		want := d.Branches() * len(d.outputs)
		if d.Ranged() {
			want *= 2
		}
		if len(scripts) != want {
			t.Fatalf("got %d scripts, want %d", len(scripts), want)
		}
		var parts []Derived
		for e := must(d.Begin(start, 2)); !e.Done(); {
			parts = append(parts, must(e.Next(t.Context(), 1))...)
		}
		if !reflect.DeepEqual(parts, scripts) {
			t.Fatalf("got %x at once, and %x in parts", scripts, parts)
		}
		// The script at an index changes with neither a checksum, the spelling of /** nor the window's start.
		body, _, _ := strings.Cut(text, "#")
		body = strings.ReplaceAll(body, "/**", "/<0;1>/*")
		if summed := body + "#" + checksum(body); len(summed) <= MaxLength {
			last := scripts[want-1]
			again := expand(t, must(Parse(summed, mainnet)), last.Index, 1)
			if got := again[len(again)-1]; !reflect.DeepEqual(got, last) {
				t.Fatalf("got %x, and then %x", last, got)
			}
		}
	})
}
