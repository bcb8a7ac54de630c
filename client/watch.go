package client

import (
	"context"
	"errors"
	"iter"
)

// WatchOptions shape a [Watch]. The zero value gives matches only, from now.
type WatchOptions struct {
	// Categories is the firehose to deliver beside the matches. The gateway silently leaves out
	// tweaks, and status if the token lacks rpc:read.
	Categories Categories
	// From and Store are as in [SubscribeOptions]. They resume the firehose, but not the matches.
	From  *Cursor
	Store CursorStore
	// RawTx puts the whole transaction in script and silent-payment matches.
	RawTx bool
	// Load, if set, returns the whole watch-set. It replaces the items before each connection and
	// at each [Watch.Reload], except for those that are added or removed while it runs. If it fails
	// before a connection, that is retried. A [ScanKey] that may not be sent then ends the stream.
	Load func(context.Context) ([]Item, error)
	// Session is as in [AssureOptions].
	Session string
}

// Watch is a stream of matches that keeps its watch-set across connections. It does not recover
// the matches that it misses between them, nor take back one that a reorg or a replacement undoes:
// [Resumed] and [Lagged] say when to rescan. An [Assured] does all that by itself.
//
// Its methods are safe for concurrent use, and can be called from the loop over Events. They do not
// wait for the gateway: what they ask is sent while the loop is waiting for an event.
type Watch struct {
	*feed
	client  *Client
	options WatchOptions

	set *watchSet
	// These are under set.mu.
	edited bool // since the last plan; a Synced is due even if nothing changed
	reload bool
	rescan *span // from Rescan until its RescanEnded
}

// span is the heights from and to, and those between.
type span struct{ from, to uint32 }

// Synced says that the gateway has answered for every edit so far, so each item that was not
// refused is being matched. It comes on each connection, and after edits.
type Synced struct {
	envelope
	// Unplaced is set if some of those edits' alarms or auto-closes may be on transactions too old to find.
	Unplaced *Unplaced
}

// Resumed is the first event of a connection that continues from a cursor. The matches since then,
// those of the cursor's own block included, may have been missed.
type Resumed struct {
	envelope
	From Cursor
}

// Reloaded answers [Watch.Reload]. The counts take each of a descriptor's scripts as one.
type Reloaded struct {
	envelope
	Added, Removed, Unchanged uint32
	// Unplaced is as in [Synced].
	Unplaced *Unplaced
	// Err is the loader's error or a [*Refusal], and the watch-set is as it was. Or it is why the
	// connection ended, and the next one loads the set.
	Err error
}

// RescanEnded answers [Watch.Rescan], after its matches.
type RescanEnded struct {
	envelope
	From, To uint32 // To is cut to the tip
	Matches  uint64
	// Err is a [*Refusal], or why the connection ended. The rescan is then incomplete, its matches
	// may be of a stale branch, and it is not repeated.
	Err error
}

// Watch returns a stream that connects when it is read.
func (c *Client) Watch(options WatchOptions) *Watch {
	return &Watch{feed: newFeed(options.Categories, options.From, options.Store), client: c, options: options, set: newWatchSet()}
}

func watchable(item Item) error {
	if _, ok := item.(Wallet); ok {
		return errors.New("a Wallet needs an assured watch; a plain one takes a Descriptor")
	}
	return nil
}

// Add watches items. If one is invalid it returns the cause and adds none.
//
// An add that is rate-limited is sent again. Items that the gateway refuses otherwise, or too
// often, are dropped and named in a [Refusal] event. A descriptor then goes back to its last
// window that was not refused.
func (w *Watch) Add(items ...Item) error {
	return w.edit(items, w.client.sendable(watchable), func(e *entry) { w.set.put(e) })
}

// Remove stops watching items, and ignores those that are not watched. If one is invalid it
// returns the cause and removes none.
func (w *Watch) Remove(items ...Item) error {
	return w.edit(items, watchable, func(e *entry) { w.set.remove(e.key) })
}

func (w *Watch) edit(items []Item, allow func(Item) error, change func(*entry)) error {
	entries, err := entriesOf(items, allow)
	w.set.edit(func() {
		for _, e := range entries {
			change(e)
			w.edited = true
		}
	})
	return err
}

// Reload runs [WatchOptions.Load] and replaces the watch-set in one step, with no gap for the items
// that stay. A [Reloaded] event answers it; calls made before it starts share one.
func (w *Watch) Reload() error {
	if w.options.Load == nil {
		return errors.New("the watch has no loader")
	}
	w.set.edit(func() { w.reload = true })
	return nil
}

// Rescan matches up to 10,000 past blocks, both ends included, against the items added so far. The
// matches come among the live ones, and then a [RescanEnded]. Until then, another Rescan fails.
func (w *Watch) Rescan(from, to uint32) (err error) {
	w.set.edit(func() {
		if w.rescan != nil {
			err = errors.New("the last rescan has not ended")
		} else {
			w.rescan = &span{from, to}
		}
	})
	return err
}

// Events reads the stream, and can be ranged over once. An error is final, and is ctx's if that
// has ended.
func (w *Watch) Events(ctx context.Context) iter.Seq2[Event, error] {
	return w.events(ctx, w.client, w.options.Session, func(l *link) error {
		r := &watchRun{w: w, caller: ctx}
		r.session = session{link: l, set: w.set, handle: r.receive}
		err := r.follow()
		if _, retry := errors.AsType[passing](err); retry && r.scanning {
			if err := r.endRescan(&RescanEnded{Err: err}); err != nil {
				return err
			}
		}
		return err
	})
}
