package chainview

import (
	"container/list"
	"context"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// cache keeps something of the blocks that were used last, and lets one reader fetch it for all.
type cache[V any] struct {
	limit  int // in the units of sizeOf
	sizeOf func(V) int

	mu     sync.Mutex
	byHash map[chainhash.Hash]*cached[V]
	order  list.List // of fetched entries, the least recently used first
	size   int
}

type cached[V any] struct {
	hash    chainhash.Hash
	settled chan struct{} // closed when the fetch has ended
	value   V
	size    int
	place   *list.Element // nil unless the fetch succeeded
}

func newCache[V any](limit int, sizeOf func(V) int) *cache[V] {
	return &cache[V]{limit: limit, sizeOf: sizeOf, byHash: map[chainhash.Hash]*cached[V]{}}
}

func (c *cache[V]) get(ctx context.Context, hash chainhash.Hash, fetch func() (V, error)) (value V, err error) {
	for {
		e, mine := c.claim(hash)
		if mine {
			value, err = fetch()
			c.settle(e, value, err == nil)
			return value, err
		}
		select {
		case <-ctx.Done():
			return value, ctx.Err()
		case <-e.settled:
		}
		if e.place != nil {
			return e.value, nil
		}
		// The failure may have been the other reader's alone, if its client left.
	}
}

// has reports whether the value is there, or being fetched.
func (c *cache[V]) has(hash chainhash.Hash) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byHash[hash] != nil
}

// put never waits. It does nothing if the value is there, or being fetched.
func (c *cache[V]) put(hash chainhash.Hash, value V) {
	if e, mine := c.claim(hash); mine {
		c.settle(e, value, true)
	}
}

// claim returns a block's entry, and whether the caller must fetch and settle it.
func (c *cache[V]) claim(hash chainhash.Hash) (e *cached[V], mine bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e = c.byHash[hash]; e == nil {
		c.byHash[hash] = &cached[V]{hash: hash, settled: make(chan struct{})}
		return c.byHash[hash], true
	}
	if e.place != nil {
		c.order.MoveToBack(e.place)
	}
	return e, false
}

func (c *cache[V]) settle(e *cached[V], value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer close(e.settled)
	if !ok {
		delete(c.byHash, e.hash)
		return
	}
	e.value, e.size, e.place = value, c.sizeOf(value), c.order.PushBack(e)
	for c.size += e.size; c.size > c.limit; {
		oldest := c.order.Remove(c.order.Front()).(*cached[V])
		delete(c.byHash, oldest.hash)
		c.size -= oldest.size
	}
}

func (c *cache[V]) bytes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}
