package stream_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const modelCap = 9

func TestStreamAgreesWithANaiveModel(t *testing.T) {
	g := newGateway(t, 1000)
	g.mineEmpty(3)
	rapid.Check(t, func(t *rapid.T) {
		r := newTrial(t, g)
		defer r.c.close()
		t.Repeat(map[string]func(*rapid.T){
			"add": r.add, "add more": r.add, "remove": r.remove, "slide": r.slide, "drop": r.dropDescriptor, "replace": r.replace,
			"enter": r.enter, "outbid": r.outbid, "mine": r.mine, "mine more": r.mine, "reorg": r.reorg, "compare": r.compare,
		})
		r.compare(t)
		if r.c.close(); g.held() != 0 {
			t.Fatalf("%d units are held after the stream closed", g.held())
		}
	})
}

// trial does each thing to a stream and to the model. They are compared only now and then, so
// that controls and records also meet a stream that is still busy.
type trial struct {
	g     *gateway
	c     *client
	model model
	txs   []record.Tx
	want  []string
}

func newTrial(t *rapid.T, g *gateway) *trial {
	r := &trial{g: g, c: g.open("limited", stream.Request{Categories: muted, MaxEntries: modelCap}), model: newModel()}
	r.c.t = t
	someCoin := func() record.Coin {
		return coin(rapid.SampledFrom(derivedScripts()[0]).Draw(t, "script").Script, rapid.Uint64Range(1, 3).Draw(t, "amount"))
	}
	for n := range uint32(4) {
		r.txs = append(r.txs, record.Tx{
			ID: randomHash(), Raw: []byte{1}, Outpoints: []wire.OutPoint{{Index: n % 3}},
			Prevouts: []record.Coin{someCoin()}, Outputs: []record.Coin{someCoin()},
		})
	}
	return r
}

func (r *trial) expect(lines ...string) { r.want = append(r.want, lines...) }

func (r *trial) someTx(t *rapid.T) record.Tx {
	return r.txs[rapid.IntRange(0, len(r.txs)-1).Draw(t, "tx")]
}

// someItem returns a watch that one of the transactions matches, and its floor or auto-close depth.
func (r *trial) someItem(t *rapid.T, kind itemKind) (item, uint64) {
	tx, n := r.someTx(t), rapid.Uint32Range(0, 3).Draw(t, "number")
	hash := rapid.SampledFrom(slices.Concat(tx.Outputs, tx.Prevouts)).Draw(t, "coin").ScriptHash
	switch kind {
	case scriptItem:
		return scriptOf(hash), uint64(n)
	case outpointItem:
		return outpointOf(tx.Outpoints[0]), 0
	case lifecycleItem:
		return item{kind: kind, hash: tx.ID}, uint64(n)
	case alarmItem:
		return item{kind, tx.ID, n + 1}, 0
	}
	return prefixOf(hash, modelPrefixBits[n%2]), 0
}

func someKind(t *rapid.T) itemKind {
	return itemKind(rapid.IntRange(0, int(prefixItem)).Draw(t, "kind"))
}

// include writes a watch into a message that has room for every kind.
func include(m *eventsv1.SetWatchSet, i item, value uint64) {
	switch i.kind {
	case scriptItem:
		m.Scripthashes, m.MinValues = append(m.Scripthashes, i.hash[:]), append(m.MinValues, value)
	case outpointItem:
		m.Outpoints = append(m.Outpoints, &eventsv1.Outpoint{Txid: i.hash[:], Vout: i.number})
	case lifecycleItem:
		m.Lifecycles = append(m.Lifecycles, &eventsv1.WatchLifecycle{Txid: i.hash[:], AutoCloseDepth: uint32(value)})
	case alarmItem:
		m.DepthAlarms = append(m.DepthAlarms, &eventsv1.WatchDepthAlarm{Txid: i.hash[:], Depth: i.number})
	case prefixItem:
		m.Prefixes = append(m.Prefixes, &eventsv1.ScriptPrefix{Prefix: i.hash[:4], Bits: i.number})
	}
}

