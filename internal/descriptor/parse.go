package descriptor

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/descriptor/miniscript"
	"github.com/satcast/satcast/internal/descriptor/syntax"
)

// Parse reads a descriptor or a bare extended public key. It derives nothing,
// so its cost is linear in the text.
//
// params applies to addr alone. An extended key gives the same scripts on every
// network, so xpubs and tpubs are both accepted everywhere.
func Parse(text string, params *chaincfg.Params) (*Descriptor, error) {
	switch {
	case text == "":
		return nil, errors.New("the descriptor is empty")
	case len(text) > MaxLength:
		return nil, fmt.Errorf("the descriptor is %d bytes long, and the limit is %d", len(text), MaxLength)
	case HoldsPrivateKey(text):
		return nil, ErrPrivateKey
	}
	body, err := stripChecksum(text)
	if err != nil {
		return nil, err
	}
	if LooksExtended(body) {
		if body, err = describeBareKey(body); err != nil {
			return nil, err
		}
	}
	root, err := syntax.Parse(body)
	if err != nil {
		return nil, err
	}
	p := parser{params: params, known: map[string]miniscript.Key{}}
	outputs, err := p.outputs(root)
	if err != nil {
		return nil, err
	}
	return &Descriptor{keys: p.keys, outputs: outputs, length: len(body)}, nil
}

// describeBareKey returns the descriptor that an account's key stands for.
func describeBareKey(text string) (string, error) {
	if strings.Contains(text, "/") {
		return "", errors.New("a key with a path must stand inside a script expression, such as wpkh(KEY)")
	}
	key, err := decodeXpub(text)
	if err != nil {
		return "", err
	}
	form := bareForms[key.version]
	if form == "" {
		return "", errors.New("a bare key must be an xpub, ypub, zpub, tpub, upub or vpub; a multisig key needs a full descriptor")
	}
	return fmt.Sprintf(form, text), nil
}

// parser turns a syntax tree into outputs, and collects its keys.
type parser struct {
	params *chaincfg.Params
	keys   []*key
	// known maps key expressions, less their origins, to their place in keys.
	// All keys of a descriptor share one context, so equal text is an equal key.
	known map[string]miniscript.Key
}

func (p *parser) outputs(n *syntax.Node) ([]output, error) {
	if n.Text == "combo" {
		return p.combo(n)
	}
	out, err := p.top(n)
	return []output{out}, err
}

// combo returns the outputs of BIP 384, in its order.
func (p *parser) combo(n *syntax.Node) ([]output, error) {
	k, err := p.onlyKey(n, miniscript.Bare)
	if err != nil {
		return nil, err
	}
	outputs := []output{pk{k.Index}, pkh{k.Index}}
	if k.Size == btcec.PubKeyBytesLenCompressed {
		outputs = append(outputs, wpkh{k.Index}, sh{wpkh{k.Index}})
	}
	return outputs, nil
}

func (p *parser) top(n *syntax.Node) (output, error) {
	if n.Kind != syntax.Call {
		return nil, n.Errorf("expected a script expression such as wpkh(KEY) or addr(ADDRESS), or a bare extended key")
	}
	switch n.Text {
	case "sh":
		return p.sh(n)
	case "tr":
		return p.tr(n)
	case "rawtr":
		k, err := p.onlyKey(n, miniscript.Tapscript)
		return rawtr{k.Index}, err
	case "addr":
		return parseLiteral(n, func(s string) ([]byte, error) { return AddressScript(s, p.params) })
	case "raw":
		return parseLiteral(n, decodeRaw)
	}
	return p.script(n, miniscript.Bare)
}

// script reads what may stand both at the top level and inside sh.
func (p *parser) script(n *syntax.Node, context miniscript.Context) (output, error) {
	switch n.Text {
	case "wpkh":
		k, err := p.onlyKey(n, miniscript.WSH)
		return wpkh{k.Index}, err
	case "wsh":
		if err := n.WantArgs(1); err != nil {
			return nil, err
		}
		template, err := p.compile(n.Args[0], miniscript.WSH)
		return wsh{template}, err
	}
	template, err := p.compile(n, context)
	return templated{template}, err
}

