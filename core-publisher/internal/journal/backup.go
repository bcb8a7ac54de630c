package journal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satcast/satcast/core-publisher/internal/boltfile"
)

// Backup copies a data folder's journal into another folder, whether or not a publisher is running.
func Backup(ctx context.Context, dir, to string) error {
	err := boltfile.Copy(ctx, filepath.Join(dir, fileName), filepath.Join(to, fileName), boltfile.Options{Remedy: remedy, Check: true})
	if err != nil {
		return err
	}
	// A mark that is torn, missing or about a later commit only makes the copy refuse more cursors.
	mark, err := os.ReadFile(filepath.Join(dir, markName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(filepath.Join(to, markName), mark, 0o600)
}
