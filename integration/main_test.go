package integration

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestMain(m *testing.M) { os.Exit(cluster.Main(m)) }

var (
	watch     = probe.Client{Transport: probe.Watch}
	webSocket = probe.Client{Transport: probe.WebSocket}
	subscribe = probe.Client{Transport: probe.Subscribe}
	sse       = probe.Client{Transport: probe.SSE}

	watchers   = []probe.Client{watch, webSocket}
	transports = []probe.Client{watch, webSocket, subscribe, sse}
	everyone   = slices.Concat(transports, each(transports, func(c *probe.Client) { c.Legacy = true }))

	changes     = probe.Request{Categories: probe.Mempool | probe.Chain}
	blocksOnly  = probe.Request{Categories: probe.Chain}
	matchesOnly = probe.Request{Categories: probe.Muted}
)

// each returns changed copies of the clients.
func each(clients []probe.Client, change func(*probe.Client)) []probe.Client {
	clients = slices.Clone(clients)
	for i := range clients {
		change(&clients[i])
	}
	return clients
}

// scene is a regtest chain and a gateway that follows it. Subtests share one, one at a time.
type scene struct {
	*cluster.Chain
	gateway *cluster.Gateway
}

// sceneCoins is how many payments a scene can make.
const sceneCoins = 100

// runScene starts `satcast run`.
func runScene(t *testing.T, options ...string) scene {
	t.Helper()
	publisher, gateway := cluster.Run(t, t.TempDir(), options...)
	return scene{cluster.NewChain(t, publisher, sceneCoins), gateway}
}

// open returns streams that see nothing of what went before.
func (s scene) open(t *testing.T, clients []probe.Client, req probe.Request) probe.Group {
	t.Helper()
	s.Settle(t, s.gateway)
	return probe.OpenGroup(t, clients, s.gateway.Endpoint, req)
}

// quiet shows that nothing more was on its way to streams that have the chain category.
func (s scene) quiet(t *testing.T, g probe.Group) {
	t.Helper()
	g.Expect(t, want.Block(s.MineOnly(t)))
}

// paid shows that streams without the mempool category watch an address.
func (s scene) paid(t *testing.T, g probe.Group, a regtest.Address) {
	t.Helper()
	g.Expect(t, want.Paid(s.Pay(t, a.Output(7000)), 0))
}

func newAddresses(n int) []regtest.Address {
	addresses := make([]regtest.Address, n)
	for i := range addresses {
		addresses[i] = regtest.NewAddress()
	}
	return addresses
}

func hashes(addresses ...regtest.Address) [][]byte {
	var list [][]byte
	for _, a := range addresses {
		hash := a.ScriptHash()
		list = append(list, hash[:])
	}
	return list
}

func addScripts(addresses ...regtest.Address) *pb.AddScripts {
	return &pb.AddScripts{Scripthashes: hashes(addresses...)}
}

func txids(txs ...*regtest.Tx) [][]byte {
	var list [][]byte
	for _, tx := range txs {
		list = append(list, want.ID(tx))
	}
	return list
}

func outpoints(outs ...wire.OutPoint) []*pb.Outpoint {
	var list []*pb.Outpoint
	for _, out := range outs {
		list = append(list, &pb.Outpoint{Txid: out.Hash[:], Vout: out.Index})
	}
	return list
}

// sweep spends all that a transaction paid to an address.
func sweep(tx *regtest.Tx, owner regtest.Address) *regtest.Tx {
	return regtest.NewTx(regtest.CoinsOf(tx.Msg, owner), regtest.NewAddress())
}

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	replaceFile(t, path, content)
	return path
}

// replaceFile never lets a reader see half of the content.
func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.WriteFile(path+".new", []byte(content), 0o600))
	check(t, os.Rename(path+".new", path))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
