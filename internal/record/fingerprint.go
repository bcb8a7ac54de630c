package record

import (
	"encoding/binary"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// Fingerprint stands for a watched key on a shard. Keys may share one, so a hit is only a hint
// that the gateway confirms.
//
// The top byte is the key's first byte, which names its partition. The low two bits are its kind,
// and never both 0, so neither is a fingerprint.
type Fingerprint uint64

// Partitions is how many parts the keys are split into.
const Partitions = 256

// MaxPrefixBits is the longest prefix of a scripthash that can be watched.
const MaxPrefixBits = 32

const (
	kindBits               = 2
	kindMask   Fingerprint = 1<<kindBits - 1
	kindScript Fingerprint = 1
	kindTx     Fingerprint = 2 // a txid, or one of its outpoints
	kindPrefix Fingerprint = 3
)

func leading(hash []byte, kind Fingerprint) Fingerprint {
	return Fingerprint(binary.BigEndian.Uint64(hash))&^kindMask | kind
}

// ScriptFingerprint returns the fingerprint of a scripthash.
func ScriptFingerprint(h chain.ScriptHash) Fingerprint { return leading(h[:], kindScript) }

// TxFingerprint returns the fingerprint of a txid.
func TxFingerprint(txid chainhash.Hash) Fingerprint { return leading(txid[:], kindTx) }

// OutpointFingerprint returns the fingerprint of an outpoint.
func OutpointFingerprint(o wire.OutPoint) Fingerprint {
	return TxFingerprint(o.Hash) ^ (Fingerprint(o.Index)+1)<<kindBits
}

// Partition returns the partition of the fingerprint's key.
func (f Fingerprint) Partition() uint8 { return uint8(f >> 56) }

// Prefix returns the fingerprint of the leading bits of a script's or a prefix's fingerprint.
func (f Fingerprint) Prefix(bits uint8) Fingerprint {
	return f&^(^Fingerprint(0)>>bits) | Fingerprint(bits)<<kindBits | kindPrefix
}

// IsScript reports whether the fingerprint is a scripthash's.
func (f Fingerprint) IsScript() bool { return f&kindMask == kindScript }

// PrefixBits returns the length of the prefix that the fingerprint stands for, or else 0.
func (f Fingerprint) PrefixBits() uint8 {
	if f&kindMask != kindPrefix {
		return 0
	}
	return uint8(f) >> kindBits
}

// AppendFingerprints appends the fingerprint of every key in the transaction but the prefixes,
// which follow from the scripts'.
func (t *Tx) AppendFingerprints(dst []Fingerprint) []Fingerprint {
	dst = append(dst, TxFingerprint(t.ID))
	for i, o := range t.Outpoints {
		dst = append(dst, OutpointFingerprint(o), ScriptFingerprint(t.Prevouts[i].ScriptHash))
	}
	for i := range t.Outputs {
		dst = append(dst, ScriptFingerprint(t.Outputs[i].ScriptHash))
	}
	return dst
}
