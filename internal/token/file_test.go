//go:build linux || darwin || freebsd

package token

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir string, mode fs.FileMode) string {
	t.Helper()
	path := filepath.Join(dir, "tokens.toml")
	check(t, os.WriteFile(path, []byte(sample), 0o600), os.Chmod(path, mode))
	return path
}

// secretVolume lays a file out as the kubelet does.
func secretVolume(t *testing.T, mode fs.FileMode) string {
	t.Helper()
	dir := t.TempDir()
	version := must(os.MkdirTemp(dir, "..2030_01_01"))
	write(t, version, mode)
	path := filepath.Join(dir, "tokens.toml")
	check(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data")), os.Symlink("..data/tokens.toml", path))
	return path
}

func TestModes(t *testing.T) {
	const read, change = "lets every user read it", "lets other users change it"
	for _, c := range []struct {
		mode          fs.FileMode
		plain, secret string // Why it is refused, if it is.
	}{
		{0o600, "", ""},
		{0o400, "", ""},
		{0o440, "", ""},
		{0o644, read, ""},
		{400, change, ""}, // A manifest's "defaultMode: 400" is decimal.
		{0o660, change, ""},
		{0o602, change, change},
		{0o777, change, change},
	} {
		t.Run(c.mode.String(), func(t *testing.T) {
			for path, cause := range map[string]string{write(t, t.TempDir(), c.mode): c.plain, secretVolume(t, c.mode): c.secret} {
				data, err := ReadFile(path)
				if cause != "" {
					wantError(t, err, cause)
				} else if err != nil || string(data) != sample {
					t.Errorf("got %d bytes and the error %v", len(data), err)
				}
			}
		})
	}
}

func TestOtherLinksExcuseNoMode(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(write(t, t.TempDir(), 0o644), link))
	_, err := ReadFile(link)
	wantError(t, err, "mode 0644")

	beside := secretVolume(t, 0o644)
	check(t, os.Remove(beside))
	_, err = ReadFile(write(t, filepath.Dir(beside), 0o644))
	wantError(t, err, "mode 0644")
}

func TestWhatIsNotATokenFile(t *testing.T) {
	dir := t.TempDir()
	pipe, huge := filepath.Join(dir, "pipe"), write(t, dir, 0o600)
	check(t, syscall.Mkfifo(pipe, 0o600), os.Truncate(huge, maxFileSize+1))
	for path, cause := range map[string]string{
		dir:                        "not a regular file",
		pipe:                       "not a regular file",
		huge:                       "limit of 16 MiB",
		filepath.Join(dir, "none"): "no such file",
	} {
		_, err := ReadFile(path)
		wantError(t, err, cause)
	}
}
