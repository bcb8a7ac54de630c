package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

// statusSays waits until the command has an exit code and some lines. A piece of the API's answer saves starting it in vain.
func statusSays(t *testing.T, g *cluster.Gateway, piece string, code int, lines ...string) {
	t.Helper()
	caller{gateway: g}.awaitAnswer(t, "/v1/admin/status", piece)
	wanted := regexp.MustCompile("(?ms)^" + strings.Join(lines, "$.*^") + "$")
	g.Await(t, "the status "+wanted.String(), func() bool {
		p := cluster.Start(t, "status", "--server", g.GRPC)
		got := p.Wait(t)
		t.Logf("exit code %d after\n%s", got, p.Stdout())
		return got == code && wanted.MatchString(p.Stdout())
	})
}

func TestStatusSaysWhetherAClusterIsWell(t *testing.T) {
	t.Parallel()
	p, postgres := startPair(t, false, "--addressindex"), pgtest.New(t)
	database := postgres.URL(postgres.NewDatabase(t))
	p.level(t)
	shard, keeper := cluster.StartMatcher(t, p.bus), cluster.StartKeeper(t, p.bus, database)
	g := cluster.StartGateway(t, p.bus, "--database", database)
	c := caller{gateway: g}
	c.awaitAnswer(t, "/v1/ledgers", `"ledgers"`)
	c.put(t, "/v1/ledgers/shop", "").has(t)
	keeper.AwaitMetric(t, "satcast_keeper_leading", 1)
	statusSays(t, g, `"problems":[]`, 0, `chain +regtest at height \d+, in sync`, `indexes +addresses at height \d+; silent payments off; transactions off`,
		`publishers +\S+ in use; `+p.standby.Bus+` standing by`, "shards +1", "gateways +1", `keepers +\S+ leading`, `ledgers +at height \d+`, "well .*")

	keeper.Stop(t)
	shard.Stop(t)
	p.standby.Kill(t)
	c.awaitAnswer(t, "/v1/admin/status", `"keepers":[]`)
	statusSays(t, g, "cannot take over", 1, "shards +0", "keepers +none", "PROBLEM +the standby "+p.standby.Bus+" cannot take over: .*",
		`PROBLEM +the gateway \S+ is not ready: .*shard.*`, "PROBLEM +no keeper has the ledgers level with the chain.*")

	p.inUse.Kill(t)
	postgres.Kill()
	statusSays(t, g, "no publisher answers", 1, "PROBLEM +no publisher answers: .*", "PROBLEM +the ledgers' database does not answer")
}

func TestStatusNamesARaisedCondition(t *testing.T) {
	t.Parallel()
	peer := cluster.StartProxy(t, "")
	peer.Cut()
	p := cluster.Start(t, cluster.Args("run", "--alertdiskfreemb", "17592186044416", "--connect", peer.Addr)...)
	g := &cluster.Gateway{Process: p, Endpoint: probe.Endpoint{GRPC: p.Addr(t, "grpc"), HTTP: p.Addr(t, "http")}}
	statusSays(t, g, `"kind":"disk_low"`, 1, "chain +regtest at height 0, not in sync", "PROBLEM +disk_low: .*", "PROBLEM +not in sync: .*no peer")
}
