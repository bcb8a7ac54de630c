package item

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/satcast/satcast/internal/descriptor"
)

const bsmsStart = "BSMS 1."

var (
	bsmsPath = regexp.MustCompile(`^(/\d+)*/\*$`)
	// branchless is a wildcard straight after a key.
	branchless = regexp.MustCompile(`(` + keyPattern + `)/\*([,)])`)
)

// bsms takes a descriptor record of BIP 129: a version, a descriptor, the paths that its /** stands
// for, and the first address, which is there to check the rest.
func (r *reader) bsms(text string, at Place) {
	var lines []string
	for line := range strings.Lines(text) {
		if line = trim(plain(line)); line != "" {
			lines = append(lines, line)
		}
	}
	if len(lines) > 2 && keyForm.MatchString(lines[2]) {
		r.fail(at, errCosigner)
		return
	}
	if len(lines) < 2 || len(lines) > 4 {
		r.fail(at, errors.New("a BSMS record has four lines: its version, a descriptor, paths and the first address"))
		return
	}
	lines = append(lines, "", "")
	items, err := bsmsWallets(lines[1], lines[2])
	if err == nil && lines[3] != "" && !slices.ContainsFunc(items, func(i Item) bool { return i.startsAt(lines[3]) }) {
		err = errors.New("the BSMS record's first address is not that of its descriptor")
	}
	if err != nil {
		r.fail(at, err)
		return
	}
	for _, item := range items {
		r.take(at, "", item, nil)
	}
}

func bsmsWallets(template, paths string) ([]Item, error) {
	whole, err := parseDescriptor(template)
	if err != nil {
		return nil, err
	}
	var items []Item
	var spellings []string
	paths = strings.ReplaceAll(paths, " ", "")
	if strings.Contains(whole.Text, "/**") && strings.HasPrefix(paths, "/") && paths != "/0/*,/1/*" {
		for path := range strings.SplitSeq(paths, ",") {
			if !bsmsPath.MatchString(path) {
				return nil, errors.New("a BSMS record's paths are such as /0/*,/1/*")
			}
			spellings = append(spellings, strings.ReplaceAll(whole.Text, "/**", path))
		}
	} else { // Nunchuk writes KEY/* for both of a key's branches.
		items, spellings = []Item{whole}, []string{branchless.ReplaceAllString(whole.Text, "${1}"+bothBranches+"${2}")}
	}
	for _, text := range spellings {
		item, err := parseDescriptor(text)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// startsAt reports whether the address is the first of one of the wallet's readings.
func (i Item) startsAt(address string) bool {
	params := cmp.Or(networkOf(address), networks[0])
	want, err := descriptor.AddressScript(address, params)
	return err == nil && slices.ContainsFunc(i.Readings, func(r Reading) bool {
		first, err := r.firstScript(context.Background(), params)
		return err == nil && bytes.Equal(first, want)
	})
}

// coldcardHead is how far into a file coldcardText has to match.
const coldcardHead = 4 << 10

var (
	coldcardText = regexp.MustCompile(`(?im)^# (Coldcard Wallet Summary|Bitcoin Core Wallet Import) File|^\s*Policy\s*:\s*\d+\s*(of|/)\s*\d+\s*$`)

	setupField  = regexp.MustCompile(`(?i)^(name|policy|format|[[:xdigit:]]{8})\s*:\s*(.*)$`)
	setupPolicy = regexp.MustCompile(`^(\d+)\D+(\d+)$`)
	derivedLine = regexp.MustCompile(`^(m[\d/'h]*)\s*=>\s*(\w+)$`)
	importLine  = regexp.MustCompile(`^import(?:descriptors|multi) '(.*)'$`)
	wholeKey    = regexp.MustCompile(`^` + keyPattern + `$`)
)

// multisigSetup is a wallet in the format that Coldcard began, and many wallets export.
type multisigSetup struct {
	at                   Place
	name, policy, format string
	keys                 []string
}

// coldcard takes Coldcard's text files: multisig setups, the summary and the one for Bitcoin Core.
// They have prose between the lines that matter.
func (r *reader) coldcard(text string, at Place) {
	var setup multisigSetup
	for line := range strings.Lines(text) {
		if line = trim(line); !hasPrefixFold(line, "name") {
			line = withoutComment(plain(line))
		}
		if m := setupField.FindStringSubmatch(line); m != nil {
			r.setupField(&setup, at, strings.ToLower(m[1]), m[2])
		} else if m := derivedLine.FindStringSubmatch(line); m != nil && wholeKey.MatchString(m[2]) {
			r.key(at, "", m[2], m[1], 0)
		} else if m != nil {
			r.word(at, "", m[2])
		} else if m := importLine.FindStringSubmatch(line); m != nil {
			r.json(m[1], at, at.String())
		} else if wholeKey.MatchString(line) && setup.policy != "" {
			setup.keys = append(setup.keys, line)
		} else if resemblesItem(line) {
			r.word(at, "", line)
		}
		at.number++
	}
	r.finishSetup(&setup)
}

func (r *reader) setupField(s *multisigSetup, at Place, name, value string) {
	if (name == "name" || name == "policy") && s.policy != "" && s.keys != nil {
		r.finishSetup(s)
	}
	switch s.at = cmp.Or(s.at, at); name {
	case "name":
		s.name = value
	case "policy":
		s.policy = value
	case "format":
		s.format = value
	default: // a signer's fingerprint
		s.keys = append(s.keys, value)
	}
}

func (r *reader) finishSetup(s *multisigSetup) {
	if m := setupPolicy.FindStringSubmatch(s.policy); m != nil {
		signers, _ := strconv.Atoi(m[2]) // too large a number matches no count of keys
		item, err := sortedMultisig(m[1], signers, s.keys, s.format)
		r.take(s.at, s.name, item, err)
	} else if s.policy != "" || s.keys != nil {
		r.fail(s.at, errors.New(`a multisig setup needs a line such as "Policy: 2 of 3"`))
	}
	*s = multisigSetup{}
}
