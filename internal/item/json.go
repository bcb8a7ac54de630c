package item

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/satcast/satcast/internal/descriptor"
)

// maxIssued is the most indexes that a stream's descriptors have room for.
const maxIssued = 256 * descriptor.MaxWindow

var (
	errOtherCoin = errors.New("an account of another coin")
	errSigners   = errors.New("a multisig wallet in a format that is not known: export its descriptor")

	// The names of fields, in order of preference.
	descriptorFields = []string{"desc", "descriptor", "recv_descriptor", "change_descriptor", "receive", "internal", "descriptors", "accountDerivation"}
	keyFields        = []string{"xpub", "ExtPubKey", "extendedPublicKey", "zpub", "ypub", "tpub", "upub", "vpub"}
	pathFields       = []string{"deriv", "derivation", "freshAddressPath", "AccountKeyPath", "bip32Path", "derivationPath", "path"}
	labelFields      = []string{"label", "name", "wallet_name"}
	signerFields     = []string{"quorum", "threshold", "cosigners", "signers", "sigs_required", "keystores", "p2wsh_deriv"}

	electrumMultisig = regexp.MustCompile(`^(\d+)of(\d+)$`)
	coldcardAccount  = regexp.MustCompile(`^bip\d+`)
	bitcoinCurrency  = regexp.MustCompile(`^(bitcoin(_(testnet\d?|regtest|signet))?)?$`)
)

// object is a JSON object. Its getters return the zero value for a field of another type.
type object map[string]any

func (o object) text(names ...string) string {
	for _, name := range names {
		if text, _ := o[name].(string); text != "" {
			return text
		}
	}
	return ""
}

func (o object) object(name string) object { return asObject(o[name]) }

func (o object) list(name string) []any {
	list, _ := o[name].([]any)
	return list
}

func asObject(value any) object {
	o, _ := value.(map[string]any)
	return o
}

func count(value any) uint32 {
	n, _ := value.(float64)
	return uint32(min(max(n, 0), maxIssued))
}

// export walks a wallet's JSON. It goes no deeper than the first thing that describes a wallet,
// since below that are other people's addresses and the keys of single signers.
type export struct {
	*reader
	at Place
	// numbered says that at counts the entries of one value, rather than being a line.
	numbered bool
}

// json takes one value or several: BIP 329 has one a line, and Electrum appends changes after commas.
func (r *reader) json(text string, at Place, name string) {
	for first := true; ; first = false {
		rest := strings.TrimLeft(text, ", \t\n\ufeff\x1a")
		if at.number += strings.Count(text[:len(text)-len(rest)], "\n"); rest == "" {
			return
		}
		var value any
		decoder := json.NewDecoder(strings.NewReader(rest))
		if err := decoder.Decode(&value); err != nil { // its error would quote the text
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				at.number += strings.Count(rest[:min(int(syntax.Offset), len(rest))], "\n")
			}
			r.fail(at, errors.New("the JSON is damaged or cut short"))
			return
		}
		own := rest[:decoder.InputOffset()]
		e := export{reader: r, at: at}
		if text = rest[len(own):]; first && trim(text) == "" {
			e.at, e.numbered = newPlace(name+", entry ", 0), true
		}
		if err := secretField(value); err != nil {
			r.fail(at, err)
			return
		}
		e.value(value, "")
		at.number += strings.Count(own, "\n")
	}
}

// secretField finds the secrets that only their names give away, such as those in hex or encrypted.
func secretField(value any) (err error) {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			err = cmp.Or(err, secretField(element))
		}
	case map[string]any:
		for name, field := range v {
			if text, _ := field.(string); text != "" && secretName.MatchString(name) {
				return errors.New("the file holds a private key or a seed, and is not accepted; export the wallet's descriptor or public key")
			}
			err = cmp.Or(err, secretField(field))
		}
	}
	return err
}

func (e *export) next() Place {
	if e.numbered {
		e.at.number++
	}
	return e.at
}

func (e *export) value(value any, label string) {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			if text, ok := element.(string); !ok {
				e.value(element, label)
			} else if resemblesItem(text) {
				e.word(e.next(), label, text)
			}
		}
	case map[string]any:
		e.object(v, label)
	}
}

func (e *export) object(o object, label string) {
	label = cmp.Or(o.text(labelFields...), label)
	names := slices.Sorted(maps.Keys(o))
	switch key := o.text(keyFields...); {
	case o.text("type") != "" && o.text("ref") != "":
		e.bip329(o)
	case o.text("op") != "": // a change to Electrum's history
	case o.text("wallet_type") != "":
		e.electrum(o)
	case !bitcoinCurrency.MatchString(ledgerCurrency(o)):
		e.skip(e.next(), errOtherCoin)
	case slices.ContainsFunc(names, coldcardAccount.MatchString):
		e.coldcard(o, names)
	case e.descriptors(o, label):
	case o.list("extendedPublicKeys") != nil:
		e.caravan(o, label)
	case slices.ContainsFunc(signerFields, func(name string) bool { return o[name] != nil }):
		e.fail(e.next(), errSigners)
	case key != "":
		e.key(e.next(), label, key, o.text(pathFields...), 0)
		if key := o.text("TaprootExtPubKey"); key != "" { // Wasabi
			e.key(e.next(), label, key, "86", 0)
		}
	case o.text("address", "Address") != "":
		e.word(e.next(), label, o.text("address", "Address"))
	case o.text("txid") != "" && o["vout"] != nil && o.list("vout") == nil:
		e.word(e.next(), label, fmt.Sprint(o.text("txid"), ":", o["vout"]))
	case o.text("txid") != "":
		e.word(e.next(), label, o.text("txid"))
	default:
		for _, name := range names {
			text, isText := o[name].(string)
			switch {
			case resemblesItem(name): // Electrum's labels, or Core's addresses by label
				e.word(e.next(), text, name)
			case isText && resemblesAddressOrWallet(text):
				e.word(e.next(), cmp.Or(label, name), text)
			default:
				e.value(o[name], label)
			}
		}
	}
}

