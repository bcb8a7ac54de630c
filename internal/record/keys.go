package record

import (
	"encoding/binary"
	"errors"
	"time"
)

// Summary is what every reader learns of a record.
type Summary struct {
	Start   Seq
	End     Point
	Written time.Time
}

// Summary returns the record's.
func (r *Record) Summary() Summary { return Summary{r.Start(), r.End, r.Written} }

// Keys is a record reduced to its fingerprints, which is all that a shard reads of it.
type Keys struct {
	Summary
	Fingerprints []Fingerprint
	// TxEnds says where each transaction's fingerprints end.
	TxEnds []uint32
}

// Keys reduces the record.
func (r *Record) Keys() *Keys {
	count := 0
	for i := range r.Txs {
		tx := r.Txs[i].Tx()
		count += 1 + 2*len(tx.Outpoints) + len(tx.Outputs)
	}
	k := &Keys{r.Summary(), make([]Fingerprint, 0, count), make([]uint32, len(r.Txs))}
	for i := range r.Txs {
		k.Fingerprints = r.Txs[i].Tx().AppendFingerprints(k.Fingerprints)
		k.TxEnds[i] = uint32(len(k.Fingerprints))
	}
	return k
}

// The two lists are sections of little-endian numbers.
const txEndSize, fingerprintSize = 4, 8

func (k *Keys) appendLists(dst []byte) []byte {
	dst = appendLength(dst, txEndSize*len(k.TxEnds))
	for _, end := range k.TxEnds {
		dst = binary.LittleEndian.AppendUint32(dst, end)
	}
	dst = appendLength(dst, fingerprintSize*len(k.Fingerprints))
	for _, key := range k.Fingerprints {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(key))
	}
	return dst
}

// DecodeKeys reads the keys from the start of an encoded record, which may be in pieces.
func DecodeKeys(pieces ...[]byte) (*Keys, error) {
	in := sections{pieces: pieces}
	summary, err := decodeSummary(&in)
	if err != nil {
		return nil, err
	}
	ends, keys := in.next(), in.next()
	if in.err != nil {
		return nil, in.err
	}
	k := &Keys{summary, make([]Fingerprint, len(keys)/fingerprintSize), make([]uint32, len(ends)/txEndSize)}
	for i := range k.Fingerprints {
		k.Fingerprints[i] = Fingerprint(binary.LittleEndian.Uint64(keys[i*fingerprintSize:]))
	}
	last, rising := uint32(0), true
	for i := range k.TxEnds {
		end := binary.LittleEndian.Uint32(ends[i*txEndSize:])
		k.TxEnds[i], last, rising = end, end, rising && end > last
	}
	if !rising || int(last) != len(k.Fingerprints) {
		return nil, errors.New("record's keys do not fit its transactions")
	}
	return k, nil
}
