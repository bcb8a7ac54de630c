package p2p

import (
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// maxNews bounds each list of a digest and of a batch. Past it, every orphan is tried again, and
// transactions go unannounced.
const maxNews = 50_000

// digest is what the relay needs of the node's latest steps.
type digest struct {
	entered      []chainhash.Hash
	confirmed    []chainhash.Hash
	moved        bool // the tip has
	disconnected bool
	overflowed   bool
}

// news gathers a digest under the node's writer lock, for the relay to take in its own time.
type news struct {
	mu     sync.Mutex
	digest digest
}

func (n *news) add(step source.Step) (moved bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	d := &n.digest
	for _, change := range step {
		switch c := change.(type) {
		case source.Entered:
			d.entered = appendNews(d, d.entered, c.Tx.ID)
		case source.Connected:
			moved = true
			for _, tx := range c.Block.Txs {
				d.confirmed = appendNews(d, d.confirmed, tx.ID)
			}
		case source.Disconnected:
			// What that block confirmed may be wanted again.
			moved, d.disconnected, d.confirmed = true, true, nil
		}
	}
	d.moved = d.moved || moved
	return moved
}

func appendNews(d *digest, list []chainhash.Hash, item chainhash.Hash) []chainhash.Hash {
	if len(list) == maxNews {
		d.overflowed = true
		return list
	}
	return append(list, item)
}

func (n *news) take() (d digest) {
	n.mu.Lock()
	defer n.mu.Unlock()
	d, n.digest = n.digest, digest{}
	return d
}
