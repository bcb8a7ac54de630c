package watchlist

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxFileBytes admits two million addresses.
	maxFileBytes = 128 << 20
	// maxProblems keeps the wrong file from filling the screen.
	maxProblems = 10
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns the items among the arguments and in the files, in order and each once. If any is
// bad it returns none, since nobody would notice that one of many is not being watched.
func Read(arguments, files []string) ([]Item, error) {
	l := list{seen: map[string]bool{}}
	for i, text := range arguments {
		l.add(trim(text), fmt.Sprint("argument ", i+1))
	}
	for _, path := range files {
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		l.addLines(text, path)
	}
	switch {
	case l.bad > maxProblems:
		return nil, errors.Join(append(l.problems, fmt.Errorf("and %d more", l.bad-maxProblems))...)
	case l.bad > 0:
		return nil, errors.Join(l.problems...)
	case len(l.items) == 0:
		return nil, errors.New("nothing to watch: give " + kinds)
	}
	return l.items, nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, textunicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("%s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return string(text), err
}

type list struct {
	items    []Item
	seen     map[string]bool
	bad      int
	problems []error // of the first bad items
}

func (l *list) addLines(text, name string) {
	number := 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		number++
		if line = trim(withoutComment(line)); line != "" {
			l.add(line, fmt.Sprintf("%s, line %d", name, number))
		}
	}
}

func (l *list) add(text, place string) {
	item, err := parse(text)
	if err != nil {
		if l.bad++; l.bad <= maxProblems {
			l.problems = append(l.problems, fmt.Errorf("%s: %w", place, err))
		}
	} else if !l.seen[item.Text] {
		item.Place = place
		l.items, l.seen[item.Text] = append(l.items, item), true
	}
}

// withoutComment cuts at the first '#', except one straight after ')', which starts a checksum.
func withoutComment(line string) string {
	for i := range len(line) {
		if line[i] == '#' && (i == 0 || line[i-1] != ')') {
			return line[:i]
		}
	}
	return line
}

// trim also takes off the byte-order mark that joining two files leaves at the start of a line.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}
