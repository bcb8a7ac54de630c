package main

import (
	"slices"
	"time"

	"github.com/satcast/satcast/integration/internal/probe"
)

// overload sends one burst to far more clients than the gateway can serve promptly. Its figure is how
// late the wallets' matches are afterwards, over how late they were before.
func overload(t *trial) float64 {
	r, wallets, events := t.startRegion(1), t.capped(100), t.capped(burstTxs)
	p := t.newPurse(r, events+wallets*(1+2*(1+t.rounds)))
	p.await(t, r)
	f := t.openFleet(r, "", wallets)
	delay := func(when string) float64 {
		return t.compare("ms", contender{"the median delay " + when, func() float64 {
			txs, delays, _ := t.payEach(f, p)
			p.MineOnly(t, txs...)
			t.expectEach(f, txs, true)
			return delays.median()
		}})[0]
	}
	before := delay("before")

	txs, payments := p.pay(t, events), f.draft(p)
	p.await(t, r)
	c := slices.Concat(
		t.gather(t.scaled(9000), func() client { return t.dialGRPC(r.gateway.GRPC) }),
		t.gather(t.scaled(6000), func() client { return t.dialWebSocket(wsURL(r.gateway, probe.Mempool), "") }))
	began := time.Now()
	seconds := t.cpuOver(func() {
		t.deliver(c, txids(txs), func() { p.MineOnly(t, slices.Concat(txs, payments)...) })
	}, r.gateway.Process)
	t.note("%d deliveries took %v, and %.1f s of the gateway's CPU", len(c)*events, time.Since(began).Round(time.Second), seconds)
	last := began
	for _, at := range t.expectEach(f, payments, true) {
		if at.After(last) {
			last = at
		}
	}
	t.note("the last wallet had its match in that block after %v", last.Sub(began).Round(time.Millisecond))
	for _, client := range c {
		client.close()
	}

	after := delay("afterwards")
	t.checkNothingLost(r, f)
	return after / before
}
