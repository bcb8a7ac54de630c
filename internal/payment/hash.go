package payment

import (
	"encoding/hex"
	"fmt"
	"slices"
)

// Hash is a txid or a block hash. Its bytes are in internal order, so btcd's hashes and the SDK's
// convert to it. Its text is reversed, as explorers print it.
type Hash [32]byte

func (h Hash) String() string {
	slices.Reverse(h[:])
	return hex.EncodeToString(h[:])
}

// MarshalText returns what String does.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText refuses a short hash, which btcd would pad: in saved state, that is damage.
func (h *Hash) UnmarshalText(text []byte) error {
	b, err := hex.AppendDecode(nil, text)
	if err != nil || len(b) != len(h) {
		return fmt.Errorf("expected %d hex digits", 2*len(h))
	}
	slices.Reverse(b)
	*h = Hash(b)
	return nil
}
