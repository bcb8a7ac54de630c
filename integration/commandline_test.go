package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

func TestOtherSpellingsOfACommandPrintTheSame(t *testing.T) {
	t.Parallel()
	printed := func(args string) string {
		// Deployments often set this variable for their own use.
		p := cluster.StartWithEnv(t, []string{"SATCAST_VERSION=1.0"}, strings.Fields(args)...)
		if code := p.Wait(t); code != 0 || p.Stdout() == "" {
			t.Errorf("satcast %s gave the exit code %d", args, code)
		}
		return p.Stdout()
	}
	for other, usual := range map[string]string{
		"--version": "version", "help": "--help", "help ledger import": "ledger import --help", "shard -bus nats://a --help": "help matcher",
	} {
		if got, want := printed(other), printed(usual); got != want {
			t.Errorf("satcast %s printed %q, want %q", other, got, want)
		}
	}
	commandFails(t, `did you mean "run"`, "help", "rnu")
}

func TestShellsComplete(t *testing.T) {
	t.Parallel()
	path := []string{"PATH=" + filepath.Dir(cluster.Binary()) + string(os.PathListSeparator) + os.Getenv("PATH")}
	// Each installs its script as the manual says, and asks for what would follow the text of $LINE.
	for shell, script := range map[string]string{
		"bash": `eval "$(satcast completion bash)" && [[ $(complete -p satcast) =~ -C\ \'?([a-z]+) ]] && COMP_LINE=$LINE ${BASH_REMATCH[1]} satcast`,
		"fish": `eval (satcast completion fish); and complete --do-complete "$LINE"`,
	} {
		t.Run(shell, func(t *testing.T) {
			for line, want := range map[string]string{
				"satcast ledger imp": "import", "satcast shard --log-f": "--log-format", "satcast run --log-format j": "json",
			} {
				p := cluster.StartOther(t, shell, append(path, "LINE="+line), "-c", script)
				if p.Wait(t); !slices.Equal(strings.Fields(p.Stdout()), []string{want}) {
					t.Errorf("%q is completed with %q, want %q", line, p.Stdout(), want)
				}
			}
		})
	}
}

func TestACommandGivesUpOnAServerThatNeverAnswered(t *testing.T) {
	t.Parallel()
	down, address := cluster.StartProxy(t, ""), regtest.NewAddress().String()
	down.Cut()
	var commands []*cluster.Process
	for _, args := range [][]string{{"tail"}, {"watch", address}, {"history", address}, {"ledger", "follow", "a"}} {
		commands = append(commands, cluster.Start(t, append(args, "--server", down.Addr)...))
	}
	for _, p := range commands {
		if code := p.Wait(t); code != 1 || !strings.Contains(p.Log(), "\nsatcast: the server is unavailable: ") {
			t.Errorf("exit code %d and log %q", code, p.Log())
		}
	}
}
