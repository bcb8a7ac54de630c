package descriptor

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr/musig2"

	"github.com/satcast/satcast/internal/descriptor/miniscript"
	"github.com/satcast/satcast/internal/descriptor/syntax"
)

// musigChainCode makes an aggregate an extended key, by BIP 328.
var musigChainCode = sha256.Sum256([]byte("MuSig2MuSig2MuSig2"))

// musig reads BIP 390's key expression. Its participants become keys of the descriptor before it
// does, so deriving the keys in order always finds them ready.
func (p *parser) musig(n *syntax.Node, context miniscript.Context) (miniscript.Key, error) {
	if context != miniscript.Tapscript {
		return miniscript.Key{}, n.Errorf("musig is allowed only inside tr and rawtr")
	}
	k := &key{form: aggregated, serialize: point.xOnly}
	path, hasPath := strings.CutPrefix(n.Path, "/")
	if hasPath {
		if err := k.readPath(path, 0); err != nil {
			return miniscript.Key{}, n.Errorf("the path after musig: %w", err)
		}
	}
	for _, arg := range n.Args {
		if arg.Text == "musig" {
			return miniscript.Key{}, arg.Errorf("musig cannot hold another musig")
		}
		ref, err := p.key(arg, context)
		if err != nil {
			return miniscript.Key{}, err
		}
		participant := p.keys[ref.Index]
		switch {
		case participant.form == xOnlyHex:
			return miniscript.Key{}, arg.Errorf("a key in musig cannot be x-only: it needs its leading 02 or 03")
		case hasPath && participant.form != extended:
			return miniscript.Key{}, arg.Errorf("musig can have a path only if all its keys are extended keys")
		case hasPath && participant.wildcard:
			return miniscript.Key{}, arg.Errorf("musig cannot have a path if one of its keys has a wildcard")
		case k.multipath && participant.multipath:
			return miniscript.Key{}, arg.Errorf("musig and its keys cannot both have a multipath step")
		}
		k.participants = append(k.participants, ref.Index)
		k.rangedParticipants = k.rangedParticipants || participant.wildcard
	}
	name := fmt.Sprintf("(%v)%s", k.participants, n.Path) // no word has these brackets
	if ref, ok := p.known[name]; ok {
		return ref, nil
	}
	return p.add(name, k), nil
}

// aggregate returns the BIP 327 aggregate of the participants' points, which it sorts first.
func (k *key) aggregate(points []point) (extendedKey, error) {
	keys := make([]*btcec.PublicKey, len(k.participants))
	for i, participant := range k.participants {
		keys[i] = points[participant].publicKey()
	}
	sum, _, _, err := musig2.AggregateKeys(keys, true)
	if err != nil || !sum.FinalKey.IsOnCurve() { // btcd lets infinity through
		return extendedKey{}, errUnusableKey
	}
	return extendedKey{pointOf(sum.FinalKey), musigChainCode}, nil
}
