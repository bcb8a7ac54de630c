package descriptor

import (
	"errors"
	"strings"
	"unicode"
)

// ErrPrivateKey is the error for input that holds a private key. It wins over
// every other fault but excess length, so that the sender learns of the leak.
var ErrPrivateKey = errors.New("private keys are not accepted; send the public form")

// HoldsPrivateKey reports whether any word of text has the shape of a WIF or
// extended private key. It goes by shape alone, since a key with one mistyped
// character is as good as the key.
func HoldsPrivateKey(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) < 50 {
			continue
		}
		if word[1:4] == "prv" {
			return true
		}
		// Hex of this length may be a raw script; no address starts this way.
		if (len(word) == 51 || len(word) == 52) && strings.Contains("5KL9c", word[:1]) && !isHex(word) {
			return true
		}
	}
	return false
}

func isHex(s string) bool {
	return s != "" && strings.TrimLeft(s, "0123456789abcdefABCDEF") == ""
}
