package console

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// resultsFile is a regular file that gets whole lines only, one in each Write. Otherwise a full
// disk would leave a part of a line, and a restart would glue that line's repeat to it.
type resultsFile struct {
	file *os.File
	path string // for errors
}

// withWholeLines returns the output to use. It comes before any note, since notes may share the file.
func (o Output) withWholeLines() (Output, error) {
	file, ok := o.Results.(*os.File)
	if !ok {
		return o, nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return o, err
	}
	// A shell's redirection is for writing only, and has no name. Linux gives it one here.
	alias := fmt.Sprint("/dev/fd/", file.Fd())
	results := resultsFile{file, file.Name()}
	if path, err := filepath.EvalSymlinks(alias); err == nil {
		results.path = path
	}
	if o.Results = results; endsInMidLine(alias, info.Size()) {
		_, err = results.Write([]byte{'\n'}) // A power cut may have left that, or another program.
	}
	return o, err
}

// endsInMidLine is false for a file that is empty, or cannot be read.
func endsInMidLine(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	_, err = file.ReadAt(last[:], size-1)
	return err == nil && last[0] != '\n'
}

func (r resultsFile) Write(line []byte) (int, error) {
	n, err := r.file.Write(line)
	if err != nil && n > 0 && r.takeBack(int64(n)) {
		n = 0
	}
	return n, unwritten(r.path, err)
}

// takeBack removes the last n bytes written, unless something follows them.
func (r resultsFile) takeBack(n int64) bool {
	end, err := r.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return false
	}
	if info, err := r.file.Stat(); err != nil || info.Size() != end || r.file.Truncate(end-n) != nil {
		return false
	}
	// The offset is shared with the shell, whose next command would leave a hole.
	_, err = r.file.Seek(end-n, io.SeekStart)
	return err == nil
}

// sync can be the first to tell of a full disk.
func (r resultsFile) sync() error { return unwritten(r.path, r.file.Sync()) }

// unwritten names the file that a failed write was for, and the remedy if it lacked space.
func unwritten(path string, err error) error {
	if err == nil {
		return nil
	}
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if errors.Is(err, full) {
			return fmt.Errorf("cannot write %s: %w; make room for it, and run the same command again", path, full)
		}
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