// someEdit draws watches of one kind, and returns the messages that add and remove them.
func (r *trial) someEdit(t *rapid.T) (items map[item]uint64, add, remove proto.Message) {
	kind, m := someKind(t), &eventsv1.SetWatchSet{}
	items = map[item]uint64{}
	first, firstValue := r.someItem(t, kind)
	var txids [][]byte
	for range rapid.IntRange(1, 4).Draw(t, "count") {
		i, value := r.someItem(t, kind)
		if kind == lifecycleItem || kind == alarmItem { // one message gives all its txids the same depths
			i.number, value, txids = first.number, firstValue, append(txids, i.hash[:])
		}
		items[i] = value
		include(m, i, value)
	}
	switch depths := []uint32{first.number}; kind {
	case scriptItem:
		return items, &eventsv1.AddScripts{Scripthashes: m.Scripthashes, MinValues: m.MinValues}, &eventsv1.RemoveScripts{Scripthashes: m.Scripthashes}
	case outpointItem:
		return items, &eventsv1.AddOutpoints{Outpoints: m.Outpoints}, &eventsv1.RemoveOutpoints{Outpoints: m.Outpoints}
	case prefixItem:
		return items, &eventsv1.AddScriptPrefixes{Prefixes: m.Prefixes}, &eventsv1.RemoveScriptPrefixes{Prefixes: m.Prefixes}
	default:
		return items, &eventsv1.AddTransactions{Txids: txids, MinDepths: depths, AutoCloseDepth: uint32(firstValue)},
			&eventsv1.RemoveTransactions{Txids: txids, MinDepths: depths}
	}
}

// refusal returns how growing into next is refused, or "", and how many entries are new in next.
func (r *trial) refusal(next model) (line string, fresh int) {
	old, held, units := r.model.entries(), r.model.units(), uint64(0)
	for i := range next.entries() {
		if _, had := old[i]; !had {
			fresh, units = fresh+1, units+i.price()
		}
	}
	if entries := len(next.entries()); entries > modelCap {
		line = fmt.Sprintf("CAP_EXCEEDED %d+0/%d", entries, modelCap)
	} else if held+units > testQuota {
		line = fmt.Sprintf("QUOTA_EXCEEDED %d+%d/%d", units, held, testQuota)
	}
	return line, fresh
}

func (r *trial) add(t *rapid.T) {
	items, add, _ := r.someEdit(t)
	r.c.send(control(add))
	next := r.model.clone()
	maps.Copy(next.direct, items)
	if line, fresh := r.refusal(next); line != "" {
		r.expect(fmt.Sprintf("%s names %d kept=false", line, fresh))
		old := r.model.entries()
		maps.DeleteFunc(next.direct, func(i item, _ uint64) bool { _, had := old[i]; return !had })
	}
	r.model = next
	r.expect(r.model.fire(r.g.tip())...)
}

func (r *trial) remove(t *rapid.T) {
	items, _, remove := r.someEdit(t)
	r.c.send(control(remove))
	for i := range items {
		delete(r.model.direct, i)
	}
}

func someWindow(t *rapid.T) (int, window, *eventsv1.AddDescriptor) {
	d, start := rapid.IntRange(0, 1).Draw(t, "descriptor"), rapid.Uint32Range(0, modelIndexes-1).Draw(t, "start")
	gap := rapid.Uint32Range(0, modelIndexes-start).Draw(t, "gap")
	return d, window{start, max(gap, 1)}, &eventsv1.AddDescriptor{Descriptor_: modelDescriptors()[d], Start: start, GapLimit: gap}
}

func (r *trial) slide(t *rapid.T) {
	d, w, add := someWindow(t)
	r.c.send(control(add))
	next := r.model.clone()
	next.windows[d] = w
	if line, _ := r.refusal(next); line != "" {
		_, kept := r.model.windows[d]
		r.expect(fmt.Sprintf("%s names 0 kept=%t", line, kept))
		return
	}
	r.model = next
}

func (r *trial) dropDescriptor(t *rapid.T) {
	d, _, add := someWindow(t)
	r.c.send(control(&eventsv1.RemoveDescriptor{Descriptor_: add.Descriptor_}))
	delete(r.model.windows, d)
}

func (r *trial) replace(t *rapid.T) {
	next, m := newModel(), &eventsv1.SetWatchSet{Categories: muted}
	for range rapid.IntRange(0, 8).Draw(t, "count") {
		i, value := r.someItem(t, someKind(t))
		next.direct[i] = value
		include(m, i, value)
	}
	for range rapid.IntRange(0, 2).Draw(t, "descriptors") {
		d, w, add := someWindow(t)
		next.windows[d], m.Descriptors = w, append(m.Descriptors, add)
	}
	r.c.send(control(m))
	switch entries := len(next.entries()); {
	case entries > modelCap:
		r.expect(fmt.Sprintf("not replaced CAP_EXCEEDED %d/%d", entries, modelCap))
	case next.units() > testQuota:
		r.expect(fmt.Sprintf("not replaced QUOTA_EXCEEDED %d/%d", next.units(), testQuota))
	default:
		_, fresh := r.refusal(next)
		r.expect(fmt.Sprintf("replaced +%d -%d =%d", fresh, len(r.model.entries())-(entries-fresh), entries-fresh))
		r.model = next
		r.expect(r.model.fire(r.g.tip())...)
	}
}

