package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/past"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

// restartable is a role that comes back at the same addresses.
type restartable struct {
	*cluster.Process
	args []string
}

func startRestartable(t *testing.T, role string, options ...string) *restartable {
	args := cluster.Args(role, options...)
	return &restartable{cluster.Start(t, args...), args}
}

func (r *restartable) restart(t *testing.T) {
	r.Kill(t)
	r.Process = cluster.Start(t, r.args...)
}

// ledgerCluster has two keepers and two gateways, and the ledger shop, whose payments are final at 2.
type ledgerCluster struct {
	*cluster.Chain
	postgres          *pgtest.Server
	database, bus     string
	publisher         *restartable
	keepers, gateways []*restartable
	sdk               *client.Client
	shop              *client.Ledger
}

func startLedgerCluster(t *testing.T) *ledgerCluster {
	c, rpc := &ledgerCluster{postgres: pgtest.New(t), bus: cluster.LastingAddr(t)}, cluster.LastingAddr(t)
	c.database = c.postgres.URL(c.postgres.NewDatabase(t))
	c.publisher = startRestartable(t, "publisher", "--datadir", t.TempDir(), "--bus-listen", c.bus, "--rpc", rpc, "--rpcuser", "u", "--rpcpassword", "p", "--addressindex")
	c.publisher.AwaitReady(t)
	c.Chain = cluster.NewChain(t, &cluster.Publisher{RPC: regtest.NewClient(rpc, "u", "p")}, 200)
	var servers []string
	for range 2 { // all four migrate the new database at once
		servers = append(servers, cluster.LastingAddr(t))
		c.keepers = append(c.keepers, startRestartable(t, "keeper", "--bus", "nats://"+c.bus, "--database", c.database, "--webhook-allow-private"))
		c.gateways = append(c.gateways, startRestartable(t, "gateway", "--bus", "nats://"+c.bus, "--database", c.database, "--grpc", servers[len(servers)-1]))
	}
	c.sdk = sdkClient(t, client.Config{Servers: servers, MaxAttempts: 1_000, MinBackoff: 20 * time.Millisecond, MaxBackoff: 250 * time.Millisecond})
	c.shop = c.sdk.Ledger("shop")
	_, err := c.shop.Put(t.Context(), client.LedgerSettings{Confirmations: 2})
	check(t, err)
	return c
}

// accounts is an exchange's books, by label.
type accounts struct {
	mu   sync.Mutex
	sums map[string]int64
}

func newAccounts() *accounts { return &accounts{sums: map[string]int64{}} }

func (a *accounts) add(label string, amount int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sums[label] += amount; a.sums[label] == 0 {
		delete(a.sums, label)
	}
}

func (a *accounts) read() map[string]int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.sums)
}

func (c *ledgerCluster) creditFromFeed(t *testing.T) *accounts {
	books := newAccounts()
	bustest.Go(t, func(ctx context.Context) {
		var seq uint64
		for event, err := range c.shop.Feed().Follow(ctx, client.FeedPlace{}) {
			if seq++; ctx.Err() != nil {
				return
			} else if err != nil || event.Seq != seq {
				t.Errorf("for event %d, got %d, %v", seq, event.Seq, err)
				return
			}
			books.add(event.Label, event.Credit)
		}
	})
	return books
}

// creditFromWebhook has a receiver that fails some deliveries, before or after it has applied them.
func (c *ledgerCluster) creditFromWebhook(t *testing.T, seed uint64) *accounts {
	books, random := newAccounts(), rand.New(rand.NewPCG(seed, 1))
	var turn sync.Mutex
	var applied uint64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Data struct {
				Events []struct {
					Seq    uint64 `json:",string"`
					Label  string
					Credit int64 `json:"credit_sat,string"`
				}
			}
		}
		if text, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(text, &body) != nil { // its sender was killed
			return
		}
		turn.Lock()
		defer turn.Unlock()
		luck := random.IntN(12)
		for _, event := range body.Data.Events {
			if luck == 0 || event.Seq <= applied {
				continue
			}
			if applied++; event.Seq != applied {
				t.Errorf("the webhook delivered event %d in place of %d", event.Seq, applied)
			}
			books.add(event.Label, event.Credit)
		}
		if luck < 2 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(receiver.Close)
	_, err := c.sdk.Webhook("books").Put(t.Context(), client.WebhookSettings{URL: receiver.URL, Ledger: "shop"}, &client.FeedPlace{})
	check(t, err)
	return books
}

