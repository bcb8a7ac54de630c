package console

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

// statement is a history in one format. Each writes to a bufio.Writer, whose Flush reports a failed write.
type statement interface {
	payment(client.Payment)
	// end follows the last page's payments.
	end(last *client.HistoryPage)
}

// minedAt is in UTC, and empty for a pending payment.
func minedAt(p client.Payment) string {
	if p.Height == 0 {
		return ""
	}
	return time.Unix(int64(p.BlockTime), 0).UTC().Format(time.DateTime)
}

// change is what a payment adds to the balance. The spend of an outpoint adds nothing, since its coin was never counted.
func change(p client.Payment) int64 {
	switch payment.Kind(p.Kind) {
	case payment.Received:
		return int64(*p.Amount)
	case payment.Spent:
		return -int64(*p.Amount)
	}
	return 0
}

func signedBTC(satoshis int64) string {
	if satoshis < 0 {
		return "-" + btc(uint64(-satoshis))
	}
	return "+" + btc(uint64(satoshis))
}

func describeBalance(last *client.HistoryPage) string {
	return fmt.Sprintf("balance at block %d: %s", last.Checkpoint.Cursor.Height, describeAmounts(*last.Balance))
}

func describeAmounts(b client.Balance) string {
	text := fmt.Sprintf("%s confirmed, %s pending", btc(b.Confirmed), signedBTC(b.Pending))
	if b.Immature > 0 {
		text += fmt.Sprintf("; %s is mining rewards that are too young to spend", btc(b.Immature))
	}
	return text
}

// tableStatement has columns of fixed widths, since it never sees all the rows at once.
type tableStatement struct {
	w     *bufio.Writer
	begun bool
}

func (s *tableStatement) row(cells ...any) {
	line := fmt.Sprintf("%-19s  %7s  %-10s  %19s  %-64s  %-64s  %s", cells...)
	fmt.Fprintln(s.w, strings.TrimRight(line, " "))
}

func (s *tableStatement) payment(p client.Payment) {
	if !s.begun {
		s.begun = true
		s.row("TIME (UTC)", "BLOCK", "STATUS", "AMOUNT", "TXID", "ADDRESS", "LABEL")
	}
	amount, subject := signedBTC(change(p)), cmp.Or(p.Address, "a script with no address")
	switch payment.Kind(p.Kind) {
	case payment.SpentOutpoint:
		amount, subject = "", "spend of "+p.Items[0]
	case payment.Transaction:
		amount, subject = "", "the transaction"
	}
	s.row(minedAt(p), unlessZero(p.Height), p.Status, amount, p.Txid, subject, p.Label)
}

func (s *tableStatement) end(last *client.HistoryPage) {
	if !s.begun {
		fmt.Fprintln(s.w, "no payments")
	}
	fmt.Fprintf(s.w, "\n%s\n", describeBalance(last))
}

type jsonStatement struct{ lines *json.Encoder }

func newJSONStatement(w *bufio.Writer) jsonStatement {
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	return jsonStatement{lines}
}

func (s jsonStatement) payment(p client.Payment) { _ = s.lines.Encode(p) }

func (s jsonStatement) end(last *client.HistoryPage) {
	cursor := last.Checkpoint.Cursor
	_ = s.lines.Encode(struct {
		Balance     *client.Balance    `json:"balance"`
		Height      uint32             `json:"height"`
		Cursor      client.Cursor      `json:"cursor"`
		NextIndexes []client.NextIndex `json:"next_indexes,omitempty"`
	}{last.Balance, cursor.Height, cursor, last.NextIndexes})
}

// csvStatement has only payments as rows, so that a column can be summed. The whole balance is a note.
type csvStatement struct {
	rows *csv.Writer
	out  Output
	// balance is after the last row. It is nil if the history starts late, and may spend coins that it never saw.
	balance *int64
}

func newCSVStatement(w *bufio.Writer, out Output, labels map[string]string, whole bool) *csvStatement {
	for _, label := range labels {
		if strings.ContainsFunc(label, func(r rune) bool { return r > unicode.MaxASCII }) {
			_, _ = w.WriteString(byteOrderMark)
			break
		}
	}
	s := &csvStatement{rows: csv.NewWriter(w), out: out} // it writes straight to a bufio.Writer
	if whole {
		s.balance = new(int64)
	}
	_ = s.rows.Write(slices.Insert(paymentColumns(), afterAmount, "balance_sat"))
	return s
}

func (s *csvStatement) payment(p client.Payment) {
	if s.balance != nil {
		*s.balance += change(p)
	}
	_ = s.rows.Write(slices.Insert(paymentCells(p), afterAmount, unlessNil(s.balance)))
}

func (s *csvStatement) end(last *client.HistoryPage) { s.out.note("%s", describeBalance(last)) }
