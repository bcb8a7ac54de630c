package reload

import (
	"slices"
	"time"
)

// coarsestTick is longer than any file system's step of time. Two writes within one step can leave
// the same stamp.
const coarsestTick = 3 * time.Second

// stamp is what the file system says of a file without its being read.
type stamp struct {
	device, inode uint64
	mode          uint32
	size          int64
	// changed is the inode's time, which moves with every write and chmod, and cannot be set back.
	modified, changed int64
}

// stampsOf returns nil unless each of the files has a stamp. It passes over empty paths.
func stampsOf(paths []string) (stamps []stamp) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		s, ok := stampOf(path)
		if !ok {
			return nil
		}
		stamps = append(stamps, s)
	}
	return stamps
}

// rest is a stretch of polls that found the same stamps and the same good contents.
type rest struct {
	stamps []stamp
	since  time.Time // by this process's clock, since the file system's may be another machine's
	// proven says that a read began a whole tick into it. Any write since has left another stamp.
	proven bool
}

func (r rest) has(stamps []stamp) bool { return stamps != nil && slices.Equal(stamps, r.stamps) }
