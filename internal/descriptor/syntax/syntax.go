// Package syntax reads the bracket structure of a descriptor into a tree.
//
// Its errors give a position and never quote the text: any part of a malformed
// descriptor, even a function name, could be a misplaced private key.
package syntax

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxDepth is how deep brackets may nest. It bounds every recursion over a
// tree, and leaves room for a script beneath the deepest Taproot leaf.
const MaxDepth = 256

// Kind tells the three shapes of a Node apart.
type Kind uint8

// The kinds of Node.
const (
	Word Kind = iota // text without brackets: a key, a number, a hash
	Call             // name(args)
	Pair             // {left,right}
)

// Node is one expression.
type Node struct {
	Kind Kind
	Text string  // the word, or the name of the call
	Args []*Node // at least one in a call, two in a pair
	Path string  // what follows musig(args), from its first '/'; no other call has one

	offset int
}

// Parse reads text, which must be exactly one expression.
func Parse(text string) (*Node, error) {
	s := scanner{text: text}
	root, err := s.node(0)
	if err != nil {
		return nil, err
	}
	if s.offset < len(text) {
		return nil, ErrorAt(s.offset, "text follows the end of the descriptor")
	}
	return root, nil
}

type scanner struct {
	text   string
	offset int
}

func (s *scanner) node(depth int) (*Node, error) {
	n := &Node{offset: s.offset}
	n.Text = s.word()

	var closer byte
	switch {
	case s.skip('('):
		n.Kind, closer = Call, ')'
	case n.Text == "" && s.skip('{'):
		n.Kind, closer = Pair, '}'
	default:
		return n, nil
	}
	if depth == MaxDepth {
		return nil, n.Errorf("brackets nest more than %d deep", MaxDepth)
	}
	for more := true; more; more = s.skip(',') {
		arg, err := s.node(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Args = append(n.Args, arg)
	}
	if !s.skip(closer) {
		return nil, ErrorAt(s.offset, "expected ',' or '%c'", closer)
	}
	if n.Kind == Pair && len(n.Args) != 2 {
		return nil, n.Errorf("braces must hold exactly two subtrees")
	}
	if n.Text == "musig" && strings.HasPrefix(s.text[s.offset:], "/") {
		n.Path = s.word()
	}
	return n, nil
}

// word reads up to the next bracket or comma.
func (s *scanner) word() string {
	word := s.text[s.offset:]
	if end := strings.IndexAny(word, "(){},"); end >= 0 {
		word = word[:end]
	}
	s.offset += len(word)
	return word
}

func (s *scanner) skip(c byte) bool {
	if s.offset == len(s.text) || s.text[s.offset] != c {
		return false
	}
	s.offset++
	return true
}

// WantArgs returns an error unless n has count arguments.
func (n *Node) WantArgs(count int) error {
	if len(n.Args) != count {
		return n.Errorf("wrong number of arguments: got %d, want %d", len(n.Args), count)
	}
	return nil
}

// Number reads n as a decimal from 1 to most. The error calls it what.
func (n *Node) Number(what string, most int) (int, error) {
	v, err := strconv.ParseUint(n.Text, 10, 31)
	if n.Kind != Word || err != nil || v < 1 || int(v) > most {
		return 0, n.Errorf("%s must be a number from 1 to %d", what, most)
	}
	return int(v), nil
}

// Errorf returns an error that points at n.
func (n *Node) Errorf(format string, args ...any) error {
	return ErrorAt(n.offset, format, args...)
}

// ErrorAt returns an error that points at a byte offset. Callers must not pass
// it unrecognised text from the descriptor.
func ErrorAt(offset int, format string, args ...any) error {
	return fmt.Errorf("character %d: %w", offset+1, fmt.Errorf(format, args...))
}
