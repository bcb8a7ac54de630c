package descriptor

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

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

// Prepare unpacks the curve library's table, for which the first derivation would otherwise wait.
func Prepare() { btcec.ScalarBaseMultNonConst(new(btcec.ModNScalar), new(btcec.JacobianPoint)) }

// tweaked returns p + tweak·G. This is the unit of derivation work.
func (p point) tweaked(tweak []byte) (point, error) {
	sum, err := p.plus(tweak)
	if err != nil {
		return point{}, err
	}
	return affine(sum)[0], nil
}

func (p point) plus(tweak []byte) (sum btcec.JacobianPoint, _ error) {
	var scalar btcec.ModNScalar
	if overflow := scalar.SetByteSlice(tweak); overflow {
		return sum, errUnusableKey
	}
	var offset btcec.JacobianPoint
	btcec.ScalarBaseMultNonConst(&scalar, &offset)
	start := btcec.JacobianPoint{X: p.x, Y: p.y}
	start.Z.SetInt(1)
	btcec.AddNonConst(&start, &offset, &sum)
	if sum.Z.IsZero() {
		return sum, errUnusableKey
	}
	return sum, nil
}

// affine converts points whose Z is not zero. An inversion is a third of a derivation, so it inverts the product
// of all the Zs, and takes that apart again.
func affine(points ...btcec.JacobianPoint) []point {
	out, before := make([]point, len(points)), make([]btcec.FieldVal, len(points))
	product := new(btcec.FieldVal).SetInt(1)
	for i := range points {
		before[i] = *product
		product.Mul(&points[i].Z)
	}
	inverse := product.Inverse() // of the Zs up to i
	for i, p := range slices.Backward(points) {
		z := before[i].Mul(inverse)
		inverse.Mul(&p.Z)
		zz := new(btcec.FieldVal).SquareVal(z)
		out[i] = point{*p.X.Mul(zz).Normalize(), *p.Y.Mul(zz.Mul(z)).Normalize()}
	}
	return out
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
	sum := k.hash(index)
	p, err := k.point.tweaked(sum[:32])
	return extendedKey{p, [32]byte(sum[32:])}, err
}

// children returns the keys of unhardened children in a row, for less than each would cost alone.
func (k extendedKey) children(first, count uint32) (_ []point, err error) {
	sums := make([]btcec.JacobianPoint, count)
	for i := range count {
		if sums[i], err = k.point.plus(k.hash(first + i)[:32]); err != nil {
			return nil, fmt.Errorf("index %d: %w", first+i, err)
		}
	}
	return affine(sums...), nil
}

func (k extendedKey) hash(index uint32) []byte {
	mac := hmac.New(sha512.New, k.chainCode[:])
	mac.Write(binary.BigEndian.AppendUint32(k.point.compressed(), index))
	return mac.Sum(nil)
}
