package client

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// Hash is a txid or a block hash. Its bytes are in internal order, as in btcd's chainhash.Hash, to
// which it converts. Its text is reversed, as explorers print it.
type Hash [32]byte

// ParseHash reads a hash as explorers print it.
func ParseHash(text string) (h Hash, err error) {
	err = h.UnmarshalText([]byte(text))
	return h, err
}

// String returns the hash as explorers print it.
func (h Hash) String() string {
	slices.Reverse(h[:])
	return hex.EncodeToString(h[:])
}

// MarshalText returns what String does.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads what String returns.
func (h *Hash) UnmarshalText(text []byte) error {
	err := decodeHex(h[:], text)
	if err == nil {
		slices.Reverse(h[:])
	}
	return err
}

// ScriptHash is the SHA-256 of an output script. Unlike Electrum's, its text is not reversed.
type ScriptHash [32]byte

// HashScript returns the hash of an output script.
func HashScript(script []byte) ScriptHash { return sha256.Sum256(script) }

// String returns the hash in hex.
func (h ScriptHash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText returns what String does.
func (h ScriptHash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads what String returns.
func (h *ScriptHash) UnmarshalText(text []byte) error { return decodeHex(h[:], text) }

// PublicKey is a compressed point of secp256k1.
type PublicKey [33]byte

// String returns the key in hex.
func (k PublicKey) String() string { return hex.EncodeToString(k[:]) }

// MarshalText returns what String does.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what String returns.
func (k *PublicKey) UnmarshalText(text []byte) error { return decodeHex(k[:], text) }

// decodeHex fills dst, or leaves it alone.
func decodeHex(dst, text []byte) error {
	b, err := hex.AppendDecode(nil, text)
	if err != nil || len(b) != len(dst) {
		return fmt.Errorf("expected %d hex digits", 2*len(dst))
	}
	copy(dst, b)
	return nil
}
