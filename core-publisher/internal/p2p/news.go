package p2p

import (
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// maxNews bounds each list of a summary and of a batch. Past it, every orphan is tried again, and
// transactions go unannounced.
const maxNews = 50_000

// summary is what the relay needs of the node's latest steps.
type summary struct {
	entered      []chainhash.Hash
	confirmed    []chainhash.Hash
	tipMoved     bool
	disconnected bool
	overflowed   bool
}

// news gathers a summary under the node's writer lock, for the relay to take in its own time.
type news struct {
	mu     sync.Mutex
	latest summary
}

func (n *news) add(step source.Step) (moved bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := &n.latest
	for _, change := range step {
		switch c := change.(type) {
		case source.Entered:
			s.entered = appendNews(s, s.entered, c.Tx.ID)
		case source.Connected:
			moved, s.overflowed = true, s.overflowed || c.Block.Shelf != nil
			for _, tx := range c.Block.Txs {
				s.confirmed = appendNews(s, s.confirmed, tx.ID)
			}
		case source.Disconnected:
			// What that block confirmed may be wanted again.
			moved, s.disconnected, s.confirmed = true, true, nil
		}
	}
	s.tipMoved = s.tipMoved || moved
	return moved
}

func appendNews(s *summary, list []chainhash.Hash, item chainhash.Hash) []chainhash.Hash {
	if len(list) == maxNews {
		s.overflowed = true
		return list
	}
	return append(list, item)
}

func (n *news) take() (s summary) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s, n.latest = n.latest, summary{}
	return s
}
