package noderpc

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/vectortest"
)

type coreStep struct {
	Step          int
	Time          int64
	Method, Param string
	Result        any
	Error         *regtest.Error
	Frames        []struct{ Topic, Body string }
	After         struct {
		Tip      string
		Mempool  []string
		Sequence uint64 `json:"mempool_sequence"`
	}
}

type coreExchange struct {
	AfterStep int `json:"after_step"`
	Name      string
	Request   struct{ Method, Path, Body string }
	Response  struct {
		Status int
		Body   string
	}
}

// Replays a recording of Bitcoin Core, and compares every answer, event and mempool sequence.
func TestAgreesWithBitcoinCore(t *testing.T) {
	var scenario struct {
		StartTime int64 `json:"start_time"`
		Steps     []coreStep
	}
	var recorded struct{ Exchanges []coreExchange }
	vectortest.ReadJSON(t, "core/scenario.json", &scenario)
	vectortest.ReadJSON(t, "core/rpc.json", &recorded)

	s, compared := serve(t, nodetest.Config(t.TempDir())), 0
	ask := func(after int) {
		for _, e := range recorded.Exchanges {
			if e.AfterStep == after && isServed(e) {
				s.compareExchange(t, e)
				compared++
			}
		}
	}
	check(t, s.Call(t.Context(), nil, "setmocktime", scenario.StartTime))
	ask(0)
	for _, step := range scenario.Steps {
		s.compareStep(t, step)
		ask(step.Step)
	}
	if t.Logf("compared %d steps and %d exchanges", len(scenario.Steps), compared); compared < 300 {
		t.Error("too few exchanges were compared")
	}
}

func (s *server) compareStep(t *testing.T, step coreStep) {
	ctx := t.Context()
	check(t, s.Call(ctx, nil, "setmocktime", step.Time))
	var result any
	err := s.Call(ctx, &result, step.Method, step.Param)
	if refusal, _ := errors.AsType[*regtest.Error](err); result != step.Result || !reflect.DeepEqual(refusal, step.Error) {
		t.Fatalf("step %d gave %v, %v; Core gave %v, %v", step.Step, result, err, step.Result, step.Error)
	}

	var want []string
	for _, frame := range step.Frames {
		if frame.Topic == "sequence" {
			want = append(want, frame.Body)
		}
	}
	if got := sequenceBodies(s.sink.Take()); !slices.Equal(got, want) {
		t.Fatalf("step %d:\n got %s\nCore %s", step.Step, got, want)
	}

	var pool struct {
		Txids    []string
		Sequence uint64 `json:"mempool_sequence"`
	}
	check(t, s.Call(ctx, &pool, "getrawmempool", false, true))
	tip, err := s.Tip(ctx)
	check(t, err)
	slices.Sort(pool.Txids)
	slices.Sort(step.After.Mempool)
	if tip.Hash.String() != step.After.Tip || !slices.Equal(pool.Txids, step.After.Mempool) || pool.Sequence != step.After.Sequence {
		t.Fatalf("after step %d: %s and %+v; Core had %+v", step.Step, tip, pool, step.After)
	}
}

// sequenceBodies writes changes as the bodies of Core's ZMQ topic "sequence", in hex.
func sequenceBodies(steps []source.Step) (bodies []string) {
	for _, change := range slices.Concat(steps...) {
		switch c := change.(type) {
		case source.Entered:
			bodies = append(bodies, fmt.Sprintf("%s%x", c.Tx.ID, binary.LittleEndian.AppendUint64([]byte("A"), c.Sequence)))
		case source.Left:
			if c.Reason != source.Mined {
				bodies = append(bodies, fmt.Sprintf("%s%x", c.Tx.ID, binary.LittleEndian.AppendUint64([]byte("R"), c.Sequence)))
			}
		case source.Connected:
			bodies = append(bodies, fmt.Sprintf("%s%x", c.Block.Ref.Hash, "C"))
		case source.Disconnected:
			bodies = append(bodies, fmt.Sprintf("%s%x", c.Block.Ref.Hash, "D"))
		}
	}
	return bodies
}

// isServed leaves out REST, and the methods and verbosities that the node does not have.
func isServed(e coreExchange) bool {
	var call struct {
		Method string
		Params []any
	}
	if e.Request.Path != "/" || json.Unmarshal([]byte(e.Request.Body), &call) != nil {
		return e.Request.Path == "/"
	}
	if call.Method == "getblock" && len(call.Params) > 1 {
		return call.Params[1] != 2.0 && call.Params[1] != 3.0
	}
	_, served := Methods(nil, nil, chain.Regtest, nil)[call.Method]
	return call.Method != "getnetworkinfo" && (served || call.Method == "" || call.Method == "nosuchmethod")
}

// The members that docs/reference/rpc.md lists as left out, and those that describe one implementation.
var (
	omitted = strings.Fields("desc chunk chunkweight unbroadcast unbroadcastcount permitbaremultisig maxdatacarriersize optimal")
	private = strings.Fields("verificationprogress size_on_disk usage warnings")
)

func (s *server) compareExchange(t *testing.T, e coreExchange) {
	status, body := s.request(t, e.Request.Method, e.Request.Body)
	where := fmt.Sprintf("after step %d, %q: ", e.AfterStep, e.Name)
	if status != e.Response.Status || (body == "") != (e.Response.Body == "") {
		t.Errorf("%sstatus %d and %q; Core gave %d", where, status, body, e.Response.Status)
	}
	if !json.Valid([]byte(e.Response.Body)) {
		return
	}
	var got, want any
	check(t, json.Unmarshal([]byte(body), &got))
	check(t, json.Unmarshal([]byte(e.Response.Body), &want))
	ignored := private
	if strings.Contains(e.Response.Body, `"in_active_chain":false`) { // a stale block's prevouts are gone
		ignored = append([]string{"prevout", "fee"}, private...)
	}
	compareJSON(t, where, got, want, ignored)
}

func compareJSON(t *testing.T, path string, got, want any, ignored []string) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for key := range got {
				if _, ok := want[key]; !ok {
					t.Errorf("%s.%s is not Core's", path, key)
				}
			}
			for key, value := range want {
				if !slices.Contains(ignored, key) && !slices.Contains(omitted, key) {
					compareJSON(t, path+"."+key, got[key], value, ignored)
				}
			}
			return
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			if strings.HasSuffix(path, ".txids") { // in no stated order
				byText := func(a, b any) int { return strings.Compare(a.(string), b.(string)) }
				slices.SortFunc(got, byText)
				slices.SortFunc(want, byText)
			}
			for i := range want {
				compareJSON(t, fmt.Sprintf("%s[%d]", path, i), got[i], want[i], ignored)
			}
			return
		}
	case float64:
		if got, ok := got.(float64); ok && strings.HasSuffix(path, ".difficulty") && math.Abs(got/want-1) < 1e-12 {
			return
		}
	case string:
		// Ours may say more of the cause, and say nothing of a wallet.
		want = strings.TrimSuffix(want, " Use gettransaction for wallet transactions.")
		if got, ok := got.(string); ok && strings.HasSuffix(path, ".message") && strings.HasPrefix(got, want) {
			return
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %v; Core gave %v", path, got, want)
	}
}
