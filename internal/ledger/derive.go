package ledger

import (
	"context"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/schedule"
)

// A step of deriving is this many keys, and takes about this long.
const stepWork, stepCost = 8, 500 * time.Microsecond

// watchedKey is a key, and where a wallet derives it.
type watchedKey struct {
	key           Key
	wallet        *wallet // nil unless it is derived at an index
	branch, index uint32
}

// derive returns the keys of the indexes from start up to end. It takes turns with the process's other work.
func derive(ctx context.Context, d *descriptor.Descriptor, w *wallet, start, end uint32) (keys []watchedKey, _ error) {
	var turn schedule.Turn
	defer turn.End()
	for count := min(end-start, descriptor.MaxWindow); start < end; start, count = start+count, min(count, end-start-count) {
		for count > 1 && d.CheckWindow(start, count) != nil { // a costly descriptor has smaller windows
			count /= 2
		}
		window, err := d.Begin(start, count)
		if err != nil {
			return nil, err
		}
		for !window.Done() {
			if err := turn.Take(ctx, stepCost); err != nil {
				return nil, err
			}
			scripts, err := window.Next(ctx, stepWork)
			if err != nil {
				return nil, err
			}
			for _, s := range scripts {
				keys = append(keys, watchedKey{ScriptKey(chain.HashScript(s.Script)), w, s.Branch, s.Index})
			}
		}
	}
	return keys, nil
}
