package noderpc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/p2p"
	"github.com/satcast/satcast/core-publisher/internal/p2p/banlist"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
)

// Core's codes for these methods.
const (
	codeAlreadyAdded rpc.Code = -23
	codeNotAdded     rpc.Code = -24
	codeNotConnected rpc.Code = -29
	codeBadSubnet    rpc.Code = -30
)

var serviceNames = map[wire.ServiceFlag]string{
	wire.SFNodeNetwork: "NETWORK", wire.SFNodeBloom: "BLOOM", wire.SFNodeWitness: "WITNESS",
	wire.SFNodeCF: "COMPACT_FILTERS", wire.SFNodeNetworkLimited: "NETWORK_LIMITED", wire.SFNodeP2PV2: "P2P_V2",
}

func describeServices(services wire.ServiceFlag) (hex string, names []string) {
	names = []string{}
	for bit := range 64 {
		if flag := wire.ServiceFlag(1) << bit; services&flag == 0 {
			continue
		} else if name, ok := serviceNames[flag]; ok {
			names = append(names, name)
		} else {
			names = append(names, fmt.Sprintf("UNKNOWN[2^%d]", bit))
		}
	}
	return fmt.Sprintf("%016x", uint64(services)), names
}

type peerJSON struct {
	ID             int64          `json:"id"`
	Addr           string         `json:"addr"`
	AddrBind       netip.AddrPort `json:"addrbind"`
	Services       string         `json:"services"`
	ServiceNames   []string       `json:"servicesnames"`
	RelayTxs       bool           `json:"relaytxes"`
	LastSend       int64          `json:"lastsend"`
	LastRecv       int64          `json:"lastrecv"`
	BytesSent      int64          `json:"bytessent"`
	BytesRecv      int64          `json:"bytesrecv"`
	ConnTime       int64          `json:"conntime"`
	TimeOffset     int64          `json:"timeoffset"`
	PingTime       float64        `json:"pingtime,omitempty"`
	Version        int32          `json:"version"`
	SubVer         string         `json:"subver"`
	Inbound        bool           `json:"inbound"`
	StartingHeight int32          `json:"startingheight"`
	SyncedHeaders  int32          `json:"synced_headers"`
	InFlight       []int32        `json:"inflight"`
	MinFeeFilter   rpc.Amount     `json:"minfeefilter"`
	ConnectionType p2p.Kind       `json:"connection_type"`
	Transport      string         `json:"transport_protocol_type"`
}

func (s service) getPeerInfo(context.Context, *rpc.Args) (any, error) {
	list := []peerJSON{}
	for _, p := range s.peers.Peers() {
		services, names := describeServices(p.Version.Services)
		list = append(list, peerJSON{
			ID: p.ID, Addr: p.Name, AddrBind: p.LocalAddr, Services: services, ServiceNames: names, RelayTxs: !p.Version.DisableRelayTx,
			LastSend: p.LastSend, LastRecv: p.LastRecv, BytesSent: p.Sent, BytesRecv: p.Received, ConnTime: p.Opened.Unix(),
			TimeOffset: int64(p.Skew.Seconds()), PingTime: p.Ping.Seconds(), Version: p.Version.ProtocolVersion,
			SubVer: p.Version.UserAgent, Inbound: p.Kind == p2p.Inbound, StartingHeight: p.Version.LastBlock,
			SyncedHeaders: p.Headers, InFlight: p.InFlight, MinFeeFilter: rpc.Amount(p.FeeFilter), ConnectionType: p.Kind, Transport: "v1",
		})
	}
	return list, nil
}

func (s service) getConnectionCount(context.Context, *rpc.Args) (any, error) {
	inbound, outbound := s.peers.Counts()
	return inbound + outbound, nil
}

