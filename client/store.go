package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/satcast/satcast/internal/atomicfile"
)

// CursorStore keeps the cursor of a [Subscription] or a [Watch] across restarts. One stream never
// calls it concurrently. An error from it ends the stream.
type CursorStore interface {
	// Load returns nil if no cursor has been saved.
	Load(ctx context.Context) (*Cursor, error)
	Save(ctx context.Context, c Cursor) error
}

// CursorFile is a [CursorStore]: the path of a file that holds the cursor's text on one line.
type CursorFile string

// Load returns nil if the file does not exist, and an error if it holds anything but a cursor.
func (f CursorFile) Load(context.Context) (*Cursor, error) {
	text, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c := &Cursor{}
	if err := c.UnmarshalText(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))); err != nil {
		return nil, fmt.Errorf("%s: %w", f, err)
	}
	return c, nil
}

// Save replaces the file. A crash leaves this cursor or an earlier one, never a part of one. Once
// Save has returned nil, this one outlasts a power cut.
func (f CursorFile) Save(_ context.Context, c Cursor) error {
	return atomicfile.WriteShared(string(f), atomicfile.Bytes(fmt.Appendln(nil, c)))
}
