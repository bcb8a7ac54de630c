package ledger

import (
	"encoding/binary"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Key is what a watch matches: a letter for its kind, and then a script's hash, a txid or an outpoint.
type Key string

// ScriptKey returns a script's.
func ScriptKey(hash chain.ScriptHash) Key { return "s" + Key(hash[:]) }

// TxKey returns a transaction's.
func TxKey(txid chainhash.Hash) Key { return "t" + Key(txid[:]) }

// OutpointKey returns an output's.
func OutpointKey(out wire.OutPoint) Key {
	return "o" + Key(binary.BigEndian.AppendUint32(out.Hash[:], out.Index))
}

// Fingerprint is what rows are found by. The database keeps these, so their form is part of its format.
func (k Key) Fingerprint() record.Fingerprint {
	hash := chainhash.Hash([]byte(k[1:]))
	switch k[0] {
	case 's':
		return record.ScriptFingerprint(chain.ScriptHash(hash))
	case 't':
		return record.TxFingerprint(hash)
	}
	return record.OutpointFingerprint(wire.OutPoint{Hash: hash, Index: binary.BigEndian.Uint32([]byte(k[1+chainhash.HashSize:]))})
}
