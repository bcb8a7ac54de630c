package chain

import (
	"fmt"

	"github.com/btcsuite/btcd/chaincfg/v2"
)

// Network is a Bitcoin network, by its name on the command line.
type Network string

// The networks that satcast runs on.
const (
	Mainnet  Network = "mainnet"
	Testnet4 Network = "testnet4"
	Testnet3 Network = "testnet3"
	Signet   Network = "signet"
	Regtest  Network = "regtest"
)

// Params returns the network's consensus parameters, which callers must not change.
func (n Network) Params() (*chaincfg.Params, error) {
	switch n {
	case Mainnet:
		return &chaincfg.MainNetParams, nil
	case Testnet4:
		return &chaincfg.TestNet4Params, nil
	case Testnet3:
		return &chaincfg.TestNet3Params, nil
	case Signet:
		return &chaincfg.SigNetParams, nil
	case Regtest:
		return &chaincfg.RegressionNetParams, nil
	}
	return nil, fmt.Errorf("unknown network %q", string(n))
}

// CoreName returns the name that Bitcoin Core's RPCs give the network.
func (n Network) CoreName() string {
	switch n {
	case Mainnet:
		return "main"
	case Testnet3:
		return "test"
	}
	return string(n)
}

// TaprootHeight returns the first block that can hold a silent payment.
func (n Network) TaprootHeight() uint32 {
	switch n {
	case Mainnet:
		return 709_632
	case Testnet3:
		return 2_011_968
	}
	return 1
}
