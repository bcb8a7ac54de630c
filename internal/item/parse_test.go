package item

import (
	"fmt"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
)

var everyReading = []string{"pkh($K1/<0;1>/*)", "sh(wpkh($K1/<0;1>/*))", "wpkh($K1/<0;1>/*)", "tr($K1/<0;1>/*)"}

func TestWhatPeoplePaste(t *testing.T) {
	const both = "$K1/<0;1>/*,$K2/<0;1>/*"
	for text, want := range map[string][]string{
		"$K1":                             everyReading,
		"[d34db33f]$K1":                   everyReading,
		"[d34db33f/0h]$K1":                everyReading,
		"$K1/**":                          everyReading,
		"$K1/0/*":                         {"pkh($K1/0/*)", "sh(wpkh($K1/0/*))", "wpkh($K1/0/*)", "tr($K1/0/*)"},
		"$Z1":                             everyReading[2:3],
		"[d34db33f/44h/0h/0h]$K1":         everyReading[:1],
		"[D34DB33F/49'/0'/0']$K1":         everyReading[1:2],
		"[d34db33f/84’/0’/0’]$K1/<0;1>/*": everyReading[2:3],
		"[m/86H/0H/0H]$K1":                everyReading[3:],
		"[d34db33f/86h/0h/0h]$Z1":         everyReading[2:],
		"$K1-[legacy]":                    everyReading[:1],
		"$K1-[p2sh]":                      everyReading[1:2],
		"$K1–[taproot]":                   everyReading[3:],

		"2-of-$K1-$K2":                    {"wsh(sortedmulti(2," + both + "))"},
		"1-of-$K1-$K2-[legacy]":           {"sh(sortedmulti(1," + both + "))"},
		"2-of-$K1-$K2-[keeporder]-[p2sh]": {"sh(wsh(multi(2," + both + ")))"},

		"wpkh($K1)":                         {"wpkh($K1)", "wpkh($K1/<0;1>/*)"},
		"tr($K1/1)":                         {"tr($K1/1)", "tr($K1/1/*)"},
		"wpkh($K1/0/7)":                     {"wpkh($K1/0/7)"},
		"wsh(multi(1,$K1,$K2))":             {"wsh(multi(1,$K1,$K2))", "wsh(multi(1," + both + "))"},
		"wpkh($K1/{0,1}/*)":                 everyReading[2:3],
		"'wsh(multi(1, $K1/**,\n $K2/**))'": {"wsh(multi(1," + both + "))"},
		"External: wpkh($K1/0/*)":           {"wpkh($K1/0/*)"},
		"addwallet My till&tr($K1/**)":      {"tr($K1/<0;1>/*) My till"},

		"bitcoin:$B":                            {"$B"},
		"Bitcoin://$A/?amount=1":                {"$A"},
		"BITCOIN:" + strings.ToUpper(bech32):    {"$A"},
		"bitcoin:$A?amount=1&LABEL=Caf%C3%A9+1": {"$A Café 1"},
		"bitcoin:$A?label=100% sure":            {"$A 100% sure"},
		"bitcoin:$A?label=a%1b[2J%0a%e2%80%aeb": {"$A a [2J b"},
		"bitcoin:?lightning=lnbc1&bc=$A":        {"$A"},
		"<bitcoin:$A?message=hello>":            {"$A"},

		"\u200e“$A”\u200b": {"$A"},
		"=\"$B\"":          {"$B"},
		"'$B":              {"$B"},
		"`$A`.":            {"$A"},
		"\u00a0($A),":      {"$A"},
		"rent: $A":         {"$A rent"},
		"rent=$B":          {"$B rent"},
		"$A - Zoë's rent":  {"$A Zoë's rent"},

		bech32[:9] + "\u00ad" + bech32[9:]:                {"$A"},
		"ｂｃ１" + bech32[3:]:                                {"$A"},
		bech32[:4] + " " + bech32[4:8] + " " + bech32[8:]: {"$A"},
		strings.ToUpper(txid) + ":01":                     {"$T:1"},
		"$T:1 2":                                          {"$T:1 2"},
	} {
		t.Run(text, func(t *testing.T) {
			item, err := Parse(fill(text))
			if err != nil {
				t.Fatal(err)
			}
			expect(t, []Item{item}, want...)
		})
	}
}

