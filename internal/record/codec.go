package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	hashSize     = chainhash.HashSize
	outpointSize = hashSize + 4
)

// Marshal encodes the record for the log.
func (r *Record) Marshal() ([]byte, error) {
	m := &clusterv1.Record{End: EncodePosition(r.End.Position), Tip: EncodeBlockRef(r.End.Tip), Txs: EncodeTxs(r.Txs), Unsynced: r.End.Unsynced}
	for _, e := range r.Events {
		m.Events = append(m.Events, &clusterv1.Event{Event: e.Msg, TxCount: e.TxCount})
	}
	if !r.Written.IsZero() {
		m.WrittenUnixNs = r.Written.UnixNano()
	}
	return proto.Marshal(m)
}

// Unmarshal decodes a record and checks that its parts fit together.
func Unmarshal(data []byte) (*Record, error) {
	var m clusterv1.Record
	if err := proto.Unmarshal(data, &m); err != nil {
		return nil, err
	}
	tip, err := DecodeBlockRef(m.Tip)
	if err != nil {
		return nil, err
	}
	txs, err := DecodeTxs(m.Txs)
	if err != nil {
		return nil, err
	}
	r := &Record{End: Point{DecodePosition(m.End), tip, m.Unsynced}, Events: make([]Event, len(m.Events)), Txs: txs}
	if m.WrittenUnixNs != 0 {
		r.Written = time.Unix(0, m.WrittenUnixNs)
	}
	var claimed uint64
	for i, e := range m.Events {
		if e.Event == nil {
			return nil, errors.New("record has an empty event")
		}
		r.Events[i] = Event{e.Event, e.TxCount}
		claimed += uint64(e.TxCount)
	}
	if claimed != uint64(len(txs)) {
		return nil, fmt.Errorf("record's events claim %d of its %d transactions", claimed, len(txs))
	}
	if len(r.Events) == 0 || Seq(len(r.Events)) > r.End.Seq {
		return nil, fmt.Errorf("record ending at %d has %d events", r.End.Seq, len(r.Events))
	}
	return r, nil
}

// EncodeTxs converts transactions to their wire form.
func EncodeTxs(txs []Tx) []*clusterv1.Tx {
	out := make([]*clusterv1.Tx, len(txs))
	for i := range txs {
		tx := &txs[i]
		coins := len(tx.Prevouts) + len(tx.Outputs)
		m := &clusterv1.Tx{
			Txid:         tx.ID[:],
			Raw:          tx.Raw,
			Outpoints:    EncodeOutpoints(tx.Outpoints),
			ScriptHashes: make([]byte, 0, coins*hashSize),
			Amounts:      make([]uint64, 0, coins),
			Scripts:      make([][]byte, 0, coins),
			BlockTime:    tx.BlockTime,
		}
		for _, side := range [][]Coin{tx.Prevouts, tx.Outputs} {
			for _, c := range side {
				m.ScriptHashes = append(m.ScriptHashes, c.ScriptHash[:]...)
				m.Amounts = append(m.Amounts, c.Amount)
				m.Scripts = append(m.Scripts, c.Script)
			}
		}
		out[i] = m
	}
	return out
}

// DecodeTxs reverses EncodeTxs.
func DecodeTxs(msgs []*clusterv1.Tx) ([]Tx, error) {
	txs := make([]Tx, len(msgs))
	for i, m := range msgs {
		outpoints, err := DecodeOutpoints(m.Outpoints)
		inputs, count := len(outpoints), len(m.Amounts)
		if err != nil || len(m.Txid) != hashSize || inputs > count || len(m.ScriptHashes) != count*hashSize || len(m.Scripts) != count {
			return nil, fmt.Errorf("transaction %d has uneven columns", i)
		}
		coins := make([]Coin, count)
		for j := range coins {
			coins[j] = Coin{chain.ScriptHash(m.ScriptHashes[j*hashSize:]), m.Amounts[j], m.Scripts[j]}
		}
		txs[i] = Tx{chainhash.Hash(m.Txid), m.Raw, outpoints, coins[:inputs:inputs], coins[inputs:], m.BlockTime}
	}
	return txs, nil
}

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
	out := make([]byte, 0, len(outpoints)*outpointSize)
	for _, o := range outpoints {
		out = binary.LittleEndian.AppendUint32(append(out, o.Hash[:]...), o.Index)
	}
	return out
}

// DecodeOutpoints reverses EncodeOutpoints.
func DecodeOutpoints(column []byte) ([]wire.OutPoint, error) {
	if len(column)%outpointSize != 0 {
		return nil, fmt.Errorf("%d bytes are not a list of outpoints", len(column))
	}
	outpoints := make([]wire.OutPoint, len(column)/outpointSize)
	for i := range outpoints {
		b := column[i*outpointSize:]
		outpoints[i] = wire.OutPoint{Hash: chainhash.Hash(b), Index: binary.LittleEndian.Uint32(b[hashSize:])}
	}
	return outpoints, nil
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
