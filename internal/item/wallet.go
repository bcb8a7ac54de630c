package item

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/satcast/satcast/internal/descriptor"
)

const (
	bothBranches = "/<0;1>/*"
	// keyPattern admits a mistyped key, so that the descriptor's error can say so.
	keyPattern = `[a-zA-Z]pub[0-9a-zA-Z]{20,}`
)

// A script is a way to make addresses from keys.
type script struct{ name, format string }

var (
	legacy  = script{"legacy (P2PKH)", "pkh(%s)"}
	nested  = script{"nested segwit (P2SH-P2WPKH)", "sh(wpkh(%s))"}
	segwit  = script{"native segwit (P2WPKH)", "wpkh(%s)"}
	taproot = script{"Taproot (P2TR)", "tr(%s)"}

	legacyMultisig = script{"legacy multisig (P2SH)", "sh(%s)"}
	nestedMultisig = script{"nested segwit multisig (P2SH-P2WSH)", "sh(wsh(%s))"}
	segwitMultisig = script{"native segwit multisig (P2WSH)", "wsh(%s)"}

	// The scripts by a key's first letter (SLIP 132), by the purpose in its path, and by BTCPay's suffix.
	byVersion = map[byte]script{
		'y': nested, 'u': nested, 'z': segwit, 'v': segwit,
		'Y': nestedMultisig, 'U': nestedMultisig, 'Z': segwitMultisig, 'V': segwitMultisig,
	}
	byPurpose = map[string]script{"44": legacy, "49": nested, "84": segwit, "86": taproot}
	bySuffix  = map[string]script{"-[legacy]": legacy, "-[p2sh]": nested, "-[taproot]": taproot}

	cosignerPurposes = []string{"45", "48", "87"}
)

var (
	// keyForm is [ORIGIN]KEY/PATH-[SUFFIX], of which only the key is needed.
	keyForm = regexp.MustCompile(`^(?:\[(?:[[:xdigit:]]{8}|m)((?:/m)?(?:/\d+['hH]?)*)\])?(` + keyPattern + `)(/[^-\s,|]*)?((?:-\[\w+\])*)$`)
	// btcpayMultisig is M-of-KEY-KEY-[SUFFIX].
	btcpayMultisig = regexp.MustCompile(`^(\d+)-of((?:-` + keyPattern + `)+)((?:-\[\w+\])*)$`)
	// shortKey is a key in a descriptor that stops at the account or at a branch.
	shortKey  = regexp.MustCompile(`(` + keyPattern + `)(/[01]|/<\d+;\d+>)?([,)])`)
	pathStart = regexp.MustCompile(`^/?(?:m/)?(\d+)`)

	errSuffix = errors.New("a key's suffix is BTCPay's -[legacy], -[p2sh] or -[taproot], and a multisig's may add -[keeporder]")
)

// newReading checks a descriptor against no network in particular.
func newReading(text, as string) (Reading, error) {
	var first error
	for _, params := range networks {
		d, err := descriptor.Parse(text, params)
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		r := Reading{as: as}
		if r.Descriptor, _, _ = strings.Cut(text, "#"); d.Ranged() {
			r.Window = uint32(max(1, sort.Search(descriptor.MaxWindow, func(n int) bool { return d.CheckWindow(0, uint32(n+1)) != nil })))
		}
		return r, nil
	}
	return Reading{}, first
}

// parseDescriptor also reads keys that lack a wildcard as whole accounts, which is what the wallets
// that export them mean.
func parseDescriptor(text string) (Item, error) {
	if strings.Contains(text, "/{0,1}/") { // Specter's spelling, which has no checksum that BIP 380 could check
		text, _, _ = strings.Cut(strings.ReplaceAll(text, "/{0,1}/", "/<0;1>/"), "#")
	}
	exact, err := newReading(text, "")
	if err != nil {
		return Item{}, err
	}
	item := Item{Kind: Wallet, Text: exact.Descriptor, Readings: []Reading{exact}}
	if exact.Window > 0 {
		return item, nil
	}
	account := shortKey.ReplaceAllStringFunc(item.Text, func(key string) string {
		m := shortKey.FindStringSubmatch(key)
		return m[1] + cmp.Or(m[2], "/<0;1>") + "/*" + m[3]
	})
	if r, err := newReading(account, "a whole account too"); err == nil && r.Window > 0 {
		item.Readings = append(item.Readings, r)
	}
	return item, nil
}

