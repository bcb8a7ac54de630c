package item

import (
	"errors"
	"math/bits"
	"regexp"
	"strings"

	"github.com/cosmos/go-bip39"

	"github.com/satcast/satcast/internal/descriptor"
)

// ErrSeed is the error for input that holds a wallet's seed.
var ErrSeed = errors.New("a seed phrase is not accepted; give the wallet's descriptor or public key")

// seedWords is the length of the shortest seed.
const seedWords = 12

var (
	// otherSeed matches a seed whose words are not BIP 39's English ones: a line of nothing but that
	// many words in lower case, without the short ones that a sentence would have.
	otherSeed = regexp.MustCompile(`^(?:(?:[\p{Ll}\p{M}]{3,13}|[\p{Lo}\p{M}]{1,13})(?: +|$)){12,33}$`)
	sentence  = regexp.MustCompile(`\b(the|and|for|from|with|are|was|not|der|die|das|und|les|des|los|que)\b`)
	// otherSecret matches a key that BIP 38 has encrypted, and a seed or share in codex32.
	otherSecret = regexp.MustCompile(`\b(6P[1-9A-HJ-NP-Za-km-z]{56}|(?i:ms1\d[02-9ac-hj-np-z]{44,}))\b`)
	// secretName matches the names of columns and JSON keys under which even hex is a secret.
	secretName = regexp.MustCompile(`(?i)^(bip39|encrypted|master|raw|hd)?[ _-]?(seed|mnemonic|[a-z]prv|wif|priv(ate)?[ _-]?key|secret[ _-]?key|secret)s?([ _-]?(phrase|words|hex|code|string))?$`)
)

// findSecret returns the first line that has a private key or completes a seed, and its error.
func findSecret(text string) (number int, err error) {
	var listed uint // a bit for each of the last words, set if it is a seed's
	for line := range strings.Lines(text) {
		number++
		line = plain(line)
		if descriptor.HoldsPrivateKey(line) || strings.Contains(line, "6P") && otherSecret.MatchString(line) {
			return number, descriptor.ErrPrivateKey
		}
		if strings.Count(line, " ") >= seedWords-1 && otherSeed.MatchString(unwrap(trim(line))) && !sentence.MatchString(line) {
			return number, ErrSeed
		}
		for token := range tokens(line) {
			if hasPrefixFold(token, "ms1") && otherSecret.MatchString(token) {
				return number, ErrSeed
			}
			// One word may be wrong, since a mistyped seed is as good as the seed.
			if listed = afterWord(listed, token); bits.OnesCount(listed) >= seedWords-1 {
				if _, isHeader := findHeader(trim(line)); !isHeader { // columns have such names as "address" and "amount"
					return number, ErrSeed
				}
				listed = 0
				break
			}
		}
	}
	return 0, nil
}

func afterWord(listed uint, token string) uint {
	const longestWord = 10 // with a typo or two
	word := strings.TrimLeft(token, "0123456789")
	switch {
	case len(token) > longestWord+2:
		return 0
	case word == "" && len(token) <= 2: // seeds are often numbered
		return listed
	case word == "true" || word == "false": // these are in the list, and all over JSON
		return listed
	}
	listed = listed << 1 & (1<<seedWords - 1)
	if _, ok := bip39.ReverseWordMap[strings.ToLower(word)]; ok {
		listed |= 1
	}
	return listed
}
