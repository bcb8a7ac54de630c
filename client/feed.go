package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
)

var (
	// errLeft unwinds a stream whose caller has left the loop.
	errLeft   = errors.New("the loop was left")
	errReused = errors.New("a stream can be read only once")
)

// once makes a single-use iterator of run, which hands over values until that or anything else fails.
func once[T any](used *atomic.Bool, run func(handOver func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := errReused
		if !used.Swap(true) {
			err = run(func(v T) error {
				if !yield(v, nil) {
					return errLeft
				}
				return nil
			})
		}
		if !errors.Is(err, errLeft) {
			var none T
			yield(none, err)
		}
	}
}

// feed hands events to the caller of a Subscription or a Watch, and keeps their cursor.
type feed struct {
	shown Categories
	store CursorStore
	used  atomic.Bool
	yield func(Event) error

	// mu is held across Save, so that an earlier cursor cannot overwrite a later one.
	mu        sync.Mutex
	at, saved *Cursor // replaced, never changed
	loaded    bool    // until then, a save could overwrite a later cursor with the configured one
}

func newFeed(shown Categories, from *Cursor, store CursorStore) *feed {
	f := &feed{shown: shown, store: store}
	if from != nil {
		f.at = new(*from)
	}
	return f
}

// events runs use on one link after another.
func (f *feed) events(ctx context.Context, c *Client, sessionName string, use func(*link) error) iter.Seq2[Event, error] {
	return once(&f.used, func(yield func(Event) error) error {
		f.yield = yield
		if err := f.load(ctx); err != nil {
			return err
		}
		return c.persist(ctx, sessionName, use)
	})
}

func (f *feed) load(ctx context.Context) error {
	if f.store == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	stored, err := f.store.Load(ctx)
	if err != nil {
		return fmt.Errorf("load the cursor: %w", err)
	}
	if f.loaded = true; stored != nil {
		f.at, f.saved = stored, stored
	}
	return nil
}

func (f *feed) cursor() *Cursor {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.at
}

func (f *feed) move(to *Cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at = to
}

// Cursor returns the last cursor that was handed over, or else where the stream began, if it has.
func (f *feed) Cursor() (Cursor, bool) {
	if at := f.cursor(); at != nil {
		return *at, true
	}
	return Cursor{}, false
}

// Commit saves the cursor now, rather than when the loop asks for the next event. Call it before
// leaving the loop, if the last event has been dealt with. It does nothing without a store.
func (f *feed) Commit(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.loaded || f.at == f.saved {
		return nil
	}
	if err := f.store.Save(ctx, *f.at); err != nil {
		return fmt.Errorf("save the cursor: %w", err)
	}
	f.saved = f.at
	return nil
}

// deliver hands over an event unless its category is hidden. If advance is set, the event's cursor
// is the stream's from then on. Commit only afterwards, so that a crash repeats the event.
func (f *feed) deliver(event Event, advance bool) error {
	at := f.cursor()
	if block, ok := event.(*BlockConnected); ok && at != nil && block.Height > at.Height && block.Height-at.Height > 1 {
		if err := f.yield(&Gap{From: at.Height + 1, To: block.Height - 1}); err != nil {
			return err
		}
	}
	if to, ok := event.Cursor(); ok && advance {
		f.move(&to)
	}
	if category := categoryOf(event); category == 0 || category&f.shown != 0 {
		return f.yield(event)
	}
	return nil
}

// categoryOf returns 0 for an event that a stream gets only by asking for it.
func categoryOf(event Event) Categories {
	switch msg := event.Proto(); {
	case msg.GetMempool() != nil:
		return CategoryMempool
	case msg.GetChain() != nil:
		return CategoryChain
	case msg.GetHeartbeat() != nil:
		return CategoryHeartbeat
	}
	return 0
}
