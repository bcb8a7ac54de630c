package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/item"
	"github.com/satcast/satcast/internal/ledger"
)

// LedgerImport adds items to a ledger.
type LedgerImport struct {
	LedgerOptions `embed:""`
	Items         []string `arg:"" optional:"" name:"item" help:"An address, a descriptor, an extended public key, a txid or TXID:VOUT."`
	File          []string `env:"-" sep:"none" placeholder:"FILE" help:"A list or table of items and labels, or a wallet's export. May be repeated."`
	From          *uint32  `env:"-" placeholder:"HEIGHT" help:"Also record the payments in the blocks from this one on."`
	CreditHistory bool     `env:"-" help:"Credit those payments too."`
	DryRun        bool     `env:"-" help:"Check the items and print each with its label, but add nothing."`
}

// Send adds nothing unless every item passes all the checks that a client can make. It fails unless it has added them all.
func (o *LedgerImport) Send(ctx context.Context, out Output) error {
	if o.CreditHistory && o.From == nil {
		return errors.New("--credit-history needs --from")
	}
	items, err := o.read(out)
	if err != nil {
		return err
	}
	c, target, err := o.open(out)
	if err != nil {
		return err
	}
	parts, err := o.plan(ctx, c, target, items, out)
	if err != nil {
		return ledgerOutcome(err)
	} else if o.DryRun {
		return ledgerOutcome(o.list(items, out))
	}

	stored, added := 0, 0
	for _, part := range parts {
		sent := make([]client.LedgerItem, len(part))
		for i, it := range part {
			sent[i] = client.LedgerItem{Item: it.Text, Label: it.Label}
		}
		n, err := target.Add(ctx, sent, client.LedgerAddOptions{FromHeight: o.From, CreditHistory: o.CreditHistory})
		if err != nil {
			return fmt.Errorf("%w; the import stopped after %d of %s, and is safe to run again", placeRefusal(err, part), stored, count(len(items), "item"))
		}
		if stored, added = stored+len(part), added+n; len(parts) > 1 {
			out.note("stored %d of %d items (%d%%)", stored, len(items), 100*stored/len(items))
		}
	}
	if o.JSON {
		return ledgerOutcome(out.jsonLine(map[string]int{"items": stored, "added": added}))
	}
	_, err = fmt.Fprintf(out.Results, "imported %s: %d new\n", count(stored, "item"), added)
	return ledgerOutcome(err)
}

// read is stricter about labels than watch, since here they say whose account is credited.
func (o *LedgerImport) read(out Output) ([]item.Item, error) {
	list, err := item.Read(o.Items, o.File)
	if err != nil {
		return nil, err
	} else if list.Relabelled != nil {
		return nil, list.Relabelled
	}
	for _, note := range list.Notes {
		out.note("%s", note)
	}
	unlabelled := 0
	for _, it := range list.Items {
		if err := ledger.CheckText("the label", it.Label); err != nil {
			return nil, fmt.Errorf("%s: %w", it.Place, err)
		} else if it.Label == "" {
			unlabelled++
		}
	}
	if first := slices.IndexFunc(list.Items, func(it item.Item) bool { return it.Label == "" }); first >= 0 {
		out.note(`no label for %s, starting at %s; in a table, a header can name the column "label"`, count(unlabelled, "item"), list.Items[first].Place)
	}
	return list.Items, nil
}

// plan checks the items against the server's network and the ledger's gap, and divides them into adds.
func (o *LedgerImport) plan(ctx context.Context, c *client.Client, target *client.Ledger, items []item.Item, out Output) ([][]item.Item, error) {
	info, err := target.Info(ctx)
	if err != nil {
		return nil, err
	}
	server, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	params, err := chain.Network(server.Network).Params()
	if err != nil {
		return nil, fmt.Errorf("the server's network: %w", err)
	}
	if err := checkItemsOn(ctx, params, items, out); err != nil {
		return nil, err
	}
	for _, it := range items {
		// A wallet keeps the gap that it was added with, so a note would come too late.
		if needed := min(it.Issued, descriptor.MaxWindow); needed > info.Gap && it.Ranged() {
			return nil, fmt.Errorf("%s: the wallet has made %d addresses, and the ledger's gap of %d could miss payments to them: "+
				"first run satcast ledger create with --gap %d", it.Place, it.Issued, info.Gap, needed)
		}
	}
	if o.From == nil && slices.ContainsFunc(items, item.Item.Ranged) {
		out.note("if a wallet has been used, give --from with a height before its first payment, so that its used addresses are found")
	}
	return divide(items, params, info.Gap, partLimit)
}

// list prints the items as they would be sent.
func (o *LedgerImport) list(items []item.Item, out Output) error {
	buffer := bufio.NewWriter(out.Results) // its Flush reports a failed write
	for _, it := range items {
		if o.JSON {
			_ = Output{Results: buffer}.jsonLine(client.LedgerItem{Item: it.Text, Label: it.Label})
		} else {
			fmt.Fprintf(buffer, "%s\t%s\n", it.Text, it.Label)
		}
	}
	return unwritten("the results", buffer.Flush())
}

// load is what some items ask of an add. Its work is in key derivations.
type load struct{ scripts, work, bytes int }

// partLimit is well within the API's limits, so that an add is over in seconds and fits a small gateway's memory.
// Each item counts as a script at least, so that bounds the items too.
var partLimit = load{scripts: client.MaxLedgerItems / 4, work: descriptor.MaxWork, bytes: 4 << 20}

func loadOf(it item.Item, params *chaincfg.Params, gap uint32) (load, error) {
	l := load{bytes: len(it.Text) + len(it.Label)}
	for _, r := range it.Readings {
		d, err := descriptor.Parse(r.Descriptor, params)
		if err != nil {
			return l, err
		}
		first, err := d.Begin(0, 1)
		if err != nil {
			return l, err
		}
		indexes := 1
		if d.Ranged() {
			indexes = int(gap)
		}
		l.scripts, l.work = l.scripts+indexes*first.Scripts(), l.work+first.Work()+(indexes-1)*d.IndexWork()
	}
	if l.scripts = max(l.scripts, 1); l.scripts > ledger.MaxScripts || l.work > ledger.MaxWork {
		return l, fmt.Errorf("at the ledger's gap of %d, the wallet is larger than one add may be: lower the gap", gap)
	}
	return l, nil
}

// divide keeps the items' order. An item that is over the limit by itself is a part of its own.
func divide(items []item.Item, params *chaincfg.Params, gap uint32, limit load) (parts [][]item.Item, _ error) {
	start, sum := 0, load{}
	for i, it := range items {
		l, err := loadOf(it, params, gap)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", it.Place, err)
		}
		sum = load{sum.scripts + l.scripts, sum.work + l.work, sum.bytes + l.bytes}
		if i > start && (sum.scripts > limit.scripts || sum.work > limit.work || sum.bytes > limit.bytes) {
			parts, start, sum = append(parts, items[start:i]), i, l
		}
	}
	return append(parts, items[start:]), nil
}
