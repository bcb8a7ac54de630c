package descriptor

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"
)

var mainnet = &chaincfg.MainNetParams

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// master returns the nth test wallet's private key. The tests take btcd's derivation, which shares
// no code with ours above the curve, as their reference.
func master(n byte) *hdkeychain.ExtendedKey {
	return must(hdkeychain.NewMaster(bytes.Repeat([]byte{n}, 32), mainnet))
}

func xpubOf(n byte) string { return must(master(n).Neuter()).String() }

func publicKey(n byte, path ...uint32) *btcec.PublicKey {
	key := master(n)
	for _, child := range path {
		key = must(key.Derive(child))
	}
	return must(key.ECPubKey())
}

// placeholders turns the names that the tests write into keys.
var placeholders = strings.NewReplacer(
	"XPUB1", xpubOf(1),
	"XPUB2", xpubOf(2),
	"HEX1", hex.EncodeToString(publicKey(1).SerializeCompressed()),
	"HEX2", hex.EncodeToString(publicKey(2).SerializeCompressed()),
	"XONLY", hex.EncodeToString(publicKey(1).SerializeCompressed()[1:]),
	"UNCOMPRESSED", hex.EncodeToString(publicKey(1).SerializeUncompressed()),
)

func parse(t testing.TB, text string) *Descriptor {
	t.Helper()
	d, err := Parse(placeholders.Replace(text), mainnet)
	if err != nil {
		t.Fatalf("Parse(%.200s): %v", text, err)
	}
	return d
}

func expand(t testing.TB, d *Descriptor, start, count uint32) []Derived {
	t.Helper()
	scripts, err := d.Expand(t.Context(), start, count)
	if err != nil {
		t.Fatalf("Expand(%d, %d): %v", start, count, err)
	}
	return scripts
}

func wantError(t testing.TB, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want one that says %q", err, cause)
	}
}

// wantNoEcho fails if err holds any run of the input that is long enough to be part of a key.
func wantNoEcho(t testing.TB, err error, input string) {
	t.Helper()
	const run = 16 // Longer than any name in the grammar.
	for word := range strings.FieldsSeq(err.Error()) {
		for i := 0; i+run <= len(word); i++ {
			if strings.Contains(input, word[i:i+run]) {
				t.Fatalf("the error %q quotes its input", err)
			}
		}
	}
}
