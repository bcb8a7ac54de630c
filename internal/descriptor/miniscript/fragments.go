package miniscript

import (
	"encoding/hex"
	"math"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/descriptor/syntax"
)

// expression writes a fragment with its wrappers and returns its type.
func (c *compiler) expression(n *syntax.Node) (typ, error) {
	letters, name, wrapped := strings.Cut(n.Text, ":")
	if !wrapped {
		return c.fragment(n, n.Text)
	}
	if letters == "" {
		return typ{}, n.Errorf("expected miniscript wrappers before ':'")
	}
	for _, letter := range []byte(letters) {
		w, ok := wrappers[letter]
		if !ok {
			return typ{}, n.Errorf("unknown miniscript wrapper")
		}
		c.op(w.before...)
	}
	t, err := c.fragment(n, name)
	if err != nil {
		return typ{}, err
	}
	for _, letter := range slices.Backward([]byte(letters)) {
		if t, err = wrap(letter, t, c.context); err != nil {
			return typ{}, n.Errorf("wrapper %c: %w", letter, err)
		}
		if letter == 'v' {
			c.verify()
		}
		c.op(wrappers[letter].after...)
	}
	return t, nil
}

// wrappers holds the opcodes that each wrapper puts around its argument.
var wrappers = map[byte]struct{ before, after []byte }{
	'a': {[]byte{txscript.OP_TOALTSTACK}, []byte{txscript.OP_FROMALTSTACK}},
	's': {[]byte{txscript.OP_SWAP}, nil},
	'c': {nil, []byte{txscript.OP_CHECKSIG}},
	'd': {[]byte{txscript.OP_DUP, txscript.OP_IF}, []byte{txscript.OP_ENDIF}},
	'v': {}, // depends on the argument's last opcode
	'j': {[]byte{txscript.OP_SIZE, txscript.OP_0NOTEQUAL, txscript.OP_IF}, []byte{txscript.OP_ENDIF}},
	'n': {nil, []byte{txscript.OP_0NOTEQUAL}},
	't': {nil, []byte{txscript.OP_1}},
	'l': {[]byte{txscript.OP_IF, txscript.OP_0, txscript.OP_ELSE}, []byte{txscript.OP_ENDIF}},
	'u': {[]byte{txscript.OP_IF}, []byte{txscript.OP_ELSE, txscript.OP_0, txscript.OP_ENDIF}},
}

// binary is a fragment of two subexpressions.
type binary struct {
	rule                   func(x, y typ) (typ, error)
	before, between, after []byte
}

var binaries = map[string]binary{
	"and_v": {rule: andV},
	"and_b": {rule: andB, after: []byte{txscript.OP_BOOLAND}},
	"and_n": {rule: andN, between: []byte{txscript.OP_NOTIF, txscript.OP_0, txscript.OP_ELSE}, after: []byte{txscript.OP_ENDIF}},
	"or_b":  {rule: orB, after: []byte{txscript.OP_BOOLOR}},
	"or_c":  {rule: orC, between: []byte{txscript.OP_NOTIF}, after: []byte{txscript.OP_ENDIF}},
	"or_d":  {rule: orD, between: []byte{txscript.OP_IFDUP, txscript.OP_NOTIF}, after: []byte{txscript.OP_ENDIF}},
	"or_i":  {rule: orI, before: []byte{txscript.OP_IF}, between: []byte{txscript.OP_ELSE}, after: []byte{txscript.OP_ENDIF}},
}

func (c *compiler) fragment(n *syntax.Node, name string) (typ, error) {
	switch name {
	case "0":
		c.op(txscript.OP_0)
		return typeFalse, n.WantArgs(0)
	case "1":
		c.op(txscript.OP_1)
		return typeTrue, n.WantArgs(0)
	case "pk_k":
		return typeKey, c.singleKey(n, false)
	case "pk_h":
		return typeKeyHash, c.singleKey(n, true)
	case "pk":
		return c.checkedKey(n, "pk_k")
	case "pkh":
		return c.checkedKey(n, "pk_h")
	case "older":
		return typeTimelock, c.timelock(n, txscript.OP_CHECKSEQUENCEVERIFY)
	case "after":
		return typeTimelock, c.timelock(n, txscript.OP_CHECKLOCKTIMEVERIFY)
	case "sha256":
		return typeHash, c.hash(n, txscript.OP_SHA256, hash256Size)
	case "hash256":
		return typeHash, c.hash(n, txscript.OP_HASH256, hash256Size)
	case "ripemd160":
		return typeHash, c.hash(n, txscript.OP_RIPEMD160, hash160Size)
	case "hash160":
		return typeHash, c.hash(n, txscript.OP_HASH160, hash160Size)
	case "multi":
		return typeMulti, c.multi(n)
	case "multi_a":
		return typeMultiA, c.multiA(n)
	case "sortedmulti", "sortedmulti_a":
		return typ{}, n.Errorf("%s must be a whole script, not a part of a miniscript", name)
	case "andor":
		return c.andOr(n)
	case "thresh":
		return c.thresh(n)
	}
	if b, ok := binaries[name]; ok {
		return c.binary(n, b)
	}
	return typ{}, n.Errorf("unknown script expression")
}

// checkedKey writes the shorthand for c: around the named key fragment.
func (c *compiler) checkedKey(n *syntax.Node, name string) (typ, error) {
	t, err := c.fragment(n, name)
	if err != nil {
		return typ{}, err
	}
	c.op(txscript.OP_CHECKSIG)
	return wrap('c', t, c.context)
}

