package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/item"
	"github.com/satcast/satcast/internal/payment"
)

const (
	// defaultRange is Bitcoin Core's. It covers a wallet that was in use before the watch began.
	defaultRange = 1000
	// narrowing divides a range that the server has refused.
	narrowing = 4
	// maxDescriptors is the protocol's limit for a stream.
	maxDescriptors = 256
)

// adoptItems makes the state that of the items given now.
func (w *watcher) adoptItems() error {
	watched := payment.Watched{Items: make([]string, 0, len(w.items)), Labels: map[string]string{}}
	w.wallets = wallets{}
	for _, it := range w.items {
		watched.Items = append(watched.Items, it.Text)
		if it.Label != "" {
			watched.Labels[it.Text] = it.Label
		}
		for _, r := range it.Readings {
			w.wallets[r.Descriptor] = append(w.wallets[r.Descriptor], it.Text)
		}
	}
	slices.Sort(watched.Items)
	if n := len(w.wallets); n > maxDescriptors {
		return fmt.Errorf("the items make %d descriptors, and a watch has room for %d; a bare xpub or tpub makes four, so give such keys as descriptors, or split the items between several watches", n, maxDescriptors)
	}
	missing := slices.DeleteFunc(slices.Clone(w.state.Items), watched.Has)
	if len(missing) > 0 && !w.Forget {
		// The cursor would move on without them, and giving them again later would not bring it back.
		return fmt.Errorf("--state %s has %s not given now, such as %s; to stop following those, add --forget", w.State, count(len(missing), "item"), missing[0])
	}
	if at := w.state.Checkpoint; at != nil {
		w.out.note("resuming after block %d, with %s added and %d forgotten",
			at.Cursor.Height, count(len(w.items)-len(w.state.Items)+len(missing), "item"), len(missing))
		maps.DeleteFunc(at.Ranges, func(text string, _ client.Range) bool { return w.wallets[text] == nil })
	}
	w.state.Items = watched.Items
	w.book = payment.NewBook(w.state.Book, watched, w.Confirmations)
	w.state.Book = payment.Snapshot{} // the book has it from here on
	if w.file != nil {
		w.file.outdate()
	}
	return nil
}

// watchesOf returns an item as the SDK takes it.
func (w *watcher) watchesOf(it item.Item) ([]client.Item, error) {
	switch it.Kind {
	case item.Address:
		return []client.Item{client.Address{Text: it.Text}}, nil
	case item.Transaction:
		txid, err := client.ParseHash(it.Text)
		return []client.Item{client.Transaction{Txid: txid}}, err
	case item.Outpoint:
		var out client.Outpoint
		err := out.UnmarshalText([]byte(it.Text))
		return []client.Item{out}, err
	}
	var wallets []client.Item
	for _, r := range it.Readings {
		wallet := client.Wallet{Descriptor: r.Descriptor, Gap: w.Gap, Used: w.used[r.Descriptor], Issued: max(w.indexes, it.Issued)}
		if r.Window < descriptor.MaxWindow {
			wallet.Issued = min(wallet.Issued, r.Window)
		}
		wallets = append(wallets, wallet)
	}
	return wallets, nil
}

// followWithinQuota is follow from the state. Unless --range insists, it narrows the wallets until
// the server takes them: a token's quota may have been chosen for just their gaps.
func (w *watcher) followWithinQuota(ctx context.Context) error {
	for {
		err := w.follow(ctx, w.state.Checkpoint)
		if errors.Is(err, errWiderRange) {
			continue
		}
		refusal, _ := errors.AsType[*client.Refusal](err)
		if refusal == nil || refusal.Reason != client.ReasonQuotaExceeded && refusal.Reason != client.ReasonCapExceeded ||
			w.phase == accepted || w.Range != nil || !w.canNarrow() {
			return err
		}
		w.indexes /= narrowing
		w.out.note("%v; trying %d addresses of each branch, so a wallet that has used more needs a larger quota, or --from", err, max(w.indexes, 2*w.Gap))
	}
}

// canNarrow reports whether a smaller start would watch less. A range that the state has never shrinks.
func (w *watcher) canNarrow() bool {
	return slices.ContainsFunc(w.items, func(it item.Item) bool {
		return slices.ContainsFunc(it.Readings, func(r item.Reading) bool {
			return r.Window > 0 && w.indexes > max(2*w.Gap, it.Issued, w.savedRange(r.Descriptor).Watched)
		})
	})
}

// checkItems names an item of another network, which the server would refuse only as one of many.
func (w *watcher) checkItems(ctx context.Context) error {
	params, err := chain.Network(w.state.Network).Params()
	if err != nil {
		return fmt.Errorf("the server's network: %w", err)
	}
	return checkItemsOn(ctx, params, w.items, w.out)
}

func checkItemsOn(ctx context.Context, params *chaincfg.Params, items []item.Item, out Output) error {
	for _, it := range items {
		notes, err := it.On(ctx, params)
		if err != nil {
			return fmt.Errorf("%s: %w", it.Place, err)
		}
		for _, note := range notes {
			out.note("%s: %s", it.Place, note)
		}
	}
	return nil
}

// locate says where a refused item was given, if there is just one.
func (w *watcher) locate(err error) error {
	refusal, ok := errors.AsType[*client.Refusal](err)
	if !ok || len(refusal.Items) != 1 {
		return err
	}
	refused := refusal.Items[0]
	isRefused := func(watch client.Item) bool {
		if wallet, ok := watch.(client.Wallet); ok {
			watch = client.Wallet{Descriptor: wallet.Descriptor} // as a refusal names it
		}
		return watch == refused
	}
	for _, it := range w.items {
		if watches, _ := w.watchesOf(it); slices.ContainsFunc(watches, isRefused) {
			return fmt.Errorf("%s: %w", it.Place, err)
		}
	}
	return err
}
