package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/integration/internal/probe"
)

const walletScripts = 200

// blockLatency sets a region full of wallets against one that has a single client and no watch.
func blockLatency(t *trial) float64 {
	b := t.fullBlock()
	paid := t.payments(b, t.capped(usualPaid))

	busy, wallets := t.startRegion(1, fixture...), make([]*wsClient, t.scaled(5000))
	for i := range wallets {
		scripts := madeUp(i, walletScripts)
		if i < len(paid) {
			scripts[0] = paid[i].script[:]
		}
		wallets[i] = t.openWallet(wsURL(busy.gateway, probe.Muted), scripts)
	}
	t.awaitKeys(busy, len(wallets)*walletScripts)
	t.profileRegion(busy)
	matches := contender{"the last match", func() float64 {
		var readers errgroup.Group
		for i, p := range paid {
			readers.Go(func() error { return expectTxid(wallets[i], p.txid) })
		}
		return t.sinceHandOff(busy, func() {
			t.feed(busy, b)
			t.check(readers.Wait())
		})
	}}

	quiet := t.startRegion(1, fixture...)
	witness := probe.Client{Transport: probe.WebSocket}.Open(t, quiet.gateway.Endpoint, probe.Request{Categories: probe.Chain})
	firehose := contender{"the firehose event", func() float64 {
		return t.sinceHandOff(quiet, func() { witness.UntilBlock(t, t.feed(quiet, b)) })
	}}
	return t.ratio("ms", matches, firehose)
}

// openWallet returns a WebSocket that watches the scripts.
func (t *trial) openWallet(url string, scripts [][]byte) *wsClient {
	hashes := make([]string, len(scripts))
	for i, script := range scripts {
		hashes[i] = hex.EncodeToString(script)
	}
	list, err := json.Marshal(hashes)
	t.check(err)
	c := t.dialWebSocket(url, fmt.Sprintf(`{"type":"add_scripts","request_id":1,"scripthashes":%s}`, list))
	t.check(c.skipTo(`"ack"`))
	var ack struct{ Body struct{ Applied bool } }
	if err := json.Unmarshal(c.line, &ack); err != nil || !ack.Body.Applied {
		t.Fatalf("a wallet's add was answered with %s", c.line)
	}
	c.key = []byte(`"display_txid":"`)
	return c
}

func expectTxid(c client, want chainhash.Hash) error {
	defer time.AfterFunc(patience, c.close).Stop()
	got, err := c.next()
	if err == nil && got != want {
		err = fmt.Errorf("got a match in %s, want one in %s", got, want)
	}
	return err
}

// sinceHandOff returns the milliseconds from when the source handed on the block that work feeds, to the end of work.
func (t *trial) sinceHandOff(r *region, work func()) float64 {
	work()
	done := time.Now()
	var handedOff time.Time
	t.check(r.publisher.RPC.Call(t.ctx, &handedOff, "getfeedtime"))
	return done.Sub(handedOff).Seconds() * 1000
}
