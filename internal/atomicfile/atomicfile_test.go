package atomicfile

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAWholeWriteReplacesTheFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	for _, step := range []struct {
		text, want string
		failure    error
	}{{"the first", "the first", nil}, {"half", "the first", io.ErrShortWrite}, {"second", "second", nil}} {
		err := Write(path, func(w io.Writer) error {
			_, err := io.WriteString(w, step.text)
			return errors.Join(err, step.failure)
		})
		got, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(dir); !errors.Is(err, step.failure) || string(got) != step.want || len(files) != 1 {
			t.Errorf("writing %q gave %v, and left %q among %v", step.text, err, got, files)
		}
	}
}

func TestSharedWritesMayOverlap(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	err := WriteShared(path, func(w io.Writer) error {
		return cmp.Or(Bytes([]byte("outer"))(w), WriteShared(path, Bytes([]byte("the inner one"))))
	})
	got, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); err != nil || string(got) != "outer" || len(files) != 1 {
		t.Errorf("got %v, and %q among %v", err, got, files)
	}
}
