package main

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"gitlab.com/yawning/secp256k1-voi"

	"github.com/satcast/satcast/client"
)

// maxPayments is BIP 352's limit on one transaction's outputs to one wallet, which bounds the work
// that a sender can cause.
const maxPayments = 2323

// scanner is the receiver of BIP 352. Its library multiplies by the secret in constant time.
type scanner struct {
	secret    *secp256k1.Scalar
	addresses []address
}

// address is the wallet's spend key, plain or with a label.
type address struct {
	spend    *secp256k1.Point
	label    uint32
	hasLabel bool
}

func newScanner(key client.ScanKey) (*scanner, error) {
	spend, err := secp256k1.NewPointFromBytes(key.SpendKey[:])
	if err != nil {
		return nil, err
	}
	secret, _ := secp256k1.NewScalarFromBytes(&key.Secret) // The key was validated.
	s := &scanner{secret, []address{{spend: spend}}}
	for _, label := range key.Labels {
		s.addresses = append(s.addresses, address{add(spend, hashToPoint("Label", key.Secret[:], label)), label, true})
	}
	return s, nil
}

// scan returns a transaction's payments to the wallet.
func (s *scanner) scan(tx client.Tweak) (found []payment, err error) {
	if len(tx.Outputs) == 0 {
		return nil, errors.New("the node no longer has the outputs, so a payment could be missed")
	}
	tweak, err := secp256k1.NewPointFromBytes(tx.Point[:])
	if err != nil {
		return nil, err
	}
	shared := secp256k1.NewIdentityPoint().ScalarMult(s.secret, tweak).CompressedBytes()

	// A sender numbers its outputs to a wallet from 0, so the first k that is missing is the end.
	for k := uint32(0); int(k) == len(found) && k < maxPayments; k++ {
		offset := hashToPoint("SharedSecret", shared, k)
		for _, to := range s.addresses {
			key, err := add(to.spend, offset).XBytes()
			if err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(tx.Outputs, func(o client.TaprootOutput) bool { return o.Key == [32]byte(key) }); i >= 0 {
				out := tx.Outputs[i]
				found = append(found, payment{client.Outpoint{Txid: tx.Txid, Vout: out.Vout}, out.Amount, tx.Point, k, to.label, to.hasLabel})
				break
			}
		}
	}
	return found, nil
}

// hashToPoint returns hash(data ‖ n)·G, with one of BIP 352's tagged hashes.
func hashToPoint(tag string, data []byte, n uint32) *secp256k1.Point {
	hash := chainhash.TaggedHash([]byte("BIP0352/"+tag), data, binary.BigEndian.AppendUint32(nil, n))
	scalar, _ := secp256k1.NewScalarFromBytes((*[32]byte)(hash))
	return secp256k1.NewIdentityPoint().ScalarBaseMult(scalar)
}

func add(a, b *secp256k1.Point) *secp256k1.Point { return secp256k1.NewIdentityPoint().Add(a, b) }
