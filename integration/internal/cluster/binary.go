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
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

// binary is set once, before any test runs.
var binary string

// Binary returns the path of satcast, for a test that has to start it in a way of its own.
func Binary() string { return binary }

// Main builds satcast, runs the tests and returns their exit code.
func Main(m *testing.M) int { return buildAndTest(m, Build) }

// MainWithoutRace is Main with a satcast that never has the race detector.
func MainWithoutRace(m *testing.M) int {
	if !raceEnabled() {
		return Main(m)
	}
	return buildAndTest(m, func(dir string) error {
		binary = filepath.Join(dir, "satcast")
		return buildRelease(binary, "fixture") // It shares the release's compiled packages.
	})
}

func buildAndTest(m *testing.M, build func(dir string) error) int {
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

// Build builds the satcast that is started from then on, in dir.
func Build(dir string) error {
	binary = filepath.Join(dir, "satcast")
	// Without the commit it has the version of the tests themselves, so that they can join its bus.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-tags=fixture", fmt.Sprint("-race=", raceEnabled()), "-o", binary,
		"github.com/satcast/satcast/cmd/satcast")
	cmd.Dir = checkout() // The root module, whose go.sum covers the binary even without go.work.
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build satcast: %w\n%s", err, out)
	}
	return nil
}

func checkout() string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "..", "..", "..")
}

// builds holds a function for each module and pattern, so that none is linked twice.
var builds sync.Map

// BuildPrograms builds the programs that match a pattern in one of the checkout's modules, and returns their folder.
func BuildPrograms(t testing.TB, module, pattern string) string {
	t.Helper()
	build, _ := builds.LoadOrStore([2]string{module, pattern}, sync.OnceValues(func() (string, error) {
		dir, err := os.MkdirTemp(filepath.Dir(binary), "programs-")
		if err != nil {
			return "", err
		}
		cmd := exec.Command("go", "-C", filepath.Join(checkout(), module), "build", "-o", dir, pattern)
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build %s: %w\n%s", module, err, out)
		}
		return dir, nil
	}))
	dir, err := build.(func() (string, error))()
	check(t, err)
	return dir
}

func raceEnabled() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
