package descriptor

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/address/v2/base58"

	"github.com/satcast/satcast/internal/descriptor/miniscript"
)

// maxKeyDepth is the deepest key that BIP 32 can describe.
const maxKeyDepth = 255

// key is a parsed key expression.
type key struct {
	form      keyForm
	root      extendedKey // a hex key has no chain code, and nothing derives from it
	path      []step
	wildcard  bool
	multipath bool
	serialize func(point) []byte

	// A musig has no root. Its path starts at the aggregate of these, which are places in Descriptor.keys.
	participants []int
	// rangedParticipants says that each index has its own aggregate. There is then no path.
	rangedParticipants bool
}

// keyForm is how a key was written.
type keyForm uint8

const (
	fullHex keyForm = iota
	xOnlyHex
	extended
	aggregated
)

// step is one level of a path: its child number in each branch.
type step [MaxBranches]uint32

var (
	errNotAKey  = errors.New("expected a public key: hex, or an extended key such as an xpub")
	errHardened = errors.New("a hardened child cannot be derived from a public key")
)

// parseKey reads a key expression whose origin has been removed.
func parseKey(text string, context miniscript.Context) (*key, error) {
	head, path, hasPath := strings.Cut(text, "/")
	k := &key{serialize: point.compressed}
	if context == miniscript.Tapscript {
		k.serialize = point.xOnly
	}
	if isHex(head) {
		if hasPath {
			return nil, errors.New("only an extended key can have a derivation path")
		}
		return k, k.readHex(head, context)
	}

	xpub, err := decodeXpub(head)
	if err != nil {
		return nil, err
	}
	k.form, k.root = extended, xpub.extendedKey
	if !hasPath {
		return k, nil
	}
	return k, k.readPath(path, xpub.depth)
}

func (k *key) readHex(text string, context miniscript.Context) error {
	raw, err := hex.DecodeString(text)
	switch {
	case err != nil:
		return errNotAKey
	case len(raw) == 32:
		if context != miniscript.Tapscript {
			return errors.New("x-only keys are allowed only inside tr and rawtr")
		}
		k.form, raw = xOnlyHex, append([]byte{2}, raw...)
	case len(raw) == 33 && (raw[0] == 2 || raw[0] == 3):
	case len(raw) == 65 && raw[0] == 4:
		if context != miniscript.Bare && context != miniscript.SH {
			return errors.New("uncompressed keys are not allowed in segwit scripts")
		}
		k.serialize = point.uncompressed
	default:
		return errNotAKey
	}
	k.root.point, err = parsePoint(raw)
	return err
}

