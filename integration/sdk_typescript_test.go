package integration

import (
	"encoding/hex"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

const typeScriptDir = "../sdk/typescript"

func init() {
	registerSDK(sdkProgram{name: "typescript", command: func() (*exec.Cmd, error) { return typeScript("scenario/main.ts") }})
}

// typeScript returns a command that runs one of the SDK's programs from its source, or says what is missing.
func typeScript(args ...string) (*exec.Cmd, error) {
	if _, err := exec.LookPath("node"); err != nil {
		return nil, errors.New("needs node")
	}
	if _, err := os.Stat(filepath.Join(typeScriptDir, "node_modules", "tsx")); err != nil {
		return nil, errors.New("needs `npm ci` in sdk/typescript")
	}
	// Node.js 20 has no WebSocket without the flag.
	cmd := exec.Command("node", append([]string{"--experimental-websocket", "--no-warnings", "--import", "tsx"}, args...)...)
	cmd.Dir = typeScriptDir
	return cmd, nil
}

func runTypeScript(t *testing.T, args ...string) {
	t.Helper()
	cmd, err := typeScript(args...)
	if err != nil {
		t.Skip(err)
	}
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	check(t, cmd.Start())
	defer time.AfterFunc(probe.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	check(t, cmd.Wait())
}

func (v visitor) sdkCalls(t *testing.T) {
	shop := regtest.NewAddress()
	tx := v.Draft(t, shop.Output(5000))
	v.settle(t)
	runTypeScript(t, "test/calls.ts", v.plainURL(), v.full.secret, hex.EncodeToString(tx.Bytes()), shop.String(),
		newAccount(t).descriptor("/<0;1>/*"), tx.Msg.TxIn[0].PreviousOutPoint.String())
}

// sdkExample builds the example into a folder, which another origin serves.
func (v visitor) sdkExample(t *testing.T, dir, site string) {
	runTypeScript(t, "--eval", `require("esbuild").buildSync({entryPoints: ["example/balance.ts", "example/index.html"],
		loader: {".html": "copy"}, bundle: true, format: "esm", outdir: process.argv[1]})`, dir)
	a := newAccount(t)
	v.Pay(t, a.output(t, 0, 0), a.output(t, 1, 7))
	v.settle(t)
	v.tab.Visit(t, site+"/")
	v.tab.Paste(t, "server", v.plainURL())
	v.tab.Paste(t, "token", "wrong")
	v.submit(t, "item", a.public.String())
	v.sees(t, "balance", "SatcastError: .*the token is not known")
	v.submit(t, "token", v.full.secret)
	v.sees(t, "balance", "2000 sat, and 0 pending")
	v.Pay(t, a.output(t, 0, 1))
	v.sees(t, "balance", "2000 sat, and 1000 pending")
}

func (v visitor) plainURL() string { return "http://" + v.gateway.HTTP }
