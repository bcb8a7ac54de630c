package console

import (
	"context"
	"errors"
	"math"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/descriptor"
)

// walletsAtOnce keeps a question within the server's limit on scripts, unless the wallets are very large.
const walletsAtOnce = 8

// errWiderRange ends a stream that must be opened again, since a wallet has used more than it would watch.
var errWiderRange = errors.New("a wallet needs a wider range")

// findUsedRanges asks the address index how far each new wallet has been used. If the server cannot say, the
// usual range must do.
func (w *watcher) findUsedRanges(ctx context.Context, c *client.Client) (err error) {
	w.used = map[string]uint32{}
	for some := range slices.Chunk(w.newWallets(), walletsAtOnce) {
		// No block is that high, so the answer has none of the chain's payments.
		options := client.HistoryOptions{Items: some, Gap: min(w.Gap, descriptor.MaxWindow), FromHeight: math.MaxInt32, PageSize: 1}
		for page, failure := range c.History(ctx, options) {
			if failure != nil {
				if status.Code(failure) != codes.FailedPrecondition && ctx.Err() == nil { // which says that it has no index
					w.out.note("cannot ask how many addresses the wallets have used: %v", plain(failure))
				}
				return err
			}
			for _, next := range page.NextIndexes {
				if w.used[next.Descriptor] = max(w.used[next.Descriptor], next.Index); next.Index > 0 && next.Index+w.Gap > w.indexes {
					err = errWiderRange
				}
			}
			break
		}
	}
	return err
}

// newWallets lists the descriptors with a wildcard whose ranges the state lacks.
func (w *watcher) newWallets() (descriptors []string) {
	for _, it := range w.items {
		for _, r := range it.Readings {
			if r.Window > 0 && w.savedRange(r.Descriptor).Watched == 0 {
				descriptors = append(descriptors, r.Descriptor)
			}
		}
	}
	return descriptors
}

func (w *watcher) savedRange(descriptor string) client.Range {
	if at := w.state.Checkpoint; at != nil {
		return at.Ranges[descriptor]
	}
	return client.Range{}
}
