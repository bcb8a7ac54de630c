package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// scenarios take all SDKs through each step together, so that they share the servers and the waiting.
type scenarios struct {
	sdkScene
	sdkDrivers
	bus, tokens string
	// Each SDK is a subject of its own in these.
	fleet, slowFleet fleet
}

func TestSDKScenarios(t *testing.T) {
	t.Parallel()
	s := scenarios{sdkDrivers: startSDKs(t), fleet: newFleet(t), slowFleet: newFleet(t)}
	s.free = watchToken(t, "free", mayKeepLedgers...)
	s.fleet.entry = strings.Replace(s.fleet.entry, "watch_quota = 3\n", "", 1)
	s.fleet.entry = strings.Replace(s.fleet.entry, `"stream:watch"]`, `"stream:watch", "ledger:read"]`+"\ntenant = 'free'", 1)
	s.slowFleet = s.slowFleet.renamed("slow")
	s.slowFleet.entry = strings.Replace(s.slowFleet.entry, "watch_quota = 3\n", "subject_rate_limit = '1/s'\n", 1)
	s.tokens = tempFile(t, "tokens.toml", tokenFile(s.free, s.fleet.token, s.slowFleet.token))
	publisher, gateway := cluster.Run(t, t.TempDir(), "--authfile", s.tokens)
	s.scene, s.bus = scene{cluster.NewChain(t, publisher, 30), gateway}, publisher.Bus

	for _, scenario := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a replacement", s.replacement},
		{"a reorg while away", s.reorgWhileAway},
		{"a killed gateway", s.killedGateway},
		{"a silent link", s.silentLink},
		{"a late add", s.lateAdd},
		{"an add from a height", s.addFromAHeight},
		{"a wallet that grows", s.walletThatGrows},
		{"a session that is taken", s.takenSession},
		{"a refused add", s.refusedAdd},
		{"a rate-limited add", s.rateLimitedAdd},
		{"a renewed token", s.renewedToken},
		{"an expired token", s.expiredToken},
		{"a feed that is cut off", s.cutFeed},
		{"a 410", s.feedGone},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			for _, d := range s.sdkDrivers {
				d.t, d.books, d.events, d.checkpoint = t, sdkBooks{}, nil, nil
			}
			defer s.stop()
			scenario.run(t)
		})
	}
}

func (s scenarios) stop() {
	for _, d := range s.sdkDrivers {
		d.stop()
	}
}

// send gives every program the same command.
func (s scenarios) send(c sdkCommand, gateways ...probe.Endpoint) {
	for _, d := range s.sdkDrivers {
		d.send(c, gateways...)
	}
}

func watchOf(k token, addresses ...regtest.Address) sdkCommand {
	c := sdkCommand{Do: "watch", Token: k.secret}
	for _, a := range addresses {
		c.Addresses = append(c.Addresses, a.String())
	}
	return c
}

func addOf(addresses ...regtest.Address) sdkCommand {
	return sdkCommand{Do: "add", Addresses: watchOf(token{}, addresses...).Addresses}
}

// resume starts each watch again from its last checkpoint.
func (s scenarios) resume(c sdkCommand) {
	for _, d := range s.sdkDrivers {
		c.From = d.checkpoint
		d.send(c, s.gateway.Endpoint)
	}
}

// begin returns the tip, once every program watches and is live.
func (s scenarios) begin(t *testing.T, c sdkCommand, gateways ...probe.Endpoint) chain.BlockRef {
	t.Helper()
	tip := s.settle(t)
	s.send(c, gateways...)
	s.expect(tip, sdkBooks{})
	return tip
}

// confirm pays an address in a new block, and notes the payment.
func (s scenarios) confirm(t *testing.T, a regtest.Address, want sdkBooks) chain.BlockRef {
	t.Helper()
	tx := s.Pay(t, a.Output(7000))
	tip := s.settle(t)
	want[tx.ID().String()] = sdkHeld{7000, tip.Height}
	return tip
}

// sdkLink leads to both of a gateway's listeners.
type sdkLink struct {
	probe.Endpoint
	proxies []*cluster.Proxy
}

func (s scenarios) link(t *testing.T) sdkLink {
	grpc, http := cluster.StartProxy(t, s.gateway.GRPC), cluster.StartProxy(t, s.gateway.HTTP)
	return sdkLink{probe.Endpoint{GRPC: grpc.Addr, HTTP: http.Addr}, []*cluster.Proxy{grpc, http}}
}

func (l sdkLink) each(do func(*cluster.Proxy)) {
	for _, p := range l.proxies {
		do(p)
	}
}

func (s scenarios) replacement(t *testing.T) {
	shop := regtest.NewAddress()
	tip := s.begin(t, watchOf(s.free, shop), s.gateway.Endpoint)
	outbid := s.Pay(t, shop.Output(1000))
	s.expect(tip, sdkBooks{outbid.ID().String(): {1000, 0}})
	paid := s.Send(t, outbid.Rival(shop.Output(2000)))
	s.expect(tip, sdkBooks{paid.ID().String(): {2000, 0}})
	tip = s.Mine(t)
	s.expect(tip, sdkBooks{paid.ID().String(): {2000, tip.Height}})
	for _, d := range s.sdkDrivers {
		retractions := slices.DeleteFunc(d.events, func(e sdkEvent) bool { return e.Type != "retracted" })
		d.same(retractions, []sdkEvent{{Type: "retracted", Txid: outbid.ID().String(), Reason: "replaced", ReplacedBy: paid.ID().String()}})
	}
}