func (s service) addNode(_ context.Context, args *rpc.Args) (any, error) {
	addr, command, encrypted := args.String(0), args.String(1), args.Bool(2, false)
	var err error
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case encrypted:
		err = errors.New("v2transport is not supported")
	case command == "add" || command == "onetry":
		err = s.peers.AddNode(addr, command == "add")
	case command == "remove":
		err = s.peers.RemoveNode(addr)
	default:
		return nil, rpc.Errorf(rpc.CodeMisc, "The command must be add, remove or onetry")
	}
	switch {
	case errors.Is(err, p2p.ErrAdded):
		return nil, rpc.Errorf(codeAlreadyAdded, "Error: Node already added")
	case errors.Is(err, p2p.ErrNotAdded):
		return nil, rpc.Errorf(codeNotAdded, "Error: Node could not be removed. It has not been added previously.")
	case err != nil:
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Error: %v", err)
	}
	return nil, nil
}

func (s service) disconnectNode(_ context.Context, args *rpc.Args) (any, error) {
	addr, id := args.String(0), args.Int(1, -1)
	if args.Err() != nil {
		return nil, args.Err()
	}
	if (addr != "") == args.Has(1) {
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Only one of address and nodeid should be provided.")
	}
	for _, p := range s.peers.Peers() {
		if p.ID == id || p.Name == addr {
			s.peers.Disconnect(p.ID)
			return nil, nil
		}
	}
	return nil, rpc.Errorf(codeNotConnected, "Node not found in connected nodes")
}

func (s service) setBan(_ context.Context, args *rpc.Args) (any, error) {
	text, command, seconds, absolute := args.String(0), args.String(1), args.Int(2, 0), args.Bool(3, false)
	subnet, err := banlist.ParseSubnet(text)
	now := s.node.Now().Unix()
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case err != nil:
		return nil, rpc.Errorf(codeBadSubnet, "Error: Invalid IP/Subnet")
	case command == "remove":
		err = s.peers.Unban(subnet)
	case command != "add":
		return nil, rpc.Errorf(rpc.CodeMisc, "The command must be add or remove")
	case absolute && seconds <= now:
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Error: Absolute timestamp is in the past")
	case absolute:
		err = s.peers.Ban(subnet, seconds)
	case seconds > 0:
		err = s.peers.Ban(subnet, now+min(seconds, math.MaxInt64-now))
	case s.peers.BanTime() == 0:
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "Error: bantime must be given, since --bantime is 0")
	default:
		err = s.peers.Ban(subnet, now+int64(s.peers.BanTime().Seconds()))
	}
	switch {
	case errors.Is(err, banlist.ErrBanned):
		return nil, rpc.Errorf(codeAlreadyAdded, "Error: IP/Subnet already banned")
	case errors.Is(err, p2p.ErrNotBanned):
		return nil, rpc.Errorf(codeBadSubnet, "Error: Unban failed. Requested address/subnet was not previously manually banned.")
	}
	return nil, err
}

func (s service) listBanned(context.Context, *rpc.Args) (any, error) {
	type banJSON struct {
		Address   netip.Prefix `json:"address"`
		Created   int64        `json:"ban_created"`
		Until     int64        `json:"banned_until"`
		Duration  int64        `json:"ban_duration"`
		Remaining int64        `json:"time_remaining"`
	}
	list, now := []banJSON{}, s.node.Now().Unix()
	for _, b := range s.peers.Bans() {
		list = append(list, banJSON{b.Subnet, b.Created, b.Until, b.Until - b.Created, b.Until - now})
	}
	return list, nil
}

func (s service) clearBanned(context.Context, *rpc.Args) (any, error) {
	return nil, s.peers.ClearBans()
}

// broadcasting has the network keep announcing what a method has put in the mempool.
func (s service) broadcasting(send handler) handler {
	return func(ctx context.Context, args *rpc.Args) (any, error) {
		result, err := send(ctx, args)
		if err != nil {
			return nil, err
		}
		switch sent := result.(type) {
		case chainhash.Hash:
			s.peers.Broadcast(sent)
		case packageJSON:
			for _, tx := range sent.Results {
				if tx.Error == "" {
					s.peers.Broadcast(tx.Txid)
				}
			}
		}
		return result, nil
	}
}
