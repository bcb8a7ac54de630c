package descriptor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
)

// bip390 has the keys of BIP 390's examples.
var bip390 = strings.NewReplacer(
	"HEXES", "02f9308a019258c31049344f85f89d5229b531c845836f99b08601f113bce036f9,"+
		"03dff1d77f2a671c5f36183726db2341be58feae1da2deced843240f7b502ba659,023590a94e768f8e1815c2f24b4d80a8e3149316c3518ce7b7ad338368d038ca66",
	"XPUBS", "xpub6ERApfZwUNrhLCkDtcHTcxd75RbzS1ed54G1LkBUHQVHQKqhMkhgbmJbZRkrgZw4koxb5JaHWkY4ALHY2grBGRjaDMzQLcgJvLJuZZvRcEL,"+
		"xpub68NZiKmJWnxxS6aaHmn81bvJeTESw724CRDs6HbuccFQN9Ku14VQrADWgqbhhTHBaohPX4CjNLf9fq9MYo6oDaPPLPxSb7gwQN3ih19Zm4Y",
	"POINT", "f9308a019258c31049344f85f89d5229b531c845836f99b08601f113bce036f9",
)

func TestMusigAgreesWithBIP390(t *testing.T) {
	// Each is at index 2, if it has a wildcard.
	for text, outputKey := range map[string]string{
		"rawtr(musig(HEXES))":            "789d937bade6673538f3e28d8368dda4d0512f94da44cf477a505716d26a1575",
		"tr(musig(HEXES))":               "79e6c3e628c9bfbce91de6b7fb28e2aec7713d377cf260ab599dcbc40e542312",
		"rawtr(musig(XPUBS)/0/*)":        "7dbed1b89c338df6a1ae137f133a19cae6e03d481196ee6f1a5c7d1aeb56b166",
		"tr(musig(XPUBS)/0/*,pk(POINT))": "a49a477c61df73691b77fcd563a80a15ea67bb9c75470310ce5c0f25918db60d",
		"tr(POINT,pk(musig(XPUBS)/0/*))": "97a1e6270b33ad85744677418bae5f59ea9136027223bc6e282c47c167b471d5",
	} {
		t.Run(text, func(t *testing.T) { wantScripts(t, parse(t, bip390.Replace(text)), 0, 2, "5120"+outputKey) })
	}
}

func TestMusigAgreesWithAnAddressFromCore(t *testing.T) {
	d := parse(t, "tr(musig(tpubDCMSjwFRon56t3qX7cDoFS6ZTUTDRtG4wM7HCd7yp7Gq4L1azdYxGfS6HbQeirq1HA6ZaL3h2ifmuEfsnEzFypQHZy6Yq1bjQnML6ZRWFXw,"+
		"tpubDDE5JMyopRptenn9UsqUYKQVXXh5SqPpDR8MUVsNsGwSfJhca7t5GEhv3NiMUW2wWGFoMumoFbyAWicyGJjnCssq6Q8o28R5egSVRLNWDgs)/**)")
	const want = "bcrt1peq4pmwne0mh2rvrxrff3g98gzud78aue6ju58hpfg52ulgl2vvlqzzhtrx"
	if got, _ := ScriptAddress(expand(t, d, 0, 1)[1].Script, &chaincfg.RegressionNetParams); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMusigAggregatesItsKeysAfterDerivingThem(t *testing.T) {
	const form = "tr(musig(%s,%s,%[1]s,HEX1),pk(musig(%[2]s)))"
	hexOf := func(wallet byte, path ...uint32) string {
		return fmt.Sprintf("%x", publicKey(wallet, path...).SerializeCompressed())
	}
	scripts := expand(t, parse(t, fmt.Sprintf(form, "XPUB1/**", "XPUB2/9/*")), 4, 3)
	if len(scripts) != 6 {
		t.Fatalf("got %d scripts", len(scripts))
	}
	for _, s := range scripts {
		fixed := parse(t, fmt.Sprintf(form, hexOf(1, s.Branch, s.Index), hexOf(2, 9, s.Index)))
		wantScripts(t, fixed, 0, 0, fmt.Sprintf("%x", s.Script))
	}
}

func TestMusigsAreToldApart(t *testing.T) {
	// Each leaf must have the key that its expression gives alone.
	keys := []string{"musig(XPUB1,XPUB2)", "musig(XPUB1,XPUB2)/1", "musig(XPUB1,XPUB2,XPUB2)", "musig(XPUB1)", "XPUB1", "musig(XPUB1,XPUB2)"}
	var alone []string
	for _, key := range keys {
		alone = append(alone, fmt.Sprintf("%x", expand(t, parse(t, "rawtr("+key+")"), 0, 1)[0].Script[2:]))
	}
	wantSameScripts(t, "tr(HEX1,multi_a(1,"+strings.Join(keys, ",")+"))", "tr(HEX1,multi_a(1,"+strings.Join(alone, ",")+"))")
}

func TestMusigWork(t *testing.T) {
	for text, want := range map[string]uint32{
		"tr(musig(" + keyList(100, "") + ")/**)": MaxWindow,
		"tr(musig(" + keyList(5, "/**") + "))":   MaxWindow,
		"tr(musig(" + keyList(6, "/**") + "))":   MaxWindow - 1,
		// One derivation, but 100 multiplications.
		"rawtr(musig(XPUB1/*" + strings.Repeat(",HEX2", 99) + "))": MaxWork / (1 + 100*workPerParticipant + 6),
	} {
		if got := largestWindow(parse(t, text)); got != want {
			t.Errorf("%.40s: the largest window is %d, want %d", text, got, want)
		}
	}
	fixed := parse(t, "rawtr(musig(HEX1,HEX2))")
	if perBranch, _ := fixed.work(); perBranch != 2*workPerParticipant {
		t.Errorf("aggregating two keys once costs %d", perBranch)
	}
}
