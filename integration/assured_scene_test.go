package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/integration/internal/silent"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// exchange drafts deposits that every kind of watch matches. Its set grows with each, so they
// are all drafted before a client registers it.
type exchange struct {
	replica.Watches
	coins []regtest.Coin
	keyed []silent.Coin
}

// newExchange mines the coins for n deposits. It watches a third of the shops in each of three ways.
func newExchange(t *testing.T, funds *cluster.Chain, shops []regtest.Address, n int) *exchange {
	t.Helper()
	const window, coinValue, keyedValue = 3, 300_000, 20_000
	a, owner, third := newAccount(t), regtest.NewAddress(), len(shops)/3
	x := &exchange{Watches: replica.Watches{
		Name: "every kind", Scripts: shops[:third], Addresses: shops[third : 2*third], Prefixes: shops[2*third:],
		Descriptor: a.descriptor("/0/*"), Wallet: silent.NewWallet(1),
	}}
	for i := range uint32(window) {
		x.Derived = append(x.Derived, a.output(t, 0, i).PkScript)
	}
	var outputs []*wire.TxOut
	for i := range n {
		x.keyed = append(x.keyed, silent.NewCoin(silent.P2WPKH, keyedValue))
		outputs = append(outputs, x.keyed[i].Output, owner.Output(coinValue))
	}
	funding := funds.Draft(t, outputs...)
	funds.MineOnly(t, funding)
	x.coins = regtest.CoinsOf(funding.Msg, owner)
	for i := range x.keyed {
		x.keyed[i].OutPoint = wire.OutPoint{Hash: funding.ID(), Index: uint32(2 * i)}
	}
	return x
}

// deposit returns one whose Rival matches nothing.
func (x *exchange) deposit(more ...*wire.TxOut) *regtest.Tx {
	return x.depositFrom(x.coins[len(x.Txids)], more...)
}

func (x *exchange) depositFrom(coin regtest.Coin, more ...*wire.TxOut) *regtest.Tx {
	n := len(x.Txids)
	outputs := []*wire.TxOut{wire.NewTxOut(1000, x.Derived[n%len(x.Derived)])}
	for _, shops := range [][]regtest.Address{x.Scripts, x.Addresses, x.Prefixes} {
		outputs = append(outputs, shops[n%len(shops)].Output(10_000+int64(n)))
	}
	tx := regtest.NewTx([]regtest.Coin{coin}, regtest.NewAddress(), append(outputs, more...)...)
	silent.Join(tx, x.keyed[n], []silent.Address{x.Wallet.Plain(), x.Wallet.Labelled(1)}[n%2])
	x.Outpoints, x.Txids = append(x.Outpoints, x.keyed[n].OutPoint), append(x.Txids, tx.ID())
	return tx
}

// sets returns the whole set, and then one for each kind.
func (x *exchange) sets() []*replica.Watches {
	return append([]*replica.Watches{&x.Watches}, x.Kinds()...)
}

// assuredScene is a scene whose node says what replicas should hold.
type assuredScene struct {
	scene
	truth *replica.Truth
}

func runAssuredScene(t *testing.T) assuredScene {
	t.Helper()
	s := runScene(t)
	return assuredScene{s, replica.NewTruth(s.RPC)}
}

// sceneOf is for a node that gets its blocks from elsewhere. It has no coins.
func sceneOf(node *cluster.Publisher, gateway *cluster.Gateway) assuredScene {
	return assuredScene{scene{&cluster.Chain{RPC: node.RPC}, gateway}, replica.NewTruth(node.RPC)}
}

func (s assuredScene) exchange(t *testing.T, deposits int) *exchange {
	t.Helper()
	s.Mine(t) // The mempool starts empty.
	return newExchange(t, s.Chain, newAddresses(3), deposits)
}

// keeper is an assured client. Its replica is checked at every Checkpoint that it reads.
type keeper struct {
	*probe.Stream
	truth   *replica.Truth
	watches *replica.Watches
	replica *replica.Replica
	events  []*pb.NodeEvent
}

func (k *keeper) String() string { return fmt.Sprintf("%s with %s", k.Client, k.watches.Name) }

// register opens a stream and adds the watches.
func (s assuredScene) register(t *testing.T, c probe.Client, w *replica.Watches, req probe.Request) *probe.Stream {
	t.Helper()
	stream := c.Open(t, s.gateway.Endpoint, req)
	for _, add := range w.Adds() {
		stream.Apply(t, add)
	}
	return stream
}

