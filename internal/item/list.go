package item

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxFileBytes admits two million addresses.
	maxFileBytes = 128 << 20
	// maxShown keeps the wrong file from filling the screen with problems or notes.
	maxShown = 10
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// List is what some arguments and files hold.
type List struct {
	// Items has each once, in order, with the first label that it was given.
	Items []Item
	// Notes names what was left out although a person may expect it to be watched.
	Notes []string
	// Relabelled names the repeats that have another label than the one that was kept, or is nil.
	Relabelled error
}

// Read returns the items among the arguments and in the files. If any is bad it returns none, since
// nobody would notice that one of many is not being watched.
func Read(arguments, files []string) (List, error) {
	r := newReader()
	// A seed without quotes is many arguments, and the error for a missing file has its name.
	if n, err := findSecret(strings.Join(arguments, "\n")); err != nil {
		for i, text := range arguments {
			if n -= 1 + strings.Count(text, "\n"); n <= 0 {
				return List{}, fmt.Errorf("argument %d: %w", i+1, err)
			}
		}
	}
	for i, text := range arguments {
		r.argument(trim(text), newPlace("argument ", i+1))
	}
	for _, path := range files {
		if _, err := findSecret(path); err != nil {
			return List{}, fmt.Errorf("a file's name: %w", err)
		}
		text, err := readText(path)
		if err != nil {
			return List{}, err
		}
		r.document(text, path)
	}
	return r.result()
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	if info, err := file.Stat(); err == nil {
		text.Grow(int(min(info.Size(), maxFileBytes))) // the items keep this very buffer
	}
	n, err := io.Copy(&text, io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if n > maxFileBytes {
		return "", fmt.Errorf("%s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return text.String(), err
}

// reader collects items, and what is wrong with them.
type reader struct {
	items    []Item
	position map[string]int // in items, by text
	found    int            // counts repeats and bad ones too
	problems capped
	notes    capped
	relabels capped
}

func newReader() *reader { return &reader{position: map[string]int{}} }

// capped keeps the first maxShown errors, and counts the rest.
type capped struct {
	first []error
	more  int
}

func (c *capped) add(at Place, err error) {
	if len(c.first) < maxShown {
		c.first = append(c.first, fmt.Errorf("%s: %w", at, err))
	} else {
		c.more++
	}
}

func (c *capped) all() []error {
	if c.more > 0 {
		return append(c.first, fmt.Errorf("and %d more", c.more))
	}
	return c.first
}

func (r *reader) result() (List, error) {
	if len(r.problems.first) > 0 {
		return List{}, errors.Join(r.problems.all()...)
	}
	if len(r.items) == 0 {
		return List{}, errors.New("nothing to watch: give " + kinds)
	}
	l := List{Items: slices.Clone(r.items)} // without the room left by growing, as a watch keeps them
	l.Relabelled = errors.Join(r.relabels.all()...)
	for _, note := range r.notes.all() {
		l.Notes = append(l.Notes, note.Error())
	}
	return l, nil
}

func (r *reader) fail(at Place, err error) {
	r.found++
	r.problems.add(at, err)
}

func (r *reader) skip(at Place, what error) { r.notes.add(at, fmt.Errorf("not watched: %w", what)) }

// take records what parsing gave. A label from beside the item wins over one from within it.
func (r *reader) take(at Place, label string, item Item, err error) {
	if item.Label = cmp.Or(cleanLabel(label), item.Label); err == nil {
		_, err = findSecret(item.Label) // decoding may have uncovered one
	}
	if err != nil {
		r.fail(at, err)
		return
	}
	r.found++
	if i, repeated := r.position[item.Text]; repeated {
		first := &r.items[i]
		first.Label, first.Issued = cmp.Or(first.Label, item.Label), max(first.Issued, item.Issued)
		if item.Label != "" && item.Label != first.Label {
			r.relabels.add(at, fmt.Errorf("it repeats %s with another label", first.Place))
		}
		return
	}
	item.Place, r.position[item.Text] = at, len(r.items)
	r.items = append(r.items, item)
}

// word takes text that has to be an item.
func (r *reader) word(at Place, label, text string) {
	item, err := parseWord(trim(text))
	r.take(at, label, item, err)
}

// key takes an extended key whose export gives its path from the master key apart from it.
func (r *reader) key(at Place, label, key, origin string, issued uint32) {
	scripts, err := scriptsOf(key, origin)
	if err != nil {
		r.fail(at, err)
		return
	}
	spellings := []string{key}
	if len(scripts) > 0 {
		spellings = nil
	}
	for _, s := range scripts {
		spellings = append(spellings, fmt.Sprintf(s.format, key+bothBranches))
	}
	for _, text := range spellings {
		item, err := parseWord(text)
		item.Issued = issued
		r.take(at, label, item, err)
	}
}

// argument takes an item, or a whole export that was pasted.
func (r *reader) argument(text string, at Place) {
	if jsonStart.MatchString(text) || strings.ContainsAny(text, "\r\n") {
		r.document(text, at.String())
		return
	}
	item, err := parsePhrase(text)
	r.take(at, "", item, err)
}

// jsonStart does not match the origin of a key, which has a bracket too.
var jsonStart = regexp.MustCompile(`^(\{\s*["}]|\[\s*["{\[\]])`)

// fence is a line with which Markdown begins or ends a block of code.
var fence = regexp.MustCompile("(?m)^```[a-z]*$")

// document takes a file of any kind, which it tells by the content.
func (r *reader) document(text, name string) {
	text = lineEnds.Replace(text)
	if strings.Contains(text, "```") {
		text = fence.ReplaceAllString(text, "")
	}
	top := newPlace(name+", line ", 1)
	if strings.Contains(text, "\x00") {
		r.fail(top, errors.New("the file is not text: it must be UTF-8, or UTF-16 with a byte-order mark; save a spreadsheet as CSV, and export a wallet's descriptor"))
		return
	}
	if line, err := findSecret(text); err != nil {
		r.fail(Place{top.prefix, line}, err)
		return
	}
	before := r.found
	body, at := afterTitles(text, top)
	switch item, spread := parseSpread(body); {
	case spread && strings.Contains(body, "\n"):
		r.take(at, "", item, nil)
	case coldcardText.MatchString(text[:min(len(text), coldcardHead)]):
		r.coldcard(text, top)
	case jsonStart.MatchString(body):
		r.json(body, at, name)
	case hasPrefixFold(body, bsmsStart):
		r.bsms(body, at)
	default:
		r.table(text, top)
		return
	}
	if r.found == before {
		r.fail(at, errors.New("the export holds nothing that can be watched: it needs "+kinds))
	}
}

// afterTitles passes over what may stand above an export: comments, a title, the command that made it.
func afterTitles(text string, at Place) (string, Place) {
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		if line = trim(line); line != "" && (jsonStart.MatchString(trim(text)) || hasPrefixFold(line, bsmsStart) || resemblesItem(line)) {
			break
		}
		text = rest
		at.number++
	}
	return trim(text), at
}
