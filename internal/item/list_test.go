package item

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/btcsuite/btcd/chaincfg/v2"
	textunicode "golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/testkit/vectortest"
)

const twoOfTwo = "wsh(sortedmulti(2,$K1/<0;1>/*,$K2/<0;1>/*))"

// files has a file of each kind, and what it watches.
var files = map[string]struct {
	text string
	want []string
}{
	"Core": {`{"wallet_name": "shop", "descriptors": [
		{"desc": "wpkh([d34db33f/84h/0h/0h]$K1/0/*)", "active": true, "internal": false, "range": [0, 999], "next": 0},
		{"desc": "tr($K2/1/*)", "active": true, "internal": true, "range": [0, 999], "next": 0}]}`,
		[]string{"wpkh($K1/0/*) shop", "tr($K2/1/*) shop"}},
	"Sparrow": {"# Receive and change descriptor:\nwpkh($K1/<0;1>/*)\n\n\n# Receive descriptor:\nwpkh($K1/0/*)\n", everyReading[2:3]},
	"Specter": {`{"label": "till", "descriptor": "wsh(sortedmulti(2,$K1\/0\/*,$K2\/0\/*))", "devices": [{"label": "one", "xpub": "$K1"}]}`,
		[]string{twoOfTwo + " till"}},
	"Bitkey": {"External: wsh(sortedmulti(2,$K1/0/*,$K2/0/*))\n\nInternal: wsh(sortedmulti(2,$K1/1/*,$K2/1/*))\n", []string{twoOfTwo}},
	"Coldcard's generic JSON": {`{"chain": "BTC", "xpub": "$K3", "bip84": {"name": "p2wpkh", "deriv": "m/84h/0h/0h", "xpub": "$K1", "_pub": "$Z1"},
		"bip48_2": {"deriv": "m/48h/0h/0h/2h", "xpub": "$K2", "desc": "wsh(sortedmulti(M,$K2/0/*,...))"}}`, everyReading[2:3]},
	"Coldcard's multisig": {"# Coldcard Multisig setup file\n#\nName: Vault #2\nPolicy: 2 of 2\nDerivation: m/48'/0'/0'/2'\nFormat: P2WSH\n\n0F056943: $K1\n6BA6CFD0: $K2\n",
		[]string{twoOfTwo + " Vault #2"}},
	"Coldcard's summary": {"# Coldcard Wallet Summary File\n\nFirst 1 receive addresses (account=0, change=0):\n\nm/84h/0h/0h => $K1\nm/84h/0h/0h => $Z1   ##SLIP-132##\nm/84h/0h/0h/0/0 => $A\n" +
		"Name: one\nPolicy: 1 of 1\n\n0F056943: $K3\n\n---\n\nName: two\nPolicy: 2 of 2\nFormat: P2WSH\n0F056943: $K1\n6BA6CFD0: $K2\n",
		[]string{everyReading[2], "$A", "sh(multi(1,$K3/<0;1>/*)) one", twoOfTwo + " two"}},
	"Coldcard for Core": {"# Bitcoin Core Wallet Import File\n\nhttps://x.example/usage.md\n\nThe following command:\n\nimportdescriptors '[{\"desc\": \"wpkh($K1/0/*)\"}]'\n\nm/84h/0h/0h/0/0 => $A\n",
		[]string{"wpkh($K1/0/*)", "$A"}},
	"Electrum": {`{"wallet_type": "standard", "keystore": {"xpub": "$Z1", "xprv": null, "ckcc_xpub": "$K3"}, "seed_version": 59, "seed_type": "segwit",
		"addresses": {"receiving": ["$A"], "change": []}, "labels": {"$A": "rent", "$B": "not ours"}, "contacts": {"$B": ["address", "bob"]}},
		{"op": "add", "path": "/contacts/$C", "value": ["$C"]}`, []string{everyReading[2], "$A rent"}},
	"Electrum's multisig":  {`{"wallet_type": "2of2", "x1/": {"xpub": "$M1"}, "x2/": {"xpub": "$M2"}}`, []string{twoOfTwo}},
	"Electrum's addresses": {`{"wallet_type": "imported", "addresses": {"$A": {}, "$B": {}}, "labels": {"$B": "bob"}}`, []string{"$A", "$B bob"}},
	"Electrum's labels":    {`{"$A": "rent", "$T": "paid"}`, []string{"$A rent", "$T paid"}},
	"HWI's descriptors":    {`{"receive": ["pkh($K1/0/*)", "tr($K1/0/*)"], "internal": ["pkh($K1/1/*)", "tr($K1/1/*)"]}`, []string{everyReading[0], everyReading[3]}},
	"HWI's keypool":        {`[{"desc": "wpkh($K1/0/*)", "range": [0, 1000], "internal": false}]`, []string{"wpkh($K1/0/*)"}},
	"HWI's key":            {`{"xpub": "$K1"}`, everyReading},
	"Ledger Live":          {`{"xpub": "$K1", "index": 0, "freshAddressPath": "49'/0'/0'/0/3", "id": "js:2:bitcoin:$K1:segwit", "blockHeight": 9}`, everyReading[1:2]},
	"Ledger Live's accounts": {`{"data": {"accounts": [{"data": {"currencyId": "litecoin", "xpub": "$K2"}},
		{"data": {"currencyId": "bitcoin", "name": "Savings", "xpub": "$K1", "freshAddressPath": "86'/0'/0'/0/0", "operations": [{"senders": ["$B"]}]}}]}}`,
		[]string{everyReading[3] + " Savings"}},
	"Ledger Live's table": {"Operation Date,Currency Ticker,Operation Hash,Account Name,Account xpub\n2024-01-02,ETH,0xabc,Ether,0x$T\n2024-01-02,BTC,$T,Savings,$Z1\n",
		[]string{everyReading[2] + " Savings"}},
	"Caravan": {`{"name": "ours", "addressType": "P2WSH", "quorum": {"requiredSigners": 2, "totalSigners": 2}, "extendedPublicKeys": [{"xpub": "$K1"}, {"xpub": "$K2"}]}`,
		[]string{twoOfTwo + " ours"}},
	"BSMS":                  {"BSMS 1.0\nwpkh(" + zpub + "/**)\n/0/*,/1/*\n$C\n", []string{"wpkh(" + zpub + "/<0;1>/*)"}},
	"BSMS with other paths": {"BSMS 1.0\nwpkh($K1/**)\n/2/*,/3/*\n", []string{"wpkh($K1/<2;3>/*)"}},
	"BSMS of Nunchuk":       {"BSMS 1.0\nwpkh(" + zpub + "/*)\nNo path restrictions\n$C", []string{"wpkh(" + zpub + "/*)", "wpkh(" + zpub + "/<0;1>/*)"}},
	"BIP 329": {`{"type": "addr", "ref": "$A", "label": "a\u001b[2J\nb"}` + "\n" + `{"type": "tx", "ref": "$T", "label": "paid", "origin": "wpkh([d34db33f/84'/0'/0'])"}
		{"type": "input", "ref": "$T:0"}` + "\n" + `{"type": "output", "ref": "$T:1"}` + "\n" + `{"type": "pubkey", "ref": "` + pubkey + `"}` + "\n" + `{"type": "xpub", "ref": "$Z1"}`,
		[]string{"$A a [2J b", "$T paid", "$T:1", everyReading[2]}},
	"pasted JSON": {"$ hwi getxpub m/84h/0h/0h\n```json\n{\n\"xpub\": \"$Z1\"}\n```\n", everyReading[2:3]},
	"a JSON list": {`["$A", {"address": "$B", "label": "bob"}, {"txid": "$T", "vout": 1}]`, []string{"$A", "$B bob", "$T:1"}},

	"a list":               {"# the shop\n$A # was $C, once\n\n$B#rent\n" + raw + rawSum + " # a\n$T\n$T:1,\n", []string{"$A", "$B", raw, "$T", "$T:1"}},
	"a wrapped descriptor": {"wsh(sortedmulti(2,\n  $K1/**,\n  $K2/**\n))\n", []string{twoOfTwo}},
	"words beside items":   {"My addresses\n=====\n1. $A\nbob: $B\n$C   Order 17, paid\n", []string{"$A", "$B bob", "$C Order 17, paid"}},
	"Sparrow's addresses":  {"Index,Payment Address,Derivation,Label\n0,$A,m/84'/0'/0'/0/0,Order #17\n1,$B,m/84'/0'/0'/0/1,\n", []string{"$A Order #17", "$B"}},
	"Sparrow's coins":      {"Date (UTC),Output,Address,Label,Value\n2024-01-02 10:00,$T:1,$A,rent,0.1\n", []string{"$A rent"}},
	"a wide table":         {"index,time,type,amount,fee,address,label,note,balance,account,price,height,total\n0,1,2,3,4,$A,rent,7,8,9,10,11,12\n", []string{"$A rent"}},
	"a foreign table":      {"sep=;\nKunden, März;;\nNr;Konto;Wer\n1;$A;Müller, Zoë\n2;$B;Li\nSumme;;2\n", []string{"$A Müller, Zoë", "$B Li"}},
	"no header":            {"2024-01-02\t0.5\t$A\tthe rent\t$T\thttps://x.example/$A\n$B\t17\n", []string{"$A the rent", "$B 17"}},
	"descriptors in rows":  {"name,descriptor\nours," + twoOfTwo + "\nmine,\"tr($K3/<0;1>/*)\"\n", []string{twoOfTwo + " ours", "tr($K3/<0;1>/*) mine"}},
	"links in rows":        {"bitcoin:$A?amount=1,alice\nbitcoin:$B?label=bob\n", []string{"$A alice", "$B bob"}},
	"outpoints in rows":    {"txid,vout\n$T,1\n", []string{"$T:1"}},
	"refunds":              {"name,deposit address,refund address\nalice,$A,$B\nbob,,\nPrinted on 2 May\n", []string{"$A alice"}},
	"a row that slipped":   {"name,address\nLi, Zoë,$A\n", []string{"$A Li"}},
	"lined up":             {"Address   Label       Amount\n$A   Zoë Li   5\n", []string{"$A Zoë Li"}},
	"numbered rows":        {"label,address\n#17,$A\n#bob,$B\n", []string{"$A #17"}},
	"Markdown":             {"| Address | Name |\n|---|---|\n| `$A` | alice |\n", []string{"$A alice"}},
	"a quote left open":    {"$A,\"alice\n$B,bob\"\n", []string{"$A alice", "$B bob\""}},
}

