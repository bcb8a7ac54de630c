package cluster

import (
	"os"
	"os/exec"
	"testing"
)

// BuildExamples builds the programs of the examples module, and returns their folder.
func BuildExamples(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("go", "-C", "../examples", "build", "-o", dir, "./...")
	if raceEnabled() {
		// SQLite is slow to compile. This finds it in the cache, where .ci/run's build step left it.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build the examples: %v\n%s", err, out)
	}
	return dir
}
