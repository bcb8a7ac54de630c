package main

import (
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/satcast/satcast/internal/chain"
)

// coreOptions gives ours for each option that Bitcoin Core, or its client, has under another name.
var coreOptions = map[string]struct{ name, value string }{
	"chain":         {"network", "NAME"},
	"mainnet":       {"network", "mainnet"},
	"testnet":       {"network", "testnet3"},
	"testnet4":      {"network", "testnet4"},
	"signet":        {"network", "signet"},
	"regtest":       {"network", "regtest"},
	"conf":          {"config", "FILE"},
	"rpcbind":       {"rpc", "HOST:PORT"},
	"rpcport":       {"rpc", "HOST:PORT"},
	"rpcallowip":    {"rpc", "HOST:PORT"},
	"rpcauth":       {"rpcpassword", "SECRET"},
	"rpcconnect":    {"core-rpc", "http://HOST:PORT"},
	"rpccookiefile": {"core-cookie", "FILE"},
	"bind":          {"listen", "HOST:PORT"},
	"port":          {"listen", "HOST:PORT"},
	"noconnect":     {"connect", "0"},
	"seednode":      {"addnode", "HOST"},
	"debug":         {"log-level", "debug"},
	"loglevel":      {"log-level", "LEVEL"},
}

// networkNames has the names that Core and Lightning nodes use.
var networkNames = map[chain.Network]chain.Network{
	"main": chain.Mainnet, "bitcoin": chain.Mainnet, "test": chain.Testnet3, "testnet": chain.Testnet3,
}

func decodeNetwork(ctx *kong.DecodeContext, target reflect.Value) error {
	var name string
	if err := ctx.Scan.PopValueInto("network", &name); err != nil {
		return err
	}
	network := chain.Network(strings.ToLower(name))
	if ours, ok := networkNames[network]; ok {
		network = ours
	}
	target.SetString(string(network))
	return nil
}
