package item

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/satcast/satcast/internal/descriptor"
)

const (
	linkScheme = "bitcoin:"
	txidLength = 64
)

var (
	errNoItem    = errors.New("mistyped, or not " + kinds)
	errCharacter = errors.New("an item has only printable ASCII; a file must be UTF-8, or UTF-16 with a byte-order mark")
	errTwo       = errors.New("two addresses or other items together: give one at a time, each on its own line or as its own argument")
)

// Parse reads one item, as typed or pasted. Any words beside it become its label. It checks all
// that does not depend on the network.
func Parse(text string) (Item, error) {
	if _, err := findSecret(text); err != nil {
		return Item{}, err
	}
	item, err := parsePhrase(trim(text))
	if err == nil {
		_, err = findSecret(item.Label) // decoding a link may have uncovered one
	}
	if err != nil {
		return Item{}, err
	}
	return item, nil
}

// parseWord reads text that is an item and nothing else.
func parseWord(given string) (Item, error) {
	text := unwrap(plain(given))
	switch {
	case hasPrefixFold(text, linkScheme):
		return parseLink(text, given)
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) || beyondASCII(r) }):
		return Item{}, errCharacter
	case strings.Contains(text, "(") && !silentPayment.MatchString(text):
		return parseDescriptor(text)
	}
	if item, ok := parseAddress(text); ok {
		return item, nil
	}
	if item, ok := parseID(text); ok {
		return item, nil
	}
	if strings.Contains(text, "pub") {
		if m := keyForm.FindStringSubmatch(text); m != nil {
			return parseKey(text, m[1], m[2], m[3], m[4])
		}
		if m := btcpayMultisig.FindStringSubmatch(text); m != nil {
			return parseBTCPayMultisig(text, m[1], m[2], m[3])
		}
	}
	return Item{}, whyNot(text)
}

func parseAddress(text string) (Item, bool) {
	const shortest, longest = 14, 90
	params := networkOf(text)
	if params == nil || len(text) < shortest || len(text) > longest {
		return Item{}, false
	}
	if _, err := descriptor.AddressScript(text, params); err != nil {
		return Item{}, false
	}
	if hasPrefixFold(text, params.Bech32HRPSegwit) {
		text = strings.ToLower(text)
	}
	return Item{Kind: Address, Text: text}, true
}

// parseID reads a txid or TXID:VOUT.
func parseID(text string) (Item, bool) {
	txid, index, isOutpoint := strings.Cut(text, ":")
	if len(txid) != txidLength || !isHex(txid) {
		return Item{}, false
	}
	if txid = strings.ToLower(txid); !isOutpoint {
		return Item{Kind: Transaction, Text: txid}, true
	}
	vout, err := strconv.ParseUint(index, 10, 32)
	return Item{Kind: Outpoint, Text: txid + ":" + strconv.FormatUint(vout, 10)}, err == nil
}

// parseLink reads a link of BIP 21, or of BIP 321, whose address may be among its parameters. The
// label comes from the text as it was given.
func parseLink(text, given string) (Item, error) {
	address, query, _ := strings.Cut(strings.TrimPrefix(text[len(linkScheme):], "//"), "?")
	item, found := parseAddress(strings.TrimSuffix(trim(address), "/"))
	if !found && address != "" {
		return Item{}, whyNot(address)
	}
	for token := range tokens(query) {
		if other, ok := parseAddress(token); ok && found && other.Text != item.Text {
			return Item{}, errTwo
		} else if ok {
			item, found = other, true
		}
	}
	if !found {
		return Item{}, whyNot(query)
	}
	_, query, _ = strings.Cut(unwrap(given), "?")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); strings.EqualFold(strings.TrimPrefix(name, "amp;"), "label") {
			decoded, _ := url.QueryUnescape(value) // with a stray %, the label stays as typed
			item.Label = cleanLabel(cmp.Or(decoded, value))
		}
	}
	return item, nil
}

