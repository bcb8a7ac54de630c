package corerpc

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
)

// maxCalls bounds one request, which holds one of Core's few threads until its last call is done.
const maxCalls = 1_000

// ErrMoved means that Core's chain is not the one that the question was about.
var ErrMoved = errors.New("the chain has moved")

// call is one RPC. Core runs those of a batch in order, but may change between any two.
type call struct {
	method string
	params []any
	result any // where to decode it
	// absent lists the codes that only say that Core lacks the thing, or refuses it. They set missing,
	// and any other fails the whole batch.
	absent  []rpc.Code
	missing *rpc.Error
}

func ask(result any, method string, params ...any) *call {
	return &call{method: method, params: append([]any{}, params...), result: result}
}

func (c *call) unless(absent ...rpc.Code) *call {
	c.absent = absent
	return c
}

type request struct {
	Version string `json:"jsonrpc"`
	ID      int    `json:"id"`
	Method  string `json:"method"`
	Params  []any  `json:"params"`
}

type reply struct {
	ID     int
	Result json.RawMessage
	Error  *rpc.Error
}

// do makes the calls, in as few requests as maxCalls allows.
func (c *Client) do(ctx context.Context, calls ...*call) error {
	for batch := range slices.Chunk(calls, maxCalls) {
		if err := c.batch(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// doWhile is do, but gives ErrMoved unless a question has the same block for its answer before
// and after the calls of each request.
func (c *Client) doWhile(ctx context.Context, block chainhash.Hash, question func(*chainhash.Hash) *call, calls ...*call) error {
	for batch := range slices.Chunk(calls, maxCalls) {
		var before, after chainhash.Hash
		if err := c.batch(ctx, slices.Concat([]*call{question(&before)}, batch, []*call{question(&after)})); err != nil {
			return err
		}
		if before != block || after != block {
			return ErrMoved
		}
	}
	return nil
}

func (c *Client) batch(ctx context.Context, calls []*call) error {
	requests := make([]request, len(calls))
	for i, call := range calls {
		requests[i] = request{"2.0", i, call.method, call.params}
	}
	body, err := json.Marshal(requests)
	if err != nil {
		return err
	}
	status, body, err := c.post(ctx, body)
	if err != nil {
		return err
	}
	var replies []reply
	if json.Unmarshal(body, &replies) != nil || len(replies) != len(calls) {
		return c.explain(status, body, calls)
	}
	slices.SortFunc(replies, func(a, b reply) int { return a.ID - b.ID })
	for i, call := range calls {
		switch r := replies[i]; {
		case r.ID != i:
			return fmt.Errorf("%s: Core sent no reply", call.method)
		case r.Error == nil:
			if err := json.Unmarshal(r.Result, call.result); err != nil {
				return fmt.Errorf("%s: cannot read Core's reply: %w", call.method, err)
			}
		case slices.Contains(call.absent, r.Error.Code):
			call.missing = r.Error
		default:
			return failed(call.method, r.Error)
		}
	}
	return nil
}

func failed(method string, err *rpc.Error) error {
	return fmt.Errorf("%s: Core answers %q (code %d)", method, err.Message, err.Code)
}

// explain says why a batch as a whole was not answered. It goes by status, since the content
// types of Core's refusals vary with its version.
func (c *Client) explain(status int, body []byte, calls []*call) error {
	var lone reply
	switch {
	case status == http.StatusForbidden:
		methods := map[string]bool{}
		for _, call := range calls {
			methods[call.method] = true
		}
		return Refuse("the request is forbidden (HTTP 403): Core's -rpcallowip must admit this host, and any -rpcwhitelist must have %s",
			strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
	case json.Unmarshal(body, &lone) == nil && lone.Error != nil:
		return failed(calls[0].method, lone.Error)
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return fmt.Errorf("%s: Core answers HTTP %d %.80q", calls[0].method, status, body)
	}
	return Refuse("%s does not answer as Core's RPC server does (HTTP %d)", c.cfg.URL.Host, status)
}

// hexBytes is a JSON string of hex.
type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode([]byte{}, text)
	return err
}
