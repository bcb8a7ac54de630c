package item

import (
	"encoding/csv"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/satcast/satcast/internal/descriptor"
)

// maxRow bounds the search for the end of a quoted cell that has line breaks.
const maxRow = 16 << 10

var (
	separators = []rune{'\t', ';', ',', '|'}

	// The names of columns, with spaces for underscores and dashes.
	itemName = regexp.MustCompile(`(?i)^((payment|receive|receiving|deposit|change|bitcoin|btc|wallet|account|public|output) ?)*(ad+ress?e?s?|adressen|addresses|addr|[xyz]pub|descriptor|item)$`)
	// labelNames is in order of preference.
	labelNames = []*regexp.Regexp{
		regexp.MustCompile(`(?i)\blabel$`),
		regexp.MustCompile(`(?i)\b(name|nom|nombre|alias)$`),
		regexp.MustCompile(`(?i)^(description|memo|notes?|comments?|tags?|title|customer|user|owner|reference)$`),
	}
	detailName = regexp.MustCompile(`(?i)^(#|no\.?|nr\.?|n)$|index|deriv|path|amount|balance|value|date|time|type|script|confirm|status|fee|height|used|chain|network|currency`)
	// detail matches the numbers, dates and paths that are no label in a table without a header.
	detail = regexp.MustCompile(`^(m?[\d/'h]*|[\d\s.,:+/TZ-]*( ?(?i:btc|sats?))?)$`)

	jsonField = regexp.MustCompile(`^[{[\s]*"\w+":`)
	padding   = regexp.MustCompile(` {2,}`)
	// serial matches a first cell such as #17, which is no comment.
	serial = regexp.MustCompile(`^#\d{1,12}[\t;,|]`)
	footer = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt)\b`)
	noCell = []string{"", "-", "n/a", "(n/a)", "N/A"}

	errEmptyRow   = errors.New("a row without an item")
	errTwoColumns = errors.New(`two addresses or other items in one row: give each a line, or add a header that names the column to watch "address"`)
)

// header is the row that names a table's columns. A column is -1 if there is none such.
type header struct {
	names               []string
	separator           rune
	items               []int
	label, vout, ticker int
}

// findHeader reads a line that has no item in it.
func findHeader(line string) (*header, bool) {
	for _, separator := range separators {
		h := &header{separator: separator, label: -1}
		h.names, _ = splitRow(line, "", separator)
		for i, name := range h.names {
			h.names[i] = strings.ToLower(strings.NewReplacer("_", " ", "-", " ").Replace(unwrap(plain(name))))
			if itemName.MatchString(h.names[i]) {
				h.items = append(h.items, i)
			}
		}
		for _, names := range labelNames {
			if h.label < 0 {
				h.label = slices.IndexFunc(h.names, names.MatchString)
			}
		}
		h.vout, h.ticker = slices.Index(h.names, "vout"), slices.Index(h.names, "currency ticker")
		known := h.items != nil || h.label >= 0 || slices.Contains(h.names, "txid") || slices.ContainsFunc(h.names, secretName.MatchString)
		if known && filled(h.names) > 1 {
			return h, true
		}
	}
	return nil, false
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// splitRow returns a row's cells, and how much of what follows its line belongs to it. A quote that
// is never closed takes no further line, and neither does one that would hide an item.
func splitRow(line, following string, separator rune) (cells []string, taken int) {
	if !strings.Contains(line, `"`) {
		cells = strings.Split(line, string(separator))
	} else if text := line + following[:min(len(following), maxRow)]; strings.Count(line, `"`)%2 == 1 {
		row, end := readCSV(text, separator, false)
		if row != nil && !slices.ContainsFunc(row, func(cell string) bool { return strings.Contains(cell, "\n") && resemblesItem(cell) }) {
			cells, taken = row, max(0, len(strings.TrimSuffix(text[:end], "\n"))-len(line))
		}
	}
	if cells == nil {
		cells, _ = readCSV(line, separator, true)
	}
	cells = rejoin(cells, string(separator))
	for i := range cells {
		cells[i] = trim(cells[i])
	}
	return cells, taken
}

// readCSV returns the first record and where it ends, or nil.
func readCSV(text string, separator rune, lazy bool) ([]string, int) {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = separator, lazy, separator != '\t'
	cells, err := r.Read()
	if err != nil {
		return nil, 0
	}
	return cells, int(r.InputOffset())
}

// table reads a list with an item on each line, or a table with one in each row.
type table struct {
	*reader
	at     Place
	header *header
	// separator is that of the last row, and 0 while the file is a plain list.
	separator         rune
	started           bool            // an item has come, or something meant as one
	titles            map[string]bool // the lines before that, which may come again
	afterLoneHeader   bool            // the last of those was the header of a single column
	notedOtherColumns bool            // a note has said that other columns have addresses
}

func (r *reader) table(text string, at Place) {
	t := table{reader: r, at: at, titles: map[string]bool{}}
	var firstTitle Place
	for ; text != ""; t.at.number++ {
		line, _, _ := strings.Cut(text, "\n")
		found := r.found
		end := len(line) + t.line(line, text[len(line):])
		if t.started = t.started || r.found > found; len(t.titles) > 0 && firstTitle.number == 0 {
			firstTitle = t.at
		}
		t.at.number += strings.Count(text[len(line):end], "\n")
		text = strings.TrimPrefix(text[end:], "\n")
	}
	if !t.started && firstTitle.number > 0 && t.header == nil {
		r.fail(firstTitle, errNoItem)
	}
}

