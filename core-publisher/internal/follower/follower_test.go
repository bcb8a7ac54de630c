package follower

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

func TestOpenRefusesWhatOnlyTheOperatorCanMend(t *testing.T) {
	answer := func(status int) coretest.Settings {
		return coretest.Settings{OnRequest: func(string, string) *coretest.Response { return &coretest.Response{Status: status} }}
	}
	for cause, c := range map[string]struct {
		settings coretest.Settings
		change   func(*rig, *Config)
	}{
		"this is Bitcoin Core 27.2":  {settings: coretest.Settings{Version: 270200}},
		`is "main", but --network`:   {settings: coretest.Settings{Chain: "main"}},
		"-rpcwhitelist must have ge": {settings: answer(403)},
		"does not answer as Core's":  {settings: answer(404)},
		"HTTP 401":                   {change: func(_ *rig, c *Config) { c.Cookie, c.User, c.Password = "", coretest.User, "wrong" }},
		"Core knows neither it":      {change: func(r *rig, _ *Config) { r.publish(chain.BlockRef{Hash: chainhash.Hash{1}, Height: 1}) }},
		"pruned those below 4": {coretest.Settings{PruneHeight: 4}, func(r *rig, _ *Config) {
			r.publish(r.coreTip())
			r.extend(r.coreTip(), 2)
		}},
	} {
		r := newCore(t, coretest.Settings{}, 1)
		cfg := r.config()
		if c.change != nil {
			c.change(r, &cfg)
		}
		r.core.Set(func(s *coretest.Settings) { *s = c.settings })
		if _, err := Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestOpenWaitsForCore(t *testing.T) {
	warming := func(string, string) string { return `{"error":{"code":-28,"message":"Loading block index"}}` }
	for cause, c := range map[string]struct {
		settings coretest.Settings
		network  chain.Network
	}{
		"cannot reach Core":       {coretest.Settings{Down: true}, chain.Regtest},
		"Loading block index":     {coretest.Settings{OnCall: warming}, chain.Regtest},
		"2 blocks and 12 headers": {coretest.Settings{Downloading: true, HeadersAhead: 10}, chain.Regtest},
		"2 blocks and 2 headers":  {coretest.Settings{Downloading: true, Chain: "test"}, chain.Testnet3},
	} {
		r := newCore(t, c.settings, 1)
		cfg := r.config()
		cfg.Network, cfg.Cookie, cfg.User, cfg.Password = c.network, "", coretest.User, coretest.Password
		var mending sync.WaitGroup
		mending.Go(func() {
			bustest.Await(t, cause, func() bool { return r.log.Count(cause) == 1 })
			r.core.Set(func(s *coretest.Settings) { *s = coretest.Settings{Version: 280000, Chain: c.settings.Chain} })
		})
		r.open(cfg)
		mending.Wait()
	}
	stopped, stop := context.WithCancel(ctx)
	stop()
	if _, err := Open(stopped, newCore(t, coretest.Settings{Down: true}, 1).config()); !errors.Is(err, context.Canceled) {
		t.Errorf("a stop gave %v", err)
	}
}

func (r *rig) awaitFault(t *testing.T, cause string) {
	t.Helper()
	bustest.Await(t, cause, func() bool { err := r.Ready(); return err != nil && strings.Contains(err.Error(), cause) })
}

func (r *rig) awaitAgreement(t *testing.T) {
	t.Helper()
	bustest.Await(t, "agreement", func() bool { return r.agrees() && r.Ready() == nil })
}

func TestACoreThatHangsStopsHeartbeats(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	hang, release := context.WithCancel(t.Context())
	defer release()
	r.run()
	r.awaitAgreement(t)
	r.before("getblockchaininfo", 1, func() { <-hang.Done() })
	r.mu.Lock()
	r.patience = 50 * time.Millisecond
	r.mu.Unlock()
	r.awaitFault(t, errSilent.Error())
	release()
	r.awaitAgreement(t)
}

func TestZMQAloneCarriesChanges(t *testing.T) {
	for _, reported := range []bool{true, false} {
		r := newCore(t, coretest.Settings{ZMQ: reported}, 5)
		cfg := r.config()
		if cfg.Poll = time.Hour; !reported {
			cfg.ZMQ = r.core.ZMQAddress()
		}
		r.open(cfg)
		r.run()
		bustest.Await(t, "the subscription", r.core.Subscribed)
		tx := r.send(r.draft())
		r.awaitAgreement(t)
		r.core.Evict(tx.ID())
		r.awaitAgreement(t)

		r.core.Set(func(s *coretest.Settings) { s.Mute = true })
		r.send(r.draft())
		r.core.Set(func(s *coretest.Settings) { s.Mute = false })
		r.send(r.draft())
		r.awaitAgreement(t)
		r.mine(tx)
		r.awaitAgreement(t)
	}
}

func TestARestartOfCoreHeals(t *testing.T) {
	r := newRig(t, coretest.Settings{ZMQ: true})
	r.run()
	bustest.Await(t, "the subscription", r.core.Subscribed)
	r.core.Set(func(s *coretest.Settings) { s.Down = true })
	r.awaitFault(t, "cannot reach Core")
	r.core.Restart()
	r.mine(r.draft())
	r.send(r.draft())
	r.core.Set(func(s *coretest.Settings) { s.Down, s.Chain = false, "signet" })
	r.awaitFault(t, "signet")
	r.core.Set(func(s *coretest.Settings) { s.Chain = "" })
	r.awaitAgreement(t)
	bustest.Await(t, "a new subscription", r.core.Subscribed)
	if got := r.Reading(); got.Height != 3 || got.MempoolCap != 300_000_000 || got.MinFeeRate != 100 || got.PeersOut != 8 {
		t.Errorf("the reading is %+v", got)
	}
}
