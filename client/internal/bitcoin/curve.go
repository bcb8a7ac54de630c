package bitcoin

import secp256k1 "gitlab.com/yawning/secp256k1-voi"

// ValidSecret reports whether a number is a private key.
func ValidSecret(secret [32]byte) bool {
	var scalar secp256k1.Scalar
	defer scalar.Zero()
	_, reduced := scalar.SetBytes(&secret)
	return reduced|scalar.IsZero() == 0
}

// PublicKey returns the compressed public key of a valid secret, in constant time.
func PublicKey(secret [32]byte) [33]byte {
	var scalar secp256k1.Scalar
	defer scalar.Zero()
	scalar.SetBytes(&secret)
	return [33]byte(new(secp256k1.Point).ScalarBaseMult(&scalar).CompressedBytes())
}

// OnCurve reports whether the bytes are a compressed public key.
func OnCurve(key [33]byte) bool {
	_, err := new(secp256k1.Point).SetCompressedBytes(key[:])
	return err == nil
}
