package bitcoin

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"
)

const (
	extendedKeySize = 78
	versionXpub     = 0x0488b21e
)

var (
	// bareForms has what the gateway reads an account's key as, by the key's first letters.
	bareForms = map[string]string{
		"xpub": "pkh(%s/<0;1>/*)", "tpub": "pkh(%s/<0;1>/*)",
		"ypub": "sh(wpkh(%s/<0;1>/*))", "upub": "sh(wpkh(%s/<0;1>/*))",
		"zpub": "wpkh(%s/<0;1>/*)", "vpub": "wpkh(%s/<0;1>/*)",
	}
	// extendedKey finds a key expression. Its group is the origin, which may be empty.
	extendedKey = regexp.MustCompile(`[(,]((?:\[[^\]]*\])?)[xyzYZtuvUV]pub`)
	word        = regexp.MustCompile(`[1-9A-HJ-NP-Za-km-z]{51,}`)
)

// HoldsPrivateKey reports whether text has a WIF or extended private key in it.
func HoldsPrivateKey(text string) bool {
	for _, w := range word.FindAllString(text, -1) {
		payload, err := decodeBase58(w)
		if w[1:4] == "prv" || err == nil && len(payload) <= 34 && (payload[0] == 0x80 || payload[0] == 0xef) {
			return true
		}
	}
	return false
}

// Respell returns a descriptor that derives the same scripts as a ranged descriptor or a bare
// extended key does, but has that origin on its first extended key. It returns "" for other text.
func Respell(descriptor, origin string) string {
	body, _, _ := strings.Cut(descriptor, "#")
	if form, bare := bareForms[body[:min(len(body), 4)]]; bare {
		key, err := decodeBase58(body)
		if err != nil || len(key) != extendedKeySize {
			return ""
		}
		binary.BigEndian.PutUint32(key, versionXpub)
		body = fmt.Sprintf(form, encodeBase58(key))
	}
	at := extendedKey.FindStringSubmatchIndex(body)
	if at == nil || !strings.Contains(body, "/*") {
		return ""
	}
	return body[:at[2]] + "[" + origin + "]" + body[at[3]:]
}
