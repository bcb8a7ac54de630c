package descriptor

import (
	"errors"
	"strings"

	"github.com/satcast/satcast/internal/descriptor/syntax"
)

const (
	// inputCharset is three rows of 32; BIP 380 checksums a character's row and column.
	inputCharset = "0123456789()[],'/*abcdefgh@:$%{}" +
		"IJKLMNOPQRSTUVWXYZ&+-.;<=>?!^_|~" +
		"ijklmnopqrstuvwxyzABCDEFGH`#\"\\ "
	checksumCharset = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
	checksumLength  = 8
)

// stripChecksum checks the characters of text and its checksum, if it has one,
// and returns what stands before the '#'.
func stripChecksum(text string) (string, error) {
	if i := strings.IndexFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }); i >= 0 {
		return "", syntax.ErrorAt(i, "spaces, line breaks and characters outside printable ASCII are not allowed")
	}
	body, sum, found := strings.Cut(text, "#")
	switch {
	case !found:
	case len(sum) != checksumLength:
		return "", errors.New("the checksum after '#' must be 8 characters")
	case sum != checksum(body):
		// Naming the right one would invite pasting it over a mistyped descriptor.
		return "", errors.New("the checksum does not match the descriptor")
	}
	return body, nil
}

// checksum returns the BIP 380 checksum of body, which must be printable ASCII.
func checksum(body string) string {
	state := uint64(1)
	for len(body) > 0 {
		group := body[:min(3, len(body))]
		body = body[len(group):]
		rows := 0
		for _, c := range []byte(group) {
			value := strings.IndexByte(inputCharset, c)
			state = polymod(state, value%32)
			rows = 3*rows + value/32
		}
		state = polymod(state, rows)
	}
	for range checksumLength {
		state = polymod(state, 0)
	}
	state ^= 1

	var sum [checksumLength]byte
	for i := range sum {
		sum[i] = checksumCharset[state>>(5*(checksumLength-1-i))&31]
	}
	return string(sum[:])
}

func polymod(state uint64, symbol int) uint64 {
	top := state >> 35
	state = state&(1<<35-1)<<5 ^ uint64(symbol)
	for bit, generator := range [...]uint64{0xf5dee51989, 0xa9fdca3312, 0x1bab10e32d, 0x3706b1677a, 0x644d626ffd} {
		if top>>bit&1 != 0 {
			state ^= generator
		}
	}
	return state
}
