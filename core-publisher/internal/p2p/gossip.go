package p2p

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"golang.org/x/time/rate"
)

const (
	// addrRate is Core's limit, for each second, on the addresses taken from a peer unasked.
	addrRate = 0.1
	// seedFilter asks a seed for nodes that offer Services.
	seedFilter = "x9."
)

// asks is what a peer has asked for, of the things that it gets only once, and what it may tell.
type asks struct {
	mempool, addresses bool
	gossip             *rate.Limiter
}

func (n *Network) startGossip(p *peer) {
	if p.kind == Inbound {
		p.asks.gossip = rate.NewLimiter(addrRate, 1)
		return
	}
	p.asks.gossip = rate.NewLimiter(addrRate, wire.MaxAddrPerMsg)
	if p.kind == Automatic {
		n.book.Worked(p.addr, p.opened)
	}
	if n.dialer.target > 0 {
		p.send(wire.NewMsgGetAddr())
	}
	if n.external.IsValid() {
		p.send(&wire.MsgAddr{AddrList: []*wire.NetAddress{netAddress(n.external, time.Now().Unix())}})
	}
}

func (n *Network) onAddr(p *peer, list []*wire.NetAddress) {
	now := time.Now()
	for _, told := range list {
		ip, _ := netip.AddrFromSlice(told.IP) // the book refuses what is not an address
		if !p.asks.gossip.Allow() || !told.HasService(Services) {
			continue
		}
		seen := told.Timestamp
		if seen.After(now) {
			seen = now
		}
		n.book.Add(netip.AddrPortFrom(ip.Unmap(), told.Port), p.addr.Addr(), seen)
	}
}

// onGetAddr answers inbound peers only, as Core does: a peer that we dial could otherwise plant
// addresses, and know this node again by them.
func (n *Network) onGetAddr(p *peer) {
	if p.kind != Inbound || p.asks.addresses {
		return
	}
	p.asks.addresses = true
	answer := wire.NewMsgAddr()
	for _, e := range n.book.Sample(wire.MaxAddrPerMsg) {
		answer.AddrList = append(answer.AddrList, netAddress(e.Addr, e.Seen))
	}
	if len(answer.AddrList) > 0 {
		p.send(answer)
	}
}

func netAddress(addr netip.AddrPort, seen int64) *wire.NetAddress {
	return wire.NewNetAddressTimestamp(time.Unix(seen, 0), Services, addr.Addr().AsSlice(), addr.Port())
}

// askSeed adds a DNS seed's addresses to the book.
func (n *Network) askSeed(ctx context.Context, seed chaincfg.DNSSeed) {
	host := seed.Host
	if strings.Contains(host, ".onion") {
		return
	} else if seed.HasFiltering {
		host = seedFilter + host
	}
	ctx, cancel := context.WithTimeout(ctx, n.timing.handshake)
	defer cancel()
	ips, err := n.cfg.Lookup(ctx, "ip", host)
	if err != nil {
		n.cfg.Log.Warn("a DNS seed gave no addresses", "seed", seed.Host, "error", err)
		return
	}
	for _, ip := range ips {
		if addr, err := withPort(ip.Unmap().String(), n.node.Params().DefaultPort); err == nil {
			// The first stands for the seed, which thus gets one source's share of the book.
			n.book.Add(netip.MustParseAddrPort(addr), ips[0].Unmap(), time.Now())
		}
	}
	n.cfg.Log.Info("asked a DNS seed", "seed", seed.Host, "addresses", len(ips))
	n.dialer.wake.raise()
}
