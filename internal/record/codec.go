package record

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	hashSize     = chainhash.HashSize
	outpointSize = hashSize + 4
)

// EncodePosition converts a position to its wire form.
func EncodePosition(p Position) *clusterv1.Position {
	return &clusterv1.Position{InstanceId: uint64(p.Instance), Seq: uint64(p.Seq)}
}

// DecodePosition reverses EncodePosition.
func DecodePosition(m *clusterv1.Position) Position {
	return Position{Instance(m.GetInstanceId()), Seq(m.GetSeq())}
}

// EncodeBlockRef converts a block reference to its wire form.
func EncodeBlockRef(b chain.BlockRef) *clusterv1.BlockRef {
	return &clusterv1.BlockRef{Hash: b.Hash[:], Height: b.Height}
}

// DecodeBlockRef reverses EncodeBlockRef.
func DecodeBlockRef(m *clusterv1.BlockRef) (chain.BlockRef, error) {
	ref := chain.BlockRef{Height: m.GetHeight()}
	err := ref.Hash.SetBytes(m.GetHash())
	return ref, err
}

// EncodeBlockRefs converts a list of block references to their wire form.
func EncodeBlockRefs(refs []chain.BlockRef) []*clusterv1.BlockRef {
	out := make([]*clusterv1.BlockRef, len(refs))
	for i, ref := range refs {
		out[i] = EncodeBlockRef(ref)
	}
	return out
}

// DecodeBlockRefs reverses EncodeBlockRefs.
func DecodeBlockRefs(msgs []*clusterv1.BlockRef) (refs []chain.BlockRef, err error) {
	refs = make([]chain.BlockRef, len(msgs))
	for i, m := range msgs {
		if refs[i], err = DecodeBlockRef(m); err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// EncodeHashes joins hashes into one column.
func EncodeHashes(hashes []chainhash.Hash) []byte {
	out := make([]byte, 0, len(hashes)*hashSize)
	for _, h := range hashes {
		out = append(out, h[:]...)
	}
	return out
}

// DecodeHashes reverses EncodeHashes.
func DecodeHashes(column []byte) ([]chainhash.Hash, error) {
	if len(column)%hashSize != 0 {
		return nil, fmt.Errorf("%d bytes are not a list of hashes", len(column))
	}
	hashes := make([]chainhash.Hash, len(column)/hashSize)
	for i := range hashes {
		hashes[i] = chainhash.Hash(column[i*hashSize:])
	}
	return hashes, nil
}

// EncodeOutpoints joins outpoints into one column.
func EncodeOutpoints(outpoints []wire.OutPoint) []byte {
	return appendOutpoints(make([]byte, 0, len(outpoints)*outpointSize), outpoints)
}

func appendOutpoints(dst []byte, outpoints []wire.OutPoint) []byte {
	for _, o := range outpoints {
		dst = binary.LittleEndian.AppendUint32(append(dst, o.Hash[:]...), o.Index)
	}
	return dst
}

// DecodeOutpoints reverses EncodeOutpoints.
func DecodeOutpoints(column []byte) ([]wire.OutPoint, error) {
	if len(column)%outpointSize != 0 {
		return nil, fmt.Errorf("%d bytes are not a list of outpoints", len(column))
	}
	outpoints := make([]wire.OutPoint, len(column)/outpointSize)
	for i := range outpoints {
		outpoints[i] = decodeOutpoint(column[i*outpointSize:])
	}
	return outpoints, nil
}

func decodeOutpoint(b []byte) wire.OutPoint {
	return wire.OutPoint{Hash: chainhash.Hash(b), Index: binary.LittleEndian.Uint32(b[hashSize:])}
}

// EncodeJournalEntry converts a journal entry to the form in which it is stored and sent.
func EncodeJournalEntry(e JournalEntry) *clusterv1.JournalEntry {
	m := &clusterv1.JournalEntry{Position: EncodePosition(e.Position)}
	if p := e.Previous; p != nil {
		m.PreviousEnd, m.PreviousTip = EncodePosition(p.Position), EncodeBlockRef(p.Tip)
	}
	if r := e.Reorg; r != nil {
		m.Disconnected, m.Fork, m.NewTip = EncodeBlockRefs(r.Disconnected), EncodeBlockRef(r.Fork), EncodeBlockRef(r.NewTip)
	}
	return m
}

// DecodeJournalEntries is DecodeJournalEntry for a list.
func DecodeJournalEntries(msgs []*clusterv1.JournalEntry) (entries []JournalEntry, err error) {
	entries = make([]JournalEntry, len(msgs))
	for i, m := range msgs {
		if entries[i], err = DecodeJournalEntry(m); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// DecodeJournalEntry reverses EncodeJournalEntry.
func DecodeJournalEntry(m *clusterv1.JournalEntry) (JournalEntry, error) {
	e := JournalEntry{Position: DecodePosition(m.Position)}
	if m.PreviousTip != nil {
		tip, err := DecodeBlockRef(m.PreviousTip)
		e.Previous = &Point{Position: DecodePosition(m.PreviousEnd), Tip: tip}
		return e, err
	}
	if len(m.Disconnected) == 0 {
		return e, nil
	}
	disconnected, err1 := DecodeBlockRefs(m.Disconnected)
	fork, err2 := DecodeBlockRef(m.Fork)
	newTip, err3 := DecodeBlockRef(m.NewTip)
	e.Reorg = &Reorg{disconnected, fork, newTip}
	return e, errors.Join(err1, err2, err3)
}
