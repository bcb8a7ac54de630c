package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/coder/websocket"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

// paymentGap is the mean time between two payments.
const paymentGap = 20 * time.Millisecond

// wallet is an assured WebSocket that takes heartbeats, as the SDK does.
type wallet struct {
	address regtest.Address
	// matches has room for all that a round sends, and is closed when the stream ends.
	matches chan sighting
	err     error        // why it ended; read it only after that
	silence atomic.Int64 // the longest wait for a message, in nanoseconds
}

type sighting struct {
	Txid      chainhash.Hash `json:"display_txid"`
	Confirmed bool
	at        time.Time
}

// fleet is one tenant's wallets.
type fleet struct {
	wallets []*wallet
	lost    map[*wallet]bool
}

func (t *trial) openFleet(r *region, secret string, n int) *fleet {
	f := &fleet{lost: map[*wallet]bool{}}
	var readers sync.WaitGroup
	t.Cleanup(readers.Wait)
	for i := range n {
		w := &wallet{address: regtest.NewAddress(), matches: make(chan sighting, 2)}
		paid := w.address.ScriptHash()
		c := t.openWallet(wsURL(r.gateway, probe.Heartbeats)+"&access_token="+secret, append(madeUp(i, walletScripts-1), paid[:]))
		t.check(c.conn.Write(t.ctx, websocket.MessageText, []byte(`{"type":"assure"}`)))
		t.check(c.skipTo(`"live":true`))
		readers.Go(func() {
			defer close(w.matches)
			w.err = w.read(t, c)
		})
		f.wallets = append(f.wallets, w)
	}
	return f
}

// read passes on each match once, since a catch-up may repeat it.
func (w *wallet) read(t *trial, c *wsClient) error {
	seen := map[sighting]bool{}
	for last := time.Now(); ; {
		_, message, err := c.conn.Read(t.ctx)
		if err != nil {
			return err
		}
		now := time.Now()
		w.silence.Store(max(w.silence.Load(), int64(now.Sub(last))))
		last = now
		if !bytes.Contains(message, []byte(`"script_matched"`)) {
			continue
		}
		var event struct{ Body sighting }
		if err := json.Unmarshal(message, &event); err != nil {
			return err
		}
		if seen[event.Body] {
			continue
		}
		seen[event.Body], event.Body.at = true, now
		select {
		case w.matches <- event.Body:
		default:
			return fmt.Errorf("one match too many: %s", message)
		}
	}
}

// draft returns a payment to each wallet.
func (f *fleet) draft(p *purse) (txs []*regtest.Tx) {
	for _, w := range f.wallets {
		txs = append(txs, regtest.NewTx(p.take(1), regtest.NewAddress(), w.address.Output(1000)))
	}
	return txs
}

// payEach pays every wallet once, through the mempool, at random times that are the same in every round.
// No payment waits for a match, so a gateway that stalls is sampled as often as one that does not.
// It returns the payments, and the milliseconds that their matches and their RPC calls took.
func (t *trial) payEach(f *fleet, p *purse) (txs []*regtest.Tx, delays, calls samples) {
	txs = f.draft(p)
	random, due, sent := rand.New(rand.NewChaCha8([32]byte{})), time.Now(), make([]time.Time, len(txs))
	for i, tx := range txs {
		due = due.Add(time.Duration(random.ExpFloat64() * float64(paymentGap)))
		time.Sleep(time.Until(due))
		sent[i] = time.Now()
		p.Send(t, tx)
		calls = append(calls, time.Since(sent[i]).Seconds()*1000)
	}
	for i, at := range t.expectEach(f, txs, false) {
		delays = append(delays, at.Sub(sent[i]).Seconds()*1000)
	}
	return txs, delays, calls
}

// expectEach returns when each wallet read its payment's match, by its index. It leaves out the disconnected.
func (t *trial) expectEach(f *fleet, txs []*regtest.Tx, confirmed bool) map[int]time.Time {
	times, timeout := map[int]time.Time{}, time.After(patience)
	for i, w := range f.wallets {
		select {
		case got, open := <-w.matches:
			switch {
			case !open && !f.lost[w]:
				f.lost[w] = true
				t.note("wallet %d was disconnected: %v", i, w.err)
			case !open:
			case got.Txid != txs[i].ID() || got.Confirmed != confirmed:
				t.Fatalf("wallet %d got a match in %s (confirmed: %t), want one in %s (%t)", i, got.Txid, got.Confirmed, txs[i].ID(), confirmed)
			default:
				times[i] = got.at
			}
		case <-timeout:
			t.Fatalf("wallet %d got no match in %s (confirmed: %t)", i, txs[i].ID(), confirmed)
		}
	}
	if len(times) == 0 {
		t.Fatal("every wallet was disconnected")
	}
	return times
}

func (f *fleet) longestSilence() (longest time.Duration) {
	for _, w := range f.wallets {
		longest = max(longest, time.Duration(w.silence.Load()))
	}
	return longest
}

var noShards = regexp.MustCompile(`msg="shards changed" .*shards=0`)

// checkNothingLost fails the row if a wallet was disconnected, or the gateway lost its shard.
func (t *trial) checkNothingLost(r *region, f *fleet) {
	t.note("the longest that a wallet heard nothing: %v", f.longestSilence().Round(time.Millisecond))
	shardsLost := len(noShards.FindAllString(r.gateway.Log(), -1))
	t.require(len(f.lost) == 0, "wallets disconnected: %d", len(f.lost))
	t.require(shardsLost == 0, "shards lost: %d", shardsLost)
}