// scriptsOf returns each script that the key's version or its path from the master key speaks for,
// which is none for an xpub or tpub without a known purpose.
func scriptsOf(key, origin string) (scripts []script, err error) {
	purpose := ""
	if m := pathStart.FindStringSubmatch(origin); m != nil {
		purpose = m[1]
	}
	if strings.Contains("YZUV", key[:1]) || slices.Contains(cosignerPurposes, purpose) {
		return nil, errCosigner
	}
	for _, s := range []script{byVersion[key[0]], byPurpose[purpose]} {
		if s != (script{}) && !slices.Contains(scripts, s) {
			scripts = append(scripts, s)
		}
	}
	return scripts, nil
}

func parseKey(text, origin, key, path, suffix string) (Item, error) {
	scripts, err := scriptsOf(key, origin)
	switch named, known := bySuffix[strings.ToLower(suffix)]; {
	case err != nil:
		return Item{}, err
	case known && !slices.Contains(scripts, named):
		scripts = append(scripts, named)
	case !known && suffix != "":
		return Item{}, errSuffix
	case scripts == nil:
		scripts = []script{legacy, nested, segwit, taproot}
	}
	item := Item{Kind: Wallet, Text: text}
	for i, s := range scripts {
		spelling := fmt.Sprintf(s.format, key+cmp.Or(path, bothBranches))
		if i == 0 && text == key {
			spelling = key // the protocol reads a bare key as its first script
		}
		one, err := parseDescriptor(spelling)
		if err != nil {
			return Item{}, err
		}
		for _, r := range one.Readings {
			r.as = s.name
			item.Readings = append(item.Readings, r)
		}
	}
	return item, nil
}

func parseBTCPayMultisig(text, threshold, keys, suffix string) (Item, error) {
	function, kind := "sortedmulti", strings.Replace(strings.ToLower(suffix), "-[keeporder]", "", 1)
	if len(kind) < len(suffix) {
		function = "multi"
	}
	s, known := map[string]script{"": segwitMultisig, "-[p2sh]": nestedMultisig, "-[legacy]": legacyMultisig}[kind]
	if !known {
		return Item{}, errSuffix
	}
	r, err := newReading(s.multisig(function, threshold, strings.Split(keys[1:], "-")), s.name)
	if err != nil {
		return Item{}, err
	}
	return Item{Kind: Wallet, Text: text, Readings: []Reading{r}}, nil
}

func (s script) multisig(function, threshold string, keys []string) string {
	return fmt.Sprintf(s.format, function+"("+threshold+","+strings.Join(keys, bothBranches+",")+bothBranches+")")
}

// sortedMultisig returns the wallet of an export that lists its signers. Without a format, the
// keys' version gives the script.
func sortedMultisig(threshold string, signers int, keys []string, format string) (Item, error) {
	if len(keys) == 0 || len(keys) != signers || slices.Contains(keys, "") {
		return Item{}, fmt.Errorf("the multisig wallet has %d signers, and the file does not have a key for each", signers)
	}
	s, known := map[string]script{
		"": cmp.Or(byVersion[keys[0][0]], legacyMultisig), "P2SH": legacyMultisig, "P2WSH": segwitMultisig,
		"P2SH-P2WSH": nestedMultisig, "P2WSH-P2SH": nestedMultisig,
	}[strings.ToUpper(strings.ReplaceAll(format, "_", "-"))]
	if !known {
		return Item{}, errors.New("the multisig wallet's format is not P2SH, P2SH-P2WSH or P2WSH")
	}
	return parseDescriptor(s.multisig("sortedmulti", threshold, keys))
}
