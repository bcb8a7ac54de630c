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

// Lock makes a file if need be, and takes the kind of lock that bbolt does, waiting that long for
// its holder. It writes nothing, so a full disk cannot spoil the file.
func Lock(path string, wait time.Duration) (io.Closer, error) {
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		ctx, cancel := context.WithTimeout(context.Background(), wait)
		defer cancel()
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	return lock, nil
}