// line returns how much of the following text it has taken too.
func (t *table) line(line, following string) (taken int) {
	if strings.Contains(line, "  ") && !strings.ContainsAny(line, "\t;,|\"") { // columns lined up with spaces
		line = padding.ReplaceAllString(trim(line), "\t")
	}
	text := withoutComment(trim(line))
	if text == "" && serial.MatchString(line) && resemblesAddressOrWallet(line) {
		text = trim(line)
	} else if text == "" && t.header != nil && resemblesAddressOrWallet(line) {
		t.skip(t.at, errors.New("a row that starts with #, as a comment does"))
	}
	if text == "" || t.titles[text] {
		return 0
	}
	if strings.Contains(text, `":`) && jsonField.MatchString(text) { // its keys could be those of a multisig's signers
		t.fail(t.at, errors.New("JSON among other items: give it a file of its own"))
		return 0
	}
	// A link's parameters would take in the rest of a row.
	if !strings.ContainsAny(text, "?\t") && (t.header == nil || !strings.ContainsRune(text, t.header.separator)) {
		if item, err := parseWord(text); err == nil {
			t.take(t.at, "", item, nil)
			return 0
		}
	}
	if h := t.header; h != nil && h.items != nil {
		if cells, taken := splitRow(line, following, h.separator); t.namedRow(cells) {
			return taken
		}
	}
	for _, separator := range slices.Concat([]rune{t.separator}, separators) {
		if separator != 0 && (strings.ContainsRune(line, separator) || strings.HasPrefix(line, `"`)) {
			if cells, taken := splitRow(line, following, separator); t.row(cells) {
				t.separator = separator
				return taken
			}
		}
	}
	if item, err := parsePhrase(text); err == nil || resemblesItem(line) {
		t.take(t.at, "", item, err)
	} else {
		t.other(text, line, err)
	}
	return 0
}

// namedRow takes the columns that the header names as items. It reports whether that has dealt
// with the row.
func (t *table) namedRow(cells []string) (done bool) {
	h := t.header
	if ticker := cellAt(cells, h.ticker); ticker != "" && !strings.HasSuffix(strings.ToUpper(ticker), "BTC") || ticker == "WBTC" {
		t.skip(t.at, errOtherCoin)
		return true
	}
	for _, i := range h.items {
		if cell := cellAt(cells, i); !slices.Contains(noCell, cell) {
			if item, err := parsePhrase(cell); err == nil || resemblesItem(cell) {
				t.take(t.at, t.labelOf(cells, i), item, err)
				done = true
			}
		}
	}
	// A row of another width has slipped, so the header does not describe it.
	if t.notedOtherColumns && done || !done && len(cells) != len(h.names) {
		return done
	}
	for i, cell := range cells {
		switch _, isAddress := parseAddress(cell); {
		case !isAddress || slices.Contains(h.items, i):
		case !done:
			t.fail(t.at, errors.New("the row has an address, but not in the column that the header names"))
			return true
		case !t.notedOtherColumns:
			t.notedOtherColumns = true
			t.skip(t.at, errors.New(`the addresses in a column that is not named "address"`))
		}
	}
	return done
}

// row takes the item in any column, and reports whether there was one.
func (t *table) row(cells []string) bool {
	item, at, err := pick(cells)
	switch {
	case len(cells) < 2:
		return false
	case errors.Is(err, errTwo) && slices.ContainsFunc(cells, isItem):
		err = errTwoColumns
	case err != nil:
		return false
	}
	if h := t.header; h != nil && item.Kind == Transaction && cellAt(cells, h.vout) != "" {
		item, err = parseWord(item.Text + ":" + cells[h.vout])
	}
	t.take(t.at, t.labelOf(cells, at), item, err)
	return true
}

func isItem(text string) bool {
	_, err := parseWord(text)
	return err == nil
}

// other handles a line without an item. Before the first item that is a title or the header. Later
// it is a mistake, unless it is plainly a table's footer or a row that was left empty.
func (t *table) other(text, line string, err error) {
	if h, ok := findHeader(line); ok && (h.items != nil || !t.started && (t.header == nil || t.header.items == nil)) {
		if t.header, t.separator = h, h.separator; slices.ContainsFunc(h.names, secretName.MatchString) {
			t.fail(t.at, descriptor.ErrPrivateKey)
		}
		return
	}
	cells := []string{text}
	if t.separator != 0 {
		cells, _ = splitRow(line, "", t.separator)
	}
	named := t.header != nil && t.header.items != nil
	switch {
	case strings.Trim(text, "\t ,;|\"-=:+_*") == "": // an empty row, or a rule
	case !t.started && (!named || filled(cells) < 2) && (!t.afterLoneHeader || strings.ContainsAny(text, "\t ,;|")):
		if t.afterLoneHeader {
			t.skip(t.at, errEmptyRow)
		}
		t.titles[text], t.afterLoneHeader = true, itemName.MatchString(unwrap(text))
	case footer.MatchString(unwrap(text)),
		t.separator != 0 && filled(cells) == 1 && strings.Contains(text, " "),
		named && !slices.ContainsFunc(t.header.items, func(i int) bool { return !slices.Contains(noCell, cellAt(cells, i)) }):
		t.skip(t.at, errEmptyRow)
	default:
		t.fail(t.at, err)
	}
}

func cellAt(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}

// labelOf returns the cell that the header names as a label, or else the first that may be one.
func (t *table) labelOf(cells []string, item int) string {
	h := t.header
	if h != nil && h.label >= 0 && h.label != item {
		return cellAt(cells, h.label)
	}
	for i, cell := range cells {
		switch {
		case i == item || cell == "" || resemblesItem(cell):
		case h != nil && i < len(h.names):
			if i != h.vout && !detailName.MatchString(h.names[i]) {
				return cell
			}
		case strings.ContainsFunc(cell, unicode.IsLetter) && !detail.MatchString(cell), len(cells) == 2 && i > item:
			return cell
		}
	}
	return ""
}
