package descriptor

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/binary"
	"errors"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
)

// errUnusableKey has a chance of about 2^-127 for each derivation.
var errUnusableKey = errors.New("derivation gives no valid key")

// point is a public key with normalized affine coordinates.
//
// Derivation works on points because btcd's hdkeychain and Taproot helpers take
// serialized keys, and so spend a square root on every step to recover y.
type point struct{ x, y btcec.FieldVal }

func parsePoint(serialized []byte) (point, error) {
	key, err := btcec.ParsePubKey(serialized)
	if err != nil {
		// Not wrapped: it quotes the coordinates.
		return point{}, errors.New("the public key is not a point on the curve")
	}
	return pointOf(key), nil
}

func pointOf(key *btcec.PublicKey) point {
	var p btcec.JacobianPoint
	key.AsJacobian(&p)
	return point{*p.X.Normalize(), *p.Y.Normalize()}
}

func (p point) publicKey() *btcec.PublicKey { return btcec.NewPublicKey(&p.x, &p.y) }

func (p point) compressed() []byte { return p.publicKey().SerializeCompressed() }

func (p point) uncompressed() []byte { return p.publicKey().SerializeUncompressed() }

func (p point) xOnly() []byte { return p.x.Bytes()[:] }

// tweaked returns p + tweak·G. This is the unit of derivation work.
func (p point) tweaked(tweak []byte) (point, error) {
	var scalar btcec.ModNScalar
	if overflow := scalar.SetByteSlice(tweak); overflow {
		return point{}, errUnusableKey
	}
	var offset, sum btcec.JacobianPoint
	btcec.ScalarBaseMultNonConst(&scalar, &offset)
	start := btcec.JacobianPoint{X: p.x, Y: p.y}
	start.Z.SetInt(1)
	btcec.AddNonConst(&start, &offset, &sum)
	if sum.Z.IsZero() {
		return point{}, errUnusableKey
	}
	sum.ToAffine()
	return point{sum.X, sum.Y}, nil
}

// taprootOutput returns the BIP 341 output key for internal key p. Without a
// script tree, root is nil.
func (p point) taprootOutput(root []byte) (point, error) {
	if p.y.IsOdd() {
		p.y.Negate(1).Normalize()
	}
	return p.tweaked(chainhash.TaggedHash(chainhash.TagTapTweak, p.xOnly(), root)[:])
}

// extendedKey is a BIP 32 public key.
type extendedKey struct {
	point     point
	chainCode [32]byte
}

// child derives an unhardened child.
func (k extendedKey) child(index uint32) (extendedKey, error) {
	mac := hmac.New(sha512.New, k.chainCode[:])
	mac.Write(binary.BigEndian.AppendUint32(k.point.compressed(), index))
	sum := mac.Sum(nil)
	p, err := k.point.tweaked(sum[:32])
	return extendedKey{p, [32]byte(sum[32:])}, err
}
