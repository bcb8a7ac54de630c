package tenant

import (
	"bytes"
	"fmt"
	"time"

	"github.com/satcast/satcast/internal/token"
)

// contents is the outcome of reading the token file. Comparing contents, not times or inodes,
// notices every way to change a file, the swap of a link included.
type contents struct {
	data []byte
	err  error
}

func readContents(path string) contents {
	data, err := token.ReadFile(path)
	return contents{data, err}
}

func (c contents) equal(other contents) bool {
	return bytes.Equal(c.data, other.data) && fmt.Sprint(c.err) == fmt.Sprint(other.err)
}

// Reload reads the token file now. A bad file is logged, and the old table stays.
func (r *Registry) Reload() {
	if r.path == "" {
		return
	}
	r.reloading.Lock()
	defer r.reloading.Unlock()
	r.reload(readContents(r.path))
}

// FileValid is false from a failed reload until one succeeds. The tokens in force are then not the file's.
func (r *Registry) FileValid() bool { return !r.stale.Load() }

// poll reloads a changed file once it has read the same twice running. Half of a file that is
// being written can be valid, and loading it would end the other half's streams for good.
func (r *Registry) poll(previous contents) contents {
	r.reloading.Lock()
	defer r.reloading.Unlock()
	current := readContents(r.path)
	if current.equal(previous) && !current.equal(r.tried) {
		r.reload(current)
	}
	return current
}

func (r *Registry) reload(file contents) {
	err := r.load(file)
	r.stale.Store(err != nil)
	if err != nil {
		r.metrics.fileValid.Set(0)
		r.log.Error("the token file was not reloaded; the old tokens stay in force", "file", r.path, "cause", err)
		return
	}
	r.metrics.fileValid.Set(1)
	now := time.Now()
	r.review(func(s *Session) error { return s.refreshLocked(now) })
}

func (r *Registry) load(file contents) error {
	r.tried = file
	if file.err != nil {
		return file.err
	}
	table, err := token.Parse(file.data)
	if err != nil {
		return err
	}
	for _, warning := range table.Warnings {
		r.log.Warn("part of the token file is ignored", "file", r.path, "cause", warning)
	}
	r.table.Store(table)
	r.log.Info("loaded the token file", "file", r.path, "tokens", table.Len())
	return nil
}