// readPath reads the steps below a key that is itself at that depth.
func (k *key) readPath(path string, depth int) error {
	if path == "**" || strings.HasSuffix(path, "/**") {
		path = strings.TrimSuffix(path, "**") + "<0;1>/*" // BIP 388
	}
	if depth+1+strings.Count(path, "/") > maxKeyDepth {
		return fmt.Errorf("the path leads more than %d levels below the master key", maxKeyDepth)
	}
	for element := range strings.SplitSeq(path, "/") {
		var err error
		switch {
		case k.wildcard || element == "**":
			err = errors.New("the wildcard must end the path")
		case element == "*":
			k.wildcard = true
		case element == "*h" || element == "*'":
			err = errHardened
		case strings.HasPrefix(element, "<") && strings.HasSuffix(element, ">"):
			err = k.readTuple(element[1 : len(element)-1])
		default:
			var child uint32
			child, err = parseUnhardened(element)
			k.path = append(k.path, step{child, child})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *key) readTuple(tuple string) error {
	values := strings.Split(tuple, ";")
	switch {
	case k.multipath:
		return errors.New("a key can have only one multipath step")
	case len(values) < 2:
		return errors.New("a multipath step needs two values, as in <0;1>")
	case len(values) > MaxBranches:
		return fmt.Errorf("a multipath step has %d branches, and the limit is %d", len(values), MaxBranches)
	}
	var s step
	for branch, value := range values {
		var err error
		if s[branch], err = parseUnhardened(value); err != nil {
			return err
		}
	}
	if s[0] == s[1] {
		return errors.New("the values of a multipath step must differ")
	}
	k.path, k.multipath = append(k.path, s), true
	return nil
}

func parseUnhardened(text string) (uint32, error) {
	child, hardened, err := parseChild(text)
	if err == nil && hardened {
		err = errHardened
	}
	return child, err
}

func parseChild(text string) (child uint32, hardened bool, err error) {
	if hardened = strings.HasSuffix(text, "h") || strings.HasSuffix(text, "'"); hardened {
		text = text[:len(text)-1]
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, false, errors.New("a path step must be a number below 2147483648, with h or ' if hardened")
	}
	return uint32(n), hardened, nil
}

// stripOrigin checks and removes a leading [fingerprint/path], which never
// changes a script.
func stripOrigin(text string) (string, error) {
	if !strings.HasPrefix(text, "[") {
		return text, nil
	}
	origin, rest, closed := strings.Cut(text[1:], "]")
	if !closed {
		return "", errors.New("the key origin lacks its ']'")
	}
	elements := strings.Split(origin, "/")
	if fingerprint := elements[0]; len(fingerprint) != 8 || !isHex(fingerprint) {
		return "", errors.New("the key origin must start with a fingerprint of 8 hex digits")
	}
	for _, element := range elements[1:] {
		if _, _, err := parseChild(element); err != nil {
			return "", fmt.Errorf("key origin: %w", err)
		}
	}
	return rest, nil
}

// The versions of Bitcoin's extended public keys, from SLIP 132.
const (
	versionXpub = 0x0488b21e
	versionYpub = 0x049d7cb2
	versionZpub = 0x04b24746
	versionTpub = 0x043587cf
	versionUpub = 0x044a5262
	versionVpub = 0x045f1cf6

	versionMultisigYpub = 0x0295b43f
	versionMultisigZpub = 0x02aa7ed3
	versionMultisigUpub = 0x024289ef
	versionMultisigVpub = 0x02575483
)

// bareForms has every known version, and the descriptor that such a key stands for when it is alone.
// Inside a descriptor a version means nothing, since the script is spelt out.
var bareForms = map[uint32]string{
	versionXpub: "pkh(%s/**)", versionTpub: "pkh(%s/**)",
	versionYpub: "sh(wpkh(%s/**))", versionUpub: "sh(wpkh(%s/**))",
	versionZpub: "wpkh(%s/**)", versionVpub: "wpkh(%s/**)",
	versionMultisigYpub: "", versionMultisigUpub: "",
	versionMultisigZpub: "", versionMultisigVpub: "",
}

// xpub is a serialized extended public key, of any known version.
type xpub struct {
	extendedKey
	version uint32
	depth   int
}

// LooksExtended reports whether text starts as every extended public key does.
func LooksExtended(text string) bool { return len(text) > 4 && text[1:4] == "pub" }

func decodeXpub(text string) (xpub, error) {
	const textLength, byteLength = 111, 78
	if !LooksExtended(text) {
		return xpub{}, errNotAKey
	}
	// Checked first because decoding takes quadratic time.
	if len(text) != textLength {
		return xpub{}, fmt.Errorf("an extended key must be %d characters", textLength)
	}
	payload, first, err := base58.CheckDecode(text)
	raw := append([]byte{first}, payload...)
	if err != nil || len(raw) != byteLength {
		return xpub{}, errors.New("the extended key is mistyped: its checksum does not match")
	}
	version := binary.BigEndian.Uint32(raw)
	if _, known := bareForms[version]; !known {
		return xpub{}, errors.New("the extended key's version is not one of Bitcoin's")
	}
	p, err := parsePoint(raw[45:])
	return xpub{
		extendedKey: extendedKey{point: p, chainCode: [32]byte(raw[13:45])},
		version:     version,
		depth:       int(raw[4]),
	}, err
}
