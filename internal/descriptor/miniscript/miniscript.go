// Package miniscript type-checks miniscript (BIP 379) and compiles it to script
// templates. It also compiles the descriptor expressions that share its
// encodings: pk, pkh and the multisig family, in any context.
package miniscript

import (
	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/descriptor/syntax"
)

// Context is where a script runs.
type Context uint8

// The contexts. Miniscript proper exists only in WSH and Tapscript.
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
	if context == WSH && c.opcodes > txscript.MaxOpsPerScript {
		return nil, n.Errorf("the script has %d opcodes, and wsh allows %d", c.opcodes, txscript.MaxOpsPerScript)
	}
	return &c.Template, nil
}

func (c *compiler) script(n *syntax.Node) error {
	// As a whole script these are descriptor expressions, which are older than
	// miniscript and free of its sanity rules: a multi may repeat a key.
	switch n.Text {
	case "pk", "pkh", "multi", "multi_a":
		_, err := c.expression(n)
		return err
	case "sortedmulti":
		c.sorted = true
		return c.multi(n)
	case "sortedmulti_a":
		c.sorted = true
		return c.multiA(n)
	}
	if c.context != WSH && c.context != Tapscript {
		return n.Errorf("unknown script expression; miniscript is allowed only inside wsh and tr")
	}

	t, err := c.expression(n)
	switch {
	case err != nil:
		return err
	case t.base != baseB:
		return n.Errorf("miniscript type error: the whole script must have type B, not %c", t.base)
	case !t.s:
		return n.Errorf("the miniscript can be spent without a signature")
	case c.repeatsKey():
		return n.Errorf("the miniscript repeats a key")
	}
	return nil
}

func (c *compiler) repeatsKey() bool {
	seen := make(map[int]bool, len(c.slots))
	for _, s := range c.slots {
		seen[s.key] = true
	}
	return len(seen) < len(c.slots)
}
