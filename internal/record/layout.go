package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// A record in the log is a row of sections, each after its length: the summary, the two lists of its Keys, the
// events, and then each transaction. So a shard reads only the start, and a gateway steps over the transactions.

const lengthSize = 4

func appendLength(dst []byte, n int) []byte { return binary.LittleEndian.AppendUint32(dst, uint32(n)) }

func appendMessage(dst []byte, m proto.Message) ([]byte, error) {
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(appendLength(dst, proto.Size(m)), m)
}

// Encode writes the record. Its first write is all that DecodeKeys needs.
func (r *Record) Encode(w io.Writer) error {
	summary := &clusterv1.Summary{
		End: EncodePosition(r.End.Position), Tip: EncodeBlockRef(r.End.Tip), Events: uint32(len(r.Events)), Unsynced: r.End.Unsynced,
	}
	if !r.Written.IsZero() {
		summary.WrittenUnixNs = r.Written.UnixNano()
	}
	buf, err := appendMessage(nil, summary)
	if err != nil {
		return err
	}
	keys := r.Keys()
	buf = keys.appendLists(slices.Grow(buf, 2*lengthSize+txEndSize*len(keys.TxEnds)+fingerprintSize*len(keys.Fingerprints)))
	if _, err := w.Write(buf); err != nil {
		return err
	}
	events := &clusterv1.Events{}
	for _, e := range r.Events {
		events.Events = append(events.Events, &clusterv1.Event{Event: e.Msg, TxCount: e.TxCount})
	}
	if buf, err = appendMessage(buf[:0], events); err == nil {
		_, err = w.Write(buf)
	}
	for i := 0; i < len(r.Txs) && err == nil; i++ {
		buf = r.Txs[i].Tx().AppendEncoded(buf[:lengthSize])
		appendLength(buf[:0], len(buf)-lengthSize)
		_, err = w.Write(buf)
	}
	return err
}

// Decode reads a record, which may be in pieces, and checks that its parts fit together. It keeps the pieces.
func Decode(pieces ...[]byte) (*Record, error) {
	in := sections{pieces: pieces}
	summary, err := decodeSummary(&in)
	if err != nil {
		return nil, err
	}
	txs := len(in.next()) / txEndSize
	in.next()
	r := &Record{End: summary.End, Written: summary.Written, Txs: make([]LazyTx, txs)}
	if r.Events, err = decodeEvents(&in, txs); err != nil {
		return nil, err
	}
	if r.Start() != summary.Start {
		return nil, fmt.Errorf("record has %d of its %d events", len(r.Events), summary.End.Seq-summary.Start)
	}
	for i := range r.Txs {
		tx, ok := &r.Txs[i], false
		tx.encoded = in.next()
		if tx.coins, ok = countCoins(tx.encoded); !ok {
			return nil, errors.Join(malformedTx(i), in.err)
		}
	}
	if in.left() > 0 {
		return nil, errors.New("record goes on after its last transaction")
	}
	return r, nil
}

func decodeSummary(in *sections) (s Summary, _ error) {
	var m clusterv1.Summary
	if err := in.message(&m); err != nil {
		return s, err
	}
	tip, err := DecodeBlockRef(m.Tip)
	if err != nil {
		return s, err
	}
	s.End = Point{DecodePosition(m.End), tip, m.Unsynced}
	if m.Events == 0 || Seq(m.Events) > s.End.Seq {
		return s, fmt.Errorf("record ending at %d has %d events", s.End.Seq, m.Events)
	}
	if s.Start = s.End.Seq - Seq(m.Events); m.WrittenUnixNs != 0 {
		s.Written = time.Unix(0, m.WrittenUnixNs)
	}
	return s, nil
}

func decodeEvents(in *sections, txs int) ([]Event, error) {
	var m clusterv1.Events
	if err := in.message(&m); err != nil {
		return nil, err
	}
	events, claimed := make([]Event, len(m.Events)), uint64(0)
	for i, e := range m.Events {
		if e.Event == nil {
			return nil, errors.New("record has an empty event")
		}
		events[i] = Event{e.Event, e.TxCount}
		claimed += uint64(e.TxCount)
	}
	if claimed != uint64(txs) {
		return nil, fmt.Errorf("record's events claim %d of its %d transactions", claimed, txs)
	}
	return events, nil
}

// sections reads them from pieces that were cut anywhere. It copies only one that has been cut.
type sections struct {
	current []byte
	pieces  [][]byte // those after current
	err     error
}

func (s *sections) message(m proto.Message) error {
	return errors.Join(proto.Unmarshal(s.next(), m), s.err)
}

// next returns nil once err is set.
func (s *sections) next() []byte {
	length := s.take(lengthSize)
	if s.err != nil {
		return nil
	}
	return s.take(int(binary.LittleEndian.Uint32(length)))
}

func (s *sections) take(n int) (taken []byte) {
	if len(s.current) == 0 && len(s.pieces) > 0 {
		s.current, s.pieces = s.pieces[0], s.pieces[1:]
	}
	if n <= len(s.current) {
		taken, s.current = s.current[:n:n], s.current[n:]
		return taken
	}
	if n > s.left() {
		s.err = errors.New("record is cut short")
		return nil
	}
	for taken = make([]byte, 0, n); len(taken)+len(s.current) < n; s.current, s.pieces = s.pieces[0], s.pieces[1:] {
		taken = append(taken, s.current...)
	}
	return append(taken, s.take(n-len(taken))...)
}

func (s *sections) left() int {
	n := len(s.current)
	for _, piece := range s.pieces {
		n += len(piece)
	}
	return n
}
