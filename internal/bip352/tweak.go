package bip352

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	secp256k1 "gitlab.com/yawning/secp256k1-voi"

	"github.com/satcast/satcast/internal/record"
)

const outpointSize = chainhash.HashSize + 4

// verdict is what the kernel makes of a candidate. The zero value is "not eligible".
type verdict struct {
	maxValue uint64
	tweak    Tweak
	eligible bool
}

// judge computes a candidate's tweak. All of it is public, so it may take variable time.
func judge(ctx context.Context, t *turn, tx *record.Tx) (verdict, error) {
	if err := t.spend(ctx, multiplyCost); err != nil {
		return verdict{}, err
	}
	inputs, err := decodeInputs(tx)
	if err != nil {
		return verdict{}, fmt.Errorf("decoding transaction %s: %w", tx.ID, err)
	}
	if slices.ContainsFunc(tx.Prevouts, func(c record.Coin) bool { return isFutureWitness(c.Script) }) {
		return verdict{}, nil
	}
	sum := secp256k1.NewIdentityPoint()
	for i, in := range inputs {
		// A long scriptSig may need a hash for each of its bytes.
		if err := t.spend(ctx, pointCost+len(in.SignatureScript)/64); err != nil {
			return verdict{}, err
		}
		if key := inputKey(in, tx.Prevouts[i].Script); key != nil {
			sum.Add(sum, key)
		}
	}
	var inputHash secp256k1.Scalar
	if sum.IsIdentity() == 1 || !inputsTag.hash(&inputHash, leastOutpoint(inputs), sum.CompressedBytes()) {
		return verdict{}, nil
	}
	v := verdict{tweak: Tweak(sum.ScalarMult(&inputHash, sum).CompressedBytes()), eligible: true}
	for _, c := range tx.Outputs {
		if isTaproot(c.Script) {
			v.maxValue = max(v.maxValue, c.Amount)
		}
	}
	return v, nil
}

func decodeInputs(tx *record.Tx) ([]*wire.TxIn, error) {
	var msg wire.MsgTx
	r := bytes.NewReader(tx.Raw)
	switch err := msg.Deserialize(r); {
	case err != nil:
		return nil, err
	case r.Len() > 0:
		return nil, fmt.Errorf("%d bytes follow it", r.Len())
	case len(msg.TxIn) != len(tx.Prevouts):
		return nil, fmt.Errorf("it has %d inputs and %d prevouts", len(msg.TxIn), len(tx.Prevouts))
	}
	return msg.TxIn, nil
}

// leastOutpoint compares outpoints as they are serialized, so vout 256 comes before vout 1.
func leastOutpoint(inputs []*wire.TxIn) []byte {
	var least, next [outpointSize]byte
	for i, in := range inputs {
		copy(next[:], in.PreviousOutPoint.Hash[:])
		binary.LittleEndian.PutUint32(next[chainhash.HashSize:], in.PreviousOutPoint.Index)
		if i == 0 || bytes.Compare(next[:], least[:]) < 0 {
			least = next
		}
	}
	return least[:]
}
