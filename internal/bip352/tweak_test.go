package bip352

import (
	"bytes"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/record"
)

func spending(script, scriptSig []byte, witness ...[]byte) input {
	// In the order of bytes this comes before every outpoint but vout 256 of the same transaction.
	return input{wire.TxIn{PreviousOutPoint: wire.OutPoint{Index: 1}, SignatureScript: scriptSig, Witness: witness}, script}
}

func p2pkh(pubkey []byte) []byte {
	return slices.Concat([]byte{0x76, 0xa9, 20}, address.Hash160(pubkey), []byte{0x88, 0xac})
}

func program(version byte, size int) []byte {
	return append([]byte{version, byte(size)}, make([]byte, size)...)
}

// inputCase is an input, and the private key that it adds to the sum, if any.
type inputCase struct {
	input
	adds *btcec.ModNScalar
}

func inputCases() map[string]inputCase {
	key := named("input")
	if public(&key.Key)[0] == 3 {
		key.Key.Negate()
	}
	var (
		pubkey, long = public(&key.Key), key.PubKey().SerializeUncompressed()
		p2tr, native = taproot([32]byte(pubkey[1:])), p2wpkh(key).spent
		p2sh         = slices.Concat([]byte{0xa9, 20}, make([]byte, 20), []byte{0x87})
		sig, annex   = []byte{0x30}, []byte{annexPrefix}
		hidden       = []byte("\xc0" + nums)
	)
	return map[string]inputCase{
		"P2WPKH":                  {spending(native, nil, sig, pubkey), &key.Key},
		"P2WPKH, uncompressed":    {spending(native, nil, sig, long), nil},
		"P2WPKH, no witness":      {spending(native, nil), nil},
		"P2SH-P2WPKH":             {spending(p2sh, append([]byte{22}, native...), sig, pubkey), &key.Key},
		"P2SH-P2WSH":              {spending(p2sh, append([]byte{34}, program(0, 32)...), sig, pubkey), nil},
		"P2WSH":                   {spending(program(0, 32), nil, sig, pubkey), nil},
		"P2PKH":                   {spending(p2pkh(pubkey), pubkey), &key.Key},
		"P2PKH, rewritten":        {spending(p2pkh(pubkey), slices.Concat(sig, pubkey, public(&named("decoy").Key))), &key.Key},
		"P2PKH, uncompressed":     {spending(p2pkh(long), long), nil},
		"key path":                {spending(p2tr, nil, sig), &key.Key},
		"key path like an annex":  {spending(p2tr, nil, annex), &key.Key},
		"key path like NUMS":      {spending(p2tr, nil, hidden, annex), &key.Key},
		"script path":             {spending(p2tr, nil, sig, pubkey), &key.Key},
		"script path, NUMS":       {spending(p2tr, nil, sig, hidden), nil},
		"script path, NUMS annex": {spending(p2tr, nil, sig, hidden, annex), nil},
		"taproot, no witness":     {spending(p2tr, nil), nil},
		"taproot, not a point":    {spending(program(0x51, 32), nil, sig), nil},
		"pay to anchor":           {spending([]byte{0x51, 2, 0x4e, 0x73}, nil), nil},
		"empty script":            {spending(nil, nil), nil},
	}
}

func entriesOf(t *testing.T, txs ...record.Tx) []Entry {
	return must(NewPool().Entries(t.Context(), txs))
}

func TestEachKindOfInputAddsItsKey(t *testing.T) {
	for name, c := range inputCases() {
		t.Run(name, func(t *testing.T) {
			other := named("other")
			tx, sum := newTx([]input{p2wpkh(other), c.input}, taproot([32]byte{1}), taproot([32]byte{2}), program(0, 20)), other.Key
			if c.adds != nil {
				sum.Add(c.adds)
			} else {
				equal(t, "entries without the other input", entriesOf(t, newTx([]input{c.input}, taproot([32]byte{}))), nil)
			}
			equal(t, "entries", entriesOf(t, tx), []Entry{{tx.ID, tweakOf(tx, &sum), 1001}})
		})
	}
}