// saved returns the text as some editor or shell would have written it.
func saved(t *rapid.T, text string) string {
	text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
	text = rapid.SampledFrom([]string{"", "\n"}).Draw(t, "start") + text + rapid.SampledFrom([]string{"", "\n\n", "\x1a"}).Draw(t, "end")
	little, _ := textunicode.UTF16(textunicode.LittleEndian, textunicode.UseBOM).NewEncoder().String(text)
	big, _ := textunicode.UTF16(textunicode.BigEndian, textunicode.UseBOM).NewEncoder().String(text)
	return rapid.SampledFrom([]string{text, "\ufeff" + text, little, big}).Draw(t, "encoding")
}

func placeless(items []Item) []Item {
	for i := range items {
		items[i].Place = Place{}
	}
	return items
}

func TestEachKindOfFileHoweverItWasSaved(t *testing.T) {
	for name, file := range files {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			list, err := readFile(t, dir, fill(file.text))
			if err != nil {
				t.Fatal(err)
			}
			expect(t, list.Items, file.want...)
			for seed := range 6 {
				text := rapid.Custom(func(t *rapid.T) string { return saved(t, fill(file.text)) }).Example(seed)
				if again, err := readFile(t, dir, text); err != nil || !reflect.DeepEqual(placeless(again.Items), placeless(list.Items)) {
					t.Fatalf("%q gave %+v, %v", text, again, err)
				}
			}
		})
	}
}

