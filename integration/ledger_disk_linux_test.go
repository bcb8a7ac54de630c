package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

func TestLedgersOutlastAFullDisk(t *testing.T) {
	t.Parallel()
	publisher, gateway := cluster.Run(t, t.TempDir(), "--webhook-allow-private")
	c, chain := caller{gateway: gateway}, cluster.NewChain(t, publisher, 2)
	receiver, secret := hookDeposit(t, c, chain)
	gateway.Await(t, "the delivery to be stored", func() bool { return c.get(t, "/v1/webhooks/deposits").keys["seq"] != "0" })
	address := regtest.NewAddress()
	add := func() apiAnswer {
		return c.post(t, "/v1/ledgers/shop/items", `{"items":[{"item":%q}]}`, address.String())
	}

	limitFiles(t, gateway.Process, 1)
	add().refused(t, http.StatusServiceUnavailable, "database")
	limitFiles(t, gateway.Process, unix.RLIM_INFINITY)
	gateway.AwaitReady(t)
	add().has(t, `"added":1`)
	chain.Pay(t, address.Output(8000))
	chain.Mine(t)
	for !strings.Contains(receiver.next(t, secret), `"credit_sat":"8000"`) {
		t.Log("a delivery came again")
	}
}

func TestADamagedLedgersFileStopsStartUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publisher, _ := cluster.Run(t, dir)
	publisher.Stop(t)
	const rubbish = "this is no database"
	path := filepath.Join(dir, "regtest", "ledgers.db")
	check(t, os.WriteFile(path, []byte(rubbish), 0o600))
	p := cluster.Start(t, cluster.Args("run", "--datadir", dir)...)
	code := p.Wait(t)
	if left, err := os.ReadFile(path); code == 0 || !strings.Contains(p.Log(), path) || string(left) != rubbish {
		t.Errorf("exit code %d, and the file has %d bytes (%v):\n%s", code, len(left), err, p.Log())
	}
}
