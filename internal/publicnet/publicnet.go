// Package publicnet tells the internet's addresses from those that only the operator's machines can reach.
package publicnet

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"syscall"
)

// ErrPrivate names no address, since whoever chose the host should not learn what it resolves to.
var ErrPrivate = errors.New("the address is not public, and the server has no --webhook-allow-private")

var (
	globalUnicast = netip.MustParsePrefix("2000::/3")
	// nat64 is how a network with only IPv6 reaches the IPv4 address in the last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")

	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this host
		netip.MustParsePrefix("10.0.0.0/8"),       // private
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("127.0.0.0/8"),      // loopback
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's services for its own machines
		netip.MustParsePrefix("169.254.0.0/16"),   // link-local
		netip.MustParsePrefix("172.16.0.0/12"),    // private
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("192.168.0.0/16"),   // private
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("224.0.0.0/3"),      // multicast, reserved and broadcast
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, such as Teredo
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// Contains reports whether an address is public. One that stands for an IPv4 address is judged as that.
func Contains(addr netip.Addr) bool {
	if addr = addr.Unmap(); nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	// No prefix contains an address with a zone.
	return (addr.Is4() || globalUnicast.Contains(addr)) && !slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// CheckHost gives ErrPrivate for a host that is private without a look-up. Only Control can judge the others.
func CheckHost(host string) error {
	addr, err := netip.ParseAddr(host)
	if err == nil && !Contains(addr) || strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), ".localhost") {
		return ErrPrivate
	}
	return nil
}

// Control is for a net.Dialer. It sees each address just before it is dialled, so no answer of DNS can get past it.
func Control(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || !Contains(target.Addr()) {
		return ErrPrivate
	}
	return nil
}
