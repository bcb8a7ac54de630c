package health

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAlertTextIsNeverShellSyntax(t *testing.T) {
	t.Chdir(t.TempDir())
	const message = "a  'b' \"c\" $(touch x) `touch x`; touch x * \\ %s"
	for command, want := range map[string]string{
		`/bin/echo -n %s > out`:                message,
		`/bin/echo -n "<%s>" > out`:            "<" + message + ">",
		`/bin/echo -n '<%s>' > out`:            "<" + message + ">",
		`/bin/echo -n "it's %s" \"%s > out`:    "it's " + message + ` "` + message,
		`/bin/echo -n '{"a":"%s"}' '\'%s >out`: `{"a":"` + message + `"} \` + message,
	} {
		if err := (alert{command, message}).run(t.Context()); err != nil {
			t.Fatalf("%s: %v", command, err)
		}
		if got, err := os.ReadFile("out"); string(got) != want {
			t.Errorf("%s: wrote %q (%v), want %q", command, got, err, want)
		}
	}
	if _, err := os.Stat("x"); err == nil {
		t.Error("the message was run")
	}
}

func TestACommandWithoutAShellIsReported(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "sh")
	for _, c := range []struct {
		path, command string
		reported      bool
	}{{missing, "logger %s", true}, {missing, "", false}, {shell, "logger %s", false}} {
		var log strings.Builder
		newNotifier(slog.New(slog.NewTextHandler(&log, nil))).checkShell(c.path, c.command)
		if strings.Contains(log.String(), "--alertnotify needs a shell") != c.reported || strings.Contains(log.String(), "logger") {
			t.Errorf("%+v logged %q", c, &log)
		}
	}
}

func FuzzReferToAlert(f *testing.F) {
	f.Add(`echo "%s" '%s' \%s \`)
	f.Fuzz(func(t *testing.T, command string) {
		if script := referToAlert(command); len(script) < len(command) {
			t.Errorf("%q lost something in %q", command, script)
		}
	})
}
