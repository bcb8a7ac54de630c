package bip352

import (
	"bytes"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/wire/v2"
	secp256k1 "gitlab.com/yawning/secp256k1-voi"
)

const (
	keySize     = secp256k1.CompressedPointSize
	annexPrefix = 0x50
	// nums is BIP 341's internal key that nobody can sign for.
	nums = "\x50\x92\x9b\x74\xc1\xa0\x49\x54\xb7\x8b\x4b\x60\x35\xe9\x7a\x5e" +
		"\x07\x8a\x5a\x0f\x28\xec\x96\xd5\x47\xbf\xee\x9a\xce\x80\x3a\xc0"
)

// hasForm reports whether a script is a 20-byte hash between prefix and suffix.
func hasForm(script []byte, prefix, suffix string) bool {
	return len(script) == len(prefix)+20+len(suffix) &&
		string(script[:len(prefix)]) == prefix && string(script[len(prefix)+20:]) == suffix
}

// isFutureWitness reports whether a script is a witness program of version 2 to 16. To spend one
// rules a transaction out, as a later version of the BIP may give it a key.
func isFutureWitness(script []byte) bool {
	return len(script) >= 4 && len(script) <= 42 && script[0] >= 0x52 && script[0] <= 0x60 && int(script[1]) == len(script)-2
}

// inputKey returns the key that an input adds to the tweak, or nil.
func inputKey(in *wire.TxIn, spent []byte) *secp256k1.Point {
	var key []byte
	switch {
	case isTaproot(spent):
		if len(in.Witness) > 0 && !revealsNUMS(in.Witness) {
			key = append([]byte{2}, spent[2:]...)
		}
	case hasForm(spent, "\x00\x14", ""), // P2WPKH, bare or in P2SH
		hasForm(spent, "\xa9\x14", "\x87") && hasForm(in.SignatureScript, "\x16\x00\x14", ""):
		if len(in.Witness) > 0 {
			key = in.Witness[len(in.Witness)-1]
		}
	case hasForm(spent, "\x76\xa9\x14", "\x88\xac"): // P2PKH
		key = findKey(in.SignatureScript, spent[3:23])
	}
	point, err := new(secp256k1.Point).SetCompressedBytes(key)
	if err != nil {
		return nil
	}
	return point
}

func revealsNUMS(witness wire.TxWitness) bool {
	if n := len(witness); n >= 2 && bytes.HasPrefix(witness[n-1], []byte{annexPrefix}) {
		witness = witness[:n-1]
	}
	if len(witness) < 2 {
		return false
	}
	control := witness[len(witness)-1]
	return len(control) > len(nums) && string(control[1:1+len(nums)]) == nums
}

// findKey tries every window, because anyone who relays a transaction can rewrite its scriptSig.
func findKey(scriptSig, hash []byte) []byte {
	for i := len(scriptSig) - keySize; i >= 0; i-- {
		if key := scriptSig[i : i+keySize]; key[0]&^1 == 2 && bytes.Equal(address.Hash160(key), hash) {
			return key
		}
	}
	return nil
}
