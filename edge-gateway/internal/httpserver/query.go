package httpserver

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/satcast/satcast/edge-gateway/internal/subscription"
	"github.com/satcast/satcast/internal/cursor"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// parseQuery reads how a stream starts. Its errors quote nothing, since a query may hold a token.
func parseQuery(raw string) (req subscription.Request, problem error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return req, errors.New("the query is not URL-encoded")
	}
	number := func(name string, bits int) uint64 {
		n, err := strconv.ParseUint(query.Get(name), 10, bits)
		if err != nil && query.Has(name) {
			problem = cmp.Or(problem, fmt.Errorf("%s is not an unsigned %d-bit decimal number", name, bits))
		}
		return n
	}
	req.Categories = uint32(number("categories", 32))
	parts := &eventsv1.Cursor{
		Height: uint32(number("from_height", 32)), TxIndex: uint32(number("from_tx_index", 32)),
		MempoolSeq: number("from_mempool_seq", 64), InstanceId: number("from_instance_id", 64),
	}
	switch {
	case query.Has("from_cursor") && query.Has("from_height"):
		problem = errors.New("give from_cursor or from_height, not both")
	case query.Has("from_cursor"):
		if req.From, err = cursor.Parse(query.Get("from_cursor")); err != nil {
			problem = fmt.Errorf("from_cursor: %w", err)
		}
	case query.Has("from_height"):
		req.From = parts
	}
	return req, problem
}
