package follower

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/cenkalti/backoff/v7"

	"github.com/satcast/satcast/core-publisher/internal/zmq"
	"github.com/satcast/satcast/internal/wake"
)

const (
	// maxHints bounds the hints that wait. Past it they are dropped, and the mempool is listed.
	maxHints = 20_000
	// Attempts to subscribe start a poll apart, and slow down to this.
	lastRedial = 30 * time.Second
)

var errNoSequence = errors.New("it has no -zmqpubsequence")

// hints carries what ZMQ said to the rounds. Each is checked by RPC before it counts, so one that
// is late, repeated or older than the last listing does no harm, and Core's mempool sequence,
// which starts again with Core, is not needed to sort them out.
type hints struct {
	ready chan struct{} // signals that there is something to look at

	mu             sync.Mutex
	added, removed []chainhash.Hash
	lost           bool
}

func (h *hints) rouse() { wake.Up(h.ready) }

func (h *hints) hear(n zmq.Notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lost = h.lost || n.AfterGap
	switch {
	case len(h.added)+len(h.removed) >= maxHints:
		h.added, h.removed, h.lost = nil, nil, true
	case n.Added:
		h.added = append(h.added, n.Hash)
	case n.Removed:
		h.removed = append(h.removed, n.Hash)
	}
	h.rouse()
}

func (h *hints) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.added) + len(h.removed)
}

// takeLost reports whether any hint has been lost since the last call.
func (h *hints) takeLost() (lost bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	lost, h.lost = h.lost, false
	return lost
}

// take removes the oldest n of each kind.
func (h *hints) take(n int) (added, removed []chainhash.Hash) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return shift(&h.added, n), shift(&h.removed, n)
}

// listen keeps a subscription to Core's topic sequence, whenever there is one, until ctx ends.
func (f *Follower) listen(ctx context.Context) {
	if f.cfg.ZMQ == noZMQ {
		return
	}
	pauses := backoff.ExponentialBackOff{InitialInterval: f.cfg.Poll, Multiplier: 2, MaxInterval: lastRedial}
	warned := false
	for {
		remote, err := f.findSequence(ctx)
		if err == nil {
			err = remote.FollowSequence(ctx, func() {
				pauses.Reset()
				warned = false
				f.metrics.subscribed.Set(1)
				f.cfg.Log.Info("subscribed to Core's ZMQ", "address", remote)
				f.hints.hear(zmq.Notice{AfterGap: true})
			}, f.hints.hear)
			f.metrics.subscribed.Set(0)
			f.hints.rouse() // Core may have stopped
		}
		if !warned && ctx.Err() == nil {
			warned = true
			f.cfg.Log.Warn("polling Bitcoin Core without ZMQ", "cause", err, "every", f.cfg.Poll)
		}
		if sleep(ctx, pauses.NextBackOff()) != nil {
			return
		}
	}
}

// findSequence asks each time, since Core may have started again with other options.
func (f *Follower) findSequence(ctx context.Context) (zmq.Remote, error) {
	if f.cfg.ZMQ != "" {
		return zmq.ParseRemote(f.cfg.ZMQ, "")
	}
	addresses, err := f.history.SequenceAddresses(ctx)
	if err != nil {
		return zmq.Remote{}, err
	}
	if len(addresses) == 0 {
		return zmq.Remote{}, errNoSequence
	}
	remote, err := zmq.ParseRemote(addresses[0], f.host)
	if err != nil {
		err = fmt.Errorf("it reports %q: %w", addresses[0], err)
	}
	return remote, err
}
