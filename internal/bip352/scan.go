package bip352

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	secp256k1 "gitlab.com/yawning/secp256k1-voi"
)

// kMax is the BIP's limit on the outputs of one transaction that are found for one key.
const kMax = 2323

var errWiped = errors.New("scanning with a wiped key")

// Target is a transaction to scan.
type Target struct {
	Tweak Tweak
	// Outputs are all its taproot outputs. One left out can hide those with a higher K.
	Outputs []Output
}

// Match is an output that pays a key.
type Match struct {
	Target, Key int // indexes into what Scan was given
	Output
	K        uint32
	HasLabel bool
	Label    uint32
}

// Scan returns the matches in the order of target, key and K. A wiped key or a tweak that is not a
// point is an error, as it would otherwise look like no payment. The time taken depends on the
// number of labels and on what matches, but not on the secrets.
func (p *Pool) Scan(ctx context.Context, targets []Target, keys []*ScanKey) ([]Match, error) {
	if err := ctx.Err(); err != nil || len(keys) == 0 {
		return nil, err
	}
	if slices.ContainsFunc(keys, (*ScanKey).wiped) {
		return nil, errWiped
	}
	found := make([][]Match, len(targets))
	err := p.each(ctx, len(targets), func(ctx context.Context, t *turn, i int) error {
		if err := t.spend(ctx, pointCost+len(targets[i].Outputs)/32); err != nil {
			return err
		}
		s, err := newScanner(targets[i])
		if err != nil {
			return err
		}
		for j, key := range keys {
			matches, err := s.scan(ctx, t, key.material())
			if err != nil {
				return err
			}
			for _, m := range matches {
				m.Target, m.Key = i, j
				found[i] = append(found[i], m)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(found...), nil
}

// scanner is a target made ready for any number of keys. Outputs are looked up, not walked, so
// each K costs the same however many there are.
type scanner struct {
	tweak   secp256k1.Point
	outputs []Output
	// A map's timing depends on the key sought, which here derives from a secret. So keys are
	// hashed with a salt that nobody else knows.
	salt  [16]byte
	first map[[sha256.Size]byte]int // the first of outputs with that key
}

func newScanner(target Target) (*scanner, error) {
	s := &scanner{outputs: target.Outputs, first: make(map[[sha256.Size]byte]int, len(target.Outputs))}
	if _, err := s.tweak.SetCompressedBytes(target.Tweak[:]); err != nil {
		return nil, fmt.Errorf("tweak %x is not a point", target.Tweak)
	}
	rand.Read(s.salt[:])
	for i, o := range slices.Backward(target.Outputs) {
		s.first[s.blind(o.Key[:])] = i
	}
	return s, nil
}

func (s *scanner) blind(x []byte) [sha256.Size]byte {
	var buffer [len(s.salt) + secp256k1.CoordSize]byte
	return sha256.Sum256(append(append(buffer[:0], s.salt[:]...), x...))
}

// find returns the index of the first output that pays a point, or len(outputs).
func (s *scanner) find(point *secp256k1.Point) int {
	if x, err := point.XBytes(); err == nil {
		if i, ok := s.first[s.blind(x)]; ok {
			return i
		}
	}
	return len(s.outputs)
}

func (s *scanner) scan(ctx context.Context, t *turn, key *material) (matches []Match, err error) {
	if err := t.spend(ctx, multiplyCost); err != nil {
		return nil, err
	}
	var (
		point, labelled secp256k1.Point
		offset          secp256k1.Scalar
	)
	shared := point.ScalarMult(&key.secret, &s.tweak).CompressedBytes()
	defer func() {
		clear(shared)
		offset.Zero()
		point.Identity()
		labelled.Identity()
	}()
	for k := range uint32(min(len(s.outputs), kMax)) {
		if err := t.spend(ctx, multiplyCost/2+pointCost*key.labelCount); err != nil {
			return nil, err
		}
		if !sharedSecretTag.hash(&offset, shared, binary.BigEndian.AppendUint32(nil, k)) {
			break
		}
		point.ScalarBaseMult(&offset).Add(&point, &key.spend)
		// Of several outputs that fit one K, the BIP takes the first.
		match, first := Match{K: k}, s.find(&point)
		for l := range key.labelCount {
			if i := s.find(labelled.Add(&point, &key.labels[l].point)); i < first {
				first, match.HasLabel, match.Label = i, true, key.labels[l].number
			}
		}
		if first == len(s.outputs) {
			break
		}
		match.Output = s.outputs[first]
		matches = append(matches, match)
	}
	return matches, nil
}
