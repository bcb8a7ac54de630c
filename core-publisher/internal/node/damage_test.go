package node_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
)

const blockFile = "chain/000000000.fdb"

// flip changes a bit of a stored block.
func (r *rig) flip(path string, block chain.BlockRef) {
	r.t.Helper()
	msg, err := r.ReadBlock(block.Hash)
	check(r.t, err)
	data, err := os.ReadFile(path)
	check(r.t, err)
	data[bytes.Index(data, msg.Header.MerkleRoot[:])] ^= 1
	check(r.t, os.WriteFile(path, data, 0o600))
}

func wantAll(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %q, want %q in it", got, part)
		}
	}
}

func wantRefusal(t *testing.T, dir string, parts ...string) {
	t.Helper()
	_, err := node.Open(quickConfig(dir))
	if !errors.Is(err, disk.ErrDamaged) {
		t.Fatalf("opening gave %v", err)
	}
	wantAll(t, err.Error(), parts...)
}

func TestADamagedRedoLogStopsStartUpAndDestroysNothing(t *testing.T) {
	r := newRig(t, t.TempDir())
	flushed := r.mine("")
	r.restart()
	first, tip := r.mine(""), r.mine("")
	dir := r.copyFiles(t)
	path := filepath.Join(dir, "redo.log")
	sound, err := os.ReadFile(path)
	check(t, err)
	r.flip(path, first)

	wantRefusal(t, dir, path, "move this file out")
	before, _ := os.ReadFile(filepath.Join(r.cfg.Dir, blockFile))
	if after, _ := os.ReadFile(filepath.Join(dir, blockFile)); len(after) == 0 || !bytes.Equal(after, before) {
		t.Errorf("the block file went from %d bytes to %d", len(before), len(after))
	}

	check(t, os.Remove(path))
	r.moveTo(dir)
	r.expectTip(flushed)
	check(t, r.Close())
	check(t, os.WriteFile(path, sound, 0o600))
	r.restart()
	r.expectTip(tip)
}

func TestADamagedBlockIsLoggedOnceAndCostsOnlyItself(t *testing.T) {
	r := newRig(t, t.TempDir())
	bad, tip := r.mine(""), r.mine("")
	var log strings.Builder
	r.cfg.Log = slog.New(slog.NewTextHandler(&log, nil))
	r.restart()
	path := filepath.Join(r.cfg.Dir, blockFile)
	r.flip(path, bad)
	for range 2 {
		if _, err := r.Block(t.Context(), bad); !errors.Is(err, disk.ErrDamaged) || strings.Contains(err.Error(), path) {
			t.Errorf("reading it gave %v", err)
		}
	}
	if wantAll(t, log.String(), "file="+path, bad.Hash.String(), "from a backup"); strings.Count(log.String(), "\n") != 1 {
		t.Errorf("the log is %q", &log)
	}
	check(t, errOf(r.Block(t.Context(), tip)))

	// Start-up reads the tip.
	r.flip(path, r.mine(""))
	check(t, r.Close())
	wantRefusal(t, r.cfg.Dir, filepath.Dir(path), "from a backup")
}

func TestABlockPastTheEndOfItsFileIsDamaged(t *testing.T) {
	r := newRig(t, t.TempDir())
	tip := r.mine("")
	check(t, os.Truncate(filepath.Join(r.cfg.Dir, blockFile), 10))
	if _, err := r.Block(t.Context(), tip); !errors.Is(err, disk.ErrDamaged) {
		t.Errorf("reading it gave %v", err)
	}
}
