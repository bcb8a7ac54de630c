package bip352

import (
	"crypto/sha256"

	secp256k1 "gitlab.com/yawning/secp256k1-voi"
)

// tag is the hash of a tagged hash's name.
type tag [sha256.Size]byte

var (
	inputsTag       = tag(sha256.Sum256([]byte("BIP0352/Inputs")))
	sharedSecretTag = tag(sha256.Sum256([]byte("BIP0352/SharedSecret")))
	labelTag        = tag(sha256.Sum256([]byte("BIP0352/Label")))
)

// hash sets s to the tagged hash of a‖b, and reports whether that was in 1..n-1.
func (t *tag) hash(s *secp256k1.Scalar, a, b []byte) bool {
	var buffer [2*sha256.Size + outpointSize + len(Tweak{})]byte // fits the longest message
	defer clear(buffer[:])
	sum := sha256.Sum256(append(append(append(append(buffer[:0], t[:]...), t[:]...), a...), b...))
	defer clear(sum[:])
	return setScalar(s, &sum)
}

// setScalar sets s to b mod n, and reports whether b was in 1..n-1.
func setScalar(s *secp256k1.Scalar, b *[secp256k1.ScalarSize]byte) bool {
	_, reduced := s.SetBytes(b)
	return reduced|s.IsZero() == 0
}
