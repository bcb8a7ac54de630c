// Package cluster runs satcast's roles, and what they depend on, as real processes on loopback.
// Whatever a test starts is stopped when that test ends.
package cluster

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// binary is set once, before any test runs.
var binary string

// Binary returns the path of satcast, for a test that has to start it in a way of its own.
func Binary() string { return binary }

// Main builds satcast, runs the tests and returns their exit code.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "satcast-binary-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = errors.Join(parseFlags(), build(dir))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

func parseFlags() error {
	// Many tests only wait, for a lease or a clock. A -parallel on the command line still wins.
	parallel := "8"
	if raceEnabled() {
		parallel = "4" // The detector makes each of them several times as busy.
	}
	if err := flag.Set("test.parallel", parallel); err != nil {
		return err
	}
	flag.Parse()
	// The test cache cannot see the binary's sources, and would repeat a pass after they had
	// changed. It stores nothing for a run that leaves no log of its inputs.
	return flag.Set("test.testlogfile", "")
}

func build(dir string) error {
	binary = filepath.Join(dir, "satcast")
	cmd := exec.Command("go", "build", "-tags=fixture", fmt.Sprint("-race=", raceEnabled()), "-o", binary,
		"github.com/satcast/satcast/cmd/satcast")
	cmd.Dir = ".." // The root module, whose go.sum covers the binary even without go.work.
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build satcast: %w\n%s", err, out)
	}
	return nil
}

func raceEnabled() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
