package integration

import (
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	"github.com/satcast/satcast/internal/testkit/vectortest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// recordedStep is one step of the scenario that was played on a real Core.
type recordedStep struct {
	Step          int
	Time          int64
	Method, Param string
	Error         *regtest.Error
	Frames        []struct {
		Topic, Body string
		Seq         uint32
	}
	After struct {
		Tip     chainhash.Hash
		Mempool []chainhash.Hash
	}
}

// maturing is how many of the first steps only add an empty block.
const maturing = 100

func (s *recordedStep) play(t *testing.T, node *regtest.Client) {
	t.Helper()
	check(t, node.Call(t.Context(), nil, "setmocktime", s.Time))
	if s.Error == nil {
		check(t, node.Call(t.Context(), nil, s.Method, s.Param))
	}
}

// send publishes the step's recorded frames, of which only those that keep wants arrive.
func (s *recordedStep) send(t *testing.T, core *coretest.Core, keep func(counter uint32) bool) {
	for _, frame := range s.Frames {
		if body, err := hex.DecodeString(frame.Body); frame.Topic == "sequence" && keep(frame.Seq) {
			check(t, err)
			core.Send(body, frame.Seq)
		}
	}
}

// watchScenario opens a stream that watches every script and transaction of the steps.
func watchScenario(t *testing.T, g *cluster.Gateway, steps []recordedStep) *probe.Stream {
	scripts, ids := map[chain.ScriptHash][]byte{}, map[chainhash.Hash][]byte{}
	for _, step := range steps[maturing:] {
		block, raw := wire.MsgBlock{Transactions: []*wire.MsgTx{{}}}, hex.NewDecoder(strings.NewReader(step.Param))
		switch step.Method {
		case "submitblock":
			check(t, block.Deserialize(raw))
		case "sendrawtransaction":
			check(t, block.Transactions[0].Deserialize(raw))
		}
		for _, tx := range block.Transactions {
			id := tx.TxHash()
			ids[id] = id[:]
			for _, out := range tx.TxOut {
				hash := chain.HashScript(out.PkScript)
				scripts[hash] = hash[:]
			}
		}
	}
	s := watch.Open(t, g.Endpoint, changes)
	s.Apply(t, &pb.AddScripts{Scripthashes: slices.Collect(maps.Values(scripts))})
	s.Apply(t, &pb.AddTransactions{Txids: slices.Collect(maps.Values(ids))})
	return s
}

// hearScenario plays each step, reads until the events add up to what Core had after it, and returns each step's.
func hearScenario(t *testing.T, s *probe.Stream, steps []recordedStep, play func(*recordedStep)) [][]*pb.NodeEvent {
	heard, pool := make([][]*pb.NodeEvent, len(steps)), map[string]bool{}
	var tip []byte
	apply := func(e *pb.NodeEvent) {
		if c := e.GetChain(); c != nil && e.Cursor != nil {
			tip = e.Cursor.BlockHash
		}
		m := e.GetMempool()
		if enter := m.GetEnter(); enter != nil {
			pool[string(enter.Txid)] = true
		}
		delete(pool, string(slices.Concat(m.GetLeaveConfirmed().GetTxid(), m.GetLeaveReplaced().GetTxid(), m.GetLeaveEvicted().GetTxid())))
	}
	for i, step := range steps {
		if play(&step); i < maturing {
			continue
		}
		for !slices.Equal(tip, step.After.Tip[:]) || len(pool) != len(step.After.Mempool) ||
			slices.ContainsFunc(step.After.Mempool, func(id chainhash.Hash) bool { return !pool[string(id[:])] }) {
			heard[i] = append(heard[i], s.Next(t))
			apply(heard[i][len(heard[i])-1])
		}
		_, rest := s.Ask(t, &pb.SetCategories{Categories: changes.Categories}) // the last record's matches come before the Ack
		for _, e := range rest {
			apply(e)
		}
		heard[i] = append(heard[i], rest...)
	}
	return heard
}

// unordered is for the documented difference: after invalidateblock, transactions return once all
// the blocks have gone, and not after each.
func unordered(events []*pb.NodeEvent) (bodies []*pb.NodeEvent) {
	for _, e := range events {
		bodies = append(bodies, &pb.NodeEvent{Body: e.Body})
	}
	slices.SortFunc(bodies, func(a, b *pb.NodeEvent) int { return strings.Compare(a.String(), b.String()) })
	return bodies
}

func TestCoresRecordingGivesTheEmbeddedNodesEvents(t *testing.T) {
	t.Parallel()
	var scenario struct{ Steps []recordedStep }
	vectortest.ReadJSON(t, "core/scenario.json", &scenario)
	steps, recorded := scenario.Steps, map[int][]coretest.Exchange{}
	for _, e := range coretest.Recording(t, "rpc.json") {
		recorded[e.AfterStep] = append(recorded[e.AfterStep], e)
	}
	node, gateway := cluster.Run(t, t.TempDir())
	wants := hearScenario(t, watchScenario(t, gateway, steps), steps, func(s *recordedStep) { s.play(t, node.RPC) })

	all := func(uint32) bool { return true }
	for name, c := range map[string]struct {
		coretest.Settings
		poll       string
		keep       func(counter uint32) bool
		late       int // by this many steps
		conditions bool
	}{
		"every frame, and no poll": {Settings: coretest.Settings{ZMQ: true, REST: true}, poll: "1m", keep: all},
		"frames dropped":           {Settings: coretest.Settings{ZMQ: true}, poll: "10ms", keep: func(n uint32) bool { return n%2 == 0 }},
		"frames late":              {Settings: coretest.Settings{ZMQ: true, REST: true}, poll: "10ms", keep: all, late: 2},
		"a silent socket":          {Settings: coretest.Settings{ZMQ: true}, poll: "10ms", keep: func(uint32) bool { return false }},
		"no ZMQ, and each condition": {
			Settings: coretest.Settings{REST: true, TxIndex: true}, poll: "10ms", keep: all, conditions: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var replayed atomic.Int64
			c.Mute = true
			c.Replay(recorded[0], func() {})
			core := coretest.Start(t, c.Settings)
			_, gateway := cluster.Run(t, t.TempDir(), following(core, "--core-poll", c.poll)...)
			gateway.Await(t, "the subscription", func() bool { return core.Subscribed() == c.ZMQ })
			faults := newConditions(t, c.conditions)

			stream := watchScenario(t, gateway, steps)
			heard := hearScenario(t, stream, steps, func(s *recordedStep) {
				// Requests wait while the state and the replies change together.
				core.Exclusively(func() {
					s.play(t, core.RPC)
					core.Set(func(settings *coretest.Settings) {
						settings.Replay(recorded[s.Step], func() { replayed.Add(1) })
						faults.inject(settings, s.Step > maturing)
					})
				})
				if s.Step > c.late {
					steps[s.Step-1-c.late].send(t, core, c.keep)
				}
			})
			for i, want := range wants {
				if steps[i].Method == "invalidateblock" {
					heard[i], want = unordered(heard[i]), unordered(want)
				}
				messages := make([]proto.Message, len(want))
				for j, e := range want {
					messages[j] = e
				}
				if len(want) > 0 || len(heard[i]) > 0 {
					stream.Compare(t, heard[i], messages...)
				}
			}
			if replayed.Load() < int64(len(steps)-maturing) || len(faults.waiting) > 0 {
				t.Errorf("%d recorded replies were used, and %d conditions were not", replayed.Load(), len(faults.waiting))
			}
		})
	}
}

