package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/item"
	"github.com/satcast/satcast/internal/payment"
)

// reorgMargin is how many of a state's last blocks are read again when the server can no longer say
// whether they are still in the chain.
const reorgMargin = 100

// Watch prints how each payment of some items stands.
type Watch struct {
	Items         []string `arg:"" optional:"" name:"item" help:"An address, a descriptor, an extended public key, a txid or TXID:VOUT."`
	File          []string `sep:"none" placeholder:"FILE" help:"A list or table of items, or a wallet's export. May be repeated."`
	Confirmations uint32   `default:"6" placeholder:"N" help:"How many make a payment final (default: ${default})."`
	Gap           uint32   `default:"20" placeholder:"N" help:"How many unused addresses of a wallet to watch beyond the last used one (default: ${default})."`
	Range         *uint32  `placeholder:"N" help:"How many addresses of each branch of a wallet to watch from the start (default: 1000, or as many as the server allows)."`
	From          *uint32  `placeholder:"HEIGHT" help:"Also read the past blocks from this one on."`
	State         string   `placeholder:"FILE" help:"Keep the watch's place in this file, and resume from it."`
	Forget        bool     `help:"Stop following the items of --state that are no longer given."`
	Session       string   `placeholder:"NAME" help:"Take over from the watch of this name and token, which ends (default: a name that goes with --state)."`
	Options       `embed:""`
}

// phase is how far a watcher has ever got.
type phase int

const (
	connecting phase = iota
	checked          // the items suit the server's network
	accepted         // the server has taken them all
)

// watcher is a Watch that is running. It belongs to one goroutine.
type watcher struct {
	*Watch
	out     Output
	items   []item.Item
	wallets wallets
	book    *payment.Book
	state   state
	file    *stateFile // nil without --state
	session string
	// indexes is how many of each branch of a wallet are watched from the start.
	indexes uint32
	// used has how many the address index says that each descriptor has used.
	used  map[string]uint32
	phase phase

	txNotes txNotes
}

// Follow returns when ctx ends, or at a failure that no retry would mend.
func (o *Watch) Follow(ctx context.Context, out Output) error {
	if o.Confirmations == 0 || o.Gap == 0 {
		return errors.New("--confirmations and --gap must be at least 1")
	}
	list, err := item.Read(o.Items, o.File)
	if err != nil {
		return err
	}
	w := &watcher{Watch: o, items: list.Items, indexes: *cmp.Or(o.Range, new(uint32(defaultRange)))}
	if o.State != "" {
		if w.file, w.state, err = openState(o.State); err != nil {
			return fmt.Errorf("--state %s: %w", o.State, err)
		}
		defer w.file.close()
	}
	if w.session, err = w.nameSession(); err != nil {
		return fmt.Errorf("--state %s: %w", o.State, err)
	}
	// Only with the state's lock: a watch that is running may be in the middle of a line.
	if w.out, err = out.withWholeLines(); err != nil {
		return err
	}
	for _, note := range list.Notes {
		w.out.note("%s", note)
	}
	return outcome(ctx, w.explainReplaced(w.run(ctx)))
}

func (w *watcher) run(ctx context.Context) error {
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.adoptItems(); err != nil {
		return err
	}
	if forgotten := w.book.Forgotten(); w.From != nil && forgotten > 0 && *w.From <= forgotten {
		w.out.note("--from starts at block %d: the state no longer says which earlier payments were printed", forgotten+1)
		w.From = new(forgotten + 1)
	}
	err := w.followWithinQuota(ctx)
	refusal, _ := errors.AsType[*client.Refusal](err)
	switch {
	case refusal == nil || w.state.Checkpoint == nil:
		return err
	case refusal.Reason == client.ReasonUnknownBlock:
		return fmt.Errorf("%w; the state is from another chain, or the server's node is behind", err)
	case refusal.Reason != client.ReasonTooOld:
		return err
	}

	safe := max(w.state.Checkpoint.Cursor.Height, reorgMargin) - reorgMargin
	if w.From == nil || *w.From > safe {
		return fmt.Errorf("%w; to read all that was missed, add --from %d", err, safe)
	}
	if err := w.book.Rewind(safe); err != nil {
		return err
	}
	return w.follow(ctx, &client.Checkpoint{Cursor: refusal.Head, Ranges: w.state.Checkpoint.Ranges})
}

// follow reads one assured stream. It never returns nil.
func (w *watcher) follow(ctx context.Context, from *client.Checkpoint) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var unfit error
	var c *client.Client
	c, err := w.newClient(w.out, func(s client.Server) {
		if unfit = w.checkNetwork(s); unfit == nil && w.phase == connecting {
			if unfit, w.phase = w.checkItems(ctx), checked; unfit == nil {
				unfit = w.findUsedRanges(ctx, c)
			}
		}
		if unfit != nil {
			stop()
		}
	})
	if err != nil {
		return err
	}
	stream, err := w.assure(c, from)
	if err != nil {
		return err
	}
	announced := false
	for batch, err := range stream.Batches(ctx) {
		if unfit != nil {
			return unfit
		} else if err != nil {
			return w.locate(err)
		}
		w.phase = accepted
		reports, err := apply(w.book, batch, w.wallets)
		if err == nil && batch.Live {
			err = w.commit(batch.Checkpoint, reports)
		}
		if err != nil {
			return err
		}
		w.txNotes.follow(batch, reports, w.book, w.out)
		if batch.Live && !announced {
			announced = true
			w.announce(batch.Checkpoint.Cursor.Height, from == nil && w.From == nil)
		}
	}
	return nil
}

func (w *watcher) assure(c *client.Client, from *client.Checkpoint) (*client.Assured, error) {
	options := client.AssureOptions{From: from, FindMined: true, Session: w.session}
	if w.From == nil { // with it, a wallet that grows has to be read from that block, however old
		options.MaxLookback = payment.Memory
	}
	stream := c.Assure(options)
	for _, it := range w.items {
		watches, err := w.watchesOf(it)
		if err == nil {
			err = stream.Add(watches...)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", it.Place, err)
		}
	}
	if w.From != nil {
		w.out.note("the blocks from %d on are read first, and nothing is printed until then", *w.From)
		stream.Rescan(*w.From)
	}
	return stream, nil
}

func (w *watcher) checkNetwork(s client.Server) error {
	if w.state.Network != "" && w.state.Network != s.Network {
		return fmt.Errorf("%s is on %s, and this watch began on %s", s.Address, s.Network, w.state.Network)
	}
	w.state.Network = s.Network
	return nil
}

func (w *watcher) announce(tip uint32, fromNow bool) {
	hint := ""
	needsFrom := func(it item.Item) bool { return it.Kind != item.Transaction }
	if fromNow && slices.ContainsFunc(w.items, needsFrom) {
		hint = "; what is in a block already is shown only with --from"
	}
	w.out.note("watching %s at block %d%s", count(len(w.items), "item"), tip, hint)
}

func count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}