func (c *compiler) singleKey(n *syntax.Node, hashed bool) error {
	if err := n.WantArgs(1); err != nil {
		return err
	}
	k, err := c.parseKey(n.Args[0], c.context)
	if err != nil {
		return err
	}
	if hashed {
		c.op(txscript.OP_DUP, txscript.OP_HASH160)
	}
	c.key(k, hashed)
	if hashed {
		c.op(txscript.OP_EQUALVERIFY)
	}
	return nil
}

func (c *compiler) timelock(n *syntax.Node, opcode byte) error {
	if err := n.WantArgs(1); err != nil {
		return err
	}
	value, err := n.Args[0].Number("a timelock", math.MaxInt32)
	if err != nil {
		return err
	}
	c.number(value)
	c.op(opcode)
	return nil
}

func (c *compiler) hash(n *syntax.Node, opcode byte, size int) error {
	if err := n.WantArgs(1); err != nil {
		return err
	}
	arg := n.Args[0]
	image, err := hex.DecodeString(arg.Text)
	if arg.Kind != syntax.Word || err != nil || len(image) != size {
		return arg.Errorf("expected a hash of %d hex digits", 2*size)
	}
	const preimageSize = 32
	c.op(txscript.OP_SIZE)
	c.number(preimageSize)
	c.op(txscript.OP_EQUALVERIFY, opcode)
	c.data(image)
	c.op(txscript.OP_EQUAL)
	return nil
}

// threshold splits the arguments of name(k,A1,…,An).
func threshold(n *syntax.Node) (k int, items []*syntax.Node, err error) {
	if len(n.Args) < 2 {
		return 0, nil, n.Errorf("expected a threshold and at least one more argument")
	}
	items = n.Args[1:]
	k, err = n.Args[0].Number("the threshold", len(items))
	return k, items, err
}

// multisig reads the threshold and at most limit keys.
func (c *compiler) multisig(n *syntax.Node, limit int) (int, []Key, error) {
	k, items, err := threshold(n)
	if err != nil {
		return 0, nil, err
	}
	if len(items) > limit {
		return 0, nil, n.Errorf("the multisig has %d keys, and %d are allowed here", len(items), limit)
	}
	keys := make([]Key, len(items))
	for i, item := range items {
		if keys[i], err = c.parseKey(item, c.context); err != nil {
			return 0, nil, err
		}
	}
	return k, keys, nil
}

func (c *compiler) multi(n *syntax.Node) error {
	if c.context == Tapscript {
		return n.Errorf("multi and sortedmulti are not allowed inside tr; use multi_a or sortedmulti_a")
	}
	limit := txscript.MaxPubKeysPerMultiSig
	if c.context == Bare {
		limit = maxBareMultiKeys
	}
	k, keys, err := c.multisig(n, limit)
	if err != nil {
		return err
	}
	c.number(k)
	for _, key := range keys {
		c.key(key, false)
	}
	c.number(len(keys))
	c.op(txscript.OP_CHECKMULTISIG)
	return nil
}

func (c *compiler) multiA(n *syntax.Node) error {
	if c.context != Tapscript {
		return n.Errorf("multi_a and sortedmulti_a are allowed only inside tr")
	}
	k, keys, err := c.multisig(n, maxMultiAKeys)
	if err != nil {
		return err
	}
	check := byte(txscript.OP_CHECKSIG)
	for _, key := range keys {
		c.key(key, false)
		c.op(check)
		check = txscript.OP_CHECKSIGADD
	}
	c.number(k)
	c.op(txscript.OP_NUMEQUAL)
	return nil
}

func (c *compiler) binary(n *syntax.Node, b binary) (typ, error) {
	if err := n.WantArgs(2); err != nil {
		return typ{}, err
	}
	c.op(b.before...)
	x, err := c.expressionThen(n.Args[0], b.between...)
	if err != nil {
		return typ{}, err
	}
	y, err := c.expressionThen(n.Args[1], b.after...)
	if err != nil {
		return typ{}, err
	}
	t, err := b.rule(x, y)
	return t, located(n, err)
}

func (c *compiler) andOr(n *syntax.Node) (typ, error) {
	if err := n.WantArgs(3); err != nil {
		return typ{}, err
	}
	// The script has the third argument before the second.
	x, err := c.expressionThen(n.Args[0], txscript.OP_NOTIF)
	if err != nil {
		return typ{}, err
	}
	z, err := c.expressionThen(n.Args[2], txscript.OP_ELSE)
	if err != nil {
		return typ{}, err
	}
	y, err := c.expressionThen(n.Args[1], txscript.OP_ENDIF)
	if err != nil {
		return typ{}, err
	}
	t, err := andOr(x, y, z)
	return t, located(n, err)
}

func (c *compiler) thresh(n *syntax.Node) (typ, error) {
	k, items, err := threshold(n)
	if err != nil {
		return typ{}, err
	}
	types := make([]typ, len(items))
	for i, item := range items {
		if types[i], err = c.expression(item); err != nil {
			return typ{}, err
		}
		if i > 0 {
			c.op(txscript.OP_ADD)
		}
	}
	c.number(k)
	c.op(txscript.OP_EQUAL)
	t, err := thresh(types)
	return t, located(n, err)
}

// expressionThen writes an expression and the opcodes that follow it.
func (c *compiler) expressionThen(n *syntax.Node, opcodes ...byte) (typ, error) {
	t, err := c.expression(n)
	c.op(opcodes...)
	return t, err
}

// located gives a typing rule's error, if any, the position of n.
func located(n *syntax.Node, err error) error {
	if err == nil {
		return nil
	}
	return n.Errorf("%w", err)
}
