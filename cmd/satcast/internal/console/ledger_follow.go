package console

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

// LedgerFollow prints a ledger's feed.
type LedgerFollow struct {
	LedgerOptions `embed:""`
	After         string `env:"-" default:"0" placeholder:"SEQ[:ID]" help:"Start after this event, or with \"now\" after the newest (default: at the first)."`
}

// Follow returns when ctx ends, or at a failure that no retry would mend.
func (o *LedgerFollow) Follow(ctx context.Context, out Output) error {
	err := o.follow(ctx, out)
	if errors.Is(err, client.ErrFeedGone) {
		return fmt.Errorf("the feed cannot go on from there, because its events have expired, or the ledger was restored or made anew. "+
			"Run satcast ledger export, set your credits from its credited_sat, and follow from the --after that it prints. In detail, %w", plain(err))
	}
	if errors.Is(err, client.ErrNoLedger) {
		return ledgerOutcome(err)
	}
	return outcome(ctx, err)
}

func (o *LedgerFollow) follow(ctx context.Context, out Output) error {
	seq, id, _ := strings.Cut(o.After, ":")
	after, err := client.FeedPlace{ID: id}, error(nil)
	if after.Seq, err = strconv.ParseUint(seq, 10, 64); err != nil && o.After != "now" {
		return errors.New(`--after must be an event's SEQ or SEQ:ID, or "now"`)
	}
	if out, err = out.withWholeLines(); err != nil {
		return err
	}
	_, ledger, err := o.open(out)
	if err != nil {
		return err
	}
	if o.After == "now" {
		if after, err = ledger.Feed().Newest(ctx); err != nil {
			return err
		}
		out.note("following with --after %s", describePlace(after))
	}
	for event, err := range ledger.Feed().Follow(ctx, after) {
		if err != nil {
			return err
		}
		if o.JSON {
			err = out.jsonLine(event)
		} else {
			_, err = fmt.Fprintln(out.Results, describeLedgerEvent(event))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describePlace writes it as --after takes it.
func describePlace(p client.FeedPlace) string {
	return strings.TrimSuffix(fmt.Sprintf("%d:%s", p.Seq, p.ID), ":")
}

// describeLedgerEvent has no time of day, since the event may be old.
func describeLedgerEvent(e client.LedgerEvent) string {
	r := payment.Report{
		Status: payment.Status(e.Status), Reason: e.Reason, ReplacedBy: payment.Hash(e.ReplacedBy),
		Payment: payment.Payment{
			ID:      payment.ID{Kind: payment.Kind(e.Kind), Txid: payment.Hash(e.Txid), Index: e.Index},
			Address: e.Address, Amount: e.Amount, Coinbase: e.Coinbase, Height: e.Height, Label: e.Label,
		},
	}
	if r.Kind == payment.SpentOutpoint {
		r.Items = []string{e.SpentTxid.String() + ":" + unlessNil(e.SpentVout)}
	}
	what, credit := e.Status, ""
	if r.Status == payment.Confirming {
		what += fmt.Sprint(" ", e.Confirmations)
	}
	if e.Credit != 0 {
		credit = "credit " + signedBTC(e.Credit)
	} else if e.Historic {
		credit = "historic"
	}
	return inert(fmt.Sprintf("%-6d  %-14s  %-22s  %s", e.Seq, what, credit, describeDetails(r)))
}
