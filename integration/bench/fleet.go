package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/limit"
)

const (
	fleetWallets, fleetScripts = 100_000, 100
	// fleetDialers is how many wallets connect at once.
	fleetDialers = 200
	// portsPerAddress is well within the system's range for the ports of outgoing connections.
	portsPerAddress = 5000
)

// fleetSize takes as many assured wallets as a gateway's open files allow through a block, and through that gateway's
// restart, during which they miss another. Its figure is how long they all take to be live again.
func fleetSize(t *trial) float64 {
	b, r := t.fullBlock(), t.startRegion(1, fixture...)
	paid, wallets := t.payments(b, t.capped(usualPaid)), make([]*roamer, min(t.scaled(fleetWallets), limit.StreamFiles()))
	for i := range wallets {
		wallets[i] = &roamer{number: i, cursor: json.RawMessage("null")}
		if i < len(paid) {
			wallets[i].paid = &paid[i]
		}
	}
	t.note("%d wallets of %d scripts", len(wallets), fleetScripts)
	t.feed(r, generateBlock(shape{txs: 2, inputs: 1, outputs: 2, scripts: 4}))
	r.gateway.AwaitMetric(t, `satcast_log_height{role="gateway"}`, 1)
	gatewayBefore, shardBefore := t.rss(r.gateway.Process), t.rss(r.shards[0])
	connect := func(what string, matches int) time.Duration {
		return t.eachWallet(r, what, wallets, fleetDialers, func(ctx context.Context, w *roamer) error { return w.connect(ctx, r.gateway, matches) })
	}
	t.Cleanup(func() { hangUp(wallets) })
	connect("connecting", 0)
	t.note("resident, for each wallet: %.0f bytes of the gateway, and %.0f of the shard",
		(t.rss(r.gateway.Process)-gatewayBefore)/float64(len(wallets)), (t.rss(r.shards[0])-shardBefore)/float64(len(wallets)))

	var told sync.WaitGroup
	var err error
	delay := t.sinceHandOff(r, func() {
		cpu := t.cpuOver(func() {
			told.Go(func() {
				err = forEach(t.ctx, wallets, -1, func(ctx context.Context, w *roamer) error { return w.catchUp(ctx, 1) })
			})
			defer told.Wait()
			t.feed(r, b)
		}, r.gateway.Process)
		t.check(err)
		t.note("a block took %.0f ms of the gateway's CPU", cpu*1000)
	})
	t.note("the last wallet had that block's Checkpoint after %.0f ms", delay)

	r.gateway.Kill(t)
	hangUp(wallets)
	t.feed(r, b)
	r.gateway = t.startGateway(r)
	took := connect("resuming", 1)
	t.note("the new gateway's peak resident memory: %.0f MB", t.peakRSS(r.gateway.Process)/1e6)
	return took.Seconds()
}

func (t *trial) eachWallet(r *region, what string, wallets []*roamer, atOnce int, do func(context.Context, *roamer) error) time.Duration {
	began := time.Now()
	cpu := t.cpuOver(func() { t.check(forEach(t.ctx, wallets, atOnce, do)) }, r.gateway.Process)
	took := time.Since(began)
	t.note("%s took %v, and %.1f s of the gateway's CPU", what, took.Round(10*time.Millisecond), cpu)
	return took
}

func forEach(ctx context.Context, wallets []*roamer, atOnce int, do func(context.Context, *roamer) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, w := range wallets {
		group.Go(func() error { return do(ctx, w) })
	}
	return group.Wait()
}

func hangUp(wallets []*roamer) {
	for _, w := range wallets {
		if w.conn != nil {
			_ = w.conn.CloseNow() // It fails only if it is closed already.
		}
	}
}

// roamer is an assured wallet that keeps its cursor from one gateway to the next.
type roamer struct {
	number int
	paid   *payment // by each full block; nil if it is not
	cursor json.RawMessage
	conn   *websocket.Conn
}

// connect returns once the wallet is live, having missed that many full blocks.
func (w *roamer) connect(ctx context.Context, g *cluster.Gateway, blocks int) (err error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(2+w.number/portsPerAddress))}}
	web := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}
	w.conn, _, err = websocket.Dial(ctx, wsURL(g, probe.Muted), &websocket.DialOptions{HTTPClient: web}) //nolint:bodyclose // the library owns the body
	scripts := madeUp(w.number, fleetScripts)
	if w.paid != nil {
		scripts[0] = w.paid.script[:]
	}
	for _, control := range []string{addScripts(scripts), fmt.Sprintf(`{"type":"assure","cursor":%s}`, w.cursor)} {
		if err == nil {
			err = w.conn.Write(ctx, websocket.MessageText, []byte(control))
		}
	}
	if err != nil {
		return err
	}
	return w.catchUp(ctx, blocks)
}

// catchUp reads up to a live Checkpoint, and checks that the payments of that many full blocks came before it.
func (w *roamer) catchUp(ctx context.Context, blocks int) error {
	for matches := 0; ; {
		_, message, err := w.conn.Read(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("wallet %d: %w", w.number, err)
		case bytes.Contains(message, []byte(`"applied":false`)):
			return fmt.Errorf("wallet %d was refused: %s", w.number, message)
		case bytes.Contains(message, []byte(`"script_matched"`)):
			if matches++; w.paid == nil || !bytes.Contains(message, []byte(w.paid.txid.String())) {
				return fmt.Errorf("wallet %d got a false match: %s", w.number, message)
			}
		case bytes.Contains(message, []byte(`"live":true`)):
			if w.paid != nil && matches != blocks {
				return fmt.Errorf("wallet %d got %d matches, want %d", w.number, matches, blocks)
			}
			return json.Unmarshal(message, &struct{ Cursor *json.RawMessage }{&w.cursor})
		}
	}
}
