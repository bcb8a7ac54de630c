package item

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/satcast/satcast/internal/descriptor"
)

var (
	silentPayment = regexp.MustCompile(`(?i)^sp\(|\b(t?sp|sprt)(scan|spend)1`)

	errSilentKey = errors.New("a silent-payment descriptor or key, which needs a scan key's watch rather than an item; it holds a secret, so keep it private")
	errPublicKey = errors.New("a bare public key, which does not say what kind of address it has: write it as wpkh(KEY) or pk(KEY), or as combo(KEY) for all but Taproot")
	errCosigner  = errors.New("the key of one signer of a multisig wallet, which alone has no addresses: give the wallet's descriptor")
)

// unwatchable has the things that people take for items. The first that matches names the text.
var unwatchable = []struct {
	form *regexp.Regexp
	err  error
}{
	{silentPayment, errSilentKey},
	{regexp.MustCompile(`(?i)(^|[:=])(t?sp|sprt)1q\w{50}`), errors.New("a silent-payment address, whose payments only its scan key can find")},
	{regexp.MustCompile(`(?i)^lightning:|(^|=)(ln(bc|tb|sb)|ln[oir]1|lnurl1)\w{20}`), errors.New("a Lightning invoice, offer or link, which is not paid on the chain")},
	{regexp.MustCompile(`^(\[[^\]]*\])?(0[23][[:xdigit:]]{64}|04[[:xdigit:]]{128})$`), errPublicKey},
	{regexp.MustCompile(`^0[23][[:xdigit:]]{64}@`), errors.New("a Lightning node, which is not paid on the chain")},
	{regexp.MustCompile(`(?i)^https?://|^[\w.-]+\.[a-z]{2,}(:\d+)?/`), errors.New("a URL, such as a block explorer's: give only the address or txid in it")},
	{regexp.MustCompile(`^[\w.+-]+@[\w-]+\.\w`), errors.New("a Lightning address or payment name, which has no fixed address on the chain")},
	{regexp.MustCompile(`^PM8T\w{100}`), errors.New("a BIP 47 payment code, which has other addresses for each payer")},
	{regexp.MustCompile(`^cHNidP8|^70736274ff`), errors.New("a PSBT: give its txid, or the address that it pays")},
	{regexp.MustCompile(`^0[123]000000[[:xdigit:]]{112}`), errors.New("a raw transaction: give its txid")},
	{regexp.MustCompile(`^(QklFM|U1BSVz)`), errors.New("an encrypted wallet file: export the wallet's descriptor or public key")},
	{regexp.MustCompile(`^0x[[:xdigit:]]{40}|^(ltc1|bitcoincash:|litecoin:|ethereum:|liquidnetwork:|lq1|ex1)\w{20}`), errors.New("an address of another chain than Bitcoin")},
}

// shortestToken is the length from which a run of letters and digits is no word or serial number.
const shortestToken = 25

// whyNot names text that is no item for what it is.
func whyNot(text string) error {
	if len(text) < shortestToken && !strings.ContainsAny(text, "@/") { // as most cells of a table are
		return errNoItem
	}
	for _, u := range unwatchable {
		if u.form.MatchString(text) {
			return u.err
		}
	}
	return errNoItem
}

var descriptorStart = regexp.MustCompile(`\b(w?sh|w?pkh|pk|(raw)?tr|combo|(sorted)?multi|addr|raw|sp)\(`)

func startsDescriptor(text string) bool {
	return strings.Contains(text, "(") && descriptorStart.MatchString(text)
}

// resemblesItem reports whether text seems meant as an item, and so must not pass for a title.
func resemblesItem(text string) bool {
	for token := range tokens(plain(text)) {
		if len(token) >= shortestToken && strings.ContainsAny(token, "0123456789") {
			return true
		}
	}
	return resemblesAddressOrWallet(text)
}

// resemblesAddressOrWallet leaves out the hashes and serial numbers that rows have beside an item.
func resemblesAddressOrWallet(text string) bool {
	const shortestBech32, longestBase58 = 8, 36
	text = plain(text)
	for token := range tokens(text) {
		if len(token) < shortestBech32 || isHex(token) {
			continue
		}
		switch params := networkOf(token); {
		case params == nil:
			if len(token) >= shortestToken && descriptor.LooksExtended(token) {
				return true
			}
		case hasPrefixFold(token, params.Bech32HRPSegwit):
			return true
		case len(token) >= shortestToken && len(token) <= longestBase58 && strings.ContainsFunc(token, unicode.IsLower) && strings.ContainsAny(token, "123456789"):
			return true
		}
	}
	return startsDescriptor(text)
}
