package descriptor

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/descriptor/miniscript"
)

// keySet holds every key of a descriptor at one branch and index, in the order
// of Descriptor.keys.
type keySet struct {
	points     []point
	serialized [][]byte
}

// output builds a script from derived keys. Each call returns a new slice.
type output interface {
	script(keySet) ([]byte, error)
}

// literal is raw or addr.
type literal []byte

func (l literal) script(keySet) ([]byte, error) { return slices.Clone(l), nil }

// templated is pk, pkh, a multisig or a miniscript.
type templated struct{ template *miniscript.Template }

func (t templated) script(keys keySet) ([]byte, error) {
	return t.template.Script(keys.serialized), nil
}

// pk and pkh are the first two scripts of a combo.
type (
	pk  struct{ key int }
	pkh struct{ key int }
)

func (p pk) script(keys keySet) ([]byte, error) {
	key := keys.serialized[p.key]
	return slices.Concat([]byte{byte(len(key))}, key, []byte{txscript.OP_CHECKSIG}), nil
}

func (p pkh) script(keys keySet) ([]byte, error) {
	return keyHashScript(address.Hash160(keys.serialized[p.key])), nil
}

type sh struct{ redeem output }

func (s sh) script(keys keySet) ([]byte, error) {
	redeem, err := s.redeem.script(keys)
	if err != nil {
		return nil, err
	}
	return scriptHashScript(address.Hash160(redeem)), nil
}

type wpkh struct{ key int }

func (w wpkh) script(keys keySet) ([]byte, error) {
	return witnessScript(0, address.Hash160(keys.serialized[w.key])), nil
}

type wsh struct{ template *miniscript.Template }

func (w wsh) script(keys keySet) ([]byte, error) {
	hash := sha256.Sum256(w.template.Script(keys.serialized))
	return witnessScript(0, hash[:]), nil
}

type rawtr struct{ key int }

func (r rawtr) script(keys keySet) ([]byte, error) {
	return witnessScript(1, keys.serialized[r.key]), nil
}

type tr struct {
	key  int
	tree *tapTree // nil without scripts
}

func (t tr) script(keys keySet) ([]byte, error) {
	var root []byte
	if t.tree != nil {
		hash := t.tree.hash(keys)
		root = hash[:]
	}
	outputKey, err := keys.points[t.key].taprootOutput(root)
	if err != nil {
		return nil, err
	}
	return witnessScript(1, outputKey.xOnly()), nil
}

// tapTree is a leaf or two subtrees.
type tapTree struct {
	leaf        *miniscript.Template
	left, right *tapTree
}

func (t *tapTree) leaves() int {
	switch {
	case t == nil:
		return 0
	case t.leaf != nil:
		return 1
	}
	return t.left.leaves() + t.right.leaves()
}

func (t *tapTree) hash(keys keySet) chainhash.Hash {
	if t.leaf != nil {
		return txscript.NewBaseTapLeaf(t.leaf.Script(keys.serialized)).TapHash()
	}
	lesser, greater := t.left.hash(keys), t.right.hash(keys)
	if bytes.Compare(lesser[:], greater[:]) > 0 {
		lesser, greater = greater, lesser
	}
	return *chainhash.TaggedHash(chainhash.TagTapBranch, lesser[:], greater[:])
}