func TestWhatCannotBeWatchedIsNamedAndNeverQuoted(t *testing.T) {
	long := strings.Repeat("q9", 55)
	for text, cause := range map[string]string{
		"":                           "mistyped",
		"address":                    "mistyped",
		bech32[:41] + "5":            "mistyped",
		"BC" + bech32[2:]:            "mistyped",
		strings.ToLower(base58):      "mistyped",
		txid[1:]:                     "mistyped",
		zpub[:110] + "t":             "mistyped",
		"bitcoin:" + base58[:33]:     "mistyped",
		"$T:-1":                      "TXID:VOUT",
		raw + "#89f8spxn":            "checksum",
		"wpkh($K1/0h/*)":             "hardened",
		"'$K1/0/*''":                 "hardened",
		"wsj(multi(1,$K1,$K2))":      "character",
		"$K1-[segwitt]":              "suffix",
		"$M1":                        "one signer",
		"[d34db33f/48h/0h/0h/2h]$K1": "one signer",
		"$A $B":                      "two addresses",
		"$A,$B":                      "two addresses",
		"$A " + base58[:33]:          "two addresses",
		"bitcoin:$B?bc=$A":           "two addresses",
		"$T " + bech32[:41]:          "mistyped",
		pubkey:                       "wpkh(KEY)",
		"sp1q" + long:                "silent-payment address",
		"bitcoin:?sp=tsp1q" + long:   "silent-payment address",
		"spscan1" + long:             "silent-payment descriptor or key",
		"sp($K1,$K2)":                "silent-payment descriptor or key",
		"lnbc10u1" + long:            "Lightning invoice",
		"LIGHTNING:LNURL1" + long:    "Lightning invoice",
		"alice@wallet.example":       "Lightning address",
		"https://x.example/tx/$T":    "explorer",
		"x.example/address/$A":       "explorer",
		"0x" + txid[:40]:             "another chain",
		"caf\xe9" + bech32:           "UTF-8",

		wif:                              "private key",
		"$A p2wpkh:" + wif:               "private key",
		wif[:20] + "\u200b" + wif[20:]:   "private key",
		"wpkh(" + xprv[:110] + "j/0/*)":  "private key",
		"$A 6P" + long[:56]:              "private key",
		"bitcoin:$A?label=%4c" + wif[1:]: "private key",
		seed:                             "seed",
		"$A " + strings.ToUpper(seed):    "seed",
		"$A ms10tests" + long[:40]:       "seed",

		"$A " + strings.Replace(seed, "grace", "graze", 1):         "seed",
		"bitcoin:$A?label=" + strings.ReplaceAll(seed, " ", "%20"): "seed",
		strings.TrimSpace(strings.Repeat("ábaco zorro ", 6)):       "seed",
	} {
		_, err := Parse(fill(text))
		expectRefusal(t, fill(text), err, cause)
	}
}

// TestTextsThatStateFilesHold guards the names under which earlier runs saved items and their ranges.
func TestTextsThatStateFilesHold(t *testing.T) {
	for text, want := range map[string]string{xpub: xpub, zpub: zpub, raw + rawSum: raw, "wpkh(" + xpub + ")": "wpkh(" + xpub + ")"} {
		if item, err := Parse(text); err != nil || item.Text != want || item.Readings[0].Descriptor != want {
			t.Errorf("%s gave %+v, %v", text, item, err)
		}
	}
}

func TestACostlyDescriptorHasASmallerWindow(t *testing.T) {
	var keys []string
	for i := range 50 {
		keys = append(keys, fmt.Sprintf("%s/%d/**", xpub, i))
	}
	item, err := Parse("tr(" + pubkey + ",multi_a(2," + strings.Join(keys, ",") + "))")
	if err != nil || item.Readings[0].Window < 400 || item.Readings[0].Window > 500 {
		t.Errorf("got %+v, %v", item.Readings, err)
	}
}

func TestNotesAreForTheServersNetwork(t *testing.T) {
	main, test, regtest := &chaincfg.MainNetParams, &chaincfg.TestNet3Params, &chaincfg.RegressionNetParams
	const testnet, another = "tb1qw508d6qejxtdg4y5r3zarvary0c5xw7kxpjzsx", "[] the address is for another network"
	for _, c := range []struct {
		text   string
		params *chaincfg.Params
		want   string
	}{
		{zpub, main, "[read as native segwit (P2WPKH), first address " + zpubTop + "]"},
		{zpub, test, "[read as native segwit (P2WPKH), first address tb1qcr8te4kr609gcawutmrza0j4xv80jy8z"},
		{upub, test, "[read as nested segwit (P2SH-P2WPKH), first address 2Mww8dCYPUpKHofjgcXcBCEGmniw9CoaiD2]"},
		{xpub, main, " read as Taproot (P2TR), first address bc1p"},
		{"tr(" + xpub + "/0/*)", main, "[first address bc1p"},
		{"pk(" + xpub + "/0/*)", main, "[first script 21"},
		{"addr(" + bech32 + ")", test, "another network"},
		{bech32, test, another},
		{bech32, regtest, another},
		{base58, regtest, another},
		{testnet, regtest, another},
		{testnet, &chaincfg.SigNetParams, "[] <nil>"},
		{"2Mww8dCYPUpKHofjgcXcBCEGmniw9CoaiD2", regtest, "[] <nil>"},
	} {
		item, err := Parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintln(item.On(t.Context(), c.params)); !strings.Contains(got, c.want) {
			t.Errorf("%s on %s: got %q, want %q", c.text, c.params.Name, got, c.want)
		}
	}
}
