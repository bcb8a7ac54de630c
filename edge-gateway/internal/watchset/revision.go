package watchset

import (
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/record"
)

// Revision describes a client's change to its set, as far as that bears on what the client has been told.
type Revision struct {
	// Named are the keys that the client added or removed.
	Named []record.Fingerprint
	// Narrowed are keys that may now match less, in a way that the client cannot work out.
	Narrowed []record.Fingerprint
	// ScanKeys are the set's new ones.
	ScanKeys []*bip352.ScanKey
	// Txids are the transactions that the client asked to have watched.
	Txids []chainhash.Hash
	// Everything is for changes that are not worth tracing.
	Everything bool
}
