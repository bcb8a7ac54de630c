// Package token reads satd's token file, authenticates bearer tokens against it and makes new ones.
//
// An entry of the file stands for either a secret, known by its hash, or a tenant whose public
// keys sign short-lived JWTs for many subjects.
package token

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strconv"
	"time"
)

// MaxLength is the longest token, in bytes, that Authenticate looks at.
const MaxLength = 8 << 10

// Capability names something that a token may do.
type Capability string

// The capabilities that mean something to satcast.
const (
	Subscribe  Capability = "stream:subscribe"
	Watch      Capability = "stream:watch"
	ReadStatus Capability = "rpc:read"
	ReadChain  Capability = "chain:read"
	Send       Capability = "tx:send"

	ReadLedger  Capability = "ledger:read"
	WriteLedger Capability = "ledger:write"
	// WriteWebhook is never a signed token's.
	WriteWebhook Capability = "webhook:write"
	// Admin sees and ends every tenant's streams. It is never a signed token's either.
	Admin Capability = "admin"
)

// known also has the capabilities of satd's other services, so that one file serves both programs.
func known() []Capability {
	return []Capability{
		Subscribe, Watch, ReadStatus, ReadChain, Send, ReadLedger, WriteLedger, WriteWebhook, Admin,
		"rpc:write", "rpc:submit", "esplora:read", "mcp:*", "test:clock", "test:net",
	}
}

// Limits bound a token, a tenant or a subject. The zero value bounds nothing.
type Limits struct {
	WatchQuota *uint64 // Units held at once; nil is unlimited.
	Rate       uint32  // Operations a second; 0 is unlimited.
}

// Entry is one [[token]] table. It does not change once parsed.
type Entry struct {
	ID            string
	Capabilities  []Capability
	Limits        Limits    // For the token, or for all of a tenant's subjects together.
	SubjectLimits Limits    // For each subject of a tenant.
	Expires       time.Time // Zero is never.

	// Tenant owns the entry's ledgers and webhooks. Several entries may name one.
	Tenant string
	// The most scripts that the tenant's ledgers, and a subject's, may store. Nil is unlimited.
	StoredQuota, SubjectStoredQuota *uint64

	hash       sha256Sum       // Set if keys is empty.
	secondHash *sha256Sum      // Set while a tenant changes secrets.
	keys       []publicKey     // More than one while a tenant changes keys.
	revoked    map[string]bool // Subjects.
}

// Signs reports whether the entry stands for signed tokens.
func (e *Entry) Signs() bool { return len(e.keys) > 0 }

// Admitting names the key of the entry that admits a credential, as the file spells it.
func (e *Entry) Admitting(c Credential) string {
	switch {
	case e.Signs():
		return "public_key " + strconv.Itoa(e.keyIndex(c)+1)
	case c.proof == e.hash:
		return "hash"
	}
	return "second_hash"
}

// keyIndex returns -1 if none of the entry's keys has verified the credential.
func (e *Entry) keyIndex(c Credential) int {
	return slices.IndexFunc(e.keys, func(k publicKey) bool { return k.hash == c.proof })
}

// Can reports whether the entry has the capability.
func (e *Entry) Can(c Capability) bool { return slices.Contains(e.Capabilities, c) }

type sha256Sum [sha256.Size]byte

// Credential is what remains of a token once it is authenticated: enough to check it against a
// later table, and nothing that could be presented in its place.
type Credential struct {
	ID      string
	Subject string // Empty unless the token was signed.

	proof   sha256Sum // Of the secret, or of the public key that verified the signature.
	expires time.Time // Of a signed token.
}

// Expires returns when the credential, or the entry that stands behind it, runs out. Zero is never.
func (c Credential) Expires(e *Entry) time.Time {
	if c.expires.IsZero() || reached(e.Expires, c.expires) {
		return e.Expires
	}
	return c.expires
}

func reached(expiry, now time.Time) bool { return !expiry.IsZero() && !now.Before(expiry) }

// Table is a parsed token file. It does not change, so it is safe for concurrent use.
type Table struct {
	// Warnings name what is ignored, such as the unknown keys that were taken for notes.
	Warnings []string
	// Entries are in the file's order.
	Entries []*Entry

	byID   map[string]*Entry
	byHash map[sha256Sum]*Entry
}

// Len returns the number of entries.
func (t *Table) Len() int { return len(t.byID) }

var (
	errMissing = errors.New("no token was given")
	errUnknown = errors.New("the token is not known")
	errRevoked = errors.New("the token was revoked")
	errExpired = errors.New("the token has expired")

	// ErrSubjectRevoked refuses every token of a subject.
	ErrSubjectRevoked = errors.New("the token's subject was revoked")
)

// Authenticate finds whose token text is. Its errors are fit to show to the client: they hold
// nothing of the token, and say more than "not known" only to someone who has a genuine one.
func (t *Table) Authenticate(text string, now time.Time) (Credential, *Entry, error) {
	if text == "" {
		return Credential{}, nil, errMissing
	}
	if len(text) > MaxLength {
		return Credential{}, nil, errUnknown
	}
	// The look-up's timing can only reveal something about the hash, which is of no use.
	cred := Credential{proof: sha256.Sum256([]byte(text))}
	if entry, ok := t.byHash[cred.proof]; ok {
		cred.ID = entry.ID
	} else {
		var err error
		if cred, err = t.verify(text, now); err != nil {
			return Credential{}, nil, err
		}
	}
	entry, err := t.Check(cred, now)
	if err != nil {
		return Credential{}, nil, err
	}
	return cred, entry, nil
}

// Check returns the entry that stands behind a credential in this table, which may be newer than
// the one that authenticated it.
func (t *Table) Check(cred Credential, now time.Time) (*Entry, error) {
	entry := t.byHash[cred.proof]
	if cred.Subject != "" {
		entry = t.byID[cred.ID]
		if entry != nil && entry.keyIndex(cred) < 0 {
			entry = nil
		}
	}
	if entry == nil {
		return nil, errRevoked
	}
	if entry.revoked[cred.Subject] {
		return nil, ErrSubjectRevoked
	}
	if reached(cred.Expires(entry), now) {
		return nil, errExpired
	}
	return entry, nil
}
