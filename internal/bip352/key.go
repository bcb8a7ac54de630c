package bip352

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	secp256k1 "gitlab.com/yawning/secp256k1-voi"
)

// maxLabels bounds a key's cost: each label adds to the scan of every transaction.
const maxLabels = 16

// A refusal follows the name of the target, and never quotes a value: any of them could be a
// secret in the wrong field.
var (
	errSecretSize  = errors.New("has a scan_secret that is not 32 bytes")
	errSecretRange = errors.New("has a scan_secret that is zero or not below the curve's order")
	errSpendKey    = errors.New("has a spend_pubkey that is not a point of 33 or 65 bytes")
	errLabels      = fmt.Errorf("has more than %d labels", maxLabels)
)

// KeyID is a scan key's public point, compressed.
type KeyID [33]byte

// ScanKey finds one wallet's payments. It is safe for concurrent use, except for Wipe: work that
// may outlive the key's owner takes a Clone.
type ScanKey struct {
	id KeyID
	// material is a closure because fmt can follow pointers in unexported fields without calling
	// Format, but cannot look into a function.
	material func() *material
}

// material has no pointers, so one assignment copies or wipes all of it.
type material struct {
	secret     secp256k1.Scalar // zero once wiped
	spend      secp256k1.Point
	labels     [maxLabels]label
	labelCount int
}

type label struct {
	number uint32
	point  secp256k1.Point
}

func keyOf(id KeyID, m *material) *ScanKey { return &ScanKey{id, func() *material { return m }} }

// NewScanKey checks a target. It keeps none of its arguments. The key finds payments to the plain
// address and to the labels given, so change needs label 0. An error is either ctx's, or says what
// is wrong in words that can follow the target's name.
func (p *Pool) NewScanKey(ctx context.Context, secret, spendPubkey []byte, labels []uint32) (*ScanKey, error) {
	m := new(material)
	id, err := p.derive(ctx, m, secret, spendPubkey, labels)
	if err != nil {
		*m = material{}
		return nil, err
	}
	return keyOf(id, m), nil
}

func (p *Pool) derive(ctx context.Context, m *material, secret, spendPubkey []byte, labels []uint32) (KeyID, error) {
	if len(secret) != secp256k1.ScalarSize {
		return KeyID{}, errSecretSize
	}
	if !setScalar(&m.secret, (*[secp256k1.ScalarSize]byte)(secret)) {
		return KeyID{}, errSecretRange
	}
	labels, err := distinctLabels(labels)
	if err != nil {
		return KeyID{}, err
	}
	var t turn
	defer t.End()
	if err := t.spend(ctx, multiplyCost*(1+len(labels))); err != nil {
		return KeyID{}, err
	}
	if _, err := m.spend.SetBytes(spendPubkey); err != nil || m.spend.IsIdentity() != 0 {
		return KeyID{}, errSpendKey
	}
	var scalar secp256k1.Scalar
	defer scalar.Zero()
	for i, number := range labels {
		labelTag.hash(&scalar, secret, binary.BigEndian.AppendUint32(nil, number))
		m.labels[i].number = number
		m.labels[i].point.ScalarBaseMult(&scalar)
	}
	m.labelCount = len(labels)
	return KeyID(new(secp256k1.Point).ScalarBaseMult(&m.secret).CompressedBytes()), nil
}

func distinctLabels(labels []uint32) (distinct []uint32, err error) {
	for _, number := range labels {
		if slices.Contains(distinct, number) {
			continue
		}
		if len(distinct) == maxLabels {
			return nil, errLabels
		}
		distinct = append(distinct, number)
	}
	return distinct, nil
}

// ID names the key. It is public, and outlasts Wipe.
func (k *ScanKey) ID() KeyID { return k.id }

// Clone returns a copy that must be wiped too. It does no curve work.
func (k *ScanKey) Clone() *ScanKey {
	m := new(material)
	*m = *k.material()
	return keyOf(k.id, m)
}

// Wipe destroys the secret and the label points. It may be called again. Copies that the curve
// library and the runtime make in passing are out of its reach.
func (k *ScanKey) Wipe() { *k.material() = material{} }

func (k *ScanKey) wiped() bool { return k.material().secret.IsZero() == 1 }

// Format hides even the ID, which is half of the wallet's address.
func (ScanKey) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "(scan key)") }
