package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func parseWithFile(t *testing.T, text string, args ...string) (*commandLine, error) {
	path := filepath.Join(t.TempDir(), "satcast.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cli, _, err := parse(append(args, "--config", path))
	return cli, err
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const clean = "streamws = '127.0.0.1:1'\nring_events = 5\ntxindex = 1\nallow-origin = ['*']\nbus = 'nats://a,nats://b'\nlog-level = 'warn'\n"
	for _, text := range []string{clean, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", " \r\n"), strings.TrimSpace(clean)} {
		cli, err := parseWithFile(t, text, "gateway")
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if c := cli.Gateway; c.Gateway.HTTP != "127.0.0.1:1" || c.Gateway.RingEvents != 5 || !slices.Equal(c.Gateway.AllowOrigin, []string{"*"}) ||
			len(c.Bus.Bus) != 2 || c.Common.LogLevel.String() != "WARN" {
			t.Errorf("%q gave %+v", text, c)
		}
	}
}

func TestBadFileNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"regoin = 'eu'":                          `"regoin" is not an option; did you mean region?`,
		"[gateway]\nregion = 'eu'":               `"gateway" is not an option`,
		"tls = true":                             `"tls" is not an option`,
		"\nregion = eu":                          "line 2",
		"http = ':1'\nstreamws = ':2'":           "given twice",
		"ring-events = 1.5":                      "--ring-events",
		"ring-events = -1":                       "--ring-events",
		"region = ['eu']":                        "--region",
		"streamprevoutmeta = 'all'":              "--streamprevoutmeta",
		"region\xa0= 'eu'":                       "not UTF-8",
		"region\u00a0= 'eu'":                     "line 1: there is a no-break space",
		"zmqpubrawblock=tcp://127.0.0.1:33215\n": "the value needs quotes",
		"rpcuser=\"a\"\nrpcpassword=123#456\n":   "rpcpassword: the value needs quotes",
		"bus-token=true#456":                     "needs quotes",
		"rpcpassword=456abc":                     "write rpcpassword = '…'",
		`rpcpassword="a\t456"`:                   "single quotes",
		`datadir="C:\temp"`:                      "single quotes",
		"addnode='a'\naddnode='b'":               "addnode = ['a', 'b']",
		"regtest=1":                              "write network = 'regtest'",
		"rpcport=1":                              "write rpc = 'HOST:PORT'",
		"[main]\ntxindex=1":                      "no sections",
		"main.txindex=1":                         "no sections",
		"no-dnsseed=true":                        "write dnsseed = false",
		"abc456=1":                               "is not an option",
		"r\x00":                                  "not UTF-8",
		strings.Repeat("#", maxConfigBytes+1):    "1 MiB",
	} {
		_, err := parseWithFile(t, text, "gateway")
		_, afterPath, _ := strings.Cut(fmt.Sprint(err), "satcast.toml")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(afterPath, "456") {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestUnquotedTextIsTakenAsTyped(t *testing.T) {
	for _, password := range []string{"123", "+123", "1_000", "0x10", "1.50", "1e5", "inf", "true", "2020-01-01", "12:00:00"} {
		cli, err := parseWithFile(t, "-rpcpassword="+password+" # a comment\nmaxmempool=1_000#another\nconnect=0\ntxindex=true", "publisher")
		if err != nil {
			t.Fatal(err)
		}
		if c := cli.Publisher.Publisher; c.RPCPassword != password || c.MaxMempool != 1000 || !slices.Equal(c.Peers.Connect, []string{"0"}) || !c.TxIndex {
			t.Errorf("%s gave %+v", password, c)
		}
	}
}

func TestEnvironmentCanNameTheFileAndBeatsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "satcast.toml")
	if err := os.WriteFile(path, []byte("region = 'file'\ngrpc = 'file:1'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SATCAST_CONFIG", path)
	t.Setenv("SATCAST_GRPC", "env:1")
	cli, _, err := parse([]string{"run"})
	if c := cli.Run.Gateway; err != nil || c.Region != "file" || c.GRPC != "env:1" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestExpiry(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"2030-01-02", "2030-01-02T01:00:00+01:00", "24h"} {
		if got, err := parseExpiry(text, now); err != nil || !got.Equal(now.AddDate(0, 0, 1)) {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"2029-12-31", "0s", "30d"} {
		if got, err := parseExpiry(text, now); err == nil {
			t.Errorf("%s gave %v", text, got)
		}
	}
}
