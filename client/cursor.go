package client

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Cursor is a place to resume from, on any gateway of the cluster. Store it whole. One that has
// only a Height stands for the block at that height, so what follows starts one above it.
type Cursor struct {
	Height     uint32
	TxIndex    uint32
	MempoolSeq uint64
	InstanceID uint64
	BlockHash  Hash // of the block at Height; zero if unknown
}

var errCursorText = errors.New("a cursor is HEIGHT:TX_INDEX:MEMPOOL_SEQ:INSTANCE_ID[:BLOCK_HASH]")

// String returns HEIGHT:TX_INDEX:MEMPOOL_SEQ:INSTANCE_ID, and then :BLOCK_HASH if that is known.
func (c Cursor) String() string {
	text := fmt.Sprintf("%d:%d:%d:%d", c.Height, c.TxIndex, c.MempoolSeq, c.InstanceID)
	if c.BlockHash != (Hash{}) {
		text += ":" + c.BlockHash.String()
	}
	return text
}

// MarshalText returns what String does.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what String returns.
func (c *Cursor) UnmarshalText(text []byte) error {
	parts := strings.SplitN(string(text), ":", 5)
	if len(parts) < 4 {
		return errCursorText
	}
	var numbers [4]uint64
	var hash Hash
	var err error
	for i, bits := range [...]int{32, 32, 64, 64} {
		if numbers[i], err = strconv.ParseUint(parts[i], 10, bits); err != nil {
			return errCursorText
		}
	}
	if len(parts) == 5 {
		if hash, err = ParseHash(parts[4]); err != nil {
			return errCursorText
		}
	}
	*c = Cursor{uint32(numbers[0]), uint32(numbers[1]), numbers[2], numbers[3], hash}
	return nil
}

// follows reports whether c may replace old. The position counts before the height, which a reorg
// lowers. Those of two publisher runs have no order.
func (c Cursor) follows(old Cursor) bool {
	order := cmp.Or(cmp.Compare(c.MempoolSeq, old.MempoolSeq), cmp.Compare(c.Height, old.Height), cmp.Compare(c.TxIndex, old.TxIndex))
	return c.InstanceID != old.InstanceID || order > 0
}

func cursorOf(m *pb.Cursor) Cursor {
	c := Cursor{Height: m.GetHeight(), TxIndex: m.GetTxIndex(), MempoolSeq: m.GetMempoolSeq(), InstanceID: m.GetInstanceId()}
	copy(c.BlockHash[:], m.GetBlockHash())
	return c
}

// message returns nil for nil.
func (c *Cursor) message() *pb.Cursor {
	if c == nil {
		return nil
	}
	m := &pb.Cursor{Height: c.Height, TxIndex: c.TxIndex, MempoolSeq: c.MempoolSeq, InstanceId: c.InstanceID}
	if hash := c.BlockHash; hash != (Hash{}) {
		m.BlockHash = hash[:]
	}
	return m
}
