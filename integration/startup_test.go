package integration

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

// failsWith runs a command that must end with one line that has the cause. Log lines may precede it.
func failsWith(t *testing.T, cause string, args ...string) {
	t.Helper()
	p := cluster.Start(t, args...)
	code := p.Wait(t)
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(p.Log())), func(line string) bool { return strings.HasPrefix(line, "time=") })
	if code <= 0 || len(lines) != 1 || !strings.HasPrefix(lines[0], "satcast: ") || !strings.Contains(lines[0], cause) {
		t.Errorf("exit code %d and output %q, want a failure and one line that mentions %q", code, lines, cause)
	}
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", cluster.AnyPort)
	check(t, err)
	defer busy.Close()
	taken, missing := busy.Addr().String(), filepath.Join(t.TempDir(), "missing")

	for name, c := range map[string]struct {
		cause   string
		options []string
	}{
		"unknown option":         {"--grcp", []string{"--grcp", cluster.AnyPort}},
		"unknown network":        {"--network", []string{"--network", "mainet"}},
		"Core's listen switch":   {"--listen takes HOST:PORT", []string{"-listen=1"}},
		"origin with a path":     {"--allow-origin", []string{"--allow-origin", "https://wallet.example/app"}},
		"not a number":           {"--streamwsmaxconns", []string{"--streamwsmaxconns", "many"}},
		"long region":            {"--region", []string{"--region", "europe-west-1"}},
		"crossed prefix limits":  {"--streamprefixminbits", []string{"--streamprefixminbits", "20", "--streamprefixmaxbits", "10"}},
		"demo on mainnet":        {"regtest", []string{"--demo", "--network", "mainnet"}},
		"lenient on mainnet":     {"--acceptnonstdtxn is for test", []string{"--acceptnonstdtxn", "--network", "mainnet", "--connect", "0"}},
		"busy gRPC port":         {taken, []string{"--grpc", taken}},
		"busy HTTP port":         {taken, []string{"--http", taken}},
		"busy RPC port":          {taken, []string{"--rpc", taken}},
		"busy bus port":          {taken, []string{"--bus-listen", taken}},
		"busy metrics port":      {taken, []string{"--metrics", taken}},
		"busy leaf port":         {"--leaf-listen", []string{"--leaf-listen", taken}},
		"open leaf listener":     {"--bus-token", []string{"--leaf-listen", "0.0.0.0:0"}},
		"short silence limit":    {"--silence-limit", []string{"--silence-limit", "1s"}},
		"negative drain":         {"--drain-period", []string{"--drain-period=-1s"}},
		"open gRPC listener":     {"--authfile", []string{"--grpc", "0.0.0.0:0"}},
		"open HTTP listener":     {"--authfile", []string{"--http", "0.0.0.0:0"}},
		"open bus":               {"--bus-token", []string{"--bus-listen", "0.0.0.0:0"}},
		"missing token file":     {missing, []string{"--authfile", missing}},
		"broken token file":      {"line 2", []string{"--authfile", tempFile(t, "tokens.toml", "version = 1\n[[token]\n")}},
		"certificate alone":      {"a key", []string{"--eventsgrpctlscert", missing}},
		"missing config":         {missing, []string{"--config", missing}},
		"misspelt key in config": {"regoin", []string{"--config", tempFile(t, "satcast.toml", `regoin = "eu"`)}},
		"missing block file":     {missing, []string{"--loadblock", missing}},
		"not a block file":       {"notes.txt", []string{"--loadblock", tempFile(t, "notes.txt", "These are not blocks.\n")}},
	} {
		t.Run(name, func(t *testing.T) {
			failsWith(t, c.cause, cluster.Args("run", append(c.options, "--datadir", t.TempDir())...)...)
		})
	}
}

func TestDataFolderIsGuarded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publisher := cluster.StartPublisher(t, dir)
	failsWith(t, "locked", cluster.Args("publisher", "--datadir", dir)...)

	// The intruder must not have spoilt the owner's cookie.
	rpc, err := regtest.NewCookieClient(publisher.Addr(t, "rpc"), filepath.Join(dir, "regtest", ".cookie"))
	check(t, err)
	_, err = rpc.Mine(t.Context(), 1, regtest.NewAddress())
	check(t, err)

	publisher.Stop(t)
	check(t, os.Rename(filepath.Join(dir, "regtest"), filepath.Join(dir, "signet")))
	failsWith(t, "regtest", cluster.Args("publisher", "--datadir", dir, "--network", "signet")...)
}

func TestOptionsComeFromFlagsThenEnvironmentThenFile(t *testing.T) {
	t.Parallel()
	publisher := cluster.StartPublisher(t, t.TempDir(), "--bus-token", "sesame")
	shard := cluster.StartMatcher(t, publisher.Bus, "--bus-token", "sesame")
	config := tempFile(t, "satcast.toml", "region = \"file\"\nbus-token = \"sesame\"\n")
	args := []string{
		"gateway", "--config", config, "--bus", "nats://" + publisher.Bus,
		"--metrics", cluster.AnyPort, "--eventsgrpcbind", cluster.AnyPort, "--streamws", cluster.AnyPort,
	}
	env := []string{"SATCAST_REGION=env"}
	roles := []*cluster.Process{publisher.Process, shard}
	for region, p := range map[string]*cluster.Process{
		"file": cluster.Start(t, args...),
		"env":  cluster.StartWithEnv(t, env, args...),
		"flag": cluster.StartWithEnv(t, env, append(args, "--region", "flag")...),
	} {
		stream := subscribe.Open(t, cluster.AsGateway(t, p).Endpoint, probe.Request{})
		if got := stream.Heartbeat(t).Stamp.Region; got != region {
			t.Errorf("the region is %q, want %q", got, region)
		}
		roles = append(roles, p)
	}

	for _, p := range roles {
		for _, path := range []string{"/healthz", "/metrics"} {
			if status, body := p.Get(t, path); status != http.StatusOK {
				t.Errorf("%s gave %d %q", path, status, body)
			}
		}
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	p := cluster.Start(t, "version")
	if code := p.Wait(t); code != 0 || !strings.Contains(p.Stdout(), "satcast") {
		t.Errorf("exit code %d and output %q", code, p.Stdout())
	}
}
