package main

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/integration/internal/probe"
)

const walletScripts = 200

// blockLatency sets a region full of wallets against one that has a single client and no watch.
func blockLatency(t *trial) float64 {
	b, quiet := t.fullBlock(), t.startRegion(1, fixture...)
	witness := probe.Client{Transport: probe.WebSocket}.Open(t, quiet.gateway.Endpoint, probe.Request{Categories: probe.Chain})
	return t.ratio("ms", t.lastMatch(b), contender{"the firehose event", func() float64 {
		return t.sinceHandOff(quiet, func() { witness.UntilBlock(t, t.feed(quiet, b)) })
	}})
}

func blockPath(t *trial) float64 {
	b := t.fullBlock()
	return t.ratio("ms", t.lastMatch(b), t.decoding(b))
}

// decoding is the least that any node does with a block: btcd decodes it, and hashes its transactions.
func (t *trial) decoding(b *block) contender {
	var raw bytes.Buffer
	t.check(b.msg.Serialize(&raw))
	return contender{"decoding and hashing", func() float64 {
		times := make(samples, 5) // so that this process's own garbage collection does not count
		for i := range times {
			began, msg := time.Now(), wire.MsgBlock{}
			t.check(msg.Deserialize(bytes.NewReader(raw.Bytes())))
			for _, tx := range msg.Transactions {
				tx.TxHash()
			}
			times[i] = time.Since(began).Seconds() * 1000
		}
		return times.median()
	}}
}

// lastMatch is the time until a region's wallets have all read their matches in a block.
func (t *trial) lastMatch(b *block) contender {
	paid := t.payments(b, t.capped(usualPaid))

	busy, wallets := t.startRegion(1, fixture...), make([]*wsClient, t.scaled(5000))
	for range t.capped(ringBlocks) {
		t.feed(busy, b)
	}
	busy.gateway.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(busy.height))
	for i := range wallets {
		scripts := madeUp(i, walletScripts)
		if i < len(paid) {
			scripts[0] = paid[i].script[:]
		}
		wallets[i] = t.openWallet(wsURL(busy.gateway, probe.Muted), scripts)
	}
	t.awaitKeys(busy, len(wallets)*walletScripts)
	t.profileRegion(busy)
	return contender{"the last match", func() float64 {
		var readers errgroup.Group
		for i, p := range paid {
			readers.Go(func() error { return expectTxid(wallets[i], p.txid) })
		}
		return t.sinceHandOff(busy, func() {
			t.feed(busy, b)
			t.check(readers.Wait())
		})
	}}
}

// openWallet returns a WebSocket that watches the scripts.
func (t *trial) openWallet(url string, scripts [][]byte) *wsClient {
	c := t.dialWebSocket(url, addScripts(scripts))
	t.check(c.skipTo(`"ack"`))
	t.expectApplied(c)
	c.key = []byte(`"display_txid":"`)
	return c
}

func addScripts(scripts [][]byte) string {
	hashes := make([]string, len(scripts))
	for i, script := range scripts {
		hashes[i] = hex.EncodeToString(script)
	}
	return `{"type":"add_scripts","request_id":1,"scripthashes":["` + strings.Join(hashes, `","`) + `"]}`
}

// expectApplied checks the Ack that a client has just read.
func (t *trial) expectApplied(c *wsClient) {
	var ack struct{ Body struct{ Applied bool } }
	if err := json.Unmarshal(c.line, &ack); err != nil || !ack.Body.Applied {
		t.Fatalf("a wallet's add was answered with %s", c.line)
	}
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