func (r *trial) enter(t *rapid.T) {
	tx := r.someTx(t)
	if r.g.tip().holding(tx.ID) != nil {
		t.Skip("it is confirmed")
	}
	r.g.enter(tx)
	r.expect(r.model.matches([]record.Tx{tx}, 0)...)
}

func (r *trial) outbid(t *rapid.T) {
	tx := r.someTx(t)
	r.g.replace(tx)
	r.expect(r.model.departure("replaced", tx)...)
}

// someBlock draws transactions that are not yet under a tip.
func (r *trial) someBlock(t *rapid.T, tip *block) (txs []record.Tx) {
	for _, tx := range r.txs {
		if tip.holding(tx.ID) == nil && rapid.Bool().Draw(t, "mined") {
			txs = append(txs, tx)
		}
	}
	return txs
}

func (r *trial) connected(b *block) {
	r.expect(r.model.matches(b.txs, b.ref.Height)...)
	r.expect(r.model.fire(b)...)
}

func (r *trial) mine(t *rapid.T) {
	r.g.mine(r.someBlock(t, r.g.tip())...)
	r.connected(r.g.tip())
}

func (r *trial) reorg(t *rapid.T) {
	depth, fork := rapid.IntRange(1, 3).Draw(t, "depth"), r.g.tip()
	if int(fork.ref.Height) < depth {
		t.Skip("the chain is too short")
	}
	for range depth {
		for _, tx := range fork.txs {
			r.expect(r.model.departure(fmt.Sprint("unconfirmed from ", fork.ref.Height), tx)...)
		}
		fork = fork.parent
	}
	if rapid.Bool().Draw(t, "invalidation alone") {
		r.g.reorg(depth)
		return
	}
	r.g.reorg(depth, r.someBlock(t, fork), nil)
	r.connected(r.g.tip().parent)
	r.connected(r.g.tip())
}

func (r *trial) compare(t *rapid.T) {
	var got []string
	for _, e := range r.c.drain() {
		got = append(got, describeFully(e))
	}
	if !slices.Equal(got, r.want) {
		t.Fatalf("got\n%q, want\n%q", got, r.want)
	}
	if r.want = nil; r.g.held() != r.model.units() {
		t.Fatalf("%d units are held, want %d", r.g.held(), r.model.units())
	}
}

func describeFully(e *eventsv1.NodeEvent) string {
	switch b := e.Body.(type) {
	case *eventsv1.NodeEvent_ScriptMatched:
		m, places := b.ScriptMatched, []string{}
		for _, d := range m.DescriptorMatches {
			places = append(places, fmt.Sprint(slices.Index(modelDescriptors(), d.Descriptor_), "/", d.Branch, "/", d.DerivationIndex))
		}
		slices.Sort(places)
		return fmt.Sprintf("script %.4x tx %.4x out=%t %d confirmed=%t %v", m.Scripthash, m.Txid, m.IsOutput, m.Amount, m.Confirmed, places)
	case *eventsv1.NodeEvent_PrefixMatched:
		m := b.PrefixMatched
		return fmt.Sprintf("prefix %x/%d out=%t at %d", m.Prefix.Prefix, m.Prefix.Bits, len(m.MatchedPrevouts) == 0, m.Height)
	case *eventsv1.NodeEvent_OutpointSpent:
		m := b.OutpointSpent
		return fmt.Sprintf("spent %d by %.4x confirmed=%t", m.OutpointVout, m.SpendingTxid, m.Confirmed)
	case *eventsv1.NodeEvent_TxidMatched:
		return fmt.Sprintf("seen %.4x at %d", b.TxidMatched.Txid, b.TxidMatched.Height)
	case *eventsv1.NodeEvent_TxidReplaced:
		return fmt.Sprintf("replaced %.4x", b.TxidReplaced.Txid)
	case *eventsv1.NodeEvent_TxidUnconfirmed:
		return fmt.Sprintf("unconfirmed from %d %.4x", b.TxidUnconfirmed.PrevHeight, b.TxidUnconfirmed.Txid)
	case *eventsv1.NodeEvent_TxidDepthReached:
		m := b.TxidDepthReached
		return fmt.Sprintf("deep %.4x %d from %d final=false", m.Txid, m.Depth, m.Height)
	case *eventsv1.NodeEvent_TxidFinalized:
		m := b.TxidFinalized
		return fmt.Sprintf("deep %.4x %d from %d final=true", m.Txid, m.Depth, m.Height)
	case *eventsv1.NodeEvent_WatchAddRejected:
		m := b.WatchAddRejected
		named := len(m.Scripthashes) + len(m.Outpoints) + len(m.Txids) + len(m.DepthAlarms) + len(m.Prefixes)
		return fmt.Sprintf("%v %d+%d/%d names %d kept=%t", m.Reason, m.Required, m.Held, m.Quota, named, m.DescriptorKept)
	}
	return describe(e)
}