// parseSpread reads an item that has been wrapped over lines, or printed in groups of characters.
// It must end where its checksum or bracket does, or a number after it would become a part of it.
func parseSpread(text string) (Item, bool) {
	if len(text) > 2*descriptor.MaxLength || strings.Contains(text, "?") {
		return Item{}, false
	}
	item, err := parseWord(strings.Join(strings.Fields(text), ""))
	closed := item.Kind == Address || item.Kind == Wallet && (strings.HasSuffix(item.Text, ")") || !strings.Contains(item.Text, "/"))
	return item, err == nil && closed
}

// role matches the names by which exports say what part of a wallet follows, and a list's
// numbers and bullets. They are no labels.
var role = regexp.MustCompile(`(?i)^((external|internal|receive|change|and|wallet|output|descriptor|address|[a-z]pub|txid) ?)*$|^(\d+[.)]|[*•])$`)

// parsePhrase reads an item among words, as in "rent: ADDRESS" or "ADDRESS rent".
func parsePhrase(text string) (Item, error) {
	item, err := parseWord(text)
	if err == nil {
		return item, nil
	}
	if item, ok := parseSpread(text); ok {
		return item, nil
	}
	if rest, ok := strings.CutPrefix(text, "addwallet "); ok { // Specter's "addwallet NAME&DESCRIPTOR"
		if at := strings.LastIndexByte(rest, '&'); at >= 0 {
			text = rest[:at] + " " + rest[at+1:]
		}
	}
	words := rejoin(strings.Fields(text), "")
	if len(words) == 1 {
		if words = splitWord(words[0]); len(words) == 1 {
			return Item{}, err
		}
	}
	item, at, err := pick(words)
	if err != nil {
		return Item{}, err
	}
	label := strings.Trim(strings.Join(slices.Delete(words, at, at+1), " "), ` :=>-–—,;|"`)
	if item.Label == "" && !role.MatchString(label) {
		item.Label = cleanLabel(label)
	}
	return item, nil
}

// splitWord parts "ADDRESS,rent" or "rent=ADDRESS". It leaves alone all text in which those
// characters may have another meaning.
func splitWord(word string) []string {
	if strings.ContainsAny(word, "(/") || len(word) >= txidLength && isHex(word[:txidLength]) {
		return []string{word}
	}
	return strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(",;|:=", r) })
}

// rejoin puts together again the parts of each descriptor that was split at a separator.
func rejoin(parts []string, separator string) []string {
	joined := parts[:0]
	for start := 0; start < len(parts); {
		end := start + 1
		if startsDescriptor(parts[start]) {
			for depth := openBrackets(parts[start]); depth > 0 && end < len(parts); end++ {
				depth += openBrackets(parts[end])
			}
		}
		joined, start = append(joined, strings.Join(parts[start:end], separator)), end
	}
	return joined
}

func openBrackets(text string) int { return strings.Count(text, "(") - strings.Count(text, ")") }

// pick returns the one item among words or cells, and its position. An id beside an address or a
// wallet is only a detail of that. Another address, even a mistyped one, would be lost in silence.
func pick(parts []string) (best Item, at int, err error) {
	err = errNoItem
	var rival bool
	var unread error // of the first part that is no item but seems meant as one
	failures := make([]error, len(parts))
	for i, part := range parts {
		item, failure := parseWord(part)
		switch failures[i] = failure; {
		case failure != nil && unread == nil && resemblesItem(part):
			unread = failure
		case failure != nil, item.Text == best.Text:
		case min(item.Kind, Address) > min(best.Kind, Address):
			best, at, rival = item, i, false
		case min(item.Kind, Address) == min(best.Kind, Address):
			rival = true
		}
	}
	switch {
	case rival:
		return Item{}, 0, errTwo
	case best.Kind < Address && unread != nil:
		return Item{}, 0, unread
	case best.Kind == 0:
		return Item{}, 0, err
	}
	for i, part := range parts {
		if failures[i] != nil && resemblesAddressOrWallet(strings.ReplaceAll(part, best.Text, "")) {
			return Item{}, 0, errTwo
		}
	}
	return best, at, nil
}
