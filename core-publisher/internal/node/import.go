package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

const (
	// importBatch is how many small blocks share one fsync, and one hold of the writer lock.
	importBatch      = 250
	progressInterval = 2 * time.Second
)

// Import validates and connects the blocks of a file or a pipe, at the sink's pace. It skips those
// that the node has, and stops at the first bad one, keeping what came before.
func (n *Node) Import(ctx context.Context, path string) error {
	file, err := openFile(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // ends a read that waits on a pipe

	log, started := n.cfg.Log.With("file", path), time.Now()
	log.Info("import started", "height", n.Tip().Height)
	blocks, count, reported := newBlockFile(file, n.cfg.Params.Net), 0, started
	for {
		batch, readErr := blocks.batch(importBatch)
		if err := n.pace(ctx); err != nil {
			return err
		}
		if err := n.importBlocks(batch); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		count += len(batch)
		switch {
		case errors.Is(readErr, io.EOF) && count == 0:
			return fmt.Errorf("%s: the file holds no blocks", path)
		case errors.Is(readErr, io.EOF):
			log.Info("import finished", "blocks", count, "height", n.Tip().Height, "took", time.Since(started).Round(time.Millisecond))
			return nil
		case readErr != nil:
			return fmt.Errorf("%s: %w", path, readErr)
		case time.Since(reported) >= progressInterval:
			log.Info("importing", append([]any{"blocks", count, "height", n.Tip().Height}, percent(file, blocks.offset)...)...)
			reported = time.Now()
		}
	}
}

// percent returns a log attribute for how much has been read. A pipe has none.
func percent(file *os.File, read int64) []any {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		return []any{"percent", 100 * read / info.Size()}
	}
	return nil
}

func (n *Node) importBlocks(blocks []*btcutil.Block) error {
	var refusal error
	err := n.change(byRedoLog, func() (all []source.Step, err error) {
		for _, block := range blocks {
			v, steps, err := n.accept(block, trustNothing)
			if err != nil {
				return nil, err
			}
			if all = append(all, steps...); v.rejection != nil {
				refusal = fmt.Errorf("block %s: %w", block.Hash(), v.rejection)
				break
			}
		}
		return all, nil
	})
	return errors.Join(err, refusal)
}

// openFile is os.Open, except that the wait for a named pipe's writer ends with ctx.
func openFile(ctx context.Context, path string) (*os.File, error) {
	type result struct {
		file *os.File
		err  error
	}
	opened := make(chan result, 1)
	go func() {
		file, err := os.Open(path)
		opened <- result{file, err}
	}()
	select {
	case r := <-opened:
		return r.file, r.err
	case <-ctx.Done():
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeNamedPipe != 0 {
		// Only a writer can end that wait. If we may not be one, it lasts until the process exits.
		writer, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return nil, ctx.Err()
		}
		defer writer.Close()
	}
	if r := <-opened; r.err == nil {
		_ = r.file.Close() // nothing was read
	}
	return nil, ctx.Err()
}
