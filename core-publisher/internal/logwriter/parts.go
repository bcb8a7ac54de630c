package logwriter

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

const (
	// partSize is the Size of the blocks at which a record ends: about a dozen full ones.
	partSize = 32 << 20
	// reorging is why the source is not in sync between the parts of a step.
	reorging = "a deep reorg is being published"
)

// inParts reads a step's shelved blocks, and passes it on in parts that each fit a record. Only a deep
// reorg has more than one. The changes keep their order, so each part that disconnects blocks is a
// reorg in itself, and the blocks that follow the last of those come one by one.
func inParts(ctx context.Context, step source.Step, use func(part source.Step, size int, last bool) error) (err error) {
	var part source.Step
	size, cut, connected := 0, false, false
	for _, change := range step {
		_, disconnects := change.(source.Disconnected)
		if full := size >= partSize; full && disconnects || connected && (full || cut) {
			if err := use(part, size, false); err != nil {
				return err
			}
			part, size, cut = nil, 0, true
		}
		var block *source.Block
		switch c := change.(type) {
		case source.Connected:
			block, err = c.Block.Whole(ctx)
			change = source.Connected{Block: block}
		case source.Disconnected:
			block, err = c.Block.Bare(ctx)
			change = source.Disconnected{Block: block, Invalidated: c.Invalidated}
		}
		if err != nil {
			return err
		}
		if block != nil {
			size += block.Size()
		}
		part, connected = append(part, change), block != nil && !disconnects
	}
	return use(part, size, true)
}
