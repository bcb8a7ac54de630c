package console

import (
	"bufio"
	"context"
	"encoding/csv"
	"fmt"
	"slices"

	"github.com/satcast/satcast/client"
)

// LedgerExport prints a ledger's payments.
type LedgerExport struct {
	LedgerOptions `embed:""`
	LedgerPart    `embed:""`
}

// Print holds one page at a time. It fails unless it has printed every payment.
func (o *LedgerExport) Print(ctx context.Context, out Output) error {
	filter, err := o.filter()
	if err != nil {
		return err
	}
	_, ledger, err := o.open(out)
	if err != nil {
		return err
	}
	info, err := ledger.Info(ctx)
	if err != nil {
		return ledgerOutcome(err)
	}
	if !info.InSync {
		out.note("the ledger is not in sync, so payments may be missing")
	}
	pages, err := o.printPages(ctx, ledger, filter, out)
	if err = ledgerOutcome(err); err != nil && pages > 0 {
		return fmt.Errorf("what was printed is not the whole list: %w", err)
	}
	return err
}

func (o *LedgerExport) printPages(ctx context.Context, ledger *client.Ledger, filter client.LedgerFilter, out Output) (pages int, _ error) {
	// A failed write is reported by Flush.
	buffer := bufio.NewWriter(out.Results)
	rows, payments, asOf := csv.NewWriter(buffer), 0, client.FeedPlace{} // it writes straight to a bufio.Writer
	for page, err := range ledger.Payments(ctx, filter) {
		if err != nil {
			return pages, err
		}
		if pages++; pages == 1 && !o.JSON {
			_, _ = buffer.WriteString(byteOrderMark) // a label on any later page may need it
			_ = rows.Write(append(slices.Insert(paymentColumns(), afterAmount, "credited_sat"), "historic", "payment_id"))
		}
		for _, p := range page.Payments {
			if o.JSON {
				_ = Output{Results: buffer}.jsonLine(p)
			} else {
				_ = rows.Write(append(slices.Insert(paymentCells(p.Payment), afterAmount, fmt.Sprint(p.Credited)), fmt.Sprint(p.Historic), p.PaymentID))
			}
		}
		if err := buffer.Flush(); err != nil {
			return pages, unwritten("the results", err)
		}
		payments, asOf = payments+len(page.Payments), page.AsOf
	}
	out.note("exported %s; the feed goes on with --after %s", count(payments, "payment"), describePlace(asOf))
	return pages, nil
}
