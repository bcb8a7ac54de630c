package node_test

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// fullDir makes TestAFullDiskUnderTheChainIsLogged the process that meets the full disk.
const fullDir = "SATCAST_TEST_FULL_DIR"

// fillDisk makes the writes to an open file fail as on a full disk.
func fillDisk(t *testing.T, path string) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	check(t, err)
	links, err := filepath.Glob("/proc/self/fd/*")
	check(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); target == path {
			fd, _ := strconv.Atoi(filepath.Base(link))
			check(t, syscall.Dup3(int(full.Fd()), fd, 0))
		}
	}
}

func TestAFullDiskUnderTheChainIsLogged(t *testing.T) {
	if dir := os.Getenv(fullDir); dir != "" {
		r := newRig(t, dir)
		r.cfg.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
		r.restart()
		r.mine("")
		fillDisk(t, filepath.Join(dir, blockFile))
		r.mine("")
		return
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), fullDir+"="+dir)
	out, err := cmd.CombinedOutput()
	if err == nil {
		t.Error("the block was written")
	}
	wantAll(t, string(out), "level=ERROR", filepath.Join(dir, blockFile), "free some space")
	if tip := newRig(t, dir).Tip(); tip.Height != 2 {
		t.Errorf("the next start is at %s", tip)
	}
}