// conditions answers with each of Core's recorded failures once, where it could have been the answer.
type conditions struct {
	mu      sync.Mutex
	waiting []coretest.Exchange
}

func newConditions(t *testing.T, on bool) *conditions {
	if !on {
		return &conditions{}
	}
	// The rest are not failures, but answers about another chain. Package corerpc's tests read them.
	return &conditions{waiting: slices.DeleteFunc(coretest.Recording(t, "rpc-conditions.json"), func(e coretest.Exchange) bool {
		return e.Name == "unknown tx" || e.Response.Status == 200 && !strings.Contains(e.Response.Body, `"error"`)
	})}
}

func (c *conditions) take(fits func(*coretest.Exchange) bool) *coretest.Exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, e := range c.waiting {
		if fits(&e) {
			c.waiting = slices.Delete(c.waiting, i, i+1)
			return &e
		}
	}
	return nil
}

func (c *conditions) inject(s *coretest.Settings, on bool) {
	if !on {
		return
	}
	onCall, onRequest := s.OnCall, s.OnRequest
	s.OnCall = func(method, params string) string {
		if e := c.take(func(e *coretest.Exchange) bool { m, _ := e.Call(); return m == method }); e != nil {
			return e.Response.Body
		}
		return onCall(method, params)
	}
	s.OnRequest = func(path, body string) *coretest.Response {
		if e := c.take(func(e *coretest.Exchange) bool {
			return e.Response.Status != 200 && (e.Request.Path == "/") == (path == "/")
		}); e != nil {
			return e.HTTP()
		}
		return onRequest(path, body)
	}
}
