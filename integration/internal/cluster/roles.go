package cluster

import (
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// AnyPort has the system choose a free loopback port.
const AnyPort = "127.0.0.1:0"

// defaults puts each command's listeners on free ports, and has a gateway stop without delay.
// --connect keeps a node from asking DNS seeds and from dialling strangers, on any network.
var defaults = map[string]map[string]string{
	"run":       {"--connect": "0", "--metrics": AnyPort, "--rpc": AnyPort, "--bus-listen": AnyPort, "--grpc": AnyPort, "--http": AnyPort},
	"publisher": {"--connect": "0", "--metrics": AnyPort, "--rpc": AnyPort, "--bus-listen": AnyPort},
	"relay":     {"--metrics": AnyPort, "--bus-listen": AnyPort},
	"matcher":   {"--metrics": AnyPort},
	"keeper":    {"--metrics": AnyPort},
	"gateway":   {"--metrics": AnyPort, "--grpc": AnyPort, "--http": AnyPort, "--drain-delay": "0s", "--drain-period": "0s"},
}

// Args returns a role's command line, with the tests' default for what options leaves out.
func Args(role string, options ...string) []string {
	args := []string{role}
	for _, flag := range slices.Sorted(maps.Keys(defaults[role])) {
		if !slices.Contains(options, flag) {
			args = append(args, flag, defaults[role][flag])
		}
	}
	return append(args, options...)
}

// Addr waits for the listener of that name and returns its HOST:PORT.
func (p *Process) Addr(t testing.TB, name string) string {
	t.Helper()
	return p.AwaitLog(t, `msg=listening .*name=`+name+` addr=(\S+)\n`)[1]
}

// Get returns the status and body of a path on the metrics listener.
func (p *Process) Get(t testing.TB, path string) (int, string) {
	t.Helper()
	client := http.Client{Timeout: probe.Patience}
	resp, err := client.Get("http://" + p.Addr(t, "metrics") + path)
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(body)
}

// AwaitReady waits until /readyz passes.
func (p *Process) AwaitReady(t testing.TB) {
	t.Helper()
	p.Await(t, "/readyz", func() bool {
		status, _ := p.Get(t, "/readyz")
		return status == http.StatusOK
	})
}

// Publisher is a process that has the publisher's role.
type Publisher struct {
	*Process
	RPC *regtest.Client
	Bus string // HOST:PORT
}

// StartPublisher starts a publisher and waits until it is ready.
func StartPublisher(t testing.TB, dataDir string, options ...string) *Publisher {
	t.Helper()
	p := Start(t, Args("publisher", append(options, "--datadir", dataDir)...)...)
	p.AwaitReady(t)
	return asPublisher(t, p, dataDir, options)
}

func asPublisher(t testing.TB, p *Process, dataDir string, options []string) *Publisher {
	t.Helper()
	network := string(chain.Regtest)
	if i := slices.Index(options, "--network"); i >= 0 {
		network = options[i+1]
	}
	rpc, err := regtest.NewCookieClient(p.Addr(t, "rpc"), filepath.Join(dataDir, network, ".cookie"))
	check(t, err)
	return &Publisher{Process: p, RPC: rpc, Bus: p.Addr(t, "bus")}
}

// StartRelay starts a relay of the publisher whose --leaf-listen is at HOST:PORT, and waits until it
// is ready. Its listener is named "bus".
func StartRelay(t testing.TB, upstream string, options ...string) *Process {
	t.Helper()
	p := Start(t, Args("relay", append(options, "--upstream", "nats://"+upstream)...)...)
	p.AwaitReady(t)
	return p
}

// StartMatcher starts a shard on the bus at HOST:PORT and waits until it is ready.
func StartMatcher(t testing.TB, bus string, options ...string) *Process {
	t.Helper()
	p := Start(t, Args("matcher", append(options, "--bus", "nats://"+bus)...)...)
	p.AwaitReady(t)
	return p
}

// StartKeeper starts a keeper on the bus at HOST:PORT and waits until it is ready.
func StartKeeper(t testing.TB, bus, database string, options ...string) *Process {
	t.Helper()
	p := Start(t, Args("keeper", append(options, "--bus", "nats://"+bus, "--database", database)...)...)
	p.AwaitReady(t)
	return p
}

// Gateway is a process that has the gateway's role.
type Gateway struct {
	*Process
	probe.Endpoint
}

// StartGateway starts a gateway on the bus at HOST:PORT and waits until it is ready.
func StartGateway(t testing.TB, bus string, options ...string) *Gateway {
	t.Helper()
	return AsGateway(t, Start(t, Args("gateway", append(options, "--bus", "nats://"+bus)...)...))
}

// AsGateway waits until a process that the test started by itself is a ready gateway.
func AsGateway(t testing.TB, p *Process) *Gateway {
	t.Helper()
	p.AwaitReady(t)
	return &Gateway{p, probe.Endpoint{GRPC: p.Addr(t, "grpc"), HTTP: p.Addr(t, "http")}}
}

var shardsChanged = regexp.MustCompile(`msg="shards changed" .*shards=(\d+)`)

// AwaitShards waits until the gateway spreads its keys over exactly n shards.
func (g *Gateway) AwaitShards(t testing.TB, n int) {
	t.Helper()
	g.Await(t, strconv.Itoa(n)+" shards", func() bool {
		changes := shardsChanged.FindAllStringSubmatch(g.Log(), -1)
		return len(changes) > 0 && changes[len(changes)-1][1] == strconv.Itoa(n)
	})
}

// Run starts every role in one process, waits until it is ready, and returns it under both names.
func Run(t testing.TB, dataDir string, options ...string) (*Publisher, *Gateway) {
	t.Helper()
	return run(t, binary, dataDir, options)
}

func run(t testing.TB, program, dataDir string, options []string) (*Publisher, *Gateway) {
	t.Helper()
	g := AsGateway(t, startProgram(t, program, nil, Args("run", append(options, "--datadir", dataDir)...)))
	return asPublisher(t, g.Process, dataDir, options), g
}
