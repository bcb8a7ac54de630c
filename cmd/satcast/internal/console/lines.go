package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/eventjson"
	"github.com/satcast/satcast/internal/payment"
)

// line prints a result for a person: the time, a column that says what happened, and the rest.
func (o Output) line(what, rest string) error {
	_, err := fmt.Fprintf(o.Results, "%s  %-14s  %s\n", time.Now().Format(time.TimeOnly), what, rest)
	return err
}

// inert escapes, as JSON does, whatever could steer a terminal, reorder a line or start another. A ledger's labels
// are any text that a client of the API gave.
func inert(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// jsonLine prints a value in one write.
func (o Output) jsonLine(value any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := fmt.Fprintln(o.Results, inert(strings.TrimSuffix(line.String(), "\n")))
	return err
}

func btc(satoshis uint64) string {
	const coin = 100_000_000
	return fmt.Sprintf("%d.%08d BTC", satoshis/coin, satoshis%coin)
}

var reasons = map[string]string{
	"full_pool":      "the mempool was full",
	"expiry":         "it waited too long in the mempool",
	"block_conflict": "a block spent its coins another way",
	"policy":         "the mempool's rules no longer admit it",
	payment.Reorg:    "a reorg undid it",
	payment.Missing:  "it is no longer in the mempool, and is in no block",
}

func describeReason(reason string, replacedBy payment.Hash) string {
	if replacedBy != (payment.Hash{}) {
		return "replaced by " + replacedBy.String()
	}
	return cmp.Or(reasons[reason], reason)
}

func describeEvent(event client.Event) (what, rest string) {
	switch e := event.(type) {
	case *client.MempoolEntered:
		return "mempool", fmt.Sprintf("%s  fee %s, %d vB, %d.%03d sat/vB", e.Txid, btc(e.Fee), e.VSize, e.FeeRate/1000, e.FeeRate%1000)
	case *client.MempoolConfirmed:
		return "mined", fmt.Sprintf("%s  in block %d", e.Txid, e.Height)
	case *client.MempoolReplaced:
		return "replaced", fmt.Sprintf("%s  by %s", e.Txid, e.ReplacedBy)
	case *client.MempoolEvicted:
		return "evicted", fmt.Sprintf("%s  %s", e.Txid, describeReason(e.Reason, payment.Hash{}))
	case *client.BlockConnected:
		return "block", fmt.Sprintf("%s  height %d", e.Hash, e.Height)
	case *client.BlockDisconnected:
		return "disconnected", fmt.Sprintf("%s  height %d", e.Hash, e.Height)
	case *client.Reorg:
		return "reorg", fmt.Sprintf("%s  height %d, to %s  height %d", e.OldTip, e.OldHeight, e.NewTip, e.NewHeight)
	case *client.Heartbeat:
		return "heartbeat", "up " + e.Uptime.Round(time.Second).String()
	case *client.Status:
		return "status", fmt.Sprintf("%s %s (%s): %s", e.Kind, e.State, e.Severity, e.Message)
	}
	return "other", string(eventjson.Append(nil, event.Proto()))
}

func describeReport(r payment.Report, required uint32) (what, rest string) {
	what = string(r.Status)
	if r.Status == payment.Confirming {
		what += fmt.Sprintf(" %d/%d", r.Confirmations, r.Required(required))
	}
	return what, describeDetails(r)
}

func describeDetails(r payment.Report) string {
	rest := describePayment(r.Payment)
	if r.Height != 0 {
		rest += fmt.Sprint("  block ", r.Height)
	}
	if r.Coinbase {
		rest += "  (a mining reward)"
	}
	if r.Status == payment.Withdrawn {
		rest += "  (" + describeReason(r.Reason, r.ReplacedBy) + ")"
	} else if r.Reason == payment.Reorg {
		rest += "  (after a reorg)"
	}
	if r.Label != "" {
		rest += "  label: " + r.Label
	}
	return rest
}

func describePayment(p payment.Payment) string {
	amount, script := "an undisclosed amount", cmp.Or(p.Address, "a script with no address")
	if p.Amount != nil {
		amount = btc(*p.Amount)
	}
	switch p.Kind {
	case payment.Received:
		return fmt.Sprintf("%s to %s  %s:%d", amount, script, p.Txid, p.Index)
	case payment.Spent:
		return fmt.Sprintf("%s spent from %s  %s input %d", amount, script, p.Txid, p.Index)
	case payment.SpentOutpoint:
		return fmt.Sprintf("spend of %s  %s input %d", p.Items[0], p.Txid, p.Index)
	}
	return "transaction " + p.Txid.String()
}
