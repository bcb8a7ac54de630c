package bip352

import (
	"hash/maphash"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/record"
)

// generationSize is how many later candidates a verdict is sure to outlast: some 25 full blocks'
// worth. The cache holds at most twice as many.
const generationSize = 56_000

// cacheKey has more than the txid, which does not cover the witnesses that keys are read from: a
// copy with a false witness must not decide the tweak of the one that is mined.
type cacheKey struct {
	txid chainhash.Hash
	raw  uint64
}

// cache remembers verdicts, and which call is computing those that it lacks.
type cache struct {
	seed       maphash.Seed
	generation int

	mu         sync.RWMutex // never held during curve work
	young, old map[cacheKey]verdict
	claims     map[cacheKey]chan struct{} // the done of the claiming batch
}

// batch is what one call has to compute.
type batch struct {
	questions []*question
	done      chan struct{}
}

func newCache(generation int) *cache {
	return &cache{
		seed:       maphash.MakeSeed(),
		generation: generation,
		young:      map[cacheKey]verdict{},
		claims:     map[cacheKey]chan struct{}{},
	}
}

func (c *cache) key(tx *record.Tx) cacheKey { return cacheKey{tx.ID, maphash.Bytes(c.seed, tx.Raw)} }

// lookUp answers a question if it can. The caller holds mu.
func (c *cache) lookUp(q *question) bool {
	if !q.answered {
		q.verdict, q.answered = c.young[q.key]
	}
	if !q.answered {
		q.verdict, q.answered = c.old[q.key]
	}
	return q.answered
}

// recall answers what it can, and reports whether that leaves nothing open.
func (c *cache) recall(questions []question) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	all := true
	for i := range questions {
		all = c.lookUp(&questions[i]) && all
	}
	return all
}

// claim divides the open questions into the caller's and those of other batches. If exclusive,
// others will wait for the caller's batch, and it must be settled.
func (c *cache) claim(questions []question, exclusive bool) (mine batch, theirs map[chan struct{}]bool) {
	mine.done, theirs = make(chan struct{}), map[chan struct{}]bool{}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range questions {
		q := &questions[i]
		if c.lookUp(q) {
			continue
		}
		if done, claimed := c.claims[q.key]; claimed {
			theirs[done] = true
			continue
		}
		mine.questions = append(mine.questions, q)
		if exclusive {
			c.claims[q.key] = mine.done
		}
	}
	return mine, theirs
}

// settle keeps a batch's verdicts, and frees what it left unanswered for another call to claim.
func (c *cache) settle(b batch) {
	defer close(b.done)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range b.questions {
		delete(c.claims, q.key)
		if !q.answered {
			continue
		}
		if len(c.young) >= c.generation {
			c.young, c.old = map[cacheKey]verdict{}, c.young
		}
		c.young[q.key] = q.verdict
	}
}
