package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/watchlist"
)

// reorgMargin is how many of a state's last blocks are read again when the server can no longer say
// whether they are still in the chain.
const reorgMargin = 100

// Watch prints how each payment of some items stands.
type Watch struct {
	Items         []string `arg:"" optional:"" name:"item" help:"An address, a descriptor, an extended public key, a txid or TXID:VOUT."`
	File          []string `sep:"none" placeholder:"FILE" help:"A file with one item a line. May be repeated."`
	Confirmations uint32   `default:"6" placeholder:"N" help:"How many make a payment final (default: ${default})."`
	Gap           uint32   `default:"20" placeholder:"N" help:"How many unused addresses of a wallet to watch beyond the last used one (default: ${default})."`
	From          *uint32  `placeholder:"HEIGHT" help:"Also read the past blocks from this one on."`
	State         string   `placeholder:"FILE" help:"Keep the watch's place in this file, and resume from it."`
	Forget        bool     `help:"Stop following the items of --state that are no longer given."`
	Options       `embed:""`
}

// watcher is a Watch that is running. It belongs to one goroutine.
type watcher struct {
	*Watch
	out    Output
	items  []watchlist.Item
	ledger *payment.Ledger
	state  state
	file   *stateFile // nil without --state

	txNotes txNotes
}

// Follow returns when ctx ends, or at a failure that no retry would mend.
func (o *Watch) Follow(ctx context.Context, out Output) error {
	if o.Confirmations == 0 || o.Gap == 0 {
		return errors.New("--confirmations and --gap must be at least 1")
	}
	items, err := watchlist.Read(o.Items, o.File)
	if err != nil {
		return err
	}
	w := &watcher{Watch: o, items: items}
	if o.State != "" {
		if w.file, w.state, err = openState(o.State); err != nil {
			return fmt.Errorf("--state %s: %w", o.State, err)
		}
		defer w.file.close()
	}
	// Only with the state's lock: a watch that is running may be in the middle of a line.
	if w.out, err = out.withWholeLines(); err != nil {
		return err
	}
	return outcome(ctx, w.run(ctx))
}

func (w *watcher) run(ctx context.Context) error {
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.adoptItems(); err != nil {
		return err
	}
	if forgotten := w.state.Ledger.Forgotten; w.From != nil && forgotten > 0 && *w.From <= forgotten {
		w.out.note("--from starts at block %d: the state no longer says which earlier payments were printed", forgotten+1)
		w.From = new(forgotten + 1)
	}
	err := w.follow(ctx, w.state.Checkpoint)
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
	if err := w.ledger.Rewind(safe); err != nil {
		return err
	}
	return w.follow(ctx, &client.Checkpoint{Cursor: refusal.Head, Ranges: w.state.Checkpoint.Ranges})
}

// adoptItems makes the state that of the items given now.
func (w *watcher) adoptItems() error {
	watched := make(map[string]bool, len(w.items))
	for _, item := range w.items {
		watched[item.Text] = true
	}
	missing := slices.DeleteFunc(slices.Clone(w.state.Items), func(item string) bool { return watched[item] })
	if len(missing) > 0 && !w.Forget {
		// The cursor would move on without them, and giving them again later would not bring it back.
		return fmt.Errorf("--state %s has %s not given now, such as %s; to stop following those, add --forget", w.State, count(len(missing), "item"), missing[0])
	}
	if at := w.state.Checkpoint; at != nil {
		w.out.note("resuming after block %d, with %s added and %d forgotten",
			at.Cursor.Height, count(len(watched)-len(w.state.Items)+len(missing), "item"), len(missing))
		maps.DeleteFunc(at.Ranges, func(item string, _ client.Range) bool { return !watched[item] })
	}
	w.state.Items = slices.Sorted(maps.Keys(watched))
	w.ledger = payment.NewLedger(w.state.Ledger, watched, w.Confirmations)
	return nil
}

// follow reads one assured stream. It never returns nil.
func (w *watcher) follow(ctx context.Context, from *client.Checkpoint) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var wrongServer error
	checked := false
	c, err := w.newClient(w.out, func(s client.Server) {
		if wrongServer = w.checkNetwork(s); wrongServer == nil && !checked {
			wrongServer, checked = w.checkItems(ctx), true
		}
		if wrongServer != nil {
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
		if wrongServer != nil {
			return wrongServer
		} else if err != nil {
			return w.locate(err)
		}
		reports, err := w.ledger.Apply(batch)
		if err == nil && batch.Live {
			err = w.commit(batch.Checkpoint, reports)
		}
		if err != nil {
			return err
		}
		w.txNotes.follow(batch, reports, w.ledger, w.out)
		if batch.Live && !announced {
			announced = true
			w.announce(batch.Checkpoint.Cursor.Height, from == nil && w.From == nil)
		}
	}
	return nil
}

func (w *watcher) assure(c *client.Client, from *client.Checkpoint) (*client.Assured, error) {
	options := client.AssureOptions{From: from, FindMined: true}
	if w.From == nil { // with it, a wallet that grows has to be read from that block, however old
		options.MaxLookback = payment.Memory
	}
	stream := c.Assure(options)
	for _, item := range w.items {
		watch := item.Watch
		if wallet, ok := watch.(client.Wallet); ok {
			wallet.Gap = w.Gap
			watch = wallet
		}
		if err := stream.Add(watch); err != nil {
			return nil, fmt.Errorf("%s: %w", item.Place, err)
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

// checkItems names an item of another network, which the server would refuse only as one of many.
func (w *watcher) checkItems(ctx context.Context) error {
	params, err := chain.Network(w.state.Network).Params()
	if err != nil {
		return fmt.Errorf("the server's network: %w", err)
	}
	for _, item := range w.items {
		if note, err := item.On(ctx, params); err != nil {
			return fmt.Errorf("%s: %w", item.Place, err)
		} else if note != "" {
			w.out.note("%s: %s", item.Place, note)
		}
	}
	return nil
}

// locate says where a refused item was given, if there is just one.
func (w *watcher) locate(err error) error {
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && len(refusal.Items) == 1 {
		if i := slices.IndexFunc(w.items, func(item watchlist.Item) bool { return item.Watch == refusal.Items[0] }); i >= 0 {
			return fmt.Errorf("%s: %w", w.items[i].Place, err)
		}
	}
	return err
}

func (w *watcher) announce(tip uint32, fromNow bool) {
	hint := ""
	needsFrom := func(item watchlist.Item) bool { _, isTxid := item.Watch.(client.Transaction); return !isTxid }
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
