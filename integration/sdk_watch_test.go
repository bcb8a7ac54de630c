package integration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/silent"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// sdkScene has a gateway that wants tokens.
type sdkScene struct {
	scene
	free, slow, small, tiny token
}

func TestSDK(t *testing.T) {
	t.Parallel()
	s := sdkScene{
		free: watchToken(t, "free"), slow: watchToken(t, "slow", "--rate-limit", "1/s"),
		small: watchToken(t, "small", "--watch-quota", "50"), tiny: watchToken(t, "tiny", "--watch-quota", "30"),
	}
	s.scene = runScene(t, withIndex, "--authfile", tempFile(t, "tokens.toml", tokenFile(s.free, s.slow, s.small, s.tiny)))
	t.Run("a throttled add", s.throttledAdd)
	t.Run("refusals", s.refusals)
	t.Run("every kind of item", s.everyItem)
	t.Run("a subscription that is cut off", s.cutSubscription)
	t.Run("a wallet that grows", s.growingWallet)
	t.Run("wallets of other forms", s.walletForms)
	t.Run("a wallet that outgrows its quota", s.outgrownQuota)
	t.Run("an item with a history", s.history)
	t.Run("a wallet with a history", s.walletWithAHistory)
}

func (s sdkScene) client(t *testing.T, k token) *client.Client {
	return sdkClient(t, client.Config{Servers: []string{s.gateway.GRPC}, Token: k.secret})
}

// settle is Settle for a gateway that wants a token.
func (s sdkScene) settle(t *testing.T) chain.BlockRef {
	tip := s.Mine(t)
	from := &client.Cursor{Height: tip.Height - 1}
	blocks := sdkRead(t, s.client(t, s.free).Subscribe(client.SubscribeOptions{Categories: client.CategoryChain, From: from}).Events)
	defer blocks.leave()
	for {
		if b, ok := blocks.next().(*client.BlockConnected); ok && b.Hash == client.Hash(tip.Hash) {
			return tip
		}
	}
}

// With a millisecond's backoff and two tries, only waiting for retry_after_secs can succeed.
func (s sdkScene) throttledAdd(t *testing.T) {
	const refused = `satcast_gateway_refused_controls_total{control="add",reason="rate_limited"}`
	w := sdkClient(t, client.Config{Servers: []string{s.gateway.GRPC}, Token: s.slow.secret, MaxThrottled: 2}).Watch(client.WatchOptions{})
	events := sdkRead(t, w.Events)
	var shop regtest.Address
	// Opening takes the one token, so the first add is throttled unless the machine stalls.
	for throttled := false; !throttled; throttled = s.gateway.Metric(t, refused) > 0 {
		shop = regtest.NewAddress()
		check(t, w.Add(sdkAddress(shop)))
		sdkNext[*client.Synced](events)
	}
	tx := s.Pay(t, shop.Output(7000))
	m := sdkNext[*client.ScriptMatched](events)
	sdkSame(t, []any{m.Txid.String(), m.Address, m.Amount}, []any{tx.ID().String(), shop.String(), uint64(7000)})
}

func (s sdkScene) refusals(t *testing.T) {
	_, err, _ := sdkRead(t, s.client(t, token{secret: "guess"}).Subscribe(client.SubscribeOptions{}).Events).step()
	sdkSame(t, status.Code(err), codes.Unauthenticated)

	a, shop := newAccount(t), regtest.NewAddress()
	mainnet := client.Address{Text: "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"}
	w := s.client(t, s.small).Watch(client.WatchOptions{})
	events := sdkRead(t, w.Events)
	refused := func(reason client.Reason, item client.Item, others ...client.Item) {
		t.Helper()
		check(t, w.Add(append(others, item)...))
		r := sdkNext[*client.Refusal](events)
		sdkSame(t, []any{r.Reason, r.Items}, []any{reason, []client.Item{item}})
		sdkNext[*client.Synced](events)
	}
	refused(client.ReasonMalformed, mainnet, sdkAddress(shop), client.Descriptor{Text: a.descriptor("/0/*"), Count: 30})
	refused(client.ReasonMalformed, client.Prefix{Bits: 4}, client.Prefix{Bits: 32})
	refused(client.ReasonQuotaExceeded, client.Descriptor{Text: a.descriptor("/0/*"), Start: 100, Count: 30})

	s.Pay(t, shop.Output(1000), a.output(t, 0, 29))
	sdkSame(t, sdkNext[*client.ScriptMatched](events).Address, shop.String())
	sdkSame(t, sdkNext[*client.ScriptMatched](events).Derivations, []client.Derivation{{Descriptor: a.descriptor("/0/*"), Index: 29}})
}

