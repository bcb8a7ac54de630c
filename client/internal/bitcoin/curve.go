package bitcoin

import "math/big"

// The parameters of secp256k1, which is y² = x³ + 7.
var (
	prime     = number("fffffffffffffffffffffffffffffffffffffffffffffffffffffffefffffc2f")
	order     = number("fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141")
	generator = point{
		number("79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"),
		number("483ada7726a3c4655da4fbfc0e1108a8fd17b448a68554199c47d08ffb10d4b8"),
	}
)

func number(hex string) *big.Int {
	n, _ := new(big.Int).SetString(hex, 16)
	return n
}

type point struct{ x, y *big.Int }

// plus adds q, which may be p but not its negation.
func (p point) plus(q point) point {
	rise, run := new(big.Int).Sub(q.y, p.y), new(big.Int).Sub(q.x, p.x)
	if run.Sign() == 0 {
		rise.Mul(p.x, p.x).Mul(rise, big.NewInt(3))
		run.Lsh(p.y, 1)
	}
	slope := rise.Mul(rise, run.ModInverse(run, prime))
	x, y := new(big.Int), new(big.Int)
	x.Mul(slope, slope).Sub(x, p.x).Sub(x, q.x).Mod(x, prime)
	y.Sub(p.x, x).Mul(y, slope).Sub(y, p.y).Mod(y, prime)
	return point{x, y}
}

// ValidSecret reports whether a number is a private key.
func ValidSecret(secret [32]byte) bool {
	n := new(big.Int).SetBytes(secret[:])
	return n.Sign() > 0 && n.Cmp(order) < 0
}

// PublicKey returns the compressed public key of a valid secret. It does not take constant time.
func PublicKey(secret [32]byte) (key [33]byte) {
	// Every partial sum is a multiple below the order, so none is the point at infinity.
	n, sum := new(big.Int).SetBytes(secret[:]), generator
	for i := n.BitLen() - 2; i >= 0; i-- {
		if sum = sum.plus(sum); n.Bit(i) == 1 {
			sum = sum.plus(generator)
		}
	}
	key[0] = 2 + byte(sum.y.Bit(0))
	sum.x.FillBytes(key[1:])
	return key
}

// OnCurve reports whether the bytes are a compressed public key.
func OnCurve(key [33]byte) bool {
	x := new(big.Int).SetBytes(key[1:])
	square := new(big.Int).Exp(x, big.NewInt(3), prime)
	return key[0]&^1 == 2 && x.Cmp(prime) < 0 && big.Jacobi(square.Add(square, big.NewInt(7)), prime) == 1
}