// ledgerCurrency returns the coin of an account of Ledger Live, whose id is TYPE:VERSION:COIN:KEY:MODE.
func ledgerCurrency(o object) string {
	if id := strings.Split(o.text("id"), ":"); len(id) == 5 {
		return id[2]
	}
	return o.text("currencyId")
}

// descriptors takes those that an object has itself, as in the exports of Core, HWI and Specter,
// and reports whether it has any.
func (e *export) descriptors(o object, label string) (found bool) {
	issued := max(count(o["next"]), count(o["next_index"]), count(o["address_index"]), count(o["change_index"]))
	if span := o.list("range"); len(span) == 2 {
		issued = max(issued, count(span[1])+1)
	} else if o["range"] != nil {
		issued = max(issued, count(o["range"])+1)
	}
	for _, name := range descriptorFields {
		for _, value := range append(o.list(name), o[name]) {
			text, _ := value.(string)
			if !resemblesItem(text) {
				continue
			}
			item, err := parseWord(trim(text))
			item.Issued, found = min(issued, maxIssued), true
			at := e.next()
			e.take(at, label, item, err)
			// Specter exports the first branch, and means both.
			if change := strings.ReplaceAll(item.Text, "/0/*", "/1/*"); err == nil && name == "descriptor" && change != item.Text {
				e.word(at, label, change)
			}
		}
	}
	return found
}

// bip329 takes a record of labels. An input's names the spender rather than the coin, and a public
// key's has no address.
func (e *export) bip329(o object) {
	switch at, ref := e.next(), o.text("ref"); strings.ToLower(unwrap(plain(o.text("type")))) {
	case "addr", "tx", "output", "xpub":
		if item, err := parseWord(ref); errors.Is(err, errCosigner) {
			e.skip(at, err)
		} else {
			e.take(at, o.text("label"), item, err)
		}
	case "pubkey":
		e.skip(at, errPublicKey)
	case "spscan":
		e.skip(at, errSilentKey)
	case "input":
	default:
		e.skip(at, errors.New("a label of a type that is not known"))
	}
}

// coldcard takes the generic export, which has the master key and an account for each purpose.
func (e *export) coldcard(o object, names []string) {
	for _, name := range names {
		account := o.object(name)
		switch key, path := account.text("xpub"), account.text("deriv"); {
		case account.text("spscan") != "":
			e.skip(e.next(), errSilentKey)
		case key == "":
		case slices.ContainsFunc(cosignerPurposes, func(purpose string) bool { return strings.HasPrefix(name, "bip"+purpose) }):
			e.skip(e.next(), errCosigner)
		default:
			e.key(e.next(), "", key, path, 0)
		}
	}
}

func (e *export) caravan(o object, label string) {
	var keys []string
	for _, signer := range o.list("extendedPublicKeys") {
		keys = append(keys, asObject(signer).text("xpub"))
	}
	quorum := o.object("quorum")
	item, err := sortedMultisig(fmt.Sprint(count(quorum["requiredSigners"])), int(count(quorum["totalSigners"])), keys, o.text("addressType"))
	e.take(e.next(), label, item, err)
}

// electrum takes a wallet file, and the labels of the wallet's own addresses.
func (e *export) electrum(o object) {
	addresses, labels, keystore := o.object("addresses"), o.object("labels"), o.object("keystore")
	own := slices.Concat(addresses.list("receiving"), addresses.list("change"))
	issued := uint32(min(max(len(addresses.list("receiving")), len(addresses.list("change"))), maxIssued))
	switch m := electrumMultisig.FindStringSubmatch(o.text("wallet_type")); {
	case m != nil:
		var keys []string
		for _, name := range slices.Sorted(maps.Keys(o)) {
			if key := o.object(name).text("xpub"); key != "" && strings.HasPrefix(name, "x") {
				keys = append(keys, key)
			}
		}
		signers, _ := strconv.Atoi(m[2]) // too large a number matches no count of keys
		item, err := sortedMultisig(m[1], signers, keys, "")
		item.Issued = issued
		e.take(e.next(), "", item, err)
	case keystore.text("xpub") != "":
		e.key(e.next(), keystore.text("label"), keystore.text("xpub"), "", issued) // Electrum goes by the key's version, whatever its path
	case len(keystore.object("keypairs")) > 0:
		e.fail(e.next(), descriptor.ErrPrivateKey)
	case o.text("wallet_type") == "imported":
		for _, address := range slices.Sorted(maps.Keys(addresses)) {
			e.word(e.next(), labels.text(address), address)
		}
	default:
		e.fail(e.next(), errors.New("this kind of Electrum wallet has no descriptor: export a list of its addresses"))
	}
	for _, value := range own {
		if address, _ := value.(string); labels.text(address) != "" {
			e.word(e.next(), labels.text(address), address)
		}
	}
}
