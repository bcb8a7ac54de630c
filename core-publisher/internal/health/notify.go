package health

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/satcast/satcast/internal/checkup"
)

const (
	shell = "/bin/sh"
	// alertVariable carries the message, so that the shell never reads it as syntax.
	alertVariable = "SATCAST_ALERT"
	// notifyBacklog bounds the alerts that wait for the command. Past it they are dropped and logged.
	notifyBacklog = 64
	notifyTimeout = time.Minute
)

type alert struct{ command, message string }

// notifier runs --alertnotify, for one alert at a time.
type notifier struct {
	log    *slog.Logger
	alerts chan alert
}

func newNotifier(log *slog.Logger) *notifier {
	return &notifier{log: log, alerts: make(chan alert, notifyBacklog)}
}

// checkShell tells of a command that could never run, before an alert is lost to that. It does not refuse the
// command, since the other ways to be alerted still work.
func (n *notifier) checkShell(path, command string) {
	if _, err := exec.LookPath(path); err != nil && command != "" {
		n.log.Error(noShell+": "+useWebhook, "error", err)
	}
}

const noShell, useWebhook = "--alertnotify needs a shell, and there is none, as in the container image", "use a webhook of --alertfile"

// CheckNotify is checkShell for a report.
func (o *Options) CheckNotify(report checkup.Report) {
	if _, err := exec.LookPath(shell); err != nil && o.Notify != "" {
		report.Fail("alerts", errors.New(noShell), useWebhook)
	}
}

func (n *notifier) notify(command, message string) {
	if command == "" {
		return
	}
	select {
	case n.alerts <- alert{command, message}:
	default:
		n.log.Error("--alertnotify is too far behind; an alert was dropped", "alert", message)
	}
}

func (n *notifier) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case a := <-n.alerts:
			// The command may hold a secret, so it is not logged.
			if err := a.run(ctx); err != nil {
				n.log.Error("--alertnotify failed", "error", err, "alert", a.message)
			}
		}
	}
}

func (a alert) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, shell, "-c", referToAlert(a.command))
	cmd.Env = append(os.Environ(), alertVariable+"="+a.message)
	return cmd.Run()
}

// referToAlert replaces each %s with the variable, as one word whatever quotes it stands in.
func referToAlert(command string) string {
	const variable = "${" + alertVariable + "}"
	references := map[byte]string{0: `"` + variable + `"`, '"': variable, '\'': `'"` + variable + `"'`}
	var script strings.Builder
	var quote byte // the one that is open
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case strings.HasPrefix(command[i:], "%s"):
			script.WriteString(references[quote])
			i++
			continue
		case c == '\\' && quote != '\'' && i+1 < len(command):
			script.WriteByte(c)
			i++
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		}
		script.WriteByte(command[i])
	}
	return script.String()
}