// keep opens an assured stream for a client that has read those events on earlier ones.
func (s assuredScene) keep(t *testing.T, c probe.Client, w *replica.Watches, req probe.Request, events []*pb.NodeEvent) *keeper {
	t.Helper()
	k := &keeper{s.register(t, c, w, req), s.truth, w, replica.Replay(events), slices.Clone(events)}
	k.assure(t, k.replica.Cursor)
	return k
}

func (k *keeper) assure(t *testing.T, from *pb.Cursor) {
	t.Helper()
	ack, events := k.Ask(t, &pb.Assure{Cursor: from})
	if !ack.Applied || len(events) == 0 {
		t.Fatalf("%s: Assure from %s got Ack {%v} after %v", k, probe.CursorText(from), ack, events)
	}
	answer := events[len(events)-1]
	if accepted := answer.GetSetCursorResult().GetAccepted(); accepted == nil || accepted.Clamped {
		t.Fatalf("%s: Assure from %s got %s", k, probe.CursorText(from), probe.Describe(answer))
	}
	k.replica.Read(answer)
	k.events = append(k.events, answer)
}

// read reports whether the event was a Checkpoint.
func (k *keeper) read(t *testing.T, e *pb.NodeEvent) bool {
	t.Helper()
	answered := k.events[len(k.events)-1].GetSetCursorResult() != nil
	if e.GetLagged() != nil || answered && e.GetRewound() == nil {
		t.Fatalf("%s: got %s", k, probe.Describe(e))
	}
	if k.events = append(k.events, e); !k.replica.Read(e) {
		return false
	}
	if err := k.truth.Check(t.Context(), k.watches, k.replica); err != nil {
		t.Fatalf("%s: %v\n%s", k, err, replica.Tail(k.events))
	}
	return true
}

// catchUp reads up to a Checkpoint at which the replica is that of the node's chain and mempool.
func (k *keeper) catchUp(t *testing.T) []*pb.NodeEvent {
	t.Helper()
	now, err := k.truth.Now(t.Context())
	check(t, err)
	defer func() {
		if err != nil {
			t.Logf("%s: %v\n%s", k, err, replica.Tail(k.events))
		}
	}()
	return k.Until(t, func(e *pb.NodeEvent) bool {
		if !k.read(t, e) {
			return false
		}
		err = now.Check(k.watches, k.replica)
		return err == nil
	})
}

// keepers is several clients that should be told the same.
type keepers []*keeper

// keepers starts from now with each set, on each transport.
func (s assuredScene) keepers(t *testing.T, sets ...*replica.Watches) (all keepers) {
	t.Helper()
	tip := s.Tip(t)
	s.gateway.AwaitBlock(t, tip)
	for _, w := range sets {
		for _, c := range watchers {
			all = append(all, s.keep(t, c, w, matchesOnly, nil))
		}
	}
	all.told(t, rewound(tip))
	return all
}

// away returns twins of the clients that read nothing after this moment.
func (all keepers) away() (twins keepers) {
	for _, k := range all {
		twin := *k
		twins = append(twins, &twin)
	}
	return twins
}

// resume opens new streams, with the cursors of the last Checkpoints.
func (s assuredScene) resume(t *testing.T, away keepers) (back keepers) {
	t.Helper()
	for _, k := range away {
		back = append(back, s.keep(t, k.Client, k.watches, matchesOnly, k.events))
	}
	return back
}

// told catches each client up. On the way it must hear exactly this news, in any order.
func (all keepers) told(t *testing.T, news ...string) {
	t.Helper()
	slices.Sort(news)
	for _, k := range all {
		if got := replica.News(k.catchUp(t)); !slices.Equal(got, news) {
			t.Fatalf("%s:\n got %q\nwant %q", k, got, news)
		}
	}
}

func newsOf(e *pb.NodeEvent) string { return replica.News([]*pb.NodeEvent{e})[0] }

func rewound(to chain.BlockRef) string { return newsOf(want.In(to, &pb.Rewound{})) }
func seen(tx *regtest.Tx) string       { return newsOf(probe.Event(want.Seen(tx))) }

func confirmedIn(block chain.BlockRef, tx *regtest.Tx) string {
	return newsOf(want.In(block, want.Seen(tx)))
}

func replacedBy(tx, rival *regtest.Tx) string {
	return newsOf(probe.Event(&pb.MatchRetracted{Txid: want.ID(tx), Reason: "replaced", ReplacingTxid: want.ID(rival)}))
}

func conflicted(tx *regtest.Tx) string {
	return newsOf(probe.Event(&pb.MatchRetracted{Txid: want.ID(tx), Reason: "block_conflict"}))
}