func (s scenarios) reorgWhileAway(t *testing.T) {
	shop := regtest.NewAddress()
	s.begin(t, watchOf(s.free, shop), s.gateway.Endpoint)
	undone := s.Pay(t, shop.Output(1000))
	s.Mine(t)
	moved := s.Pay(t, shop.Output(2000))
	tip := s.Mine(t)
	s.expect(tip, sdkBooks{undone.ID().String(): {1000, tip.Height - 1}, moved.ID().String(): {2000, tip.Height}})

	s.stop()
	branch := s.Reorg(t, 2, moved, undone.Rival())
	pending := s.Pay(t, shop.Output(3000))
	s.resume(watchOf(s.free, shop))
	s.expect(branch[2], sdkBooks{moved.ID().String(): {2000, branch[0].Height}, pending.ID().String(): {3000, 0}})
}

func (s scenarios) killedGateway(t *testing.T) {
	shop, want, doomed := regtest.NewAddress(), sdkBooks{}, cluster.StartGateway(t, s.bus, "--authfile", s.tokens)
	spare := s.link(t)
	spare.each((*cluster.Proxy).Cut)
	s.begin(t, watchOf(s.free, shop), doomed.Endpoint, spare.Endpoint)
	s.expect(s.confirm(t, shop, want), want)
	doomed.Kill(t)
	tip := s.confirm(t, shop, want) // while no gateway can be reached
	spare.each((*cluster.Proxy).Release)
	s.expect(tip, want)
}

func (s scenarios) silentLink(t *testing.T) {
	shop, want, link := regtest.NewAddress(), sdkBooks{}, s.link(t)
	c := watchOf(s.free, shop)
	c.SilenceMs = 2000
	s.begin(t, c, link.Endpoint)
	link.each((*cluster.Proxy).Stall)
	s.expect(s.confirm(t, shop, want), want)
}

// A caller hands out an address as soon as it has added it, and a block pays it before the gateway has the add.
func (s scenarios) lateAdd(t *testing.T) {
	late, want, tip := regtest.NewAddress(), sdkBooks{}, s.settle(t)
	var links []sdkLink
	for i, d := range s.sdkDrivers {
		links = append(links, s.link(t))
		d.send(watchOf(s.free, regtest.NewAddress()), links[i].Endpoint)
	}
	s.expect(tip, want)
	for i, d := range s.sdkDrivers {
		links[i].each(func(p *cluster.Proxy) { p.Hold(cluster.Outbound) })
		d.send(addOf(late))
		s.gateway.Await(t, d.name+" to send its add", func() bool { return slices.ContainsFunc(links[i].proxies, (*cluster.Proxy).Holding) })
	}
	s.confirm(t, late, want)
	tip = s.settle(t)
	for _, link := range links {
		link.each((*cluster.Proxy).Release)
	}
	s.expect(tip, want)
}

func (s scenarios) addFromAHeight(t *testing.T) {
	old, want := regtest.NewAddress(), sdkBooks{}
	s.confirm(t, old, sdkBooks{})
	from := s.confirm(t, old, want)
	tip := s.begin(t, watchOf(s.free, regtest.NewAddress()), s.gateway.Endpoint)
	add := addOf(old)
	add.FromHeight = &from.Height
	s.send(add)
	s.expect(tip, want)
}

func (s scenarios) walletThatGrows(t *testing.T) {
	a, want, c := newAccount(t), sdkBooks{}, watchOf(s.free)
	c.Wallets = []sdkWallet{{a.descriptor("/<0;1>/*"), 5}}
	tip := s.begin(t, c, s.gateway.Endpoint)
	pay := func(branch, index uint32) {
		tx := s.Pay(t, a.output(t, branch, index))
		tip = s.settle(t)
		want[tx.ID().String()] = sdkHeld{1000, tip.Height}
	}
	// Each payment is out of the range until the next one, in a later block, has been found.
	pay(0, 14)
	pay(1, 9)
	pay(0, 4)
	s.expect(tip, want)

	// After a restart, only the checkpoint says how far the range goes, and from where to search.
	s.stop()
	pay(1, 24)
	pay(0, 19)
	s.resume(c)
	s.expect(tip, want)
}

func (s scenarios) takenSession(t *testing.T) {
	tip := s.settle(t)
	for _, d := range s.sdkDrivers {
		c := watchOf(s.free, regtest.NewAddress())
		c.Session = "till&" + d.name + "=?#%"
		d.send(c, s.gateway.Endpoint)
		sdkDrivers{d}.expect(tip, sdkBooks{})
		s.free.named(c.Session, watch).Open(t, s.gateway.Endpoint, matchesOnly)
	}
	s.fail("replaced", "")
}
