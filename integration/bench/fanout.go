package main

import (
	"fmt"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

const (
	usualClients = 1000
	burstTxs     = 3000
	// A trickle is this many events, this far apart.
	trickleTxs      = 30
	trickleInterval = 100 * time.Millisecond

	deliveryRate = "thousand deliveries a CPU-second"
	// centrifugeGreeting is the command with which its clients connect.
	centrifugeGreeting = `{"id":1,"connect":{}}`
)

func wsURL(g *cluster.Gateway, categories uint32) string {
	return fmt.Sprintf("ws://%s/ws?categories=%d", g.HTTP, categories)
}

// fanout is a contest in which satcast goes first in each round, and its peers then send the very
// events that it sent.
type fanout struct {
	*trial
	region *region
	peers  string
	txids  []chainhash.Hash
	events [][]byte
}

func (t *trial) newFanout() *fanout {
	return &fanout{trial: t, peers: t.buildPeer(), region: t.startRegion(1)}
}

func (f *fanout) rate(server *cluster.Process, c crowd, send func()) (rate float64, events [][]byte) {
	seconds := f.cpuOver(func() { events = f.deliver(c, f.txids, send) }, server)
	return float64(len(c)*len(f.txids)) / seconds / 1000, events
}

// satcast measures the gateway, as it sends what publish does with the next of the transactions.
func (f *fanout) satcast(dial func() client, txs []*regtest.Tx, publish func([]*regtest.Tx)) contender {
	c, each := f.gather(f.scaled(usualClients), dial), len(txs)/(1+f.rounds)
	f.profile("gateway", f.region.gateway.Process)
	return contender{"satcast", func() (rate float64) {
		round := txs[:each]
		txs, f.txids = txs[each:], txids(round)
		rate, f.events = f.rate(f.region.gateway.Process, c, func() { publish(round) })
		return rate
	}}
}

func (f *fanout) peer(kind string, dial func(peer) client, publish func(peer, [][]byte), options ...string) contender {
	p := f.startPeer(f.peers, kind, options...)
	c := f.gather(f.scaled(usualClients), func() client { return dial(p) })
	return contender{kind, func() float64 {
		rate, _ := f.rate(p.Process, c, func() { publish(p, f.events) })
		return rate
	}}
}

// burst is satcast with a block that confirms a part of the mempool.
func (f *fanout) burst(dial func() client) contender {
	n := f.capped(burstTxs) * (1 + f.rounds)
	p := f.newPurse(f.region, n)
	txs := p.pay(f.trial, n)
	f.region.gateway.AwaitMetric(f, `satcast_log_height{role="gateway"}`, float64(p.MineOnly(f).Height))
	return f.satcast(dial, txs, func(txs []*regtest.Tx) { p.MineOnly(f, txs...) })
}

func (f *fanout) dialSatcast() client {
	return f.dialWebSocket(wsURL(f.region.gateway, probe.Mempool), "")
}

func (t *trial) dialCentrifuge(p peer) client {
	return t.dialWebSocket("ws://"+p.clients, centrifugeGreeting)
}

func (t *trial) dialRaw(p peer) client { return t.dialWebSocket("ws://"+p.clients, "") }

// againstRaw is ratio for satcast, a rival and raw TCP. It also gives satcast's share of the last, under a target or none.
func (t *trial) againstRaw(share bound, target float64, ours, rival, raw contender) float64 {
	all := t.takeTurns(deliveryRate, ours, rival, raw)
	t.extras = append(t.extras, row{name: t.name + "/raw", bound: share, target: target, unit: "×"}.result(all[0].over(all[2])))
	t.latest = all[0].over(all[1])
	return t.latest.value
}

func wsBurst(t *trial) float64 {
	f := t.newFanout()
	return t.againstRaw(atLeast, 0.85, f.burst(f.dialSatcast),
		f.peer("centrifuge-batched", t.dialCentrifuge, t.publish), f.peer("raw-tcp", t.dialRaw, t.publish))
}

func grpcBurst(t *trial) float64 {
	f := t.newFanout()
	return t.ratio(deliveryRate, f.burst(func() client { return t.dialGRPC(f.region.gateway.GRPC) }), f.plainGRPC())
}

func grpcBatched(t *trial) float64 {
	f := t.newFanout()
	return t.ratio(deliveryRate, f.burst(func() client { return t.dialSDK(f.region.gateway.GRPC) }), f.plainGRPC())
}

func (f *fanout) plainGRPC() contender {
	return f.peer("grpc-go", func(p peer) client { return f.dialGRPC(p.clients) }, f.publish)
}

func wsTrickle(t *trial) float64 {
	f, n := t.newFanout(), t.capped(trickleTxs)*(1+t.rounds)
	p := t.newPurse(f.region, n)
	p.await(t, f.region)
	send := func(txs []*regtest.Tx) { trickle(txs, func(tx *regtest.Tx) { p.Send(t, tx) }) }
	publish := func(to peer, events [][]byte) { trickle(events, func(e []byte) { t.publish(to, [][]byte{e}) }) }
	return t.againstRaw(noTarget, 0, f.satcast(f.dialSatcast, p.draft(n), send),
		f.peer("centrifuge", t.dialCentrifuge, publish), f.peer("raw-tcp", t.dialRaw, publish))
}

func trickle[T any](items []T, send func(T)) {
	ticker := time.NewTicker(trickleInterval)
	defer ticker.Stop()
	for _, item := range items {
		<-ticker.C
		send(item)
	}
}

// idle starts new servers for each round, since Go is slow to give memory back.
func idle(t *trial) float64 {
	peers, n := t.buildPeer(), t.scaled(5000)
	growth := func(t *trial, server *cluster.Process, dial func() client) float64 {
		before := t.rss(server)
		t.gather(n, dial)
		return (t.rss(server) - before) / float64(n) / 1000
	}
	ours := func(t *trial) float64 {
		g := t.startRegion(1, fixture...).gateway
		return growth(t, g.Process, func() client { return t.dialWebSocket(wsURL(g, probe.Mempool), "") })
	}
	theirs := func(t *trial) float64 {
		p := t.startPeer(peers, "centrifuge")
		return growth(t, p.Process, func() client { return t.dialCentrifuge(p) })
	}
	return t.ratio("KB a connection",
		contender{"satcast", func() float64 { return t.apart(ours) }},
		contender{"centrifuge", func() float64 { return t.apart(theirs) }})
}
