// Package item turns what people type, paste or export from a wallet into things to watch.
//
// Text that can be read in several ways is read in all of them, since a wrong guess would miss
// payments in silence. No error or note quotes the input, which could be a secret given by mistake.
package item

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/descriptor"
)

// Kind says what an item is.
type Kind uint8

// The kinds, from the one that says least about a row of a table to those that say most.
const (
	Transaction Kind = iota + 1 // a txid
	Outpoint                    // TXID:VOUT
	Address
	Wallet // a descriptor, or one or more extended public keys
)

const kinds = "an address, a descriptor, an extended public key, a txid or TXID:VOUT"

// Item is something to watch.
type Item struct {
	Kind Kind
	// Issued is how many indexes of each branch an export says that its wallet has made, or 0.
	Issued uint32
	// Text names the item, and parses to it again. It has no checksum, and bech32 and ids are in
	// lower case. State files hold it, so the text of an input must not change between releases.
	Text string
	// Readings has each descriptor that a Wallet may stand for. State files hold these too.
	Readings []Reading
	// Label is valid UTF-8 on one line, without control characters.
	Label string
	Place Place
}

// Ranged reports whether the item is a wallet with a wildcard.
func (i Item) Ranged() bool {
	return slices.ContainsFunc(i.Readings, func(r Reading) bool { return r.Window > 0 })
}

// Reading is one meaning of a Wallet.
type Reading struct {
	Descriptor string
	// Window is the most indexes that one window of the descriptor may have, or 0 without a wildcard.
	Window uint32
	as     string // for a person, unless the item spelt the descriptor out
}

// Place says where an item was given, such as "argument 2".
type Place struct {
	prefix *string // shared by a file's items, of which there may be millions
	number int
}

func newPlace(prefix string, number int) Place { return Place{&prefix, number} }

func (p Place) String() string {
	if p.prefix == nil {
		return "the item"
	}
	return *p.prefix + strconv.Itoa(p.number)
}

// On checks the item against a network. It returns a note for each reading that has a wildcard, by
// which a person can tell whether that is their wallet.
func (i Item) On(ctx context.Context, params *chaincfg.Params) (notes []string, err error) {
	if i.Kind == Address && !validOn(i.Text, params) {
		_, err = descriptor.AddressScript(i.Text, params)
		return nil, err
	}
	for _, r := range i.Readings {
		script, err := r.firstScript(ctx, params)
		if err != nil {
			return nil, err
		} else if r.Window == 0 {
			continue
		}
		note := fmt.Sprintf("first script %x", script)
		if address, ok := descriptor.ScriptAddress(script, params); ok {
			note = "first address " + address
		}
		if r.as != "" {
			note = "read as " + r.as + ", " + note
		}
		notes = append(notes, note)
	}
	return notes, nil
}

func (r Reading) firstScript(ctx context.Context, params *chaincfg.Params) ([]byte, error) {
	d, err := descriptor.Parse(r.Descriptor, params)
	if err != nil {
		return nil, err
	}
	derived, err := d.Expand(ctx, 0, 1)
	if err != nil {
		return nil, err
	}
	return derived[0].Script, nil
}

// networks have every form of address between them.
var networks = []*chaincfg.Params{&chaincfg.MainNetParams, &chaincfg.TestNet3Params, &chaincfg.RegressionNetParams}

// networkOf goes by the start of the text, and returns nil if no address starts that way.
func networkOf(text string) *chaincfg.Params {
	for _, params := range networks {
		if hasPrefixFold(text, params.Bech32HRPSegwit+"1") {
			return params
		}
	}
	switch first := text[:min(len(text), 1)]; first {
	case "1", "3":
		return &chaincfg.MainNetParams
	case "m", "n", "2":
		return &chaincfg.TestNet3Params
	}
	return nil
}

// validOn saves decoding an address a second time.
func validOn(address string, params *chaincfg.Params) bool {
	own := networkOf(address)
	if strings.HasPrefix(address, own.Bech32HRPSegwit) {
		return own.Bech32HRPSegwit == params.Bech32HRPSegwit
	}
	return own.PubKeyHashAddrID == params.PubKeyHashAddrID
}