// strike begins a fault, and returns what ends it.
func (c *ledgerCluster) strike(t *testing.T, random *rand.Rand) (mend func()) {
	pause := func(roles ...*restartable) func() {
		for _, r := range roles {
			r.Signal(t, syscall.SIGSTOP)
		}
		return func() {
			for _, r := range roles {
				r.Signal(t, syscall.SIGCONT)
			}
		}
	}
	keeper, gateway, fault := c.keepers[random.IntN(2)], c.gateways[random.IntN(2)], random.IntN(8)
	t.Log("fault", fault)
	switch fault {
	case 0:
		keeper.restart(t)
	case 1:
		resume := pause(keeper)
		return func() {
			time.Sleep(time.Duration(random.IntN(4500)) * time.Millisecond) // which a leader may or may not outlast
			resume()
		}
	case 2:
		gateway.restart(t)
	case 3:
		return pause(gateway)
	case 4:
		c.postgres.Kill()
		return c.postgres.Start
	case 5:
		c.postgres.Pause()
		return c.postgres.Resume
	case 6:
		c.publisher.restart(t)
		c.publisher.AwaitReady(t)
	default:
		resume := pause(c.publisher)
		time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		resume()
	}
	return func() {}
}

func TestLedgersUnderFaults(t *testing.T) {
	cluster.Slow(t)
	t.Parallel()
	for seed := *faultSeed; seed < *faultSeed+cmp.Or(*faultSeeds, 2); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			startLedgerCluster(t).runFaults(t, seed)
		})
	}
}

func (c *ledgerCluster) runFaults(t *testing.T, seed uint64) {
	tr, labels := newTrader(scene{Chain: c.Chain}, seed), map[string]string{}
	books := map[string]*accounts{"feed": c.creditFromFeed(t), "webhook": c.creditFromWebhook(t, seed)}
	add := func(a regtest.Address, options client.LedgerAddOptions) (wait func()) {
		labels[string(a.Script())] = a.String()[:12]
		done := make(chan error, 1)
		go func() {
			_, err := c.shop.Add(t.Context(), []client.LedgerItem{{Item: a.String(), Label: a.String()[:12]}}, options)
			done <- err
		}()
		return func() { check(t, bustest.Receive(t, done)) }
	}
	for round := range 2 * len(tr.shops) {
		// The trader's addresses have a past. A fresh one is paid as soon as its add has returned.
		address, options := regtest.NewAddress(), client.LedgerAddOptions{}
		if round%2 == 1 {
			address, options = tr.shops[round/2], client.LedgerAddOptions{FromHeight: new(uint32(1)), CreditHistory: true}
		}
		added := add(address, options)
		tr.step(t)
		mend := c.strike(t, tr.random)
		for range 8 {
			tr.step(t)
		}
		mend()
		added()
		c.Send(t, c.Pay(t, address.Output(7000)).Rival(address.Output(8000)))
	}

	c.Mine(t)
	tip, want := c.Mine(t), map[string]int64{}
	blocks := (&past.Scanner{Node: c.RPC}).Chain(t, tip.Hash.String())
	for height, block := range blocks {
		for i, tx := range block.Transactions {
			for _, out := range tx.TxOut {
				if label := labels[string(out.PkScript)]; label != "" && i > 0 && height < len(blocks)-1 { // no reward has matured
					want[label] += out.Value
				}
			}
		}
	}
	c.publisher.Await(t, "the ledger", func() bool {
		info, err := c.shop.Info(t.Context())
		return err == nil && info.InSync && info.Height == tip.Height
	})
	for by, accounts := range books {
		t.Logf("by the %s, the credits so far are %v, and should come to %v", by, accounts.read(), want)
		c.publisher.Await(t, "the credits", func() bool { return maps.Equal(accounts.read(), want) })
	}
}
