package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/atomicfile"
)

func (n *Node) mempoolPath() string { return filepath.Join(n.cfg.Dir, "mempool.dat") }

// SaveMempool writes the mempool for the next start's RestoreMempool, with whatever this run has
// not restored yet. Call it once, just before or after Close. A node that has failed saves nothing.
func (n *Node) SaveMempool() error {
	if err := n.Ready(); err != nil && !errors.Is(err, errClosed) {
		return nil
	}
	unread := n.readMempoolFile()
	n.mu.Lock()
	n.pool.Load(unread)
	snapshot, unrestored := n.pool.Snapshot(), n.pool.Unrestored()
	n.mu.Unlock()

	var saved []mempool.Saved
	for _, e := range snapshot.Index().Entries {
		saved = append(saved, mempool.Saved{Msg: e.Tx.Msg, Time: e.Time})
	}
	if err := writeMempoolFile(n.mempoolPath(), append(saved, unrestored...)); err != nil {
		return fmt.Errorf("saving the mempool: %w", err)
	}
	return nil
}

func writeMempoolFile(path string, saved []mempool.Saved) error {
	return atomicfile.Write(path, func(w io.Writer) error { return mempool.WriteSaved(w, saved) })
}

// readMempoolFile returns nothing if the pool has already been given the file's content.
func (n *Node) readMempoolFile() (saved []mempool.Saved) {
	n.mu.Lock()
	loaded := n.pool.Loaded()
	n.mu.Unlock()
	if loaded {
		return nil
	}
	file, err := os.Open(n.mempoolPath())
	if err == nil {
		defer file.Close()
		saved, err = mempool.ReadSaved(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		n.cfg.Log.Warn("skipping the saved mempool", "file", n.mempoolPath(), "error", err)
	}
	return saved
}

// RestoreMempool offers the saved transactions to the mempool one at a time, as fast as the sink
// takes them. Only the first call does anything. It fails only if ctx ends or the node does, and
// SaveMempool then keeps the rest.
func (n *Node) RestoreMempool(ctx context.Context) error {
	saved, first := n.readMempoolFile(), false
	err := n.whileReady(func() error {
		// The file is used once. After a crash it would bring back transactions that this run has
		// seen replaced. It goes under the lock, so that it cannot be one that SaveMempool just wrote.
		if first = n.pool.Load(saved); first {
			n.removeMempoolFile()
		}
		return nil
	})
	if err != nil || !first {
		return err
	}
	restored := 0
	for n.RestoringMempool() {
		if err := n.pace(ctx); err != nil {
			return err
		}
		entered, err := n.restoreNext()
		if err != nil {
			return err
		}
		restored += entered
	}
	n.restored.Store(true)
	if len(saved) > 0 {
		n.cfg.Log.Info("mempool restored", "saved", len(saved), "restored", restored)
	}
	return nil
}

// MempoolRestored is false from Open until RestoreMempool has offered the last saved transaction
// to the sink, and then true for good. It takes no lock.
func (n *Node) MempoolRestored() bool { return n.restored.Load() }

func (n *Node) removeMempoolFile() {
	if err := atomicfile.Remove(n.mempoolPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		n.cfg.Log.Warn("cannot remove the saved mempool", "error", err)
	}
}

func (n *Node) restoreNext() (entered int, err error) {
	n.mu.Lock()
	s := n.pool.NextSaved()
	n.mu.Unlock()
	var step source.Step
	if s != nil {
		if step, err = n.submit(s); err != nil && mempool.KindOf(err) == mempool.NotRefused {
			return 0, err
		}
	}
	n.mu.Lock()
	n.pool.PassSaved(s, mempool.KindOf(err))
	n.mu.Unlock()
	for _, change := range step {
		if _, ok := change.(source.Entered); ok {
			entered++
		}
	}
	return entered, nil
}

// RestoringMempool reports whether saved transactions are waiting for RestoreMempool to try them.
func (n *Node) RestoringMempool() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pool.Restoring()
}
