package integration

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

func init() {
	for _, form := range []string{"sync", "asyncio"} {
		registerSDK(sdkProgram{name: "python-" + form, command: func() (*exec.Cmd, error) {
			python, err := sdkPython()
			return exec.Command(python, "-W", "error", "../sdk/python/tests/scenario.py", form), err
		}})
	}
}

// sdkPython returns the interpreter that has the SDK and its packages.
func sdkPython() (string, error) {
	if _, err := os.Stat("../.tools/python/stamp"); err != nil {
		return "", errors.New("needs Python's packages: run .ci/python install")
	}
	return filepath.Abs("../.tools/python/bin/python")
}

type pythonScene struct {
	scene
	python, sdk string
}

func TestPythonSDK(t *testing.T) {
	t.Parallel()
	python, err := sdkPython()
	if err != nil {
		t.Skip(err)
	}
	sdk, err := filepath.Abs("../sdk/python")
	check(t, err)
	dataDir := t.TempDir()
	publisher, gateway := cluster.Run(t, dataDir, "--addressindex", "--webhook-allow-private")
	s := pythonScene{scene{cluster.NewChain(t, publisher, 5), gateway}, python, sdk}
	cookie, err := os.ReadFile(filepath.Join(dataDir, "regtest", ".cookie"))
	check(t, err)

	t.Run("every call", func(t *testing.T) { s.everyCall(t, string(cookie)) })
	t.Run("the example", s.example)
}

func (s pythonScene) everyCall(t *testing.T, cookie string) {
	shop := regtest.NewAddress()
	paid := s.Pay(t, shop.Output(1000), shop.Output(2000))
	tip, parent := s.Settle(t, s.gateway), s.Draft(t, shop.Output(5000))
	caller{gateway: s.gateway}.awaitAnswer(t, "/v1/status", `"building":false`)
	raw := func(tx *regtest.Tx) string { return hex.EncodeToString(tx.Bytes()) }
	facts, err := json.Marshal(map[string]any{
		"server": "http://" + s.gateway.HTTP, "rpc": "http://" + s.gateway.Addr(t, "rpc"), "cookie": strings.TrimSpace(cookie),
		"height": tip.Height, "shop": shop.String(), "miner": regtest.NewAddress().String(), "wallet": newAccount(t).descriptor("/0/*"),
		"paid": paid.ID().String(), "package": []string{raw(parent), raw(sweep(parent, shop))},
		"sweep": raw(regtest.NewTx(regtest.CoinsOf(paid.Msg, shop)[:1], regtest.NewAddress())),
	})
	check(t, err)
	p := cluster.StartOther(t, s.python, []string{"SCENE=" + string(facts), "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"},
		"-m", "pytest", "--verbose", "-p", "no:cacheprovider", filepath.Join(s.sdk, "tests", "against_server.py"))
	if p.Wait(t) != 0 {
		t.Error(p.Stdout())
	}
}

func (s pythonScene) example(t *testing.T) {
	path, shop := filepath.Join(s.sdk, "examples", "deposits.py"), regtest.NewAddress()
	source, err := os.ReadFile(path)
	check(t, err)
	if readme := manualPages(t)["sdk/python/README.md"]; !strings.Contains(readme, string(source)) {
		t.Error("the README does not show the example as it is")
	}
	args := []string{path, "http://" + s.gateway.HTTP, filepath.Join(t.TempDir(), "books.db"), shop.String(), "alice"}
	p := cluster.StartOther(t, s.python, nil, args...)
	prints := func(want string) { p.Await(t, want, func() bool { return p.Stdout() == want }) }
	caller{gateway: s.gateway}.awaitAnswer(t, "/v1/ledgers/deposits/items", "alice")
	s.Pay(t, shop.Output(1000))
	s.Mine(t)
	prints("alice: +1000 sat, 1000 in all\n")

	p.Kill(t)
	undone := s.Pay(t, shop.Output(600))
	s.Mine(t)
	p = cluster.StartOther(t, s.python, nil, args...)
	prints("alice: +600 sat, 1600 in all\n")
	s.Reorg(t, 1, undone.Rival())
	prints("alice: +600 sat, 1600 in all\nalice: -600 sat, 1000 in all\n")
	p.Kill(t)
}
