package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
)

// imageBuild finds the Dockerfile's build command, on either side of its output.
var imageBuild = regexp.MustCompile(`(?s)RUN (CGO_ENABLED=0 .*?) -o /out/satcast (\S+)`)

// buildImage runs that command with these build tags.
func buildImage(path, tags string) error {
	dockerfile, err := os.ReadFile(filepath.Join(checkout(), "Dockerfile"))
	if err != nil {
		return err
	}
	command := imageBuild.FindSubmatch(dockerfile)
	if command == nil {
		return errors.New("the Dockerfile has no command that matches " + imageBuild.String())
	}
	cmd := exec.Command("sh", "-c", fmt.Sprintf(`%s -o "$0" %s`, command[1], command[2]), path)
	cmd.Dir = checkout()
	// The image has no go.work and none of the tests' flags. Its link drops the debug information.
	cmd.Env = append(os.Environ(), "GOWORK=off", "GOFLAGS=-gcflags=all=-dwarf=false -tags="+tags)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build satcast as the Dockerfile does: %w\n%s", err, out)
	}
	return nil
}

// release shares no compiled package with the tests, so it is built only for a test that asks for it.
var release = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(binary), "release", "satcast")
	return path, buildImage(path, "")
})

// Release returns the path of satcast as the Dockerfile builds it: with no fixture, no cgo and no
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
