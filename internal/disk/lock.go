package disk

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/gofrs/flock"
)

const (
	// LockWait outlasts a process that has just been killed.
	LockWait = time.Second
	lockPoll = 20 * time.Millisecond
)

// ErrLocked means that another process holds a file's lock.
var ErrLocked = errors.New("the file is locked")

// Lock makes a file if need be, and takes the kind of lock that bbolt does. It writes nothing, so a
// full disk cannot spoil the file.
func Lock(path string) (io.Closer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), LockWait)
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, lockPoll); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	return lock, nil
}
