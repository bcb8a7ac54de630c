package leader

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	publisher "github.com/satcast/satcast/core-publisher"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/logtest"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

var (
	check  = bustest.Check
	params = &chaincfg.RegressionNetParams
	shop   = ledger.Name{Tenant: "tenant", Ledger: "shop"}
)

// rig is a real publisher with its node, and a database that has the ledger shop, whose payments are final at 2.
type rig struct {
	t          *testing.T
	store      *ledger.Store
	publisher  *publisher.Publisher
	rpc        *regtest.Client
	wallet     *regtest.Wallet
	log        logtest.Log
	missingFor time.Duration

	events []*satcastv1.LedgerPayment // shop's, as far as they have been read
	told   int                        // how many of those expect has seen
}

func newRig(t *testing.T, store *ledger.Store, addressIndex bool) *rig {
	r := &rig{t: t, store: store, missingFor: time.Hour}
	r.startPublisher(addressIndex)
	var err error
	r.wallet, err = regtest.NewWallet(t.Context(), r.rpc, 100)
	check(t, err)
	check(t, store.Put(t.Context(), shop, ledger.Settings{Confirmations: 2, Gap: 3}))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

func (r *rig) startPublisher(addressIndex bool) {
	var cfg publisher.Config
	check(r.t, kong.ApplyDefaults(&cfg))
	cfg.DataDir, cfg.RPC, cfg.BusListen, cfg.Peers.Connect = r.t.TempDir(), "127.0.0.1:0", "127.0.0.1:0", []string{"0"}
	cfg.Log, cfg.Curve, cfg.AddressIndex = bustest.Quiet, bip352.NewPool(), addressIndex
	p, err := publisher.Open(r.t.Context(), cfg)
	check(r.t, err)
	r.t.Cleanup(func() { check(r.t, p.Close()) })
	bustest.Go(r.t, func(ctx context.Context) {
		if err := p.Run(ctx); err != nil {
			r.t.Error(err)
		}
	})
	r.publisher = p
	r.rpc, err = regtest.NewCookieClient(p.RPCAddr().String(), p.CookiePath())
	check(r.t, err)
}

// gate holds up a leader at one of its hooks, once.
type gate struct {
	armed         atomic.Bool
	reached, open chan struct{}
}

func newGate() *gate { return &gate{reached: make(chan struct{}), open: make(chan struct{})} }

// running is a keeper that has claimed the lease.
type running struct {
	*Leader
	stop           func()
	commit, search *gate
}

func (r *rig) lead() *running {
	conn, err := r.publisher.Connect()
	check(r.t, err)
	l := &running{commit: newGate(), search: newGate()}
	l.Leader = New(Config{Bus: conn, Meter: conn.NewMeter(nil, bus.Keeper), Store: r.store, Log: r.log.Logger(), MissingFor: r.missingFor})
	hook := func(g *gate) func() {
		return func() {
			if g.armed.Swap(false) {
				close(g.reached)
				select {
				case <-g.open:
				case <-r.t.Context().Done():
				}
			}
		}
	}
	l.beforeCommit, l.afterSearch = hook(l.commit), hook(l.search)
	r.t.Cleanup(conn.Close)
	stopFollowing := bustest.Go(r.t, l.Follow)
	bustest.Await(r.t, "the log", l.Following)
	lease, err := r.store.Lease(r.t.Context())
	check(r.t, err)
	epoch, err := r.store.Claim(r.t.Context(), lease)
	check(r.t, err)
	stopLeading := bustest.Go(r.t, func(ctx context.Context) { l.Lead(ctx, epoch) })
	l.stop = func() { stopLeading(); stopFollowing() }
	return l
}

func (r *rig) tip() chain.BlockRef {
	tip, err := r.rpc.Tip(r.t.Context())
	check(r.t, err)
	return tip
}

func (r *rig) add(a ledger.Add, items ...string) {
	r.t.Helper()
	a.Params, a.Anchor = params, r.tip()
	for _, item := range items {
		text, label, _ := strings.Cut(item, " ")
		a.Items = append(a.Items, ledger.Given{Item: text, Label: label})
	}
	_, err := r.store.Add(r.t.Context(), shop, a)
	check(r.t, err)
}

func (r *rig) draft(outputs ...*wire.TxOut) *regtest.Tx {
	tx, err := r.wallet.Pay(outputs...)
	check(r.t, err)
	return tx
}

func (r *rig) send(tx *regtest.Tx) *regtest.Tx {
	r.t.Helper()
	check(r.t, r.rpc.Send(r.t.Context(), tx))
	return tx
}

func (r *rig) mine(txs ...*regtest.Tx) chain.BlockRef {
	r.t.Helper()
	_, err := r.rpc.MineOnly(r.t.Context(), regtest.NewAddress(), txs...)
	check(r.t, err)
	return r.tip()
}

func (r *rig) reorg(depth uint32, txs ...*regtest.Tx) {
	r.t.Helper()
	_, err := r.rpc.Reorg(r.t.Context(), depth, regtest.NewAddress(), txs...)
	check(r.t, err)
}

// read takes the events that there are, and reports whether shop is level with the node's chain.
func (r *rig) read() (level bool) {
	ctx := r.t.Context()
	lease, err := r.store.Lease(ctx)
	check(r.t, err)
	check(r.t, r.store.Renew(ctx, lease.Epoch))
	// In this order, or a step between the two would pair the new tip with the state before it.
	c, err := r.store.Checkpoint(ctx, lease.Epoch)
	check(r.t, err)
	info, err := r.store.Get(ctx, shop)
	check(r.t, err)
	feed, err := r.store.FeedOf(ctx, shop)
	check(r.t, err)
	more, err := r.store.Events(ctx, feed, uint64(len(r.events)), "", 10_000)
	check(r.t, err)
	r.events = append(r.events, more.Events...)
	return info.InSync && c.Tip == r.tip()
}

// expect waits until shop is level, and checks that exactly these events have come since the last call. Each
// gives a payment's amount, its status and its credit, and any of its other marks.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	var got []string
	defer func() {
		if r.t.Helper(); !slices.Equal(got, want) {
			r.t.Fatalf("got %q, want %q", got, want)
		}
	}()
	bustest.Await(r.t, "the events", func() bool {
		level := r.read()
		for got = got[:0]; r.told+len(got) < len(r.events); {
			e := r.events[r.told+len(got)]
			text := fmt.Sprint(e.Kind, " ", e.GetAmountSat(), " ", e.Status, " ", e.GetCreditSat(), " ", e.GetReason(), " ", e.GetLabel())
			if e.Historic {
				text += " historic"
			}
			got = append(got, strings.Join(strings.Fields(strings.TrimPrefix(text, "received")), " "))
		}
		return level && len(got) >= len(want)
	})
	r.told = len(r.events)
}

// replay describes the payments that stand after all events, and fails if their credits do not add up.
func (r *rig) replay() []string {
	standing, credited := map[string]string{}, map[string]int64{}
	for _, e := range r.events {
		if credited[e.PaymentId] += e.GetCreditSat(); credited[e.PaymentId] != e.CreditedSat {
			r.t.Fatalf("the credits of {%v} add up to %d", e, credited[e.PaymentId])
		}
		standing[e.PaymentId] = fmt.Sprint(e.GetLabel(), " ", e.Kind, " ", e.Txid, " ", e.Index, " ", e.Status, " ", e.GetBlockHash(), " ", e.CreditedSat)
		if e.Status == "withdrawn" {
			if delete(standing, e.PaymentId); e.CreditedSat != 0 {
				r.t.Fatalf("{%v} is still credited", e)
			}
		}
	}
	return slices.Sorted(maps.Values(standing))
}

func (r *rig) balance() ledger.Balance {
	feed, err := r.store.FeedOf(r.t.Context(), shop)
	check(r.t, err)
	b, _, err := r.store.Balance(r.t.Context(), feed, ledger.Filter{})
	check(r.t, err)
	return b
}
