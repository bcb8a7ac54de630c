// Package bitcoin has the few encodings and the curve arithmetic that the SDK needs, so that it
// forces no Bitcoin library on an application. No error quotes its input.
package bitcoin

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"math/big"
	"strings"
)

const (
	base58Digits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	// maxBase58 admits an extended key, and bounds the quadratic work of decoding.
	maxBase58 = 112
)

var errMistyped = errors.New("its checksum or one of its characters is wrong")

func doubleHash(b []byte) [32]byte {
	first := sha256.Sum256(b)
	return sha256.Sum256(first[:])
}

// decodeBase58 returns the payload of Base58Check text.
func decodeBase58(text string) ([]byte, error) {
	if len(text) > maxBase58 {
		return nil, errMistyped
	}
	n := new(big.Int)
	for _, c := range []byte(text) {
		digit := strings.IndexByte(base58Digits, c)
		if digit < 0 {
			return nil, errMistyped
		}
		n.Mul(n, big.NewInt(58)).Add(n, big.NewInt(int64(digit)))
	}
	zeros := len(text) - len(strings.TrimLeft(text, "1"))
	raw := append(make([]byte, zeros), n.Bytes()...)
	if len(raw) <= 4 {
		return nil, errMistyped
	}
	payload := raw[:len(raw)-4]
	if sum := doubleHash(payload); !bytes.HasSuffix(raw, sum[:4]) {
		return nil, errMistyped
	}
	return payload, nil
}
