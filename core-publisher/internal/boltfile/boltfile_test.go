package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/satcast/satcast/internal/disk"
)

const (
	remedy = "mend it"
	keys   = 200
)

var (
	page   = os.Getpagesize()
	bucket = []byte("data")
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, data []byte) (path string) {
	path = filepath.Join(t.TempDir(), "file.db")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func fill(from, to int) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists(bucket)
		for i := from; i < to && err == nil; i++ {
			err = b.Put(fmt.Appendf(nil, "%04d", i), bytes.Repeat([]byte{1}, 50))
		}
		return err
	}
}

func count(db *DB) (n int, err error) {
	err = db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(bucket).ForEach(func(_, _ []byte) error { n++; return nil })
	})
	return n, err
}

// sample returns a file of two commits.
func sample(t *testing.T) []byte {
	path := write(t, nil)
	db, err := Open(path, Options{})
	check(t, err)
	check(t, errors.Join(db.Update(fill(0, keys/2)), db.Update(fill(keys/2, keys)), db.Close()))
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func wantDamage(t *testing.T, path string, err error) {
	t.Helper()
	if !errors.Is(err, disk.ErrDamaged) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), remedy) {
		t.Fatalf("got %v, want the file and the remedy", err)
	}
}

func TestAZeroedPageIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	data, refused := sample(t), 0
	for at := 0; at < len(data); at += page {
		damaged := slices.Clone(data)
		clear(damaged[at:][:page])
		path := write(t, damaged)
		db, err := Open(path, Options{Remedy: remedy, Check: true})
		if err != nil {
			wantDamage(t, path, err)
			if left, _ := os.ReadFile(path); !bytes.Equal(left, damaged) {
				t.Errorf("page %d: the file was changed", at/page)
			}
			refused++
			continue
		}
		if n, err := count(db); n != keys || err != nil {
			t.Errorf("page %d: %d keys are left: %v", at/page, n, err)
		}
		check(t, errors.Join(db.Update(fill(0, keys)), db.Close()))
	}
	if refused < 6 {
		t.Errorf("only %d pages mattered", refused)
	}
}

func TestDamageWhileOpenIsAnError(t *testing.T) {
	t.Parallel()
	data := sample(t)
	for name, left := range map[string][]byte{
		"zeroed": append(slices.Clone(data[:2*page]), make([]byte, len(data)-2*page)...),
		"gone":   data[:2*page],
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, data)
			db, err := Open(path, Options{Remedy: remedy})
			check(t, err)
			wantDamage(t, path, db.View(func(*bolt.Tx) error { return proto.Unmarshal([]byte{0}, &emptypb.Empty{}) }))
			check(t, os.WriteFile(path, left, 0o600))
			_, err = count(db)
			wantDamage(t, path, err)
			for range 2 {
				wantDamage(t, path, db.Update(fill(0, 1)))
			}
			check(t, db.Close())
		})
	}
}

func TestOnlyAFileThatHasNoCommitIsMadeAgain(t *testing.T) {
	t.Parallel()
	path := write(t, nil)
	unborn, err := bolt.Open(path, 0o600, nil)
	check(t, err)
	if _, err := Open(path, Options{}); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("a file that another is making gave %v", err)
	}
	check(t, unborn.Close())
	data, err := os.ReadFile(path)
	check(t, err)
	for _, start := range [][]byte{data[:50], data[:page], data[:2*page], data[:3*page+1], make([]byte, 4*page)} {
		db, err := Open(write(t, start), Options{Check: true})
		check(t, err)
		check(t, errors.Join(db.Update(fill(0, 1)), db.Close()))
	}
	used := sample(t)
	for _, start := range [][]byte{[]byte("text"), used[:page], used[:2*page], used[:4*page]} {
		path := write(t, start)
		_, err := Open(path, Options{Remedy: remedy})
		wantDamage(t, path, err)
	}
}
