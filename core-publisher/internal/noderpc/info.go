package noderpc

import (
	"context"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/version"
)

const (
	// coreVersion is the release whose answers these follow. Clients choose their parsing by it.
	coreVersion = 310000
	// maxTipAge is Core's: a node with an older tip counts as still downloading.
	maxTipAge = 24 * time.Hour
)

var coreNames = map[chain.Network]string{
	chain.Mainnet: "main", chain.Testnet3: "test", chain.Testnet4: "testnet4", chain.Signet: "signet", chain.Regtest: "regtest",
}

func (s service) getBlockchainInfo(context.Context, *rpc.Args) (any, error) {
	tip, err := s.node.Header(s.node.Tip().Hash)
	if err != nil {
		return nil, err
	}
	size, err := s.node.SizeOnDisk()
	if err != nil {
		return nil, err
	}
	now, progress := s.node.Now(), 1.0
	behind := now.Sub(tip.Timestamp) > maxTipAge
	if genesis := s.node.Params().GenesisBlock.Header.Timestamp; behind {
		progress = max(0, tip.Timestamp.Sub(genesis).Seconds()) / max(1, now.Sub(genesis).Seconds())
	}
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
		Warnings   []string `json:"warnings"`
	}{
		coreNames[s.network], tip.Ref.Height, tip.Ref.Height, tip.Ref.Hash.String(), newWorkJSON(tip),
		progress, behind, size, false, []string{},
	}, nil
}

func (s service) getNetworkInfo(context.Context, *rpc.Args) (any, error) {
	// The node has no peers, so all that concerns them is zero or empty.
	return struct {
		Version         int        `json:"version"`
		Subversion      string     `json:"subversion"`
		ProtocolVersion uint32     `json:"protocolversion"`
		LocalServices   string     `json:"localservices"`
		ServiceNames    [0]string  `json:"localservicesnames"`
		LocalRelay      bool       `json:"localrelay"`
		TimeOffset      int        `json:"timeoffset"`
		NetworkActive   bool       `json:"networkactive"`
		Connections     int        `json:"connections"`
		ConnectionsIn   int        `json:"connections_in"`
		ConnectionsOut  int        `json:"connections_out"`
		Networks        [0]string  `json:"networks"`
		RelayFee        rpc.Amount `json:"relayfee"`
		IncrementalFee  rpc.Amount `json:"incrementalfee"`
		LocalAddresses  [0]string  `json:"localaddresses"`
		Warnings        [0]string  `json:"warnings"`
	}{
		Version:         coreVersion,
		Subversion:      "/satcast:" + version.Satcast + "/",
		ProtocolVersion: wire.ProtocolVersion,
		LocalServices:   "0000000000000000",
		RelayFee:        mempool.MinFeeRate,
		IncrementalFee:  mempool.MinFeeRate,
	}, nil
}
