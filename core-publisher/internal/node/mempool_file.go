package node

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// netChanges returns what the steps, which the pool has taken, have added to it and removed from it.
func (n *Node) netChanges(steps ...source.Step) (entered, left []mempool.Saved) {
	for _, step := range steps {
		for _, change := range step {
			switch c := change.(type) {
			case source.Entered:
				if e := n.pool.Entry(c.Tx.ID); e != nil {
					entered = append(entered, e.Saved())
				}
			case source.Left:
				if n.pool.Entry(c.Tx.ID) == nil {
					left = append(left, mempool.Saved{ID: c.Tx.ID, Msg: c.Tx.Msg})
				}
			}
		}
	}
	return entered, left
}

// saveAndOffer is for a step that leaves the chain alone. It needs the writer lock.
func (n *Node) saveAndOffer(step source.Step) error {
	if err := n.saved.Append(n.netChanges(step)); err != nil {
		return n.halt(err)
	}
	n.offer(step)
	return nil
}

// tendMempoolFile syncs the file, and compacts it when that is due. It holds the writer lock only
// to copy pointers. Calls must not overlap.
func (n *Node) tendMempoolFile() {
	if n.halt(n.saved.Sync()) != nil || !n.saved.End().Wasteful() {
		return
	}
	var (
		at    mempool.Mark
		pool  mempool.Snapshot
		saved []mempool.Saved
	)
	err := n.whileReady(func() error {
		at, pool, saved = n.saved.End(), n.pool.Snapshot(), n.backlog.List()
		return nil
	})
	if err != nil {
		return
	}
	for _, e := range pool.Index().Entries {
		saved = append(saved, e.Saved())
	}
	_ = n.halt(n.saved.Compact(at, saved))
}

// RestoreMempool offers the saved transactions, as fast as the sink takes them. It fails only if
// ctx ends or the node does. The rest then stay saved.
func (n *Node) RestoreMempool(ctx context.Context) error {
	n.mu.Lock()
	saved := n.backlog.Len()
	n.mu.Unlock()
	for more := saved > 0; more; {
		err := n.pace(ctx)
		if err == nil {
			more, err = n.restoreCluster(n.backlog.TakeNext)
		}
		if err != nil {
			return err
		}
	}
	n.restored.Store(true)
	if saved > 0 {
		n.cfg.Log.Info("mempool restored", "saved", saved, "size", n.MempoolStats().Count)
	}
	return nil
}

// restoreTouched brings back, out of turn, the saved transactions that a newcomer must be judged
// against. Otherwise one that had been replaced could return first, and keep its replacement out.
func (n *Node) restoreTouched(s *mempool.Submission) (err error) {
	for more := !n.MempoolRestored(); more && err == nil; {
		more, err = n.restoreCluster(func() []mempool.Saved { return n.backlog.TakeTouched(s) })
	}
	return err
}

// restoreCluster reports whether take gave it anything. What enters is in the file already.
func (n *Node) restoreCluster(take func() []mempool.Saved) (took bool, err error) {
	if err := n.trimCoins(); err != nil {
		return false, err
	}
	err = n.whileReady(func() error {
		cluster := take()
		took = len(cluster) > 0
		steps, gone, err := n.pool.Restore(n.coins(), cluster)
		if err == nil {
			err = n.saved.Append(nil, gone)
		}
		if err == nil {
			n.offer(steps...)
		}
		return n.halt(err)
	})
	return took, err
}

// MempoolRestored is false from Open until RestoreMempool has offered the last saved transaction
// to the sink, and then true for good. It takes no lock.
func (n *Node) MempoolRestored() bool { return n.restored.Load() }

// RestoringMempool reports whether saved transactions are waiting for RestoreMempool to try them.
func (n *Node) RestoringMempool() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.backlog.Len() > 0
}
