package record

import (
	"bytes"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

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
		if rapid.Bool().Draw(t, "quoted") { // as in a real one, the raw bytes hold the outpoints and the outputs' scripts
			tx.Raw = append(tx.Raw, EncodeOutpoints(tx.Outpoints)...)
			for _, out := range tx.Outputs {
				tx.Raw = slices.Concat(tx.Raw, anyBytes.Draw(t, "between"), out.Script)
			}
		}
		tx.BlockTime = rapid.Uint32().Draw(t, "time")
		return tx
	})
	anyRecord = rapid.Custom(func(t *rapid.T) *Record {
		r := &Record{}
		r.End.Instance, r.End.Seq = Instance(rapid.Uint64Min(1).Draw(t, "run")), Seq(rapid.Uint64Max(1<<63).Draw(t, "start"))
		for _, txs := range rapid.SliceOfN(rapid.SliceOfN(anyTx, 0, 3), 1, 3).Draw(t, "events") {
			r.End.Seq++
			r.End.Tip = anyBlock.Draw(t, "tip")
			r.Events = append(r.Events, Event{ConnectedEvent(r.End), uint32(len(txs))})
			r.Txs = append(r.Txs, Lazy(txs...)...)
		}
		return r
	})
)

func sameRecord(a, b *Record) bool {
	coin := func(a, b Coin) bool {
		return a.ScriptHash == b.ScriptHash && a.Amount == b.Amount && bytes.Equal(a.Script, b.Script)
	}
	tx := func(a, b Tx) bool {
		return a.ID == b.ID && a.BlockTime == b.BlockTime && bytes.Equal(a.Raw, b.Raw) && slices.Equal(a.Outpoints, b.Outpoints) &&
			slices.EqualFunc(a.Prevouts, b.Prevouts, coin) && slices.EqualFunc(a.Outputs, b.Outputs, coin)
	}
	event := func(a, b Event) bool { return a.TxCount == b.TxCount && proto.Equal(a.Msg, b.Msg) }
	return a.End == b.End && slices.EqualFunc(a.Events, b.Events, event) && slices.EqualFunc(Decoded(a.Txs), Decoded(b.Txs), tx)
}

func marshal(t rapid.TB, r *Record) []byte {
	t.Helper()
	var data bytes.Buffer
	if err := r.Encode(&data); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func wantRoundTrip(t rapid.TB, r *Record) {
	t.Helper()
	if got, err := Decode(marshal(t, r)); err != nil || !sameRecord(got, r) {
		t.Fatalf("%+v came back as %+v, %v", r, got, err)
	}
}

func TestRecordRoundTripsInAnyPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyRecord.Draw(t, "record")
		pieces := slices.Collect(slices.Chunk(marshal(t, r), rapid.IntRange(1, 2000).Draw(t, "piece")))
		got, err := Decode(pieces...)
		if err != nil {
			t.Fatal(err)
		}
		for i := range got.Txs {
			if got.Txs[i].ID() != r.Txs[i].ID() || got.Txs[i].decoded.Load() != nil {
				t.Fatalf("transaction %d has another id, or was decoded unasked", i)
			}
		}
		if !sameRecord(got, r) {
			t.Fatalf("%+v came back as %+v", r, got)
		}
		if keys, err := DecodeKeys(pieces...); err != nil || !reflect.DeepEqual(keys, r.Keys()) {
			t.Fatalf("the keys %+v came back as %+v, %v", r.Keys(), keys, err)
		}
	})
}

func TestARecordAndItsDecodedTransactionDoNotKeepEachOther(t *testing.T) {
	data := marshal(t, payment())
	r, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	dropped := weak.Make(r.Txs[0].Tx())
	if runtime.GC(); dropped.Value() != nil {
		t.Error("the record keeps a transaction that nobody uses")
	}
	kept := r.Txs[0].Tx()
	if clear(data); r.Txs[0].Tx() != kept || !bytes.Equal(kept.Raw, payment().Txs[0].Tx().Raw) {
		t.Errorf("a transaction in use was decoded again, or changed with the record's bytes, to %+v", kept)
	}
}

