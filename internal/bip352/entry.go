// Package bip352 finds silent payments. Every path in satcast computes tweaks and scans outputs
// with this one kernel.
package bip352

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/record"
)

// Tweak is a transaction's public point input_hash·A, compressed.
type Tweak [33]byte

// Entry is what the index keeps of a transaction that could hold a silent payment.
type Entry struct {
	Txid  chainhash.Hash
	Tweak Tweak
	// MaxValue is the amount of its largest taproot output.
	MaxValue uint64
}

const entrySize = chainhash.HashSize + len(Tweak{}) + 8

// AppendEntries encodes entries as the index stores them and the bus carries them.
func AppendEntries(b []byte, entries []Entry) []byte {
	for _, e := range entries {
		b = binary.LittleEndian.AppendUint64(append(append(b, e.Txid[:]...), e.Tweak[:]...), e.MaxValue)
	}
	return b
}

// ParseEntries undoes AppendEntries.
func ParseEntries(b []byte) ([]Entry, error) {
	if len(b)%entrySize != 0 {
		return nil, errors.New("a row of tweaks is cut short")
	}
	entries := make([]Entry, 0, len(b)/entrySize)
	for e := range slices.Chunk(b, entrySize) {
		entries = append(entries, Entry{chainhash.Hash(e), Tweak(e[chainhash.HashSize:]), binary.LittleEndian.Uint64(e[entrySize-8:])})
	}
	return entries, nil
}

// Output is a taproot output: a candidate for a scan.
type Output struct {
	Vout   uint32
	Key    [32]byte // x only
	Amount uint64
}

func isTaproot(script []byte) bool { return len(script) == 34 && script[0] == 0x51 && script[1] == 32 }

// Candidate reports cheaply whether a transaction could have an entry.
func Candidate(tx *record.Tx) bool {
	return !tx.Coinbase() && slices.ContainsFunc(tx.Outputs, func(c record.Coin) bool { return isTaproot(c.Script) })
}

// Outputs returns a transaction's taproot outputs.
func Outputs(tx *record.Tx) (outputs []Output) {
	for vout, c := range tx.Outputs {
		if isTaproot(c.Script) {
			outputs = append(outputs, Output{uint32(vout), [32]byte(c.Script[2:]), c.Amount})
		}
	}
	return outputs
}
