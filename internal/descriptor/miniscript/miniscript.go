// Package miniscript type-checks miniscript (BIP 379) and compiles it to script
// templates. It also compiles the descriptor expressions that share its
// encodings: pk, pkh and the multisig family, in any context.
//
// It does not ask whether a script is safe, or can be spent at all. Payments to
// it are worth watching either way.
package miniscript

import (
	"slices"

	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/descriptor/syntax"
)

// Context is where a script runs.
type Context uint8

// The contexts. Miniscript proper exists in all but Bare.
const (
	Bare Context = iota
	SH
	WSH
	Tapscript
)

const (
	maxWitnessScriptSize = 3600
	maxBareMultiKeys     = 3
	maxMultiAKeys        = 999
	hash160Size          = 20
	hash256Size          = 32
)

// Key stands for a key whose bytes are known only after derivation.
type Key struct {
	Index int // its place in the argument of Template.Script; equal keys share one
	Size  int // the length of its serialization
}

// KeyParser reads a key expression in a context.
type KeyParser func(*syntax.Node, Context) (Key, error)

type compiler struct {
	assembler
	context  Context
	parseKey KeyParser
}

// Compile checks n as a whole script and returns its template.
func Compile(n *syntax.Node, context Context, parseKey KeyParser) (*Template, error) {
	c := compiler{context: context, parseKey: parseKey}
	if err := c.script(n); err != nil {
		return nil, err
	}
	if context == SH && c.size > txscript.MaxScriptElementSize {
		return nil, n.Errorf("the script is %d bytes, and sh allows %d", c.size, txscript.MaxScriptElementSize)
	}
	if context == WSH && c.size > maxWitnessScriptSize {
		return nil, n.Errorf("the script is %d bytes, and wsh allows %d", c.size, maxWitnessScriptSize)
	}
	return &c.Template, nil
}

func (c *compiler) script(n *syntax.Node) error {
	switch n.Text {
	case "sortedmulti":
		c.sorted = true
		return c.multi(n)
	case "sortedmulti_a":
		c.sorted = true
		return c.multiA(n)
	}
	if c.context == Bare && !slices.Contains([]string{"pk", "pkh", "multi", "multi_a"}, n.Text) {
		return n.Errorf("unknown script expression; miniscript is allowed only inside sh, wsh and tr")
	}
	t, err := c.expression(n)
	if err == nil && t.base != baseB {
		return n.Errorf("miniscript type error: the whole script must have type B, not %c", t.base)
	}
	return err
}