// everyItem shows that the gateway reads each kind as it is meant: added, reloaded and removed.
func (s sdkScene) everyItem(t *testing.T) {
	shop, hidden, a, wallet := regtest.NewAddress(), regtest.NewAddress(), newAccount(t), silent.NewWallet(7)
	coin := silent.NewCoin(0, 100_000)
	coin.OutPoint = wire.OutPoint{Hash: s.Pay(t, coin.Output).ID()}
	s.settle(t)
	tx := s.Draft(t, shop.Output(999), shop.Output(1000), hidden.Output(3000), a.output(t, 1, 4))
	txid, spent, secret := client.Hash(tx.ID()), tx.Msg.TxIn[0].PreviousOutPoint, silent.Pay([]silent.Coin{coin}, wallet.Labelled(7).Gets(4000))
	key := client.ScanKey{Secret: [32]byte(wallet.Target().ScanSecret), SpendKey: client.PublicKey(wallet.Target().SpendPubkey), Labels: []uint32{7}}
	prefixes := client.NewPrefixWatcher(28)
	items := append(prefixes.Add(client.HashScript(hidden.Script())), key,
		client.Address{Text: shop.String(), MinAmount: 1000}, client.Script{Hash: client.ScriptHash{1}, MinAmount: 5000},
		client.Descriptor{Text: a.descriptor("/<0;1>/*"), Start: 4, Count: 1}, client.Outpoint{Txid: client.Hash(spent.Hash), Vout: spent.Index},
		client.Transaction{Txid: txid, CloseAt: 9}, client.DepthAlarm{Txid: txid, Depth: 9})
	const entries = 9

	w := s.client(t, s.free).Watch(client.WatchOptions{RawTx: true, Load: func(context.Context) ([]client.Item, error) { return items, nil }})
	events := sdkRead(t, w.Events)
	reload := func(added, unchanged uint32) {
		t.Helper()
		sdkNext[*client.Synced](events)
		check(t, w.Reload())
		r := sdkNext[*client.Reloaded](events)
		sdkSame(t, []any{r.Err, r.Added, r.Removed, r.Unchanged}, []any{nil, added, uint32(0), unchanged})
	}
	reload(0, entries)
	check(t, w.Remove(items...))
	reload(entries, 0)

	tweaks := s.client(t, s.free).Subscribe(client.SubscribeOptions{
		Categories: client.CategoryTweaks, From: &client.Cursor{Height: s.Tip(t).Height}, Tweaks: client.TweakOptions{Outputs: true},
	})
	s.Send(t, tx)
	s.Send(t, secret.Tx)
	matches := func(confirmed bool) {
		t.Helper()
		seen := map[string]bool{}
		for range 6 {
			switch e := events.next().(type) {
			case *client.OutpointSpent:
				seen["spent"] = e.Txid == txid && e.Confirmed == confirmed
			case *client.ScriptMatched:
				seen[fmt.Sprint("output ", e.Index)] = slices.Equal(e.RawTx, tx.Bytes())
			case *client.PrefixMatched:
				own, _, err := prefixes.Filter(e)
				seen["prefix"] = err == nil && len(own) == 1 && own[0].Txid == txid && own[0].Index == 2
			case *client.TxMatched:
				seen["txid"] = e.Txid == txid
			case *client.SilentPaymentMatched:
				seen["silent"] = e.ScanKey == key.ID() && e.Label == 7 && e.Amount == 4000
			}
		}
		if want := map[string]bool{"spent": true, "output 1": true, "output 3": true, "prefix": true, "txid": true, "silent": true}; !maps.Equal(seen, want) {
			t.Fatalf("confirmed %t: %v", confirmed, seen)
		}
	}
	matches(false)
	block := s.Mine(t)
	matches(true)
	check(t, w.Rescan(block.Height, block.Height+5))
	matches(true)
	end := sdkNext[*client.RescanEnded](events)
	sdkSame(t, []any{end.Err, end.To, end.Matches}, []any{nil, block.Height, uint64(6)})

	found := sdkNext[*client.BlockTweaks](sdkRead(t, tweaks.Events)).Tweaks
	sdkSame(t, []any{len(found), found[0].Point[:], found[0].Outputs[0].Key[:]}, []any{1, secret.Entry.Tweak, secret.Matches[0].OutputPubkey})
}

func (s sdkScene) cutSubscription(t *testing.T) {
	start, proxy := s.settle(t), cluster.StartProxy(t, s.gateway.GRPC)
	c := sdkClient(t, client.Config{Servers: []string{proxy.Addr, s.gateway.GRPC}, Token: s.free.secret})
	events := sdkRead(t, c.Subscribe(client.SubscribeOptions{Categories: client.CategoryChain, From: &client.Cursor{Height: start.Height}}).Events)
	stale := s.Mine(t)
	sdkSame(t, sdkNext[*client.BlockConnected](events).Hash.String(), stale.Hash.String())

	proxy.Cut()
	branch := s.Reorg(t, 1)
	sdkSame(t, sdkNext[*client.Reorg](events).OldTip, client.Hash(stale.Hash))
	sdkSame(t, sdkNext[*client.BlockDisconnected](events).Hash, client.Hash(stale.Hash))
	for _, block := range branch {
		sdkSame(t, sdkNext[*client.BlockConnected](events).Hash, client.Hash(block.Hash))
	}
}

func TestSDKWithMutualTLS(t *testing.T) {
	t.Parallel()
	authority := newCertificate(t, "authority", nil)
	server, own, ca := newCertificate(t, "gateway", authority), newCertificate(t, "wallet", authority), tempFile(t, "ca.pem", authority.certPEM)
	_, gateway := cluster.Run(t, t.TempDir(), "--eventsgrpcmtls", "--eventsgrpcmtlsclientca", ca,
		"--eventsgrpctlscert", tempFile(t, "cert.pem", server.certPEM), "--eventsgrpctlskey", tempFile(t, "key.pem", server.keyPEM))
	connects := func(ca, cert, key string) bool {
		config, err := client.LoadTLS(ca, cert, key)
		check(t, err)
		w := sdkClient(t, client.Config{Servers: []string{gateway.GRPC}, TLS: config, MaxAttempts: 1}).Watch(client.WatchOptions{})
		_, err, _ = sdkRead(t, w.Events).step()
		return err == nil
	}
	cert, key, stranger := tempFile(t, "cert.pem", own.certPEM), tempFile(t, "key.pem", own.keyPEM), newCertificate(t, "authority", nil)
	sdkSame(t, []bool{connects(ca, cert, key), connects(ca, "", ""), connects(tempFile(t, "ca.pem", stranger.certPEM), cert, key)}, []bool{true, false, false})
	if _, err := client.LoadTLS(key, "", ""); err == nil {
		t.Error("a key was taken for an authority")
	}
}
