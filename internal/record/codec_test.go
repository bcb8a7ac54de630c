package record

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

var (
	anyBytes = rapid.SliceOfN(rapid.Byte(), 0, 4)
	anyHash  = rapid.Map(anyBytes, chainhash.HashH)
	anyBlock = rapid.Custom(func(t *rapid.T) chain.BlockRef {
		return chain.BlockRef{Hash: anyHash.Draw(t, "hash"), Height: rapid.Uint32().Draw(t, "height")}
	})
	anyCoin = rapid.Custom(func(t *rapid.T) Coin {
		script := anyBytes.Draw(t, "script")
		return Coin{chain.HashScript(script), rapid.Uint64().Draw(t, "amount"), script}
	})
	anyTx = rapid.Custom(func(t *rapid.T) Tx {
		coins := rapid.SliceOfN(anyCoin, 0, 3)
		tx := Tx{ID: anyHash.Draw(t, "id"), Raw: anyBytes.Draw(t, "raw"), Prevouts: coins.Draw(t, "prevouts"), Outputs: coins.Draw(t, "outputs")}
		for range tx.Prevouts {
			tx.Outpoints = append(tx.Outpoints, wire.OutPoint{Hash: anyHash.Draw(t, "spent"), Index: rapid.Uint32().Draw(t, "vout")})
		}
		return tx
	})
	anyRecord = rapid.Custom(func(t *rapid.T) *Record {
		r := &Record{}
		r.End.Instance, r.End.Seq = Instance(rapid.Uint64Min(1).Draw(t, "run")), Seq(rapid.Uint64Max(1<<63).Draw(t, "start"))
		for _, txs := range rapid.SliceOfN(rapid.SliceOfN(anyTx, 0, 3), 1, 3).Draw(t, "events") {
			r.End.Seq++
			r.End.Tip = anyBlock.Draw(t, "tip")
			r.Events = append(r.Events, Event{ConnectedEvent(r.End), uint32(len(txs))})
			r.Txs = append(r.Txs, txs...)
		}
		return r
	})
)

func sameRecord(a, b *Record) bool {
	coin := func(a, b Coin) bool {
		return a.ScriptHash == b.ScriptHash && a.Amount == b.Amount && bytes.Equal(a.Script, b.Script)
	}
	tx := func(a, b Tx) bool {
		return a.ID == b.ID && bytes.Equal(a.Raw, b.Raw) && slices.Equal(a.Outpoints, b.Outpoints) &&
			slices.EqualFunc(a.Prevouts, b.Prevouts, coin) && slices.EqualFunc(a.Outputs, b.Outputs, coin)
	}
	event := func(a, b Event) bool { return a.TxCount == b.TxCount && proto.Equal(a.Msg, b.Msg) }
	return a.End == b.End && slices.EqualFunc(a.Events, b.Events, event) && slices.EqualFunc(a.Txs, b.Txs, tx)
}

func marshal(t rapid.TB, r *Record) []byte {
	t.Helper()
	data, err := r.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantRoundTrip(t rapid.TB, r *Record) {
	t.Helper()
	if got, err := Unmarshal(marshal(t, r)); err != nil || !sameRecord(got, r) {
		t.Fatalf("%+v came back as %+v, %v", r, got, err)
	}
}

func TestRecordRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { wantRoundTrip(t, anyRecord.Draw(t, "record")) })
}

func payment() *Record {
	end := Point{Position: Position{7, 1}}
	return &Record{End: end, Events: []Event{{ConnectedEvent(end), 1}}, Txs: []Tx{{
		Outpoints: make([]wire.OutPoint, 1), Prevouts: make([]Coin, 1), Outputs: make([]Coin, 1),
	}}}
}

func TestUnmarshalRefusesPartsThatDoNotFit(t *testing.T) {
	type message = clusterv1.Record
	for i, c := range []struct {
		cause string
		spoil func(*message)
	}{
		{"hash length", func(m *message) { m.Tip = nil }},
		{"has 1 events", func(m *message) { m.End.Seq = 0 }},
		{"has 0 events", func(m *message) { m.Events, m.Txs = nil, nil }},
		{"empty event", func(m *message) { m.Events[0].Event = nil }},
		{"claim 0 of its 1", func(m *message) { m.Events[0].TxCount = 0 }},
		{"claim 1 of its 0", func(m *message) { m.Txs = nil }},
		{"uneven", func(m *message) { m.Txs[0].Txid = m.Txs[0].Txid[1:] }},
		{"uneven", func(m *message) { m.Txs[0].Outpoints = m.Txs[0].Outpoints[1:] }},
		{"uneven", func(m *message) { m.Txs[0].Outpoints = make([]byte, 3*outpointSize) }},
		{"uneven", func(m *message) { m.Txs[0].ScriptHashes = m.Txs[0].ScriptHashes[hashSize:] }},
		{"uneven", func(m *message) { m.Txs[0].Amounts = m.Txs[0].Amounts[1:] }},
		{"uneven", func(m *message) { m.Txs[0].Scripts = m.Txs[0].Scripts[1:] }},
	} {
		var m message
		if err := proto.Unmarshal(marshal(t, payment()), &m); err != nil {
			t.Fatal(err)
		}
		c.spoil(&m)
		data, err := proto.Marshal(&m)
		if err == nil {
			_, err = Unmarshal(data)
		}
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("case %d: got %v, want %q", i, err, c.cause)
		}
	}
}

func TestTruncatedRecordIsRefused(t *testing.T) {
	data := marshal(t, anyRecord.Filter(func(r *Record) bool { return len(r.Events) > 1 && r.Events[0].TxCount > 0 }).Example(1))
	for n := range len(data) {
		if _, err := Unmarshal(data[:n]); err == nil {
			t.Fatalf("accepted %d of %d bytes", n, len(data))
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(marshal(f, payment()))
	for seed := range 4 {
		f.Add(marshal(f, anyRecord.Example(seed)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Unmarshal(data)
		if err != nil {
			return
		}
		if r.Start() >= r.End.Seq {
			t.Fatalf("the record runs from %d to %d", r.Start(), r.End.Seq)
		}
		for _, tx := range r.Txs {
			if got, want := len(tx.AppendFingerprints(nil)), 1+2*len(tx.Prevouts)+len(tx.Outputs); got != want {
				t.Fatalf("%d fingerprints for %d keys", got, want)
			}
		}
		wantRoundTrip(t, r)
	})
}

func TestJournalEntryRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := JournalEntry{Position: Position{Instance(rapid.Uint64().Draw(t, "run")), Seq(rapid.Uint64().Draw(t, "seq"))}}
		if blocks := rapid.SliceOfN(anyBlock, 0, 3).Draw(t, "disconnected"); len(blocks) > 0 {
			want.Reorg = &Reorg{blocks, anyBlock.Draw(t, "fork"), anyBlock.Draw(t, "tip")}
		}
		m := EncodeJournalEntry(want)
		if got, err := DecodeJournalEntry(m); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
		if want.Reorg != nil {
			rapid.SampledFrom(append(m.Disconnected, m.Fork, m.NewTip)).Draw(t, "spoilt").Hash = nil
			if _, err := DecodeJournalEntry(m); err == nil {
				t.Fatal("accepted a block with no hash")
			}
		}
	})
}

func TestHashColumn(t *testing.T) {
	want := []chainhash.Hash{{1}, {2}}
	column := EncodeHashes(want)
	if got, err := DecodeHashes(column); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := DecodeHashes(column[1:]); err == nil {
		t.Error("accepted a partial hash")
	}
}
