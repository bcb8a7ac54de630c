package history

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// inMempool is the height of what has none.
const inMempool = math.MaxUint32

// position is where a page starts: after that many of the payments at a height.
type position struct{ Height, Skip uint32 }

// balance adds up coins.
type balance struct{ Confirmed, Pending, Immature int64 }

// token is all that the next page needs. A client that alters it can mislead only itself.
type token struct {
	tokenHead
	// next is the first unused index of each branch of each reading.
	next []uint32
}

// tokenHead is the part with a fixed size.
type tokenHead struct {
	Position record.Position
	Tip      chain.BlockRef
	// Pending says that the mempool had something for the items. Otherwise any gateway can go on without it.
	Pending bool
	Start   position
	// Balance is of the pages so far, or if Whole of all.
	Balance balance
	Whole   bool
}

// requestDigest stands for what must be the same in every page's request.
type requestDigest [sha256.Size]byte

func digestOf(req *satcastv1.HistoryRequest) requestDigest {
	return sha256.Sum256(fmt.Appendf(nil, "%q %d %d", req.Items, req.Gap, req.FromHeight))
}

const checkSize = 8

// check ties a token to its request, and shows that it was copied whole.
func (r *request) check(data []byte) []byte {
	sum := sha256.Sum256(append(r.digest[:], data...))
	return sum[:checkSize]
}

func (r *request) encodeToken(t token) string {
	// Only a value without a fixed size could fail.
	data, _ := binary.Append(nil, binary.BigEndian, t.tokenHead)
	data, _ = binary.Append(data, binary.BigEndian, t.next)
	return base64.RawURLEncoding.EncodeToString(append(r.check(data), data...))
}

func (r *request) decodeToken(text string) (*token, error) {
	t := &token{next: make([]uint32, r.branches())}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) != checkSize+binary.Size(t.tokenHead)+binary.Size(t.next) || !bytes.Equal(data[:checkSize], r.check(data[checkSize:])) {
		return nil, invalid("page is not a next_page of this request: the items, gap and from_height must stay the same")
	}
	n, _ := binary.Decode(data[checkSize:], binary.BigEndian, &t.tokenHead) // the size is right
	_, _ = binary.Decode(data[checkSize+n:], binary.BigEndian, t.next)
	return t, nil
}
