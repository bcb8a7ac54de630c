package p2p

import (
	"errors"
	"net/netip"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/p2p/banlist"
)

// ErrNotBanned is Unban's refusal.
var ErrNotBanned = errors.New("the subnet is not banned")

// PeerInfo describes a peer.
type PeerInfo struct {
	ID         int64
	Kind       Kind
	Name       string // as it was dialled, or else its address
	LocalAddr  netip.AddrPort
	Version    wire.MsgVersion
	Opened     time.Time
	Skew, Ping time.Duration // Ping is zero before the first answer
	// LastSend and LastRecv are Unix seconds.
	LastSend, LastRecv int64
	Sent, Received     int64
	FeeFilter          int64
	// Headers is the height of the last header that it has shown, or -1.
	Headers int32
	// InFlight is the heights of the blocks that it has been asked for.
	InFlight []int32
}

// Peers describes the peers that are past their handshake, oldest first.
func (n *Network) Peers() []PeerInfo {
	s := n.syncer
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []PeerInfo
	for _, p := range n.peers() {
		info := PeerInfo{
			ID: p.id, Kind: p.kind, Name: p.name, LocalAddr: addrOf(p.conn.LocalAddr()), Version: *p.version, Opened: p.opened,
			Skew: p.skew, Ping: time.Duration(p.pingResult.Load()), LastSend: p.lastSend.Load(), LastRecv: p.lastRecv.Load(),
			Sent: p.sent.Load(), Received: p.received.Load(), FeeFilter: p.feeFilter.Load(), Headers: -1, InFlight: []int32{},
		}
		if p.chain.best != nil {
			info.Headers = p.chain.best.Height()
		}
		for _, h := range s.tree.Plan()[:min(window, len(s.tree.Plan()))] {
			if sl := s.slots[h.Hash]; sl != nil && sl.from == p && sl.block == nil {
				info.InFlight = append(info.InFlight, h.Height())
			}
		}
		list = append(list, info)
	}
	return list
}

// External returns the address of --externalip, if there is one.
func (n *Network) External() (netip.AddrPort, bool) { return n.external, n.external.IsValid() }

// AddNode keeps a peer at HOST[:PORT] until the process ends. Without keep, it is dialled once.
func (n *Network) AddNode(addr string, keep bool) error { return n.dialer.add(addr, keep) }

// RemoveNode undoes AddNode, --addnode or --connect. A connection that is open stays so.
func (n *Network) RemoveNode(addr string) error { return n.dialer.remove(addr) }

// Disconnect drops the peer with that PeerInfo.ID, if it is still there.
func (n *Network) Disconnect(id int64) {
	for _, p := range n.peers() {
		if p.id == id {
			p.drop(byOperator, errors.New("disconnectnode"))
		}
	}
}

// BanTime returns the length of a ban that is given none.
func (n *Network) BanTime() time.Duration { return time.Duration(n.cfg.BanTime) * time.Second }

// Ban bans a subnet until a Unix time, and drops its peers. Those added by hand are dialled again.
func (n *Network) Ban(subnet netip.Prefix, until int64) error {
	if err := n.bans.Add(subnet, until, false); err != nil {
		return err
	}
	for _, p := range n.peers() {
		if subnet.Contains(p.addr.Addr()) {
			p.drop(byOperator, errors.New("setban"))
		}
	}
	return n.bans.Save()
}

// Unban lifts the ban of exactly that subnet.
func (n *Network) Unban(subnet netip.Prefix) error {
	if !n.bans.Remove(subnet) {
		return ErrNotBanned
	}
	return n.bans.Save()
}

// ClearBans lifts every ban.
func (n *Network) ClearBans() error {
	n.bans.Clear()
	return n.bans.Save()
}

// Bans returns the bans that stand.
func (n *Network) Bans() []banlist.Ban { return n.bans.All() }