func TestAnyTableKeepsItsAddressesAndLabels(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		order := rapid.Permutation([]int{0, 1, 2}).Draw(t, "columns")
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = rapid.SampledFrom(separators).Draw(t, "separator")
		write := func(cells ...string) { _ = w.Write([]string{cells[order[0]], cells[order[1]], cells[order[2]]}) } // to memory
		if rapid.Bool().Draw(t, "title") {
			write("Deposits, May 2024", "", "")
			write("", "", "")
		}
		if rapid.Bool().Draw(t, "header") {
			write("BTC_Address", "Customer name", "Amount")
		}
		var want []Item
		for _, address := range []string{bech32, base58, zpubTop} {
			label := rapid.SampledFrom([]string{"", "alice", "Li, Zoë; #2 | x", `Bob "the" (old`, "two\nlines", "张伟"}).Draw(t, "label")
			write(address, label, "1,000.50")
			want = append(want, Item{Kind: Address, Text: address, Label: strings.ReplaceAll(label, "\n", " ")})
		}
		w.Flush()
		if got, err := readFile(t, dir, saved(t, text.String())); err != nil || !reflect.DeepEqual(placeless(got.Items), want) {
			t.Fatalf("%q gave %+v, %v", text.String(), got, err)
		}
	})
}

func TestABadFileIsRefusedWholeAndNeverQuoted(t *testing.T) {
	numbered := ""
	for i, word := range strings.Fields(seed) {
		numbered += fmt.Sprintf("%d. %s\n", i+1, word)
	}
	for text, cause := range map[string]string{
		"$A\n\nhello":                          "line 3: mistyped",
		"Address\nunknown\n$A":                 "line 2: mistyped",
		"$A\n{\"xpub\": \"$K1\"}":              "line 2: JSON among",
		"hello\nworld":                         "line 1: mistyped",
		bech32[:41] + "\n$B":                   "line 1: mistyped",
		"bc1qw508…f3t4,alice\n$B,bob":          "line 1: mistyped",
		"address,name\nunknown,al\n$B,bob":     "line 2: mistyped",
		"$A,\"a\nb\"\n" + base58[1:] + ",bob":  "line 3: mistyped",
		"$A,$T\n" + base58[:33] + ",$T":        "line 2: mistyped",
		"name,address,refund to\nbob,,$B":      "line 2: the row has an address, but not",
		"$A,alice\n$B,$C":                      "line 2: two addresses",
		"bitcoin:$A?amount=1,bitcoin:$B":       "line 1: two addresses",
		"from address,to address\n$A,$B":       "line 2: two addresses",
		"address,name\n$A,al\n" + pubkey + ",": "line 3: a bare public key",
		"b\x00c\x001\x00":                      "UTF-16",

		"$A\n# " + wif:                     "line 2: private key",
		"address,key\n$A," + wif:           "line 2: private key",
		"address,private_key\n$A,$T":       "line 1: private key",
		"$A\n" + numbered:                  "line 12: a seed",
		`{"xpub": "$K1", "seed": "AAEC="}`: "line 1: the file holds a private key or a seed",

		`{"address": "$A", "label": "\u004c` + wif[1:] + `"}`:                         "private key",
		`{"descriptors": [{"desc": "wpkh(` + xprv + `/0/*)"}]}`:                       "private key",
		`{"xpub": "$K1", "words": ["` + strings.ReplaceAll(seed, " ", `", "`) + `"]}`: "seed",

		"{\n\"xpub\": $K1}":                               "line 2: the JSON is damaged",
		`{"height": 5}`:                                   "holds nothing",
		`["$A", "` + base58[:33] + `"]`:                   "entry 2: mistyped",
		`{"threshold": 2, "keys": ["$K1", "$K2"]}`:        "multisig",
		`{"wallet_type": "2of3", "x1": {"xpub": "$M1"}}`:  "3 signers",
		"Policy: 2 of 3\n0F056943: $K1\n6BA6CFD0: $K2":    "3 signers",
		"BSMS 1.0\nwpkh($K1/**)\n/0/*,/1/*\n$A":           "first address",
		"BSMS 1.0\n00\n[0f056943/48h]$K1\nSigner 1\nAA==": "one signer",
	} {
		list, err := readFile(t, t.TempDir(), fill(text))
		if expectRefusal(t, fill(text), err, cause); list.Items != nil {
			t.Errorf("%q gave items", text)
		}
	}
}

