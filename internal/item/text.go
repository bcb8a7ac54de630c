package item

import (
	"iter"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// plain undoes what editors, chats and web pages do to an item: it drops invisible characters, and
// turns typographic ones back into ASCII.
func plain(text string) string {
	if !strings.ContainsFunc(text, beyondASCII) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case invisible(r):
			return -1
		case r == '‘' || r == '’' || r == '‚' || r == '′':
			return '\''
		case unicode.Is(unicode.Quotation_Mark, r) && r != '\'':
			return '"'
		case unicode.Is(unicode.Dash, r):
			return '-'
		}
		return r
	}, norm.NFKC.String(text))
}

func beyondASCII(r rune) bool { return r > '~' }

func invisible(r rune) bool {
	return beyondASCII(r) && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// trim also takes off the byte-order mark that joining two files leaves at the start of a line,
// and the Ctrl-Z with which DOS ends a file.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || invisible(r) || r == '\x1a' })
}

// closers has the brackets and quotes that go only together with their other half, since an item
// may end in that.
var closers = map[byte]byte{'\'': '\'', '<': '>', '(': ')', '*': '*'}

// unwrap takes off quotes, brackets, the end of a sentence, and the ' or = by which a spreadsheet
// keeps a cell as text.
func unwrap(text string) string {
	for {
		inner := strings.TrimRight(strings.TrimLeft(text, "\"`= "), "\"`.,;: ")
		if n := len(inner); n > 1 && closers[inner[0]] == inner[n-1] && inner[n-1] != 0 {
			inner = inner[1 : n-1]
		} else {
			inner = strings.TrimPrefix(inner, "'")
		}
		if inner == text {
			return text
		}
		text = inner
	}
}

// cleanLabel leaves nothing that could steer a terminal, reorder a line or start another.
func cleanLabel(text string) string {
	return trim(strings.Map(func(r rune) rune { // Map also replaces bytes that are not UTF-8
		switch {
		case unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Zl, unicode.Zp):
			return ' '
		case r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, text))
}

// tokens returns the runs of letters and digits.
func tokens(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func isHex(text string) bool {
	return text != "" && strings.TrimLeft(text, "0123456789abcdefABCDEF") == ""
}

// withoutComment cuts at the first '#', except one straight after ')', which starts a checksum.
func withoutComment(line string) string {
	for i := range len(line) {
		if line[i] == '#' && (i == 0 || line[i-1] != ')') {
			return trim(line[:i])
		}
	}
	return line
}
