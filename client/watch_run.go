package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// watchRun is a Watch on one connection.
type watchRun struct {
	session
	w      *Watch
	caller context.Context // outlives the link
	// cursorFrozen holds the cursor until the replay from it begins, or live events would move it past
	// what has yet to be replayed.
	cursorFrozen bool
	scanning     bool
	replaced     *pb.WatchSetAccepted
	unplaced     *Unplaced // since the last Synced or Reloaded
}

// categories adds heartbeats, which show silence, and blocks, which move the cursor.
func (r *watchRun) categories() Categories { return r.w.shown | CategoryHeartbeat | CategoryChain }

// follow returns when the connection has ended.
func (r *watchRun) follow() error {
	if err := r.restore(); err != nil {
		return err
	}
	for first := true; ; first = false {
		// The requests are taken with the plan, so each comes after the edits that went before it.
		var chunks []chunk
		var edited, reload bool
		var rescan *span
		r.set.locked(func() {
			edited, reload, rescan = r.behind(), r.w.reload, r.w.rescan
			chunks, r.w.edited = r.set.plan(), false
		})
		if r.scanning {
			rescan = nil
		}
		var err error
		if first || edited {
			err = r.sync(chunks)
		}
		if err == nil && r.cursorFrozen {
			err = r.resume()
		}
		if err == nil && reload {
			err = r.reload()
		}
		if err == nil && rescan != nil {
			err = r.startRescan(*rescan)
		}
		if err == nil {
			err = r.wait(r.set.wake, nil)
		}
		if err != nil {
			return err
		}
	}
}

// restore opens the stream, and leaves every item to be sent.
func (r *watchRun) restore() error {
	if r.w.options.Load != nil {
		loaded, err := r.load()
		if errors.Is(err, errPlaintextSecret) {
			return err // the configuration cannot change
		} else if err != nil {
			return passing{err}
		}
		r.set.locked(func() { r.set.adopt(loaded) })
	}
	r.set.locked(r.set.restart)
	if err := r.start(r.categories(), r.w.shown, r.w.options.RawTx); err != nil {
		return err
	}
	from := r.w.cursor()
	if r.cursorFrozen = from != nil; !r.cursorFrozen {
		r.w.move(r.head)
		return nil
	}
	return r.w.yield(&Resumed{From: *from})
}

func (r *watchRun) load() ([]*entry, error) {
	r.set.locked(func() { r.set.spared = map[key]bool{} })
	items, err := r.w.options.Load(r.caller)
	var loaded []*entry
	if err == nil {
		loaded, err = entriesOf(items, r.client.sendable(watchable))
	}
	if err != nil {
		return nil, fmt.Errorf("load the watch-set: %w", err)
	}
	return loaded, nil
}

func (r *watchRun) sync(chunks []chunk) error {
	for _, c := range chunks {
		_, refusal, err := r.apply(c)
		if refusal != nil {
			err = r.w.yield(refusal)
		}
		if err != nil {
			return err
		}
	}
	var behind bool
	r.set.locked(func() { behind = r.behind() })
	if behind {
		return nil
	}
	return r.w.yield(&Synced{Unplaced: r.takeUnplaced()})
}

func (r *watchRun) takeUnplaced() (u *Unplaced) {
	u, r.unplaced = r.unplaced, nil
	return u
}

// behind reports whether a plan is due. It needs the lock.
func (r *watchRun) behind() bool { return r.w.edited || len(r.set.dirty) > 0 }

func (r *watchRun) resume() error {
	refusal, err := r.insist(0, func() *pb.SubscribeControl {
		return &pb.SubscribeControl{Msg: &pb.SubscribeControl_SetCursor{SetCursor: &pb.SetCursor{Cursor: r.w.cursor().message()}}}
	})
	if refusal == nil {
		return err
	}
	r.cursorFrozen = false
	r.w.move(r.head)
	return r.w.yield(refusal)
}

// reload changes the mirror only once the server has accepted the new set.
func (r *watchRun) reload() error {
	r.set.locked(func() { r.w.reload = false })
	defer r.set.locked(func() { r.set.spared = nil })
	loaded, err := r.load()
	if err != nil {
		return r.w.yield(&Reloaded{Err: err})
	}
	r.set.locked(func() { loaded = r.set.merged(loaded) })
	set := wholeSet(loaded)
	set.Categories = uint32(r.categories())
	refusal, err := r.call(&pb.SubscribeControl{Msg: &pb.SubscribeControl_SetWatchSet{SetWatchSet: set}})
	switch {
	case err != nil:
		if _, retry := errors.AsType[passing](err); retry {
			// The next connection loads the set anyway, and sends it in chunks.
			return cmp.Or(r.w.yield(&Reloaded{Err: err}), err)
		}
		return err
	case refusal != nil:
		return r.w.yield(&Reloaded{Err: refusal})
	}
	r.set.locked(func() {
		r.set.adopt(loaded)
		r.set.have = index(loaded)
	})
	return r.w.yield(&Reloaded{
		Added: r.replaced.GetAdded(), Removed: r.replaced.GetRemoved(), Unchanged: r.replaced.GetUnchanged(), Unplaced: r.takeUnplaced(),
	})
}

func (r *watchRun) startRescan(blocks span) error {
	refusal, err := r.insist(r.client.cfg.MaxThrottled, func() *pb.SubscribeControl { return rescanControl(blocks.from, blocks.to) })
	if refusal != nil {
		return r.endRescan(&RescanEnded{Err: refusal})
	}
	return err
}

// endRescan frees the place first, so that the caller can start the next rescan on hearing of it.
func (r *watchRun) endRescan(end *RescanEnded) error {
	r.set.locked(func() {
		if end.Err != nil {
			end.From, end.To = r.w.rescan.from, r.w.rescan.to
		}
		r.w.rescan, r.scanning = nil, false
	})
	return r.w.yield(end)
}

func (r *watchRun) receive(event Event) error {
	switch e := event.(type) {
	case *answer:
		r.cursorFrozen = r.cursorFrozen && e.msg.GetSetCursorResult().GetAccepted() == nil
		r.scanning = r.scanning || e.msg.GetRescanResult().GetAccepted() != nil
		r.replaced = e.msg.GetSetWatchSetResult().GetAccepted()
		return nil
	case *Unplaced:
		r.unplaced = e.after(r.unplaced)
		return nil
	case *RescanEnded:
		return r.endRescan(e)
	case *DepthReached:
		r.set.locked(func() { r.set.expired(key{kindAlarm, e.Depth, e.Txid}) })
	case *TxFinalized:
		r.set.locked(func() { r.set.expired(key{kind: kindTransaction, hash: e.Txid}) })
	}
	if r.cursorFrozen && categoryOf(event)&(CategoryChain|CategoryMempool) != 0 {
		return nil // the replay will bring it, in order
	}
	// A rescan's match has an old block's cursor. A live one can be passed over too, as it shares its block's.
	frozen := r.cursorFrozen || r.scanning && categoryOf(event) != CategoryChain
	to, _ := event.Cursor()
	at := r.w.cursor()
	if err := r.w.deliver(event, !frozen && (at == nil || to.follows(*at))); err != nil {
		return err
	}
	var rescanning bool
	if r.set.locked(func() { rescanning = r.w.rescan != nil }); rescanning {
		return nil // after a crash, the stored cursor must still say which blocks were missed
	}
	return r.w.Commit(r.caller)
}
