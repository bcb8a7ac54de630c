package httpserver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/satcast/satcast/edge-gateway/internal/cursor"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/eventjson"
	"github.com/satcast/satcast/internal/spelling"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// lastEventID is where EventSource's polyfills put Last-Event-ID.
const lastEventID = "lastEventId"

var resumeParameters = []string{"from_cursor", "from_height", "from_tx_index", "from_mempool_seq", "from_instance_id", lastEventID}

// parseQuery reads how a stream starts. Its errors quote no value, since a query may hold a token.
func parseQuery(raw string) (req stream.Request, problem error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return req, errors.New("the query is not URL-encoded")
	}
	if err := checkParameters(query); err != nil {
		return req, err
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
	case query.Get(lastEventID) != "": // newer than the rest of the URL, which is the first attempt's
		if req.From, err = cursor.Parse(query.Get(lastEventID)); err != nil {
			problem = fmt.Errorf("%s: %w", lastEventID, err)
		}
	case query.Has("from_cursor"):
		if req.From, err = cursor.Parse(query.Get("from_cursor")); err != nil {
			problem = fmt.Errorf("from_cursor: %w", err)
		}
	case query.Has("from_height"):
		req.From = parts
	default: // satd opens such a stream live
		req.PartialFrom = parts.TxIndex != 0 || parts.MempoolSeq != 0 || parts.InstanceId != 0
	}
	return req, problem
}

// checkParameters refuses what asks for the past or for watches, and would not get them. Other
// unknown parameters are ignored, as in satd: proxies and caches have their own.
func checkParameters(query url.Values) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		values := query[name]
		switch near := spelling.Nearest(name, resumeParameters...); {
		case slices.Contains(resumeParameters, name):
			if len(slices.Compact(slices.Clone(values))) > 1 {
				return fmt.Errorf("%s is given twice", name)
			}
		case !slices.ContainsFunc(values, func(v string) bool { return v != "" }):
		case near != "":
			return fmt.Errorf("the parameter %s is not known: write %s", spelling.Quote(name), near)
		case eventjson.AsksForPast(name, values[0]):
			return fmt.Errorf("the parameter %s is not known: resume with from_cursor or from_height", spelling.Quote(name))
		case eventjson.NamesItems(name), spelling.Nearest(name, "assure") != "":
			return fmt.Errorf("the parameter %s is not known: watches and assure are control messages, on /ws", spelling.Quote(name))
		}
	}
	return nil
}
