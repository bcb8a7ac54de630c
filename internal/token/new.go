package token

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// Spec describes a token to make.
type Spec struct {
	ID           string
	Capabilities []string  // Empty grants nothing, as in the file.
	WatchQuota   *uint64   // Nil is unlimited.
	RateLimit    string    // Such as "10/s"; empty is unlimited.
	Expires      time.Time // Zero is never.
	Tenant       string    // Empty is the ID.
	StoredQuota  *uint64   // Nil is unlimited.
}

// New makes a random token and the [[token]] entry that admits it.
func New(spec Spec) (secret string, entry string, err error) {
	if !utf8.ValidString(spec.ID) {
		return "", "", errors.New("id: not valid UTF-8")
	}
	if spec.WatchQuota != nil && *spec.WatchQuota > math.MaxInt64 {
		return "", "", errors.New("watch_quota: too large; leave it out for no limit")
	}
	if spec.StoredQuota != nil && *spec.StoredQuota > math.MaxInt64 {
		return "", "", errors.New("stored_quota: too large; leave it out for no limit")
	}
	var random [32]byte
	_, _ = rand.Read(random[:]) // Documented never to fail.
	secret = hex.EncodeToString(random[:])

	type fields struct {
		ID           string    `toml:"id"`
		Hash         string    `toml:"hash"`
		Capabilities []string  `toml:"capabilities"`
		WatchQuota   *uint64   `toml:"watch_quota"`
		RateLimit    string    `toml:"rate_limit,omitempty"`
		Expires      time.Time `toml:"expires,omitempty"`
		Tenant       string    `toml:"tenant,omitempty"`
		StoredQuota  *uint64   `toml:"stored_quota"`
	}
	text, err := toml.Marshal(map[string][]fields{"token": {{
		ID:           spec.ID,
		Hash:         fmt.Sprintf("%s%x", hashPrefix, sha256.Sum256([]byte(secret))),
		Capabilities: spec.Capabilities,
		WatchQuota:   spec.WatchQuota,
		RateLimit:    spec.RateLimit,
		Expires:      spec.Expires.UTC().Truncate(time.Second),
		Tenant:       spec.Tenant,
		StoredQuota:  spec.StoredQuota,
	}}})
	if err != nil {
		return "", "", fmt.Errorf("write the entry: %w", err)
	}
	// The file's parser is the one judge of what an entry may hold.
	if _, err := Parse(fmt.Appendf(nil, "version = %d\n%s", fileVersion, text)); err != nil {
		return "", "", err
	}
	return secret, string(text), nil
}
