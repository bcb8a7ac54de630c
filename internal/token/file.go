package token

import (
	"errors"
	"fmt"
	"io"
	"os"
)

const maxFileSize = 16 << 20

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB", maxFileSize>>20)

// ReadFile returns the contents of a token file, unless its permissions make it unsafe to trust.
func ReadFile(path string) ([]byte, error) {
	// Opening a named pipe would block, so the kind of file is checked first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	if info.Size() > maxFileSize {
		return nil, errTooLarge
	}
	file, err := os.Open(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if err := checkMode(file); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, errTooLarge
	}
	return data, nil
}
