package cluster

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

// BuildAs links this checkout's satcast as another release, and returns its path for StartOther.
func BuildAs(t testing.TB, version string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "satcast-"+version)
	cmd := exec.Command("go", "-C", checkout(), "build", "-tags=fixture", fmt.Sprint("-race=", raceEnabled()), "-o", path,
		"-ldflags=-w -X github.com/satcast/satcast/internal/version.Satcast="+version, "./cmd/satcast")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build satcast %s: %v\n%s", version, err, out)
	}
	return path
}
