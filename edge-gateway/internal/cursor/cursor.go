// Package cursor writes and reads a cursor as one word of text, for URLs, headers and SSE ids.
package cursor

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const hashSize = 32

// numbers describes the leading parts of the text, in order.
var numbers = [...]struct {
	name string
	bits int
}{{"height", 32}, {"tx_index", 32}, {"mempool_seq", 64}, {"instance_id", 64}}

// Append appends height:tx_index:mempool_seq:instance_id, and :block_hash in display order if
// the cursor has one.
func Append(dst []byte, c *eventsv1.Cursor) []byte {
	dst = strconv.AppendUint(dst, uint64(c.GetHeight()), 10)
	dst = strconv.AppendUint(append(dst, ':'), uint64(c.GetTxIndex()), 10)
	dst = strconv.AppendUint(append(dst, ':'), c.GetMempoolSeq(), 10)
	dst = strconv.AppendUint(append(dst, ':'), c.GetInstanceId(), 10)
	if len(c.GetBlockHash()) != hashSize {
		return dst
	}
	hash := [hashSize]byte(c.BlockHash)
	slices.Reverse(hash[:])
	return hex.AppendEncode(append(dst, ':'), hash[:])
}

// Parse reverses Append. Its errors name the part at fault, and never quote the text.
func Parse(text string) (*eventsv1.Cursor, error) {
	parts := strings.SplitN(text, ":", len(numbers)+2)
	if len(parts) != len(numbers) && len(parts) != len(numbers)+1 {
		return nil, errors.New("a cursor is height:tx_index:mempool_seq:instance_id[:block_hash]")
	}
	var values [len(numbers)]uint64
	for i, n := range numbers {
		var err error
		if values[i], err = strconv.ParseUint(parts[i], 10, n.bits); err != nil {
			return nil, fmt.Errorf("the cursor's %s is not an unsigned %d-bit decimal number", n.name, n.bits)
		}
	}
	c := &eventsv1.Cursor{Height: uint32(values[0]), TxIndex: uint32(values[1]), MempoolSeq: values[2], InstanceId: values[3]}
	if len(parts) == len(numbers) {
		return c, nil
	}
	hash, err := hex.DecodeString(parts[len(numbers)])
	if err != nil || len(hash) != hashSize {
		return nil, errors.New("the cursor's block_hash is not 64 hex digits")
	}
	slices.Reverse(hash)
	c.BlockHash = hash
	return c, nil
}
