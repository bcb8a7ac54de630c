package integration

import (
	"regexp"
	"slices"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// wantDoctor checks a role's options, and wants an exit code and a pattern in the findings.
func wantDoctor(t *testing.T, code int, pattern, role string, options ...string) {
	t.Helper()
	p := cluster.Start(t, append([]string{"doctor"}, cluster.Args(role, options...)...)...)
	if got := p.Wait(t); got != code || !regexp.MustCompile(pattern).MatchString(p.Stdout()) {
		t.Errorf("%s %q: got the exit code %d and\n%s%swant %d and %q", role, options, got, p.Stdout(), p.Log(), code, pattern)
	}
}

func TestDoctorBesideARunningCluster(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publisher, _ := cluster.Run(t, dir, "--leaf-listen", cluster.AnyPort)
	// The port stays taken, and hangs up on everyone.
	away := cluster.StartProxy(t, publisher.Bus)
	away.Cut()

	wantDoctor(t, 0, `(?s)ok +journal +a running satcast has it.*ok +database .* is in use`, "run", "--datadir", dir, "--bus-listen", publisher.Bus)
	wantDoctor(t, 0, `ok +bus .* on regtest\nwarn +bus +--bus `+away.Addr, "gateway", "--bus", publisher.Bus+","+away.Addr)
	wantDoctor(t, 1, `FAIL +bus .*\n +Remedy: start that server`, "matcher", "--bus", away.Addr)
	wantDoctor(t, 1, `FAIL +bus .* has no --bus-token.*\n.*\nFAIL +options +a keeper needs --database`, "keeper", "--bus", publisher.Bus, "--bus-token", "only this end has one")
	wantDoctor(t, 0, `ok +bus +--upstream .* on regtest`, "relay", "--datadir", dir, "--upstream", publisher.Addr(t, "leaf"))
	wantDoctor(t, 1, `FAIL +bus .* is on regtest, not signet`, "publisher", "--datadir", dir, "--network", "signet", "--peer-publisher", publisher.Bus)
	publisher.AwaitReady(t)
}

func TestDoctorBesideARealCore(t *testing.T) {
	t.Parallel()
	following, sending := whitelistsOfTheManual(t)
	core := cluster.StartBitcoind(t, "-rpcwhitelistdefault=0")
	options := []string{"--datadir", t.TempDir(), "--core-rpc", core.Addr, "--core-cookie", core.CookiePath}
	wantDoctor(t, 0, `ok +whitelist.*\nwarn +REST.*\n.*\nwarn +ZMQ`, "publisher", options...)

	well := []string{"-rest", "-zmqpubsequence=tcp://" + cluster.LastingAddr(t)}
	for _, c := range []struct {
		whitelist, pattern string
		code               int
	}{
		{following + "," + sending, `ok +whitelist.*\nok +REST.*\nok +ZMQ`, 0},
		{following, `warn +whitelist.*\n +Remedy: add ` + sending + ` to`, 0},
		{sending, `FAIL +whitelist.*\n +Remedy: add ` + following + ` to`, 1},
	} {
		core.Stop(t)
		core.Start(t, slices.Concat(well, []string{"-rpcwhitelist=__cookie__:" + c.whitelist})...)
		wantDoctor(t, c.code, c.pattern, "publisher", options...)
	}
}
