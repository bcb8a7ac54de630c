package mempool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/frame"
)

// A file is fileMagic, its version, its salt, the CRC-32 of all that, and then frames of items.
// An item is itemEntered, a time in Unix nanoseconds and a transaction; or itemLeft and a txid.
// Numbers are little-endian.
//
// Version 1 has a count for a salt; that many times and transactions; and the CRC-32 of all that.
const (
	fileMagic   = "satcast mempool\n"
	fileVersion = 2
	headerSize  = len(fileMagic) + 12

	itemEntered = '+'
	itemLeft    = '-'

	// frameTarget ends a frame. It is beyond any admission, which is thus read whole or not at all.
	frameTarget = frame.MaxBody / 2
)

func header(salt frame.Salt) []byte {
	h := binary.LittleEndian.AppendUint32([]byte(fileMagic), fileVersion)
	h = binary.LittleEndian.AppendUint32(h, uint32(salt))
	return binary.LittleEndian.AppendUint32(h, crc32.ChecksumIEEE(h))
}

func enteredSize(s Saved) int64 { return int64(1 + 8 + s.Msg.SerializeSize()) }

func writeItems(w io.Writer, salt frame.Salt, entered, left []Saved) error {
	var body bytes.Buffer
	for i, items := 0, len(entered)+len(left); i < items; i++ {
		if i < len(entered) {
			body.Write(binary.LittleEndian.AppendUint64([]byte{itemEntered}, uint64(entered[i].Time.UnixNano())))
			_ = entered[i].Msg.Serialize(&body) // a Buffer does not fail
		} else {
			body.WriteByte(itemLeft)
			body.Write(left[i-len(entered)].ID[:])
		}
		if body.Len() >= frameTarget || i == items-1 {
			if _, err := w.Write(salt.Append(nil, body.Bytes())); err != nil {
				return err
			}
			body.Reset()
		}
	}
	return nil
}

// content is what can be read of a file.
type content struct {
	backlog *Backlog
	salt    frame.Salt
	// end is where the next frame belongs, or zero if the file must be written anew.
	end    int64
	damage error
}

func parseFile(data []byte) (c content) {
	c.backlog = newBacklog()
	switch {
	case len(data) < headerSize:
		c.damage = errors.New("it is cut short")
	case !bytes.HasPrefix(data, []byte(fileMagic)):
		c.damage = errors.New("it is not a satcast mempool")
	default:
		switch version := binary.LittleEndian.Uint32(data[len(fileMagic):]); version {
		case 1:
			c.damage = c.parseVersion1(data)
		case fileVersion:
			c.damage = c.parseFrames(data)
		default:
			c.damage = fmt.Errorf("it has version %d, and this release reads up to %d", version, fileVersion)
		}
	}
	return c
}

// parseFrames reads on past damage: what comes later says which of the earlier entries have left.
func (c *content) parseFrames(data []byte) (damage error) {
	c.salt = frame.Salt(binary.LittleEndian.Uint32(data[len(fileMagic)+4:]))
	rest, ok := bytes.CutPrefix(data, header(c.salt))
	if !ok {
		return errors.New("its header does not match its checksum")
	}
	for len(rest) > 0 {
		at := len(data) - len(rest)
		body, next := c.salt.Cut(rest)
		if body == nil {
			if next = c.salt.Skip(rest); len(next) == 0 && c.salt.Unfinished(rest) {
				break
			}
		}
		if rest = next; body == nil || c.parseItems(bytes.NewReader(body)) != nil {
			damage = fmt.Errorf("the record at byte %d is damaged", at)
		}
	}
	if damage == nil {
		c.end = int64(len(data) - len(rest))
	}
	return damage
}

func (c *content) parseItems(r *bytes.Reader) (err error) {
	for r.Len() > 0 && err == nil {
		switch kind, _ := r.ReadByte(); kind {
		case itemEntered:
			err = c.parseEntered(r)
		case itemLeft:
			var txid chainhash.Hash
			_, err = io.ReadFull(r, txid[:])
			c.backlog.Remove(txid)
		default:
			err = fmt.Errorf("an item of kind %d", kind)
		}
	}
	return err
}

func (c *content) parseEntered(r io.Reader) error {
	var nanos int64
	if err := binary.Read(r, binary.LittleEndian, &nanos); err != nil {
		return err
	}
	msg := new(wire.MsgTx)
	if err := msg.Deserialize(r); err != nil {
		return err
	}
	c.backlog.add(Saved{msg.TxHash(), msg, time.Unix(0, nanos)})
	return nil
}

func (c *content) parseVersion1(data []byte) (err error) {
	body, sum := data[:len(data)-crc32.Size], data[len(data)-crc32.Size:]
	if crc32.ChecksumIEEE(body) != binary.LittleEndian.Uint32(sum) {
		return errors.New("it does not match its checksum")
	}
	for r := bytes.NewReader(body[headerSize-crc32.Size:]); r.Len() > 0 && err == nil; {
		err = c.parseEntered(r)
	}
	return err
}
