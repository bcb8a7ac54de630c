package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/internal/chain"
)

func TestCoreStyleFlagsWork(t *testing.T) {
	cli, _, err := parse([]string{
		"run", "-zmqpubrawtx=tcp://127.0.0.1:33215", "-txindex=1", "-rpcuser", "me", "-rpcpassword=-a=b#c", "–http=:1", "-no-dnsseed", "-connect=0",
	})
	if err != nil {
		t.Fatal(err)
	}
	if c := cli.Run.Publisher; !slices.Equal(c.ZMQ.RawTx, []string{"tcp://127.0.0.1:33215"}) || !c.TxIndex || c.RPCUser != "me" ||
		c.RPCPassword != "-a=b#c" || c.Peers.DNSSeed || cli.Run.Gateway.HTTP != ":1" {
		t.Errorf("got %+v", cli.Run)
	}
	if cli, _, err = parse([]string{"watch", "-json", "--file", "-", "--", "a", "b", "-tls"}); err != nil ||
		!slices.Equal(cli.Watch.Watch.Items, []string{"a", "b", "-tls"}) || !cli.Watch.Watch.JSON {
		t.Errorf("got %+v, %v", cli, err)
	}
}

func TestNetworksGoByCoresNamesToo(t *testing.T) {
	for name, want := range map[string]chain.Network{
		"main": chain.Mainnet, "bitcoin": chain.Mainnet, "Mainnet": chain.Mainnet, "test": chain.Testnet3, "testnet": chain.Testnet3, "testnet4": chain.Testnet4,
	} {
		if cli, _, err := parse([]string{"run", "--network=" + name}); err != nil || cli.Run.Publisher.Network != want {
			t.Errorf("the flag %s gave %v", name, err)
		}
		if cli, err := parseWithFile(t, "network='"+name+"'", "run"); err != nil || cli.Run.Publisher.Network != want {
			t.Errorf("%s in a file gave %v", name, err)
		}
	}
}

func TestABadArgumentGetsItsSpellingAndIsNotRepeated(t *testing.T) {
	for args, want := range map[string]string{
		"run|-regtest":              "write --network=regtest",
		"run|-testnet4=1":           "write --network=testnet4",
		"run|-chain=main":           "write --network=NAME",
		"run|-rpcport=1":            "write --rpc=HOST:PORT",
		"run|-conf=hush":            "write --config=FILE",
		"run|-nodnsseed":            "did you mean --no-dnsseed?",
		"run|--ring_events=1":       "did you mean --ring-events?",
		"run|--ring":                "did you mean --ring-events?",
		"run|-rpcpasword=hush":      "unknown flag --rpcpasword; did you mean --rpcpassword?",
		"run|-daemon":               "unknown flag --daemon",
		"run|--network=mainet":      "--network must be one of",
		"run|rpcpassword=hush":      "write --rpcpassword",
		"run|--rpcpassword|-hush":   "write --rpcpassword=VALUE",
		"run|--rpcpassword=|hush":   "argument 3 is unexpected",
		"run|--rpcpassword|my|hush": "argument 4 is unexpected",
		"run|--rpcpassword hush":    "in argument 2, which must be --NAME or --NAME=VALUE",
		"run|--rpcpassword:hush":    "in argument 2",
		"run|--txindex|1":           "--NAME=VALUE",
		"watch|--token|-hush":       "write --token=VALUE",
		"-rpcpassword=hush|run":     "options go after the command",
		"run --rpcpassword=hush":    "argument 1 is unexpected",
		"rnu":                       `"run"`,
	} {
		if _, _, err := parse(strings.Split(args, "|")); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gave %v, want %q", args, err, want)
		}
	}
}
