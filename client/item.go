package client

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/satcast/satcast/client/internal/bitcoin"
)

// maxWindow is the most indexes that the protocol allows a descriptor.
const maxWindow = 1000

// Item is something to watch: a [Script], [Address], [Outpoint], [Transaction], [DepthAlarm],
// [Descriptor], [Wallet], [Prefix] or [ScanKey]. Adding one again replaces its settings, such as
// MinAmount, and removing one ignores them.
type Item interface {
	// entry checks the item as far as is possible without a server.
	entry() (*entry, error)
}

// Script watches payments to an output script and spends from it.
type Script struct {
	Hash      ScriptHash
	MinAmount uint64 // smaller ones do not match
}

func (s Script) entry() (*entry, error) {
	return &entry{key: key{kind: kindScript, hash: s.Hash}, item: s}, nil
}

// Address is the same item as the [Script] that it stands for, except that the gateway refuses one
// of another network.
type Address struct {
	Text      string
	MinAmount uint64 // smaller ones do not match
}

// ScriptHash returns the hash of the address's script, or why it is no address.
func (a Address) ScriptHash() (ScriptHash, error) {
	e, err := a.entry()
	if err != nil {
		return ScriptHash{}, err
	}
	return e.key.hash, nil
}

func (a Address) entry() (*entry, error) {
	script, network, err := bitcoin.AddressScript(a.Text)
	if err != nil {
		return nil, fmt.Errorf("not an address: %w", err)
	}
	return &entry{key: key{kind: kindScript, hash: HashScript(script)}, item: a, class: network}, nil
}

// Outpoint names an output. As an item it watches for the spend.
type Outpoint struct {
	Txid Hash
	Vout uint32
}

// String returns TXID:VOUT.
func (o Outpoint) String() string { return fmt.Sprintf("%s:%d", o.Txid, o.Vout) }

// MarshalText returns what String does.
func (o Outpoint) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads what String returns.
func (o *Outpoint) UnmarshalText(text []byte) error {
	id, index, _ := strings.Cut(string(text), ":")
	txid, badID := ParseHash(id)
	vout, badIndex := strconv.ParseUint(index, 10, 32)
	if badID != nil || badIndex != nil {
		return errors.New("an outpoint is TXID:VOUT")
	}
	*o = Outpoint{txid, uint32(vout)}
	return nil
}

func (o Outpoint) entry() (*entry, error) {
	return &entry{key: key{kindOutpoint, o.Vout, o.Txid}, item: o}, nil
}

// Transaction follows a transaction through the mempool, blocks and reorgs.
type Transaction struct {
	Txid Hash
	// CloseAt ends the watch with [TxFinalized] at that many confirmations. Zero means never, and
	// is all that an [Assured] takes.
	CloseAt uint32
}

func (t Transaction) entry() (*entry, error) {
	return &entry{key: key{kind: kindTransaction, hash: t.Txid}, item: t, class: strconv.Itoa(int(t.CloseAt))}, nil
}

// DepthAlarm fires once, with [DepthReached], when a transaction has that many confirmations. It is
// only for a [Watch].
type DepthAlarm struct {
	Txid  Hash
	Depth uint32
}

func (a DepthAlarm) entry() (*entry, error) {
	if a.Depth == 0 {
		return nil, errors.New("an alarm's depth must be at least 1")
	}
	return &entry{key: key{kindAlarm, a.Depth, a.Txid}, item: a, class: strconv.Itoa(int(a.Depth))}, nil
}

// Descriptor watches a window of the scripts of an output descriptor or a bare extended public key.
// Adding the same Text again slides the window. It is only for a [Watch]; see [Wallet].
type Descriptor struct {
	Text  string
	Start uint32
	Count uint32 // indexes on each branch, at most 1,000; zero means 1
}

// silentDescriptor matches BIP 392's sp() and its keys, which always hold the scan secret.
var silentDescriptor = regexp.MustCompile(`(?i)\bsp\(|sp(scan|spend)1`)

func (d Descriptor) entry() (*entry, error) {
	switch {
	case bitcoin.HoldsPrivateKey(d.Text):
		return nil, errors.New("the descriptor holds a private key, and was not sent")
	case silentDescriptor.MatchString(d.Text):
		return nil, errors.New("the descriptor holds a silent-payment secret, and was not sent: use a ScanKey")
	case d.Text == "" || !printable(d.Text):
		return nil, errors.New("the descriptor is empty, or is not printable ASCII")
	case d.Count > maxWindow:
		return nil, fmt.Errorf("a window has at most %d indexes", maxWindow)
	}
	return &entry{key: descriptorKey(d.Text), item: d}, nil
}

func descriptorKey(text string) key {
	return key{kind: kindDescriptor, hash: sha256.Sum256([]byte(text))}
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// Prefix watches every script whose hash starts with certain bits, so that the gateway does not
// learn which of them matter. See [PrefixWatcher].
type Prefix struct {
	Lead uint32 // the hash's first four bytes, big-endian, of which only the top Bits count
	Bits int    // at most 32; by default a gateway wants at least 8
}

// Prefix returns the prefix of that length which covers the script.
func (h ScriptHash) Prefix(bits int) Prefix {
	return Prefix{binary.BigEndian.Uint32(h[:]), bits}.masked()
}

func (p Prefix) masked() Prefix {
	p.Lead &^= ^uint32(0) >> max(p.Bits, 0)
	return p
}

func (p Prefix) entry() (*entry, error) {
	if p.Bits < 1 || p.Bits > 32 {
		return nil, errors.New("a prefix has 1 to 32 bits")
	}
	p = p.masked()
	return &entry{key: key{kindPrefix, p.Lead, [32]byte{byte(p.Bits)}}, item: p, class: strconv.Itoa(p.Bits)}, nil
}

// maxLabels is the most labels that the protocol allows a scan key.
const maxLabels = 16

// ScanKey has the gateway find a wallet's silent payments. The gateway can then see them but not
// spend them. Adding one needs TLS, or every server on loopback, or [Config.AllowPlaintextToken].
// The secret is left out when the key is printed or encoded as JSON.
type ScanKey struct {
	Secret   [32]byte `json:"-"` // b_scan
	SpendKey PublicKey
	Labels   []uint32 // at most 16; include 0 to find change
}

// Validate reports why a gateway would not take the key.
func (k ScanKey) Validate() error {
	_, err := k.entry()
	return err
}

// ID returns the public key of the secret, by which matches name the key, or zero if the secret is
// invalid. It multiplies on the curve, so call it once rather than for each match.
func (k ScanKey) ID() PublicKey {
	if !bitcoin.ValidSecret(k.Secret) {
		return PublicKey{}
	}
	return bitcoin.PublicKey(k.Secret)
}

// Format prints the key without its secret, whatever the verb.
func (k ScanKey) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "{SpendKey:%s Labels:%d}", k.SpendKey, k.Labels)
}

func (k ScanKey) entry() (*entry, error) {
	k.Labels = slices.Compact(slices.Sorted(slices.Values(k.Labels)))
	switch {
	case !bitcoin.ValidSecret(k.Secret):
		return nil, errors.New("the scan secret is not a private key")
	case !bitcoin.OnCurve(k.SpendKey):
		return nil, errors.New("the spend key is not a compressed public key")
	case len(k.Labels) > maxLabels:
		return nil, fmt.Errorf("a scan key has at most %d labels", maxLabels)
	}
	return &entry{key: key{kind: kindScanKey, hash: sha256.Sum256(k.Secret[:])}, item: k}, nil
}
