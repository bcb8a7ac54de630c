package integration

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

// Compose only reads the file, which needs no daemon. Local processes stand for its two containers.
func TestComposeFileKeepsALedgerBesideCore(t *testing.T) {
	t.Parallel()
	cluster.Need(t, "docker-compose")
	core, postgres := coretest.Start(t, coretest.Settings{ZMQ: true}), pgtest.New(t)
	file, err := filepath.Abs("../compose/compose.yaml")
	check(t, err)
	settings := tempFile(t, ".env", fmt.Sprintf("SATCAST_IMAGE=satcast:1\nCORE_NETWORK=regtest\nCORE_RPC=%s\nCORE_USER=%s\nCORE_PASSWORD='%s'\n",
		core.URL, coretest.User, coretest.Password))
	compose := cluster.StartOther(t, "docker-compose", nil, "--file", file, "--env-file", settings, "config", "--format", "json")
	if compose.Wait(t) != 0 {
		t.Fatal("Compose refuses the file")
	}
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	check(t, json.Unmarshal([]byte(compose.Stdout()), &project))

	database := project.Services["postgres"].Environment
	check(t, postgres.Exec("CREATE DATABASE "+database["POSTGRES_DB"]+" OWNER "+database["POSTGRES_USER"]))
	service, env := project.Services["satcast"], []string{"SATCAST_DATADIR=" + t.TempDir()}
	help, err := askForHelp(service.Command...)
	check(t, err)
	for name, value := range service.Environment {
		if !strings.Contains(help, "$"+name+")") {
			t.Errorf("satcast does not read %s", name)
		}
		env = append(env, name+"="+strings.Replace(value, "/var/run/postgresql", filepath.Dir(postgres.DataDir()), 1))
	}

	chain, shop := cluster.NewChain(t, &cluster.Publisher{RPC: core.RPC}, 1), regtest.NewAddress()
	c := caller{gateway: cluster.AsGateway(t, cluster.StartWithEnv(t, env, cluster.Args(service.Command[0], service.Command[1:]...)...))}
	c.awaitAnswer(t, "/v1/ledgers", `"ledgers":`) // a gateway is ready before its database
	c.put(t, "/v1/ledgers/deposits", `{"confirmations":1}`).has(t)
	c.post(t, "/v1/ledgers/deposits/items", `{"items":[{"item":%q}]}`, shop).has(t)
	chain.Pay(t, shop.Output(7000))
	chain.Mine(t)
	c.awaitAnswer(t, "/v1/ledgers/deposits/events", `"status":"final"`)
}
