package console

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/item"
)

// usualGap is BIP 44's.
const usualGap = 20

// History prints the past payments and the balance of some items.
type History struct {
	Items   []string `arg:"" optional:"" name:"item" help:"An address, a descriptor, an extended public key, a txid or TXID:VOUT."`
	File    []string `sep:"none" placeholder:"FILE" help:"A list or table of items, or a wallet's export. May be repeated."`
	Gap     *uint32  `placeholder:"N" help:"How many unused addresses in a row end a wallet (default: 20, or as many as its export has made)."`
	From    uint32   `placeholder:"HEIGHT" help:"Leave out the blocks below this one, and their coins."`
	CSV     bool     `name:"csv" help:"Print CSV, for a spreadsheet."`
	Options `embed:""`
}

// Print holds one page at a time. It fails unless it has printed the whole history.
func (o *History) Print(ctx context.Context, out Output) error {
	switch {
	case o.CSV && o.JSON:
		return errors.New("give --csv or --json, not both")
	case o.Gap != nil && *o.Gap == 0:
		return errors.New("--gap must be at least 1")
	}
	list, err := item.Read(o.Items, o.File)
	if err != nil {
		return err
	}
	for _, note := range list.Notes {
		out.note("%s", note)
	}
	c, err := o.newClient(out, func(client.Server) {})
	if err != nil {
		return err
	}
	if err := checkOnServer(ctx, c, list.Items, out); err != nil {
		return plain(err)
	}
	switch pages, err := o.printPages(ctx, c, list.Items, out); {
	case err == nil, errors.Is(err, syscall.EPIPE):
		return nil
	case pages > 0:
		return fmt.Errorf("what was printed is not the whole history: %w", plain(err))
	default:
		return placeRefusal(err, list.Items)
	}
}

// checkOnServer names an item of another network, and shows how each wallet is read.
func checkOnServer(ctx context.Context, c *client.Client, items []item.Item, out Output) error {
	server, err := c.Status(ctx)
	if err != nil {
		return err
	}
	w := watcher{out: out, items: items, state: state{Network: server.Network}}
	return w.checkItems(ctx)
}

func (o *History) printPages(ctx context.Context, c *client.Client, items []item.Item, out Output) (pages int, _ error) {
	options, labels := client.HistoryOptions{Gap: usualGap, FromHeight: o.From}, map[string]string{}
	for _, it := range items {
		options.Items, options.Gap = append(options.Items, it.Text), max(options.Gap, min(it.Issued, descriptor.MaxWindow))
		labels[it.Text] = it.Label
	}
	options.Gap = *cmp.Or(o.Gap, &options.Gap)

	buffer := bufio.NewWriter(out.Results)
	var s statement = &tableStatement{w: buffer}
	if o.JSON {
		s = newJSONStatement(buffer)
	} else if o.CSV {
		s = newCSVStatement(buffer, out, labels, o.From <= 1)
	}
	for page, err := range c.History(ctx, options) {
		if err != nil {
			return pages, err
		}
		for _, p := range page.Payments {
			p.Label = labels[p.Address]
			for _, text := range p.Items {
				p.Label = cmp.Or(p.Label, labels[text])
			}
			s.payment(p)
		}
		if pages++; page.Last {
			s.end(page)
		}
		if err := buffer.Flush(); err != nil {
			return pages, unwritten("the results", err)
		}
	}
	return pages, nil
}

var itemIndex = regexp.MustCompile(`items\[(\d+)\]`)

// placeRefusal says where an item was given, if the server has refused one of those that were sent.
func placeRefusal(err error, sent []item.Item) error {
	cause := err.Error()
	if wrapped, ok := errors.AsType[statusError](err); ok {
		cause = wrapped.GRPCStatus().Message()
	}
	if !strings.HasPrefix(cause, "items[") {
		return plain(err)
	}
	return errors.New(itemIndex.ReplaceAllStringFunc(cause, func(name string) string {
		if i, _ := strconv.Atoi(itemIndex.FindStringSubmatch(name)[1]); i < len(sent) {
			return sent[i].Place.String()
		}
		return name
	}))
}
