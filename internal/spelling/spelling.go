// Package spelling tells which known name a mistyped one stands for.
package spelling

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Fold drops what differs between styles of one name: fromHeight, from-height and FROM_HEIGHT fold alike.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Nearest returns the known name that is fewest typing slips away, or "" if none is near. The
// shorter a name, the fewer slips it may have, or it would pass for other words.
func Nearest(name string, known ...string) (nearest string) {
	typed, fewest := Fold(name), 3
	for _, candidate := range known {
		want := Fold(candidate)
		allowed := min(2, (len(want)-1)/4)
		if len(typed) < len(want)-allowed || len(typed) > len(want)+allowed {
			continue
		}
		if n := slips(typed, want); n <= allowed && n < fewest {
			nearest, fewest = candidate, n
		}
	}
	return nearest
}

// slips counts the bytes to add, drop, change or swap with the next, to turn a into b.
func slips(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(old[j], old[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = min(row[j+1], old[j])
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

var word = regexp.MustCompile(`^[A-Za-z_.:-]{1,30}$`)

// IsWord reports whether a name is safe to repeat: no key or generated secret is a short run of letters.
func IsWord(name string) bool { return word.MatchString(name) }

// Quote returns a name in quotes, or a stand-in if it may be a secret in the wrong place.
func Quote(name string) string {
	if !IsWord(name) {
		return "(not shown)"
	}
	return strconv.Quote(name)
}
