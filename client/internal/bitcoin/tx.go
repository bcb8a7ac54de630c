package bitcoin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// Tx is as much of a transaction as says who pays whom.
type Tx struct {
	ID      [32]byte
	Inputs  []Input
	Outputs []Output
}

// Input names the output that it spends.
type Input struct {
	Txid [32]byte
	Vout uint32
}

// Output is a payment. Its script is a slice of the parsed bytes.
type Output struct {
	Amount uint64
	Script []byte
}

// ParseTx reads a transaction, with or without witnesses.
func ParseTx(raw []byte) (*Tx, error) {
	r, tx := reader{rest: raw}, &Tx{}
	version := r.take(4)
	witnesses := bytes.HasPrefix(r.rest, []byte{0, 1})
	if witnesses {
		r.take(2)
	}
	body := r.rest
	for n := r.count(); n > 0 && !r.short; n-- {
		var in Input
		copy(in.Txid[:], r.take(32))
		in.Vout = uint32(r.number(4))
		r.take(r.count())
		r.take(4)
		tx.Inputs = append(tx.Inputs, in)
	}
	for n := r.count(); n > 0 && !r.short; n-- {
		tx.Outputs = append(tx.Outputs, Output{Amount: r.number(8), Script: r.take(r.count())})
	}
	body = body[:len(body)-len(r.rest)]
	for i := 0; witnesses && i < len(tx.Inputs); i++ {
		for n := r.count(); n > 0 && !r.short; n-- {
			r.take(r.count())
		}
	}
	lockTime := r.take(4)
	if r.short || len(r.rest) > 0 {
		return nil, errors.New("the bytes are not one transaction")
	}
	tx.ID = doubleHash(slices.Concat(version, body, lockTime))
	return tx, nil
}

// reader yields nothing, and sets short, once it is asked for more than it has.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n uint64) (b []byte) {
	if n > uint64(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	b, r.rest = r.rest[:n:n], r.rest[n:]
	return b
}

func (r *reader) number(size uint64) uint64 {
	var b [8]byte
	copy(b[:], r.take(size))
	return binary.LittleEndian.Uint64(b[:])
}

// count reads a CompactSize.
func (r *reader) count() uint64 {
	n := r.number(1)
	if n >= 0xfd {
		return r.number(2 << (n - 0xfd))
	}
	return n
}
