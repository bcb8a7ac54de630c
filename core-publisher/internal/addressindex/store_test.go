package addressindex

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/testkit/logtest"
)

// stored builds an index of 2,000 scripts on disk, and closes it.
func stored(t *testing.T) (*archive, Config) {
	a := newArchive()
	for block := range 20 {
		var transfers []transfer
		for i := range 100 {
			transfers = append(transfers, transfer{[]int{1}, []int{100*block + i}})
		}
		a.mine(transfers...)
	}
	cfg := a.config(t.TempDir())
	x, err := Open(cfg)
	check(t, err)
	a.build(t, x)
	check(t, x.Close())
	return a, cfg
}

func TestAnotherNetworkOrFormatIsRefusedAndKept(t *testing.T) {
	a, cfg := stored(t)
	other := cfg
	other.Network = chain.Signet
	if _, err := Open(other); err == nil || !strings.Contains(err.Error(), "is of regtest, not signet") {
		t.Errorf("got %v", err)
	}
	x, err := Open(cfg)
	check(t, err)
	if left := a.search(t, x, a.tip(), 1, 20, keysOf(1, 555)); left != 21 {
		t.Errorf("after reopening, it answers up to %d", left)
	}
	check(t, errors.Join(x.store.db.Set([]byte{outlineRow}, []byte(`{"format":2,"runs":"new"}`), pebble.NoSync), x.store.db.Flush(), x.Close()))
	if _, err := Open(cfg); err == nil || !strings.Contains(err.Error(), "has format 2, and this release reads format 1") {
		t.Errorf("got %v", err)
	}
}

// These bytes are in users' folders. Changing them needs a new format.
func TestFormat1(t *testing.T) {
	places := []place{newPlace(1, 300), newPlace(0x010203, 1), newPlace(0x010203, 5)}
	rowKey := appendScriptKey(nil, usual.key(0xa1a2a3a4a5a6a7a9), 0x010203)
	if got := string(appendPlaces(rowKey, places)); got != "s\xa1\xa2\xa3\xa4\xa5\xa6\x01\x02\x03"+"\x05\x00\x04\x82\x84\x04\xac\x02" {
		t.Errorf("a script's row is %q", got)
	}
	a := newArchive()
	block := a.active[0]
	if got := string(append(blockKey(7), encodeBlock(block)...)); got != "b\x00\x00\x07"+string(block.Ref.Hash[:])+"\x00\x00\x03\xe8\x51\x3c" {
		t.Errorf("a block's row is %q", got)
	}
}

func TestDamageIsNeverAShortAnswer(t *testing.T) {
	a, cfg := stored(t)
	var log logtest.Log
	cfg.Log = log.Logger()
	tables, err := filepath.Glob(filepath.Join(cfg.Dir, folder, "*.sst"))
	check(t, err)
	data, err := os.ReadFile(tables[0])
	check(t, err)
	data[len(data)/2] ^= 1
	check(t, os.WriteFile(tables[0], data, 0o600))

	x, err := Open(cfg)
	check(t, err)
	defer func() { check(t, x.Close()) }()
	var all []int
	for n := 2; n < 2000; n++ {
		all = append(all, n)
	}
	if _, err := x.Search(t.Context(), a.tip(), 1, 20, keysOf(all...)); !errors.Is(err, disk.ErrDamaged) || strings.Contains(err.Error(), cfg.Dir) {
		t.Errorf("got %v", err)
	}
	if log.Count("addressindex is damaged") != 1 || log.Count(remedy) != 1 {
		t.Errorf("the log has\n%s", log.String())
	}
}

func FuzzPlaces(f *testing.F) {
	f.Add([]byte("\x05\x00\x04\x82\x84\x04\xac\x02"))
	f.Add([]byte("\x05\x00\x06"))
	f.Fuzz(func(t *testing.T, value []byte) {
		rowKey := appendScriptKey(nil, 1, 0x010203)
		places, err := decodePlaces(nil, rowKey, value)
		if err != nil {
			return
		}
		again, err := decodePlaces(nil, rowKey, appendPlaces(nil, places))
		if err != nil || !slices.IsSorted(places) || !slices.Equal(places, again) {
			t.Errorf("%v came back as %v, %v", places, again, err)
		}
		_, _ = storedBlock{sizes: value}.parts(places)
	})
}
