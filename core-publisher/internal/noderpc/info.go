package noderpc

import (
	"context"
	"encoding/hex"
	"net/netip"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/p2p"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
)

// coreVersion is the release whose answers these follow. Clients choose their parsing by it.
const coreVersion = 310000

func (s service) getBlockchainInfo(context.Context, *rpc.Args) (any, error) {
	tip, err := s.node.Header(s.node.Tip().Hash)
	if err != nil {
		return nil, err
	}
	size, err := s.node.SizeOnDisk()
	if err != nil {
		return nil, err
	}
	progress := s.peers.Progress()
	return struct {
		Chain         string `json:"chain"`
		Blocks        uint32 `json:"blocks"`
		Headers       uint32 `json:"headers"`
		BestBlockHash string `json:"bestblockhash"`
		workJSON
		Progress   float64  `json:"verificationprogress"`
		Behind     bool     `json:"initialblockdownload"`
		SizeOnDisk int64    `json:"size_on_disk"`
		Pruned     bool     `json:"pruned"`
		Challenge  string   `json:"signet_challenge,omitempty"`
		Warnings   []string `json:"warnings"`
	}{
		s.network.CoreName(), tip.Ref.Height, max(tip.Ref.Height, progress.Headers), tip.Ref.Hash.String(), newWorkJSON(tip),
		progress.Fraction, progress.Initial, size, false, hex.EncodeToString(s.node.Rules().Challenge), s.listWarnings(),
	}, nil
}

type networkJSON struct {
	Name      string `json:"name"`
	Limited   bool   `json:"limited"`
	Reachable bool   `json:"reachable"`
	Proxy     string `json:"proxy"`
	Randomize bool   `json:"proxy_randomize_credentials"`
}

type localAddressJSON struct {
	Address netip.Addr `json:"address"`
	Port    uint16     `json:"port"`
	Score   int        `json:"score"`
}

func (s service) getNetworkInfo(context.Context, *rpc.Args) (any, error) {
	const manualScore = 4 // Core's, for an address that the operator gave
	local := []localAddressJSON{}
	if addr, ok := s.peers.External(); ok {
		local = append(local, localAddressJSON{addr.Addr(), addr.Port(), manualScore})
	}
	inbound, outbound := s.peers.Counts()
	services, names := describeServices(p2p.Services)
	return struct {
		Version         int                `json:"version"`
		Subversion      string             `json:"subversion"`
		ProtocolVersion uint32             `json:"protocolversion"`
		LocalServices   string             `json:"localservices"`
		ServiceNames    []string           `json:"localservicesnames"`
		LocalRelay      bool               `json:"localrelay"`
		TimeOffset      int                `json:"timeoffset"` // the node takes no time from peers
		NetworkActive   bool               `json:"networkactive"`
		Connections     int                `json:"connections"`
		ConnectionsIn   int                `json:"connections_in"`
		ConnectionsOut  int                `json:"connections_out"`
		Networks        []networkJSON      `json:"networks"`
		RelayFee        rpc.Amount         `json:"relayfee"`
		IncrementalFee  rpc.Amount         `json:"incrementalfee"`
		LocalAddresses  []localAddressJSON `json:"localaddresses"`
		Warnings        []string           `json:"warnings"`
	}{
		Version:         coreVersion,
		Subversion:      p2p.UserAgent,
		ProtocolVersion: wire.ProtocolVersion,
		LocalServices:   services,
		ServiceNames:    names,
		LocalRelay:      true,
		NetworkActive:   true,
		Connections:     inbound + outbound,
		ConnectionsIn:   inbound,
		ConnectionsOut:  outbound,
		Networks:        []networkJSON{{Name: "ipv4", Reachable: true}, {Name: "ipv6", Reachable: true}},
		RelayFee:        mempool.MinFeeRate,
		IncrementalFee:  mempool.MinFeeRate,
		LocalAddresses:  local,
		Warnings:        s.listWarnings(),
	}, nil
}

// listWarnings is never nil, which JSON would show as null.
func (s service) listWarnings() []string { return append([]string{}, s.warnings()...) }
