package logwriter

import (
	"context"
	"errors"
	"sync"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/wake"
)

// A step's weight is its changes, plus the Size of its blocks in units of an ordinary transaction's.
const (
	ordinaryTxSize = 640
	// maxWeight is about fifty full blocks. Past it the queue is abandoned, since the source must
	// never wait, and a new run reads what it held from the chain.
	maxWeight = 500_000
	// paceWeight is where an import pauses.
	paceWeight = 10_000
)

var errOverflow = errors.New("the log fell too far behind the node")

// queue carries steps from the source to one run.
type queue struct {
	ready chan struct{} // signals that take has something to say

	mu     sync.Mutex
	steps  []source.Step
	weight int
	closed bool
	taken  chan struct{} // closed when the queue next empties
}

func newQueue() *queue {
	return &queue{ready: make(chan struct{}, 1), taken: make(chan struct{})}
}

func (q *queue) Offer(step source.Step) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return
	case q.weight >= maxWeight:
		q.closed = true
		q.empty()
	default:
		q.steps = append(q.steps, step)
		q.weight += weigh(step)
	}
	wake.Up(q.ready)
}

func (q *queue) Pace(ctx context.Context) error {
	q.mu.Lock()
	behind, taken := q.weight >= paceWeight, q.taken
	q.mu.Unlock()
	if behind {
		select {
		case <-taken:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// take removes all the waiting steps.
func (q *queue) take() ([]source.Step, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil, errOverflow
	}
	steps := q.steps
	q.empty()
	return steps, nil
}

// close makes the queue drop all it is offered.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.empty()
}

func (q *queue) empty() {
	q.steps, q.weight = nil, 0
	close(q.taken)
	q.taken = make(chan struct{})
}

func weigh(step source.Step) int {
	weight := len(step)
	for _, change := range step {
		switch c := change.(type) {
		case source.Connected:
			weight += c.Block.Size() / ordinaryTxSize
		case source.Disconnected:
			weight += c.Block.Size() / ordinaryTxSize
		}
	}
	return weight
}
