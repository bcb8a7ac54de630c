// Package tomlfile reads the TOML files that operators write. Those hold secrets, so an error gives
// the line and what to change, and never a part of a value.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satcast/satcast/internal/spelling"
)

// Document is a file's text.
type Document struct{ text []byte }

// Decode reads a file into a map, or into a struct that must have all of its keys.
func Decode(data []byte, into any) (Document, error) {
	text, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return Document{}, errors.New("the file is not UTF-8 text")
	}
	d := Document{text}
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(into)
	bad, located := errors.AsType[*toml.DecodeError](err)
	if !located {
		return d, err
	}
	line, column := bad.Position()
	if _, unknown := errors.AsType[*toml.StrictMissingError](err); unknown {
		return d, fmt.Errorf("line %d: unknown key %s", line, spelling.Quote(strings.Join(bad.Key(), ".")))
	}
	return d, fmt.Errorf("line %d: %s", line, explain(bad.Error(), strings.TrimSuffix(strings.Split(string(text), "\n")[line-1], "\r"), column-1))
}

var (
	assignment = regexp.MustCompile(`^\s*([\w.-]+)\s*=[ \t]*(.?)`)
	// quotation is where the library's messages go on to show the text.
	quotation = regexp.MustCompile(`( but got|:| U\+).*`)
)

// explain replaces the library's message, which is about the byte at an offset in a line.
func explain(message, line string, offset int) string {
	key, first := "KEY", ""
	parts := assignment.FindStringSubmatch(line)
	if parts != nil {
		if first = strings.TrimSpace(parts[2]); spelling.IsWord(parts[1]) {
			key = parts[1]
		}
	}
	culprit, _ := utf8.DecodeRuneInString(line[min(offset, len(line)):])
	switch lookalike := describe(culprit); {
	case lookalike != "":
		return lookalike
	case strings.Contains(message, "cannot decode"), strings.Contains(message, "cannot be stored"): // which go on in Go's terms
		return "the value has the wrong type: text needs quotes, a list brackets, and a number neither"
	case strings.Contains(message, "already") && parts != nil:
		return fmt.Sprintf("%s is given twice; write several values as one list, %[1]s = ['a', 'b'], and start a new entry with its [[name]]", key)
	case strings.Contains(message, "already"), strings.Contains(message, "table") && strings.HasPrefix(strings.TrimSpace(line), "["):
		return "this name is taken above, or needs the other kind of brackets: [[name]] starts each entry of a list"
	case strings.Contains(message, "escape"):
		return "a backslash in double quotes starts an escape; put the value in single quotes"
	case parts != nil && (first == "" || first == "#"):
		return fmt.Sprintf("the value is missing, or needs quotes: write %s = '…'", key)
	case parts != nil && !strings.Contains(`"'[{`, first):
		return fmt.Sprintf("the value needs quotes, unless it is a plain number, a date, true or false: write %s = '…'", key)
	case first == "[" && !strings.ContainsAny(line, `"'`):
		return fmt.Sprintf("text needs quotes, in a list too: write %s = '…' or %[1]s = ['…']", key)
	case strings.Contains(message, "key"), strings.Contains(message, "'='"):
		return "a line must be KEY = VALUE, or a comment that starts with #"
	}
	return quotation.ReplaceAllString(strings.TrimPrefix(message, "toml: "), "")
}

// describe names what web pages and editors put in place of TOML's own characters, or returns "".
func describe(r rune) string {
	switch {
	case r == '\r':
		return "a line ends with CR alone; save the file with LF or CRLF"
	case r < utf8.RuneSelf:
		return ""
	case r == '\u00A0', r == '\u202F', r == '\u2007':
		return fmt.Sprintf("there is a no-break space (%U); type a plain space", r)
	case unicode.IsSpace(r):
		return fmt.Sprintf("there is a special space (%U); type a plain space", r)
	case unicode.Is(unicode.Cf, r):
		return fmt.Sprintf("there is an invisible character (%U); type the line again", r)
	case unicode.Is(unicode.Quotation_Mark, r):
		return fmt.Sprintf("there is a curly quote (%U); type a straight one", r)
	case unicode.Is(unicode.Dash, r):
		return fmt.Sprintf("there is a long dash (%U); type a hyphen", r)
	}
	return ""
}

// Literal is a value as it was typed.
type Literal struct {
	Text string // with its quotes; empty for a list
	// Cut says that # follows the value with no space between.
	Cut bool
}

// Literals returns the values above the first section of a document that has been decoded, by key.
func (d Document) Literals() map[string]Literal {
	literals := map[string]Literal{}
	var p unstable.Parser
	for p.Reset(d.text); p.NextExpression() && p.Expression().Kind == unstable.KeyValue; {
		key, at := p.Expression().Key(), p.Expression().Value().Raw
		key.Next()
		literals[string(key.Node().Data)] = Literal{string(p.Raw(at)), bytes.HasPrefix(d.text[at.Offset+at.Length:], []byte("#")) && at.Length > 0}
	}
	return literals
}
