package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/item"
	"github.com/satcast/satcast/internal/schedule"
)

// The limits of one add or removal.
const (
	MaxItems = 100_000
	// MaxScripts counts each item's scripts, or its txid or outpoint.
	MaxScripts = 200_000
	// MaxWork is in key derivations.
	MaxWork = 4 * descriptor.MaxWork
	// MaxText is the longest name or label, in bytes.
	MaxText = 256
)

// Reading an item takes about this long, and this much more for each byte.
const itemCost, byteCost = 2 * time.Microsecond, 100 * time.Nanosecond

// Given is an item as a user gave it. Without a Label it has any that its text gives.
type Given struct{ Item, Label string }

// entry is an item that has been read.
type entry struct {
	place       int // in the request
	text, label string
	keys        []watchedKey
	readings    []*descriptor.Descriptor
	wallets     []*wallet
}

func (e *entry) refuse(kind error, format string, args ...any) error {
	return refuse(kind, "items[%d]: %s", e.place, fmt.Sprintf(format, args...))
}

// CheckText refuses a name or a label that cannot be stored.
func CheckText(what, text string) error {
	switch {
	case len(text) > MaxText:
		return refuse(ErrInvalid, "%s may have at most %d bytes", what, MaxText)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return refuse(ErrInvalid, "%s must be UTF-8, without a NUL", what)
	}
	return nil
}

// readItems leaves out repeats. It derives that many indexes of each wallet, once it has checked the limits.
func readItems(ctx context.Context, given []Given, params *chaincfg.Params, indexes uint32) ([]*entry, error) {
	if len(given) == 0 || len(given) > MaxItems {
		return nil, refuse(ErrInvalid, "there are %d items, and a request must have from 1 to %d", len(given), MaxItems)
	}
	entries, err := parseItems(ctx, given, params)
	if err != nil {
		return nil, err
	}
	scripts, work := 0, 0
	for _, e := range entries {
		scripts += len(e.keys)
		for _, d := range e.readings {
			first, err := d.Begin(0, 1)
			if err != nil {
				return nil, e.refuse(ErrInvalid, "%v", err)
			}
			n := int(indexesOf(d, indexes))
			scripts, work = scripts+n*first.Scripts(), work+first.Work()+(n-1)*d.IndexWork()
		}
	}
	if scripts > MaxScripts || work > MaxWork {
		return nil, refuse(ErrInvalid, "the items take %d scripts and %d keys, and a request may have at most %d and %d: send fewer at once", scripts, work, MaxScripts, MaxWork)
	}
	for _, e := range entries {
		for i, d := range e.readings {
			keys, err := derive(ctx, d, e.wallets[i], 0, indexesOf(d, indexes))
			if err != nil {
				return nil, cmp.Or(ctx.Err(), e.refuse(ErrInvalid, "%v", err))
			}
			e.keys = append(e.keys, keys...)
		}
	}
	return entries, nil
}

func indexesOf(d *descriptor.Descriptor, ofWallet uint32) uint32 {
	if d.Ranged() {
		return ofWallet
	}
	return 1
}

func parseItems(ctx context.Context, given []Given, params *chaincfg.Params) (entries []*entry, _ error) {
	var turn schedule.Turn
	defer turn.End()
	seen := make(map[string]*entry, len(given))
	for i, g := range given {
		if err := turn.Take(ctx, itemCost+time.Duration(len(g.Item))*byteCost); err != nil {
			return nil, err
		}
		e := &entry{place: i}
		if err := e.parse(g, params); err != nil {
			return nil, e.refuse(ErrInvalid, "%v", err)
		}
		switch first := seen[e.text]; {
		case first == nil:
			seen[e.text], entries = e, append(entries, e)
		case first.label == "" || e.label == "" || first.label == e.label:
			first.label = cmp.Or(first.label, e.label)
		default:
			return nil, e.refuse(ErrConflict, "it repeats items[%d] with another label", first.place)
		}
	}
	return entries, nil
}

func (e *entry) parse(g Given, params *chaincfg.Params) error {
	it, err := item.Parse(g.Item)
	if err != nil {
		return err
	}
	if descriptor.HoldsPrivateKey(g.Label) {
		return errors.New("the label holds a private key")
	}
	e.text, e.label = it.Text, cmp.Or(g.Label, it.Label)
	var key Key
	switch it.Kind {
	case item.Address:
		script, err := descriptor.AddressScript(it.Text, params)
		if err != nil {
			return err
		}
		key = ScriptKey(chain.HashScript(script))
	case item.Transaction:
		txid, err := chainhash.NewHashFromStr(it.Text)
		if err != nil {
			return err
		}
		key = TxKey(*txid)
	case item.Outpoint:
		out, err := wire.NewOutPointFromString(it.Text)
		if err != nil {
			return err
		}
		key = OutpointKey(*out)
	}
	if key != "" {
		e.keys = []watchedKey{{key: key}}
	}
	for _, r := range it.Readings {
		d, err := descriptor.Parse(r.Descriptor, params)
		if err != nil {
			return err
		}
		var w *wallet
		if d.Ranged() {
			w = &wallet{id: newID(), descriptor: r.Descriptor}
		}
		e.readings, e.wallets = append(e.readings, d), append(e.wallets, w)
	}
	return CheckText("the label", e.label)
}
