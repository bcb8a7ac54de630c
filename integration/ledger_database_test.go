package integration

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

func TestLedgersOutlastTheirLeaderAndARestore(t *testing.T) {
	t.Parallel()
	c, shop := startLedgerCluster(t), regtest.NewAddress()
	_, err := c.shop.Add(t.Context(), []client.LedgerItem{{Item: shop.String()}}, client.LedgerAddOptions{})
	check(t, err)
	var place client.FeedPlace
	paid := func(amount uint64) {
		t.Helper()
		for event, err := range c.shop.Feed().Follow(t.Context(), place) {
			if check(t, err); *event.Amount != amount {
				t.Fatalf("event %d is of %d sat, want %d", event.Seq, *event.Amount, amount)
			}
			place = event.FeedPlace
			return
		}
	}
	c.Pay(t, shop.Output(1000))
	paid(1000)

	t.Log("the standby takes over")
	leader := c.keepers[0]
	if leader.Metric(t, "satcast_keeper_leading") == 0 {
		leader = c.keepers[1]
	}
	leader.Kill(t)
	c.Pay(t, shop.Output(2000))
	paid(2000)

	t.Log("a restored database uses a number again, and says so")
	data, backedUp := c.postgres.DataDir(), place
	c.postgres.Kill()
	check(t, exec.Command("cp", "-a", data, data+".backup").Run())
	c.postgres.Start()
	lost := c.Pay(t, shop.Output(3000))
	paid(3000)
	c.postgres.Kill()
	check(t, errors.Join(os.RemoveAll(data), os.Rename(data+".backup", data)))
	c.Send(t, lost.Rival(shop.Output(4000)))
	c.postgres.Start()
	ahead := place
	place = backedUp
	paid(4000)
	if _, err := c.shop.Feed().Read(t.Context(), ahead, 0); place.Seq != ahead.Seq || !errors.Is(err, client.ErrFeedGone) {
		t.Errorf("at %v, reading on from %v gave %v", place, ahead, err)
	}

	t.Log("another network's database, or a newer release's, stops a role")
	refused := func(role, bus, cause string) {
		t.Helper()
		if p := cluster.Start(t, cluster.Args(role, "--bus", "nats://"+bus, "--database", c.database)...); p.Wait(t) != 1 || !strings.Contains(p.Log(), cause) {
			t.Errorf("the %s did not stop with %q", role, cause)
		}
	}
	refused("keeper", cluster.StartPublisher(t, t.TempDir(), "--fixture", "--network", "signet").Bus, "it is of regtest, and the publisher is on signet")
	conn, err := pgx.Connect(t.Context(), c.database)
	check(t, err)
	_, err = conn.Exec(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)")
	check(t, errors.Join(err, conn.Close(t.Context())))
	refused("gateway", c.bus, "its schema is version 999")
}

func TestNoItemIsAddedWhileItsPastWouldLookNew(t *testing.T) {
	t.Parallel()
	core, dir := coretest.Start(t, coretest.Settings{ZMQ: true}), t.TempDir()
	s, _ := followedScene(t, core.RPC, dir, following(core, "--core-poll", "50ms")...)
	if _, err := os.Stat(filepath.Join(dir, "regtest", ledger.FileName)); err != nil {
		t.Error(err)
	}
	c := caller{gateway: s.gateway}
	c.put(t, "/v1/ledgers/shop", "").has(t)
	core.Set(func(s *coretest.Settings) { s.HeadersAhead = 100 })
	c.awaitAnswer(t, "/v1/status", `"in_sync":false`)
	c.post(t, "/v1/ledgers/shop/items", `{"items":[{"item":"%s"}]}`, regtest.NewAddress()).refused(t, 503, "not in sync")
}
