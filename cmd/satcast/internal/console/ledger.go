package console

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/descriptor"
)

// LedgerOptions are those of every command about a ledger.
type LedgerOptions struct {
	Name    string `arg:"" name:"ledger" help:"The ledger's name."`
	Options `embed:""`
}

// open does not connect.
func (o *LedgerOptions) open(out Output) (*client.Client, *client.Ledger, error) {
	if descriptor.HoldsPrivateKey(o.Name) { // as when the name is left out, and an item takes its place
		return nil, nil, descriptor.ErrPrivateKey
	}
	c, err := o.newClient(out, func(client.Server) {})
	if err != nil {
		return nil, nil, err
	}
	return c, c.Ledger(o.Name), nil
}

// ledgerOutcome returns what a command that must finish should exit with. A reader that has seen enough is no failure.
func ledgerOutcome(err error) error {
	switch {
	case errors.Is(err, syscall.EPIPE):
		return nil
	case errors.Is(err, client.ErrNoLedger):
		return errors.New("this tenant has no ledger of that name: satcast ledger create makes one")
	}
	return plain(err)
}

// LedgerPart picks some of a ledger's payments.
type LedgerPart struct {
	Label   *string `env:"-" xor:"part" placeholder:"LABEL" help:"Only this label's payments. An empty one picks those that have none."`
	Address *string `env:"-" xor:"part" placeholder:"ADDRESS" help:"Only this address's payments."`
}

func (p LedgerPart) filter() (client.LedgerFilter, error) {
	if descriptor.HoldsPrivateKey(unlessNil(p.Label) + unlessNil(p.Address)) {
		return client.LedgerFilter{}, descriptor.ErrPrivateKey
	}
	return client.LedgerFilter(p), nil
}

// LedgerCreate makes a ledger, or changes its settings. They are not read from the environment, where
// SATCAST_CONFIRMATIONS and SATCAST_GAP are meant for watch.
type LedgerCreate struct {
	LedgerOptions `embed:""`
	Confirmations *uint32 `env:"-" placeholder:"N" help:"How many make a payment final (at first: 6)."`
	Gap           *uint32 `env:"-" placeholder:"N" help:"How many unused addresses of each wallet are watched (at first: 20)."`
	MinCredit     *uint64 `env:"-" placeholder:"SATOSHIS" help:"Record a smaller payment, but do not credit it (at first: 0)."`
	IdleDays      *uint32 `env:"-" placeholder:"DAYS" help:"Delete the ledger once nobody has used it for this long (at first: 0, for never)."`
}

// Put leaves alone the settings that are not given.
func (o *LedgerCreate) Put(ctx context.Context, out Output) error {
	settings := client.LedgerSettings{MinCredit: o.MinCredit, IdleDays: o.IdleDays}
	// The SDK would take a 0 for "leave it alone".
	if o.Confirmations != nil {
		if settings.Confirmations = *o.Confirmations; settings.Confirmations == 0 {
			return errors.New("--confirmations must be at least 1")
		}
	}
	if o.Gap != nil {
		if settings.Gap = *o.Gap; settings.Gap == 0 {
			return errors.New("--gap must be at least 1")
		}
	}
	_, ledger, err := o.open(out)
	if err != nil {
		return err
	}
	switch info, err := ledger.Put(ctx, settings); {
	case err != nil:
		return ledgerOutcome(err)
	case o.JSON:
		return ledgerOutcome(out.jsonLine(info))
	default:
		return ledgerOutcome(out.facts("ledger", info.Name, "settings", describeSettings(info)))
	}
}

// LedgerShow prints how a ledger stands.
type LedgerShow struct {
	LedgerOptions `embed:""`
	LedgerPart    `embed:""`
}

// Print gives the whole ledger's summary, and the balance of the part.
func (o *LedgerShow) Print(ctx context.Context, out Output) error {
	return ledgerOutcome(o.print(ctx, out))
}

func (o *LedgerShow) print(ctx context.Context, out Output) error {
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
		return err
	}
	balance, asOf, err := ledger.Balance(ctx, filter)
	if err != nil {
		return err
	}
	if info.Seq = asOf.Seq; o.JSON {
		return out.jsonLine(struct {
			client.LedgerInfo
			ID      string         `json:"id"`
			Balance client.Balance `json:"balance"`
		}{info, asOf.ID, balance})
	}
	sync, amounts := "in sync", describeAmounts(balance)
	if !info.InSync {
		sync = "not in sync, so payments may be missing"
	}
	if o.Label != nil {
		amounts += fmt.Sprintf(`, for the label "%s"`, *o.Label)
	} else if o.Address != nil {
		amounts += ", for " + *o.Address
	}
	return out.facts(
		"ledger", info.Name,
		"settings", describeSettings(info),
		"watching", count(int(info.Items), "item")+", "+count(int(info.Scripts), "script"),
		"chain", fmt.Sprintf("block %d, %s", info.Height, sync),
		"feed", count(int(info.Seq), "event"),
		"balance", amounts,
	)
}

func describeSettings(info client.LedgerInfo) string {
	text := fmt.Sprintf("final at %s, gap %d", count(int(info.Confirmations), "confirmation"), info.Gap)
	if info.MinCredit > 0 {
		text += ", no credit below " + btc(info.MinCredit)
	}
	if info.IdleDays > 0 {
		text += ", deleted after " + count(int(info.IdleDays), "idle day")
	}
	return text
}

// facts prints names and values, which alternate.
func (o Output) facts(pairs ...string) error {
	var text strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&text, "%-8s  %s\n", pairs[i], inert(pairs[i+1]))
	}
	_, err := fmt.Fprint(o.Results, text.String())
	return unwritten("the results", err)
}
