package p2p

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/p2p/addrbook"
)

// seeded gives the network a seed that answers with these addresses, and one that is dead.
func seeded(ips ...string) func(*rig) {
	return func(r *rig) {
		r.nodeCfg.Params.DNSSeeds = []chaincfg.DNSSeed{{Host: "seed.invalid", HasFiltering: true}, {Host: "dead.invalid"}}
		r.seeds = map[string][]netip.Addr{}
		for _, ip := range ips {
			r.seeds["x9.seed.invalid"] = append(r.seeds["x9.seed.invalid"], netip.MustParseAddr(ip))
		}
	}
}

func gossip(addrs ...string) *wire.MsgAddr {
	msg := wire.NewMsgAddr()
	for _, addr := range addrs {
		msg.AddrList = append(msg.AddrList, netAddress(netip.MustParseAddrPort(addr), time.Now().Unix()))
	}
	return msg
}

// expectNoDial stops the node, after its dialer has had a turn in which it called a new manual peer.
func (r *rig) expectNoDial() {
	r.t.Helper()
	const sentinel = "99.0.0.1:9999"
	check(r.t, r.AddNode(sentinel, false))
	p := r.called()
	r.stop()
	if p.addr.String() != sentinel || len(r.dialled) > 0 {
		r.t.Fatalf("the node dialled %s and %d more", p.addr, len(r.dialled))
	}
}

func TestPeersAreFoundBySeedsAndGossipAndRemembered(t *testing.T) {
	r := newRig(t, seeded("21.0.0.1", "127.0.0.1"))
	first := r.called().greet()
	expect[*wire.MsgGetAddr](first)
	first.send(gossip("10.0.0.1:8333", "169.254.169.254:8333", "[::1]:8333", "23.0.0.1:22", "22.0.0.1:8333"))
	if second := r.called().greet(); first.addr.String() != "21.0.0.1:18444" || second.addr.String() != "22.0.0.1:8333" {
		t.Fatalf("dialled %s and %s", first.addr, second.addr)
	}
	guest := r.guest()
	guest.send(wire.NewMsgGetAddr(), wire.NewMsgGetAddr())
	first.send(wire.NewMsgGetAddr())
	if toGuest, toFirst := all[*wire.MsgAddr](guest), all[*wire.MsgAddr](first); len(toGuest) != 1 || len(toFirst) != 0 {
		t.Errorf("getaddr was answered %d and %d times", len(toGuest), len(toFirst))
	}
	r.expectNoDial()

	r.lookups = nil
	r.start()
	r.called().greet()
	r.called().greet()
	if r.stop(); len(r.lookups) > 0 {
		t.Errorf("with peers in the book, it asked %v", r.lookups)
	}
}

func TestNoPeersAreSoughtUnlessWanted(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"connect 0":      func(r *rig) { r.options.Connect = []string{none} },
		"a private net":  func(r *rig) { r.nodeCfg.Params.DNSSeeds = nil },
		"without a seed": func(r *rig) { r.options.DNSSeed = false },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, seeded("21.0.0.1"), change)
			if r.options.DNSSeed {
				p := r.guest()
				p.send(gossip("22.0.0.1:8333"))
				p.settle()
			}
			if r.expectNoDial(); len(r.lookups) > 0 {
				t.Errorf("it asked %v", r.lookups)
			}
		})
	}
}

func TestConnectionsAreLimitedAndSpread(t *testing.T) {
	var ips []string
	for i := range 30 {
		ips = append(ips, fmt.Sprintf("21.%d.0.%d", max(0, i-20), i+1))
	}
	r := newRig(t, seeded(ips...), func(r *rig) { r.options.MaxConnections = maxAutomatic + 2 })
	groups := map[netip.Prefix]bool{}
	for range maxAutomatic {
		groups[addrbook.Group(r.called().greet().addr.Addr())] = true
	}
	first, _ := r.guest(), r.guest()
	r.knock("12.0.0.1:1").expectDrop()
	if inbound, outbound := r.Counts(); inbound != 2 || outbound != maxAutomatic || len(groups) != maxAutomatic {
		t.Errorf("%d inbound, and %d outbound in %d groups", inbound, outbound, len(groups))
	}
	first.conn.Close()
	r.await("room for another", func() bool {
		p := r.knock("12.0.0.1:1")
		p.send(greeting())
		_, err := p.conn.Read(make([]byte, 1))
		return err == nil
	})
	r.expectNoDial()
}

func TestGossipIsRationed(t *testing.T) {
	r := newRig(t)
	p := r.guest()
	p.send(gossip("21.0.0.1:8333", "22.0.0.1:8333", "23.0.0.1:8333"))
	if p.settle(); r.book.Len() != 1 {
		t.Errorf("the book has %d addresses", r.book.Len())
	}
}

func TestUselessAutomaticPeersGo(t *testing.T) {
	r := newRig(t, seeded("21.0.0.1", "22.0.0.1"), func(r *rig) { r.options.MaxConnections = 1 },
		tuned(func(n *Network) { n.timing.staleTip = 10 * time.Millisecond }))
	pruned, version := r.called(), greeting()
	version.Services = wire.SFNodeWitness | wire.SFNodeNetworkLimited
	pruned.send(version)
	pruned.expectDrop()
	quiet := r.called()
	quiet.send(greeting(), wire.NewMsgVerAck())
	quiet.expectDrop()
}

func TestPeersAreAddedAndRemovedByHand(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.external = netip.MustParseAddrPort("30.0.0.1:8333") }))
	check(t, r.AddNode("11.0.0.1", true))
	if err := r.AddNode("11.0.0.1:18444", true); !errors.Is(err, ErrAdded) {
		t.Errorf("adding it again gave %v", err)
	}
	p := r.called().greet()
	if told := expect[*wire.MsgAddr](p).AddrList[0]; told.IP.String() != "30.0.0.1" {
		t.Errorf("it advertised %s", told.IP)
	}
	check(t, r.RemoveNode("11.0.0.1"))
	if err := r.RemoveNode("11.0.0.1"); !errors.Is(err, ErrNotAdded) {
		t.Errorf("removing it again gave %v", err)
	}
	r.Disconnect(r.Peers()[0].ID)
	p.expectDrop()
	r.await("it to be forgotten", func() bool {
		r.dialer.mu.Lock()
		defer r.dialer.mu.Unlock()
		return len(r.dialer.manual) == 0
	})
}

func TestAddressesTakeTheDefaultPort(t *testing.T) {
	var got []string
	for _, addr := range []string{"a.example", "a.example:1", "::1", "[::1]", "[::1]:2", "", ":1", "a:b", "a:0", "a:65536", "tcp://a:1"} {
		if full, err := withPort(addr, "8333"); err == nil {
			got = append(got, full)
		}
	}
	if want := []string{"a.example:8333", "a.example:1", "[::1]:8333", "[::1]:8333", "[::1]:2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
