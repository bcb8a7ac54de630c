package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"
)

// ReleaseVersion is the version that Release is linked with.
const ReleaseVersion = "1.2.3-test"

// releaseFlags replace those of the tests. The release's link drops the debug information anyway.
const releaseFlags = "GOFLAGS=-gcflags=all=-dwarf=false -buildvcs=false"

// buildRelease builds what .goreleaser.yaml describes, for this machine and with these build tags.
func buildRelease(path, tags string) error {
	text, err := os.ReadFile(filepath.Join(checkout(), ".goreleaser.yaml"))
	if err != nil {
		return err
	}
	var config struct {
		Builds [1]struct {
			Main                string
			Env, Flags, Ldflags []string
		}
	}
	if err := yaml.Unmarshal(text, &config); err != nil {
		return fmt.Errorf(".goreleaser.yaml: %w", err)
	}
	b := config.Builds[0]
	ldflags := strings.ReplaceAll(strings.Join(b.Ldflags, " "), "{{ .Version }}", ReleaseVersion)
	cmd := exec.Command("go", slices.Concat([]string{"build"}, b.Flags, []string{"-tags=" + tags, "-ldflags=" + ldflags, "-o", path, b.Main})...)
	cmd.Dir, cmd.Env = checkout(), slices.Concat(os.Environ(), b.Env, []string{releaseFlags})
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build satcast as a release: %w\n%s", err, out)
	}
	return nil
}

// release shares no compiled package with the tests, so it is built only for a test that asks for it.
var release = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(binary), "release", "satcast")
	return path, buildRelease(path, "")
})

// Release returns the path of satcast as the archives have it: with no fixture, no cgo and no
// race detector.
func Release(t testing.TB) string {
	t.Helper()
	path, err := release()
	check(t, err)
	return path
}

// RunRelease is Run with that binary.
func RunRelease(t testing.TB, dataDir string, options ...string) (*Publisher, *Gateway) {
	t.Helper()
	return run(t, Release(t), dataDir, options)
}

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
