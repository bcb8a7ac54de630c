package p2p

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// none is Core's way to give --connect or --assumevalid no value.
const none = "0"

// Options are the flags.
type Options struct {
	Connect        []string `name:"connect" placeholder:"HOST[:PORT]" help:"Keep this peer, and look for no others. May be repeated; 0 is no peer."`
	AddNode        []string `name:"addnode" placeholder:"HOST[:PORT]" help:"Keep this peer beside those that the node finds. May be repeated."`
	Listen         string   `name:"listen" placeholder:"HOST:PORT" help:"Accept peers here (default: none)."`
	ExternalIP     string   `name:"externalip" placeholder:"IP[:PORT]" help:"Tell peers that --listen is reached at this address."`
	MaxConnections uint16   `name:"maxconnections" default:"125" placeholder:"N" help:"Most peers, beside those of --connect and --addnode (default: ${default})."`
	BanTime        uint32   `name:"bantime" default:"86400" placeholder:"SECONDS" help:"How long a peer that breaks a rule is banned; 0 only drops it (default: ${default})."`
	Whitelist      []string `name:"whitelist" sep:"none" placeholder:"[noban@]IP[/BITS]" help:"Tell these inbound peers of transactions at once, and never ban them. noban,out@ is for peers added by hand. May be repeated."`
	DNSSeed        bool     `name:"dnsseed" default:"true" negatable:"" help:"Ask the network's DNS seeds when short of peers (default: ${default})."`
	AssumeValid    string   `name:"assumevalid" placeholder:"HASH" help:"Trust the scripts of this block and its ancestors; 0 checks all (default: built in for each network)."`
}

// Check says which options Open would be unable to read.
func (o *Options) Check() error {
	var errs []error
	note := func(flag string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", flag, err))
		}
	}
	_, err := parseWhitelist(o.Whitelist)
	note("--whitelist", err)
	_, err = o.assumed(chainhash.Hash{})
	note("--assumevalid", err)
	_, err = o.external("1") // any port will do
	note("--externalip", err)
	for _, addr := range o.Connect {
		_, err = withPort(addr, "1")
		note("--connect", err)
	}
	for _, addr := range o.AddNode {
		_, err = withPort(addr, "1")
		note("--addnode", err)
	}
	return errors.Join(errs...)
}

// withPort returns HOST:PORT for an address that may lack the port.
func withPort(addr, defaultPort string) (string, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(addr, "["), "]"), defaultPort
	}
	_, notIP := netip.ParseAddr(host)
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || host == "" || len(host) > 253 || notIP != nil && strings.ContainsAny(host, ":/[] ") {
		return "", fmt.Errorf("%.100q is not HOST or HOST:PORT", addr)
	}
	return net.JoinHostPort(host, port), nil
}

// external returns the address to advertise, which is not valid if there is none.
func (o *Options) external(listenPort string) (netip.AddrPort, error) {
	if o.ExternalIP == "" {
		return netip.AddrPort{}, nil
	}
	if o.Listen == "" {
		return netip.AddrPort{}, errors.New("it needs --listen")
	}
	addr, err := withPort(o.ExternalIP, listenPort)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.ParseAddrPort(addr)
}

// assumed returns the block that is assumed valid, or zero.
func (o *Options) assumed(builtIn chainhash.Hash) (hash chainhash.Hash, err error) {
	switch o.AssumeValid {
	case "":
		return builtIn, nil
	case none:
		return hash, nil
	}
	if len(o.AssumeValid) != chainhash.MaxHashStringSize || chainhash.Decode(&hash, o.AssumeValid) != nil {
		return hash, fmt.Errorf("%.100q is neither a block hash nor 0", o.AssumeValid)
	}
	return hash, nil
}

// addrOf returns a TCP address, with IPv4 in its short form.
func addrOf(addr net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(addr.String()) // any other kind is no address
	return netip.AddrPortFrom(parsed.Addr().Unmap().WithZone(""), parsed.Port())
}