func TestProseIsNoSeed(t *testing.T) {
	const prose = "payment from alice for the new kitchen table and four chairs today"
	list, err := readFile(t, t.TempDir(), "# this list will hold every address that people use when they pay our shop online\n"+bech32+","+prose)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, list.Items, "$A "+prose)
}

func TestWhatIsLeftOutIsNoted(t *testing.T) {
	for name, want := range map[string]string{
		"refunds": "line 2: not watched: the addresses in a column", "numbered rows": "line 3: not watched", "a foreign table": "line 6: not watched", "BIP 329": "line 5: not watched: a bare public key",
		"Ledger Live's table": "line 2: not watched: an account of another coin", "Coldcard's generic JSON": "one signer", "Sparrow's addresses": "[]",
	} {
		if list, _ := readFile(t, t.TempDir(), fill(files[name].text)); !strings.Contains(fmt.Sprint(list.Notes), want) {
			t.Errorf("%s gave %q, want %q", name, list.Notes, want)
		}
	}
}

func TestAnExportSaysHowFarItsWalletHasGot(t *testing.T) {
	list, err := Read([]string{fill(`[{"desc": "tr($K1/0/*)", "range": [0, 4999], "next_index": 4000}]`)}, nil)
	if err != nil || list.Items[0].Issued != 5000 {
		t.Errorf("got %+v, %v", list, err)
	}
}

