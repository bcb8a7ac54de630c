package bip352

import (
	"context"

	"github.com/satcast/satcast/internal/record"
)

// Pool does a process's curve work.
type Pool struct{}

// NewPool returns a pool.
func NewPool() *Pool { return &Pool{} }

// Entries returns the entries of the eligible transactions, in order, and remembers them.
func (*Pool) Entries(context.Context, []record.Tx) ([]Entry, error) { panic("not written") }

// EntriesOnce is Entries for transactions that nobody will ask about again.
func (*Pool) EntriesOnce(context.Context, []record.Tx) ([]Entry, error) { panic("not written") }

// KeyID is a scan key's public point, compressed.
type KeyID [33]byte

// ScanKey finds one wallet's payments.
type ScanKey struct{}

// NewScanKey checks a target. It keeps none of its arguments.
func (*Pool) NewScanKey(_ context.Context, _, _ []byte, _ []uint32) (*ScanKey, error) {
	panic("not written")
}

// ID names the key.
func (*ScanKey) ID() KeyID { panic("not written") }

// Clone returns a copy that must be wiped too.
func (*ScanKey) Clone() *ScanKey { panic("not written") }

// Wipe destroys the secret.
func (*ScanKey) Wipe() {}

// Target is a transaction to scan.
type Target struct {
	Tweak   Tweak
	Outputs []Output
}

// Match is an output that pays a key.
type Match struct {
	Target, Key int // indexes into what Scan was given
	Output
	K        uint32
	HasLabel bool
	Label    uint32
}

// Scan returns the matches in the order of target, key and K.
func (*Pool) Scan(context.Context, []Target, []*ScanKey) ([]Match, error) { panic("not written") }
