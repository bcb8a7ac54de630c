package kube

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// Helm runs helm with none of the user's settings, so that it can reach no cluster of theirs.
type Helm struct{ path, home string }

// NewHelm returns a Helm for commands that need no cluster.
func NewHelm(t testing.TB) Helm {
	t.Helper()
	return newHelm(t, "")
}

func newHelm(t testing.TB, kubeconfig string) Helm {
	t.Helper()
	h := Helm{cluster.Need(t, "helm"), t.TempDir()}
	check(t, os.WriteFile(filepath.Join(h.home, "kubeconfig"), []byte(kubeconfig), 0o600))
	return h
}

// Try returns what a command printed, or an error with its complaint.
func (h Helm) Try(args ...string) (string, error) {
	cmd := exec.Command(h.path, args...)
	cmd.Env = []string{"HOME=" + h.home, "KUBECONFIG=" + filepath.Join(h.home, "kubeconfig")}
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s%s", args[0], err, out, &complaint)
	}
	return string(out), nil
}

// Run is Try for a command that must succeed.
func (h Helm) Run(t testing.TB, args ...string) string {
	t.Helper()
	out, err := h.Try(args...)
	check(t, err)
	return out
}
