package zmq

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/noderpc"
	"github.com/satcast/satcast/core-publisher/internal/p2p"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/vectortest"
)

type coreStep struct {
	Time          int64
	Method, Param string
	Result        any
	Error         *regtest.Error
	Frames        []message
	After         struct {
		Tip      string
		Mempool  []string
		Sequence uint64 `json:"mempool_sequence"`
	}
}

type conditions struct {
	Download struct {
		Time  int64
		Steps []coreStep
	} `json:"initial_block_download"`
	Restart struct {
		Frames []message `json:"frames_after"`
	}
	Wire struct {
		Bytes  []struct{ From, Hex string }
		Frames []message
	}
}

func readConditions(t *testing.T) (c conditions) {
	vectortest.ReadJSON(t, "core/zmq-conditions.json", &c)
	return c
}

func unhex(t *testing.T, text string) []byte {
	raw, err := hex.DecodeString(text)
	check(t, err)
	return raw
}

// replay is a node with Core's five topics on one socket, and a subscriber to them.
type replay struct {
	*subscriber
	node      *node.Node
	rpc       *regtest.Client
	publisher *Publisher
}

func startReplay(t *testing.T) replay {
	dir := t.TempDir()
	n, sink := nodetest.Open(t, nodetest.Config(dir))
	cfg := configure(t, coreFlags(anyPort)...)
	cfg.Initial = n.Download().Initial
	p := start(t, cfg)
	source.Observe(n, p.Step).Attach(sink)

	peers, err := p2p.Open(p2p.Config{Node: n, Dir: dir, Log: cfg.Log}) // never run
	check(t, err)
	methods := noderpc.Methods(n, peers, chain.Regtest, func() []string { return nil })
	server, err := rpc.Listen(rpc.Config{Addr: "127.0.0.1:0", User: "u", Password: "p", Log: cfg.Log}, methods)
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	background(t, func() { _ = server.Serve(t.Context()) })
	return replay{subscribe(t, p.sockets[0]), n, regtest.NewClient(server.Addr().String(), "u", "p"), p}
}

func (r replay) play(step coreStep) {
	r.t.Helper()
	r.node.SetMockTime(step.Time)
	var result any
	err := r.rpc.Call(r.t.Context(), &result, step.Method, step.Param)
	if refusal, _ := errors.AsType[*regtest.Error](err); result != step.Result || !reflect.DeepEqual(refusal, step.Error) {
		r.t.Fatalf("%s gave %v, %v; Core gave %v, %v", step.Method, result, err, step.Result, step.Error)
	}
	r.expect(step.Frames...)
}

// expectNoMore shows that no message is left over, since it would come before a new one.
func (r replay) expectNoMore() {
	r.publisher.Step(source.Step{source.Left{Tx: newTx(0), Reason: source.Expired}})
	if m := r.next(); !strings.HasPrefix(m.Body, newTx(0).ID.String()) {
		r.t.Errorf("Core did not send %.200v", m)
	}
}

// Core leaves the order within an evicted family open, but ours is the recorded one even there.
func TestScenarioGivesCoresFrames(t *testing.T) {
	var scenario struct{ Steps []coreStep }
	vectortest.ReadJSON(t, "core/scenario.json", &scenario)
	r, messages := startReplay(t), 0
	defer func() { t.Logf("%d messages agreed", messages) }()
	for i, step := range scenario.Steps {
		r.play(step)
		messages += len(step.Frames)

		var pool struct {
			Txids    []string
			Sequence uint64 `json:"mempool_sequence"`
		}
		check(t, r.rpc.Call(t.Context(), &pool, "getrawmempool", false, true))
		tip, err := r.rpc.Tip(t.Context())
		check(t, err)
		slices.Sort(pool.Txids)
		slices.Sort(step.After.Mempool)
		if tip.Hash.String() != step.After.Tip || !slices.Equal(pool.Txids, step.After.Mempool) || pool.Sequence != step.After.Sequence {
			t.Fatalf("after step %d: %s and %+v; Core had %+v", i+1, tip, pool, step.After)
		}
	}
	if r.expectNoMore(); messages == 0 {
		t.Error("the recording has no messages")
	}
}

func TestInitialBlockDownloadGivesCoresFrames(t *testing.T) {
	download, r := readConditions(t).Download, startReplay(t)
	for _, step := range download.Steps {
		step.Time = download.Time
		for i, m := range step.Frames {
			if m.Topic != hashBlock && m.Topic != rawBlock {
				step.Frames[i].Seq-- // Core spent 0 on the genesis block
			}
		}
		r.play(step)
	}
	r.expectNoMore()
}

func TestFirstEntryAfterARestartGivesCoresFrames(t *testing.T) {
	want := readConditions(t).Restart.Frames
	var tx wire.MsgTx
	check(t, tx.Deserialize(bytes.NewReader(unhex(t, want[1].Body))))
	p := start(t, configure(t, coreFlags(anyPort)...))
	s := subscribe(t, p.sockets[0])
	p.Step(source.Step{source.Entered{Tx: &source.Tx{ID: tx.TxHash(), Msg: &tx}, Sequence: 1}})
	s.expect(want...)
}

func TestConnectionHasCoresBytes(t *testing.T) {
	recorded := readConditions(t).Wire
	said := map[string][]byte{}
	for _, b := range recorded.Bytes {
		said[b.From] = append(said[b.From], unhex(t, b.Hex)...)
	}
	var block wire.MsgBlock
	check(t, block.Deserialize(bytes.NewReader(unhex(t, recorded.Frames[len(recorded.Frames)-1].Body))))
	cfg := configure(t, coreFlags(anyPort)...)
	p := start(t, cfg)
	// As in the recording, one transaction has entered before the subscriber comes.
	p.Step(source.Step{source.Entered{Tx: newTx(0)}})
	await(t, func() bool { return p.core.published.Load() == 3 })

	conn := dial(t, p.sockets[0])
	_, err := conn.Write(said["subscriber"])
	check(t, err)
	await(t, func() bool { return p.core.stats.Subscriptions.Load() == 1 })
	p.Step(source.Step{source.Connected{Block: source.NewBlock(&block, 104)}})
	got := make([]byte, len(said["core"]))
	_, err = io.ReadFull(conn, got)
	if check(t, err); !bytes.Equal(got, said["core"]) {
		t.Errorf(" got %x\nCore %x", got, said["core"])
	}
}

func TestGetZMQNotificationsGivesCoresAnswer(t *testing.T) {
	var recorded struct {
		Exchanges []struct{ Request, Response struct{ Body string } }
	}
	vectortest.ReadJSON(t, "core/rpc.json", &recorded)
	p := open(t, configure(t, coreFlags(anyPort)...))
	for _, e := range recorded.Exchanges {
		if strings.Contains(e.Request.Body, "getzmqnotifications") {
			var reply struct{ Result json.RawMessage }
			check(t, json.Unmarshal([]byte(e.Response.Body), &reply))
			expectNotifications(t, p, strings.ReplaceAll(string(reply.Result), "127.0.0.1:28332", p.sockets[0].Addr().String()))
			return
		}
	}
	t.Error("the recording has no such exchange")
}