func TestFutureWitnessVersionRulesOutTheTransaction(t *testing.T) {
	for _, c := range []struct {
		spent   []byte
		entries int
	}{
		{program(0x52, 32), 0}, {program(0x52, 2), 0}, {program(0x60, 40), 0},
		{program(0x51, 33), 1}, {program(0x61, 32), 1}, {program(0x52, 1), 1}, {program(0x52, 41), 1},
		{append(program(0x52, 32), 0), 1},
	} {
		if got := entriesOf(t, newTx([]input{p2wpkh(named()), spending(c.spent, nil)}, taproot([32]byte{}))); len(got) != c.entries {
			t.Errorf("spending %x gives %d entries, want %d", c.spent, len(got), c.entries)
		}
	}
}

func TestOnlyAFinalSumOfInfinityRulesOutTheTransaction(t *testing.T) {
	key, opposite := named(), named()
	opposite.Key.Negate()
	inputs := []input{p2wpkh(key), p2wpkh(opposite), p2wpkh(key)}
	inputs[0].PreviousOutPoint, inputs[1].PreviousOutPoint = wire.OutPoint{Index: 1}, wire.OutPoint{Index: 256}
	cancelled, restored := newTx(inputs[:2], taproot([32]byte{})), newTx(inputs, taproot([32]byte{}))
	equal(t, "entries", entriesOf(t, cancelled, restored), []Entry{{restored.ID, tweakOf(restored, &key.Key), 1000}})
}

func TestNoEntryWithoutATaprootOutputOrForACoinbase(t *testing.T) {
	coinbase := record.Tx{Outputs: []record.Coin{{Script: taproot([32]byte{})}}}
	equal(t, "entries", entriesOf(t, coinbase, newTx([]input{p2wpkh(named())}, program(0, 32), program(0x52, 32))), nil)
}

func TestDamagedTransactionIsAnError(t *testing.T) {
	for name, damage := range map[string]func(*record.Tx){
		"no bytes":    func(tx *record.Tx) { tx.Raw = nil },
		"cut short":   func(tx *record.Tx) { tx.Raw = tx.Raw[:len(tx.Raw)-1] },
		"extra bytes": func(tx *record.Tx) { tx.Raw = append(tx.Raw, 0) },
		"no prevouts": func(tx *record.Tx) { tx.Prevouts = nil },
	} {
		pool := NewPool()
		txs, want := eligible(3)
		damaged := slices.Clone(txs)
		damage(&damaged[1])
		for range 2 {
			if entries, err := pool.Entries(t.Context(), damaged); err == nil {
				t.Errorf("%s: got %d entries, want an error", name, len(entries))
			}
		}
		equal(t, name+": later entries", must(pool.Entries(t.Context(), txs)), want)
	}
}

func FuzzInputKey(f *testing.F) {
	for _, c := range inputCases() {
		var items [3][]byte
		copy(items[:], c.Witness)
		f.Add(c.spent, c.SignatureScript, items[0], items[1], items[2], uint8(len(c.Witness)))
	}
	f.Fuzz(func(t *testing.T, spent, scriptSig, a, b, c []byte, items uint8) {
		in := spending(spent, scriptSig, [][]byte{a, b, c}[:items%4]...)
		isFutureWitness(spent)
		if point := inputKey(&in.TxIn, spent); point != nil {
			key := point.CompressedBytes()
			if _, err := btcec.ParsePubKey(key); err != nil || !bytes.Contains(slices.Concat(spent, scriptSig, a, b, c), key[1:]) {
				t.Fatalf("%x is not a point, or not in the input", key)
			}
		}
	})
}

func FuzzParseEntries(f *testing.F) {
	_, entries := eligible(2)
	row := AppendEntries(nil, entries)
	f.Add(row)
	f.Add(row[1:])
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, row []byte) {
		entries, err := ParseEntries(row)
		if (err == nil) != (len(row)%entrySize == 0) || err == nil && !bytes.Equal(AppendEntries(nil, entries), row) {
			t.Fatalf("got %x and error %v", entries, err)
		}
	})
}

func BenchmarkTweak(b *testing.B) {
	txs, _ := eligible(1)
	pool := NewPool()
	for b.Loop() {
		must(pool.EntriesOnce(b.Context(), txs))
	}
}