func (p *parser) compile(n *syntax.Node, context miniscript.Context) (*miniscript.Template, error) {
	switch n.Text {
	case "combo", "sh", "tr", "rawtr", "addr", "raw":
		return nil, n.Errorf("%s is allowed only at the top level", n.Text)
	case "musig":
		return nil, n.Errorf("musig is a key, not a script; write tr(musig(KEY,KEY)) or, in a leaf, pk(musig(KEY,KEY))")
	case "wpkh", "wsh":
		return nil, n.Errorf("%s is allowed only at the top level or directly inside sh", n.Text)
	}
	return miniscript.Compile(n, context, p.key)
}

func (p *parser) sh(n *syntax.Node) (output, error) {
	if err := n.WantArgs(1); err != nil {
		return nil, err
	}
	redeem, err := p.script(n.Args[0], miniscript.SH)
	return sh{redeem}, err
}

func (p *parser) tr(n *syntax.Node) (output, error) {
	if len(n.Args) > 2 {
		return nil, n.Errorf("tr takes a key and at most one tree; join scripts as {A,B}")
	}
	k, err := p.key(n.Args[0], miniscript.Tapscript)
	if err != nil || len(n.Args) == 1 {
		return tr{key: k.Index}, err
	}
	tree, err := p.tree(n.Args[1], 0)
	return tr{key: k.Index, tree: tree}, err
}

func (p *parser) tree(n *syntax.Node, depth int) (*tapTree, error) {
	if depth > txscript.ControlBlockMaxNodeCount {
		return nil, n.Errorf("the script tree is more than %d levels deep", txscript.ControlBlockMaxNodeCount)
	}
	if n.Kind != syntax.Pair {
		leaf, err := p.compile(n, miniscript.Tapscript)
		return &tapTree{leaf: leaf}, err
	}
	left, err := p.tree(n.Args[0], depth+1)
	if err != nil {
		return nil, err
	}
	right, err := p.tree(n.Args[1], depth+1)
	return &tapTree{left: left, right: right}, err
}

func (p *parser) onlyKey(n *syntax.Node, context miniscript.Context) (miniscript.Key, error) {
	if err := n.WantArgs(1); err != nil {
		return miniscript.Key{}, err
	}
	return p.key(n.Args[0], context)
}

func (p *parser) key(n *syntax.Node, context miniscript.Context) (miniscript.Key, error) {
	switch {
	case n.Kind == syntax.Word:
	case n.Text == "musig":
		return p.musig(n, context)
	case strings.HasSuffix(n.Text, "]musig"):
		return miniscript.Key{}, n.Errorf("musig cannot have an origin, though its keys can")
	default:
		return miniscript.Key{}, n.Errorf("%w", errNotAKey)
	}
	text, err := stripOrigin(n.Text)
	if err != nil {
		return miniscript.Key{}, n.Errorf("%w", err)
	}
	if ref, ok := p.known[text]; ok {
		return ref, nil
	}
	k, err := parseKey(text, context)
	if err != nil {
		return miniscript.Key{}, n.Errorf("%w", err)
	}
	return p.add(text, k), nil
}

func (p *parser) add(name string, k *key) miniscript.Key {
	ref := miniscript.Key{Index: len(p.keys), Size: len(k.serialize(k.root.point))}
	p.keys = append(p.keys, k)
	p.known[name] = ref
	return ref
}

func parseLiteral(n *syntax.Node, decode func(string) ([]byte, error)) (output, error) {
	if err := n.WantArgs(1); err != nil {
		return nil, err
	}
	arg := n.Args[0]
	if arg.Kind != syntax.Word {
		return nil, arg.Errorf("%s cannot hold another expression", n.Text)
	}
	script, err := decode(arg.Text)
	if err != nil {
		return nil, arg.Errorf("%w", err)
	}
	return literal(script), nil
}

func decodeRaw(text string) ([]byte, error) {
	script, err := hex.DecodeString(text)
	if err != nil || len(script) == 0 {
		return nil, errors.New("expected a script as pairs of hex digits")
	}
	return script, nil
}
