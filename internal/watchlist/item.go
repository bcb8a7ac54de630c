// Package watchlist reads the things that a person asks to have watched.
//
// No error from this package quotes an item, which could be a secret pasted by mistake.
package watchlist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/descriptor"
)

// Item is an address, a descriptor, an extended public key, a txid or an outpoint.
type Item struct {
	// Text is the same whatever case the item was given in, and has no descriptor checksum.
	Text string
	// Place says where it was given, such as "argument 2".
	Place string
	// Watch is a client.Address, Wallet, Transaction or Outpoint.
	Watch client.Item
}

const kinds = "an address, a descriptor, an extended public key, a txid or TXID:VOUT"

var (
	errNoItem    = errors.New("mistyped, or not " + kinds)
	errSpace     = errors.New("an item has no spaces: give one at a time, and start a comment with #")
	errCharacter = errors.New("an item has only printable ASCII; a file must be UTF-8, or UTF-16 with a byte-order mark")
)

// parse checks all that does not depend on the network.
func parse(text string) (Item, error) {
	switch {
	case descriptor.HoldsPrivateKey(text):
		return Item{}, descriptor.ErrPrivateKey
	case strings.ContainsFunc(text, unicode.IsSpace):
		return Item{}, errSpace
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		return Item{}, errCharacter
	case strings.Contains(text, "(") || descriptor.LooksExtended(text):
		return parseWallet(text)
	}
	if txid, err := client.ParseHash(text); err == nil {
		return Item{Text: txid.String(), Watch: client.Transaction{Txid: txid}}, nil
	}
	if out := (client.Outpoint{}); out.UnmarshalText([]byte(text)) == nil {
		return Item{Text: out.String(), Watch: out}, nil
	}
	if !isAddress(text) {
		return Item{}, errNoItem
	}
	if lower := strings.ToLower(text); lower != text && isAddress(lower) { // only bech32 survives this
		text = lower
	}
	return Item{Text: text, Watch: client.Address{Text: text}}, nil
}

func isAddress(text string) bool {
	_, err := client.Address{Text: text}.ScriptHash()
	return err == nil
}

func parseWallet(text string) (Item, error) {
	var first error
	// The network matters only to addr(), and these have every form of address.
	for _, params := range []*chaincfg.Params{&chaincfg.MainNetParams, &chaincfg.TestNet3Params, &chaincfg.RegressionNetParams} {
		_, err := descriptor.Parse(text, params)
		if err == nil {
			body, _, _ := strings.Cut(text, "#")
			return Item{Text: body, Watch: client.Wallet{Descriptor: body}}, nil
		}
		first = cmp.Or(first, err)
	}
	return Item{}, first
}

// On checks the item against a network. For an extended key or a ranged descriptor it returns a
// note by which a person can tell whether that is their wallet.
func (i Item) On(ctx context.Context, params *chaincfg.Params) (note string, err error) {
	switch i.Watch.(type) {
	case client.Address:
		_, err = descriptor.AddressScript(i.Text, params)
	case client.Wallet:
		note, err = describeWallet(ctx, i.Text, params)
	}
	return note, err
}

func describeWallet(ctx context.Context, text string, params *chaincfg.Params) (string, error) {
	d, err := descriptor.Parse(text, params)
	if err != nil || !d.Ranged() {
		return "", err
	}
	derived, err := d.Expand(ctx, 0, 1)
	if err != nil {
		return "", err
	}
	script := derived[0].Script
	address, ok := descriptor.ScriptAddress(script, params)
	switch first := "first address " + address; {
	case !ok:
		return fmt.Sprintf("first script %x", script), nil
	case !descriptor.LooksExtended(text):
		return first, nil
	case txscript.IsPayToPubKeyHash(script):
		return "read as legacy (P2PKH), " + first + "; for a segwit or Taproot wallet, give 'wpkh(KEY/<0;1>/*)' or 'tr(KEY/<0;1>/*)' instead", nil
	case txscript.IsPayToScriptHash(script):
		return "read as nested segwit (P2SH-P2WPKH), " + first, nil
	default:
		return "read as native segwit (P2WPKH), " + first, nil
	}
}
