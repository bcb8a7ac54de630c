package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// examples runs the programs of ../examples against one node, one at a time.
type examples struct {
	scene
	dir, token string
	config     string // the node's
}

func TestExamples(t *testing.T) {
	t.Parallel()
	operator := watchToken(t, "operator", append([]string{"--capability", "rpc:read"}, mayKeepLedgers...)...)
	x := examples{dir: cluster.BuildPrograms(t, "examples", "./..."), token: operator.secret, config: tempFile(t, "satcast.toml", diskIsFine)}
	x.scene = runScene(t, withIndex, "--config", x.config, "--authfile", tempFile(t, "tokens.toml", tokenFile(operator)))

	t.Run("wallet", x.wallet)
	t.Run("watchtower", x.watchtower)
	t.Run("prefix", x.prefix)
	t.Run("silent payments", x.silentPayments)
	t.Run("health", x.health)
	t.Run("deposits", x.deposits)
	t.Run("deposits through kills", x.depositsThroughKills)
	t.Run("deposits after a 410", x.depositsAfterA410)
	t.Run("deposit addresses", x.depositAddresses)
}

// Go would let the examples import satcast's internal packages, but not a copy of them.
func TestExamplesUseOnlyTheSDK(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "-C", "../examples", "list", "-f", `{{join .Imports "\n"}}`, "./...").Output()
	check(t, err)
	for path := range strings.FieldsSeq(string(out)) {
		if inner, ours := strings.CutPrefix(path, "github.com/satcast/satcast/"); ours && inner != "client" && !strings.HasPrefix(inner, "examples/") {
			t.Errorf("an example imports %s", path)
		}
	}
}

// example is a running one.
type example struct {
	*cluster.Process
	read int // lines that the test has dealt with
}

// start runs an example. A -server among the arguments wins.
func (x examples) start(t *testing.T, env []string, name string, args ...string) *example {
	t.Helper()
	args = append([]string{"-server", x.gateway.GRPC, "-token", x.token}, args...)
	return &example{Process: cluster.StartOther(t, filepath.Join(x.dir, name), env, args...)}
}

// next returns the height of the next block, as a flag's value.
func (x examples) next(t *testing.T) string { return fmt.Sprint(x.Tip(t).Height + 1) }

// lines returns the complete lines of the output.
func (e *example) lines() []string {
	lines := strings.Split(e.Stdout(), "\n")
	return lines[:len(lines)-1]
}

// prints expects exactly these lines next, in any order.
func (e *example) prints(t *testing.T, want ...string) {
	t.Helper()
	e.Await(t, fmt.Sprintf("%q", want), func() bool { return len(e.lines()) >= e.read+len(want) })
	got := e.lines()[e.read:]
	e.read += len(got)
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("it printed %q, want %q", got, want)
	}
}

// says waits until this is the last line.
func (e *example) says(t *testing.T, format string, args ...any) {
	t.Helper()
	line := fmt.Sprintf(format, args...)
	defer func() {
		if t.Failed() {
			t.Log(e.Stdout())
		}
	}()
	e.Await(t, line, func() bool { return strings.HasSuffix("\n"+e.Stdout(), "\n"+line+"\n") })
}

func (e *example) succeeds(t *testing.T) {
	t.Helper()
	if code := e.Wait(t); code != 0 {
		t.Fatalf("exit code %d, want 0", code)
	}
}

// fails expects an exit for a cause that matches the pattern.
func (e *example) fails(t *testing.T, pattern string) {
	t.Helper()
	if code := e.Wait(t); code != 1 {
		t.Fatalf("exit code %d, want 1", code)
	}
	e.AwaitLog(t, pattern)
}
