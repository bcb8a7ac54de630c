package addressindex

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/record"
)

// Format 1 has three kinds of row. Numbers in keys are big-endian, and those in values are uvarints.
//
//	"o"               the outline
//	"b" serial        the block's hash, its time in 4 bytes, and the sizes of its header and of each transaction
//	"s" key serial    places of the key's scripts, newest first. The serial is the newest's
//
// A row's first place is a transaction's index. Each further one is how many serials back it is, and then
// its index, or in the same block how many transactions back it is.
const (
	format = 1

	outlineRow, blockRow, scriptRow = 'o', 'b', 's'

	keySize, serialSize = 6, 3
	maxSerial           = 1<<(8*serialSize) - 1

	txBits = 16 // a block has room for under 17,000 transactions
	maxTxs = 1 << txBits
)

var errRow = errors.New("a row is missing or malformed")

// key is the start of a script's hash.
type key uint64

func (t tuning) key(script record.Fingerprint) key { return key(script >> (64 - t.keyBits)) }

// place is a transaction: its block's serial, and its index there. Places sort as the chain does.
type place uint64

func newPlace(s serial, index int) place { return place(s)<<txBits | place(index) }
func (p place) serial() serial           { return serial(p >> txBits) }
func (p place) index() int               { return int(p % maxTxs) }

func appendSerial(dst []byte, s serial) []byte { return append(dst, byte(s>>16), byte(s>>8), byte(s)) }

func blockKey(s serial) []byte { return appendSerial([]byte{blockRow}, s) }

func appendScriptKey(dst []byte, k key, s serial) []byte {
	dst = binary.BigEndian.AppendUint16(append(dst, scriptRow), uint16(k>>32))
	return appendSerial(binary.BigEndian.AppendUint32(dst, uint32(k)), s)
}

// appendPlaces encodes at least one place, which are in rising order.
func appendPlaces(dst []byte, places []place) []byte {
	newer := places[len(places)-1]
	dst = binary.AppendUvarint(dst, uint64(newer.index()))
	for _, p := range slices.Backward(places[:len(places)-1]) {
		back, index := newer.serial()-p.serial(), p.index()
		if back == 0 {
			index = newer.index() - index
		}
		dst, newer = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(back)), uint64(index)), p
	}
	return dst
}

// decodePlaces returns a script row's places in rising order, in buffer.
func decodePlaces(buffer []place, rowKey, value []byte) ([]place, error) {
	if len(rowKey) != 1+keySize+serialSize {
		return nil, errRow
	}
	s, in := serial(binary.BigEndian.Uint32(rowKey[keySize:]))&maxSerial, numbers{rest: value}
	newer := newPlace(s, in.next(maxTxs-1))
	places := append(buffer[:0], newer)
	for len(in.rest) > 0 {
		if back := in.next(int(newer.serial())); back == 0 {
			newer -= place(in.next(newer.index()))
		} else {
			newer = newPlace(newer.serial()-serial(back), in.next(maxTxs-1))
		}
		places = append(places, newer)
	}
	slices.Reverse(places)
	return places, in.err
}

// storedBlock is a block's row.
type storedBlock struct {
	hash  chainhash.Hash
	time  uint32
	sizes []byte
}

func encodeBlock(b *source.Block) []byte {
	row := binary.BigEndian.AppendUint32(slices.Clone(b.Ref.Hash[:]), uint32(b.Header.Timestamp.Unix()))
	row = binary.AppendUvarint(row, uint64(wire.MaxBlockHeaderPayload+wire.VarIntSerializeSize(uint64(len(b.Txs)))))
	for _, tx := range b.Txs {
		row = binary.AppendUvarint(row, uint64(tx.Msg.SerializeSize()))
	}
	return row
}

func decodeBlock(row []byte) (storedBlock, error) {
	const fixed = chainhash.HashSize + 4
	if len(row) < fixed {
		return storedBlock{}, errRow
	}
	return storedBlock{chainhash.Hash(row), binary.BigEndian.Uint32(row[chainhash.HashSize:]), slices.Clone(row[fixed:])}, nil
}

// parts locates some of the block's transactions, which are in rising order.
func (b storedBlock) parts(places []place) (parts []source.Part, _ error) {
	in := numbers{rest: b.sizes}
	part := source.Part{Index: -1, Size: in.next(wire.MaxBlockPayload)} // what comes before the first
	for _, p := range places {
		for part.Index < p.index() {
			part = source.Part{Index: part.Index + 1, Offset: part.Offset + part.Size, Size: in.next(wire.MaxBlockPayload)}
		}
		parts = append(parts, part)
	}
	return parts, in.err
}

// numbers reads uvarints. After an error there is no rest.
type numbers struct {
	rest []byte
	err  error
}

func (n *numbers) next(most int) int {
	value, size := binary.Uvarint(n.rest)
	if size <= 0 || value > uint64(most) {
		n.rest, n.err = nil, errRow
		return 0
	}
	n.rest = n.rest[size:]
	return int(value)
}
