package boltfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/satcast/satcast/internal/disk"
)

const (
	// headerSpan covers both headers, whatever the page size of the machine that made the file.
	headerSpan = 128 << 10
	// copyPatience is for a file that has a commit during every attempt.
	copyPatience = time.Minute
)

// Copy copies a file that another process may be writing, and checks the copy. It takes no lock: a commit writes only
// to free pages until it replaces a header, so what is read while the headers stay the same is one whole commit.
func Copy(ctx context.Context, from, to string, opts Options) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := readAtRest(ctx, file)
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	if err := os.WriteFile(to, data, 0o600); err != nil {
		return err
	}
	db, err := Open(to, opts)
	if err != nil {
		if damage, ok := errors.AsType[*disk.Damage](err); ok {
			damage.Path = from
		}
		return err
	}
	return db.Close()
}

func readAtRest(ctx context.Context, file io.ReaderAt) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, copyPatience, errors.New("it changes faster than it can be read: try again once the node is in sync"))
	defer cancel()
	for ctx.Err() == nil {
		var data bytes.Buffer
		if _, err := data.ReadFrom(io.NewSectionReader(file, 0, 1<<62)); err != nil {
			return nil, err
		}
		headers, err := io.ReadAll(io.NewSectionReader(file, 0, headerSpan))
		if err != nil || bytes.HasPrefix(data.Bytes(), headers) {
			return data.Bytes(), err
		}
	}
	return nil, context.Cause(ctx)
}