func TestWhatTheRawBytesHaveIsNotSentTwice(t *testing.T) {
	tx := *payment().Txs[0].Tx()
	if size, once := len(tx.AppendEncoded(nil)), hashSize+len(tx.Raw); size > once+16 {
		t.Errorf("it takes %d bytes, for an id and raw bytes of %d", size, once)
	}
}

func payment() *Record {
	end, spent, script := Point{Position: Position{7, 1}}, []wire.OutPoint{{Index: 9}}, bytes.Repeat([]byte{5}, 22)
	return &Record{End: end, Events: []Event{{ConnectedEvent(end), 1}}, Txs: Lazy(Tx{
		Raw: slices.Concat(EncodeOutpoints(spent), script), Outpoints: spent,
		Prevouts: []Coin{{ScriptHash: chain.HashScript(nil)}}, Outputs: []Coin{{chain.HashScript(script), 1, script}},
	})}
}

func TestDecodeRefusesPartsThatDoNotFit(t *testing.T) {
	type parts struct {
		summary        clusterv1.Summary
		events         clusterv1.Events
		ends, keys, tx []byte
		after          []byte
	}
	for i, c := range []struct {
		cause string
		spoil func(*parts)
	}{
		{"hash length", func(p *parts) { p.summary.Tip = nil }},
		{"has 1 events", func(p *parts) { p.summary.End.Seq = 0 }},
		{"has 0 events", func(p *parts) { p.summary.Events = 0 }},
		{"has 1 of its 2 events", func(p *parts) { p.summary.End.Seq, p.summary.Events = 2, 2 }},
		{"empty event", func(p *parts) { p.events.Events[0].Event = nil }},
		{"claim 0 of its 1", func(p *parts) { p.events.Events[0].TxCount = 0 }},
		{"claim 1 of its 0", func(p *parts) { p.ends = nil }},
		{"malformed", func(p *parts) { p.tx = p.tx[:len(p.tx)-1] }},
		{"malformed", func(p *parts) { p.tx = append(p.tx, 0) }},
		{"malformed", func(p *parts) { p.tx[len(p.tx)-1]++ }}, // a script that ends past the raw bytes
		{"malformed", func(p *parts) { p.tx[hashSize+1]++ }},  // one input more
		{"goes on", func(p *parts) { p.after = []byte{0} }},
		{"keys do not fit", func(p *parts) { p.keys = p.keys[fingerprintSize:] }},
	} {
		var p parts
		in := sections{current: marshal(t, payment())}
		err := in.message(&p.summary)
		p.ends, p.keys = in.next(), in.next()
		if err, p.tx = errors.Join(err, in.message(&p.events)), in.next(); err != nil {
			t.Fatal(err)
		}
		c.spoil(&p)
		section := func(b []byte) []byte { return append(appendLength(nil, len(b)), b...) }
		summary, _ := appendMessage(nil, &p.summary)
		events, _ := appendMessage(nil, &p.events)
		data := slices.Concat(summary, section(p.ends), section(p.keys), events, section(p.tx), p.after)
		_, whole := Decode(data)
		_, keys := DecodeKeys(data)
		if err := errors.Join(whole, keys); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("case %d: got %v, want %q", i, err, c.cause)
		}
	}
}

func TestTruncatedRecordIsRefused(t *testing.T) {
	data := marshal(t, anyRecord.Filter(func(r *Record) bool { return len(r.Events) > 1 && r.Events[0].TxCount > 0 }).Example(1))
	for n := range len(data) {
		if _, err := Decode(data[:n]); err == nil {
			t.Fatalf("accepted %d of %d bytes", n, len(data))
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(marshal(f, payment()))
	for seed := range 4 {
		f.Add(marshal(f, anyRecord.Example(seed)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if k, err := DecodeKeys(data); err == nil && !slices.IsSorted(append(k.TxEnds, uint32(len(k.Fingerprints)))) {
			t.Fatalf("transactions end at %v of %d keys", k.TxEnds, len(k.Fingerprints))
		}
		r, err := Decode(data)
		if err != nil {
			return
		}
		if r.Start() >= r.End.Seq {
			t.Fatalf("the record runs from %d to %d", r.Start(), r.End.Seq)
		}
		for _, tx := range Decoded(r.Txs) {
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
