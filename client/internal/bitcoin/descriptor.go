package bitcoin

import (
	"regexp"
	"strings"
)

var (
	bareKey = regexp.MustCompile(`^[xyztuv]pub[^(/]*$`)
	word    = regexp.MustCompile(`[1-9A-HJ-NP-Za-km-z]{51,}`)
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

// Ranged reports whether a valid descriptor or bare extended key has more than one index.
func Ranged(descriptor string) bool {
	return strings.Contains(descriptor, "/*") || bareKey.MatchString(descriptor)
}