func TestProblemsOfAWholeList(t *testing.T) {
	for want, arguments := range map[string][]string{
		"nothing to watch":    nil,
		"argument 2: ":        {bech32, ""},
		"\nand 2 more":        slices.Repeat([]string{"x"}, maxShown+2),
		"argument 11: a seed": strings.Fields(seed),
	} {
		_, err := Read(arguments, nil)
		expectRefusal(t, "", err, want)
	}
	_, err := Read(nil, []string{wif})
	expectRefusal(t, wif, err, "private key")
	if _, err := Read([]string{bech32}, []string{filepath.Join(t.TempDir(), "absent")}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestInputsFromBugReports(t *testing.T) {
	var inputs []struct {
		ID, Kind, Command string
		Input             any
		PayTo             []string `json:"pay_to"`
		Equivalent        []string
	}
	vectortest.ReadJSON(t, "user-inputs.json", &inputs)
	causes := map[string]string{"cause-not-named-1": "silent-payment descriptor", "cause-not-named-3": "wpkh(KEY) or pk(KEY)"}
	for _, in := range inputs {
		// The kinds that depend on the chain are tried against a running cluster.
		if !strings.HasPrefix(in.Command, "satcast watch") || in.Kind == "used-wallet-missed" || in.Kind == "txid-already-confirmed" {
			continue
		}
		t.Run(in.ID, func(t *testing.T) {
			text := in.Input.(string)
			list, err := Read([]string{text}, nil)
			if strings.Contains(in.Command, "--file") {
				list, err = readFile(t, t.TempDir(), text)
			}
			if in.PayTo == nil {
				expectRefusal(t, text, err, causes[in.ID])
			}
			if (err == nil) != (in.PayTo != nil) {
				t.Fatal(err)
			}
			watched := watchedBy(t, &chaincfg.RegressionNetParams, list.Items...)
			for _, address := range in.PayTo {
				if _, ok := watched[address]; !ok {
					t.Errorf("%s is not watched by %+v", address, list.Items)
				}
			}
		})
	}
}

// FuzzRead holds that what is accepted is no secret, is safe to print and reads back as itself, and
// that no error quotes the input.
func FuzzRead(f *testing.F) {
	for _, file := range files {
		f.Add(fill(file.text))
	}
	for _, text := range []string{"bitcoin:$A?label=%1b", "[d34db33f/84h]$K1/0/*", "2-of-$K1-$K2-[p2sh]", "wpkh($K1)", wif, seed} {
		f.Add(fill(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := newReader()
		r.argument(trim(text), Place{})
		r.document(text, "list")
		for _, problem := range slices.Concat(r.problems.first, r.notes.first) {
			expectRefusal(t, text, problem, "")
		}
		for _, item := range r.items {
			again, err := Parse(item.Text)
			if err != nil || again.Text != item.Text || again.Kind != item.Kind || !slices.Equal(again.Readings, item.Readings) {
				t.Errorf("%+v reads back as %+v, %v", item, again, err)
			}
			if shown := item.Text + " " + item.Label; descriptor.HoldsPrivateKey(shown) || !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
				t.Errorf("%q is not safe to print", shown)
			}
		}
	})
}
