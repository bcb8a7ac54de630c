package console

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/atomicfile"
)

// nameSession returns the name of all this watch's streams.
func (w *watcher) nameSession() (string, error) {
	switch {
	case w.Session != "":
		return w.Session, nil
	case w.file == nil:
		return rand.Text(), nil
	}
	return sessionOf(w.file.path)
}

// sessionOf returns the name that goes with a state file, whose lock the caller holds. A random seed
// beside the file tells it from another machine's at the same path, and the path tells it from a copy.
func sessionOf(state string) (string, error) {
	path, err := filepath.Abs(state + ".session")
	if err != nil {
		return "", err
	}
	seed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		seed = []byte(rand.Text() + "\n")
		err = unwritten(path, atomicfile.Write(path, atomicfile.Bytes(seed)))
	}
	if err != nil {
		return "", err
	}
	// The first run and a later one may reach the folder by different links.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	return fmt.Sprintf("watch-%.16x", sha256.Sum256(append(seed, path...))), nil
}

// explainReplaced words the end of a watch whose session another has taken. Other errors pass through.
func (w *watcher) explainReplaced(err error) error {
	if !errors.Is(err, client.ErrReplaced) {
		return err
	}
	return fmt.Errorf("a newer client has taken over the session %s; if both should run, give each its own --session", w.session)
}
