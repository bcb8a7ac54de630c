package insync

import (
	"sync"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// maxTipAge is Core's: a node with an older tip counts as still downloading.
const maxTipAge = 24 * time.Hour

// Download says whether a source is in its initial block download. As in Core, that ends for good
// with the first tip that is at most a day old and has the network's minimum of work.
//
// It is safe for concurrent use, and its lock is a leaf.
type Download struct {
	now        func() time.Time
	enoughWork func() bool

	mu      sync.Mutex
	height  uint32 // of the tip, until the download is over
	tipTime time.Time
	over    bool
}

// NewDownload starts from a tip. Neither function may take a lock, and enoughWork may be nil.
func NewDownload(height uint32, tipTime time.Time, now func() time.Time, enoughWork func() bool) *Download {
	d := &Download{now: now, enoughWork: enoughWork, height: height, tipTime: tipTime}
	if !d.Initial() {
		d.height = 0 // it ended before this process began
	}
	return d
}

// Step must be given each step before any observer is.
func (d *Download) Step(step source.Step) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, change := range step {
		if c, ok := change.(source.Connected); ok && !d.over {
			d.height, d.tipTime = c.Block.Ref.Height, c.Block.Header.Timestamp
			d.overLocked()
		}
	}
}

func (d *Download) overLocked() bool {
	d.over = d.over || d.now().Sub(d.tipTime) <= maxTipAge && (d.enoughWork == nil || d.enoughWork())
	return d.over
}

// Initial reports whether the download is under way.
func (d *Download) Initial() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.overLocked()
}

// OverBy reports whether the download had ended with the block at a height, for those who hear of blocks late.
func (d *Download) OverBy(height uint32) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.overLocked() && height >= d.height
}
