package rpc

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// Args is a call's parameters, by position. A method reads all that it wants, and then checks
// Err once. One that is absent or null gives the fallback.
type Args struct {
	method Method
	values []json.RawMessage
	err    error
}

// Err returns what was wrong with the first bad parameter read so far.
func (a *Args) Err() error { return a.err }

// Has reports whether an optional parameter was given.
func (a *Args) Has(i int) bool { return kindOf(a.values[i]) != kindNull }

func (a *Args) fail(err *Error) {
	if a.err == nil && err != nil {
		a.err = err
	}
}

// is reports whether there is a value of the wanted kind to read.
func (a *Args) is(i int, want kind) bool {
	got := kindOf(a.values[i])
	if got != want && (got != kindNull || i < a.method.Required) {
		a.fail(Errorf(CodeType, "Wrong type passed:\n{\n    \"Position %d (%s)\": \"JSON value of type %s is not of expected type %s\"\n}",
			i+1, a.method.name(i), got, want))
	}
	return got == want
}

// Bool reads a boolean.
func (a *Args) Bool(i int, fallback bool) bool {
	if !a.is(i, kindBool) {
		return fallback
	}
	return decode[bool](a.values[i])
}

// Int reads a whole number.
func (a *Args) Int(i int, fallback int64) int64 {
	if !a.is(i, kindNumber) {
		return fallback
	}
	n, err := strconv.ParseInt(string(a.values[i]), 10, 64)
	if err != nil {
		a.fail(Errorf(CodeMisc, "JSON integer out of range: %s must be a whole number", a.method.name(i)))
	}
	return n
}

// Verbosity reads a number, or a boolean as 0 or 1.
func (a *Args) Verbosity(i int, fallback int64) int64 {
	switch {
	case kindOf(a.values[i]) != kindBool:
		return a.Int(i, fallback)
	case a.Bool(i, false):
		return 1
	}
	return 0
}

// Amount reads bitcoins, from a number or a string.
func (a *Args) Amount(i int, fallback Amount) Amount {
	text := string(a.values[i])
	if kindOf(a.values[i]) == kindString {
		text = a.String(i)
	} else if !a.is(i, kindNumber) {
		return fallback
	}
	amount, err := parseAmount(text)
	a.fail(err)
	return amount
}

// String reads a string.
func (a *Args) String(i int) string {
	if !a.is(i, kindString) {
		return ""
	}
	return decode[string](a.values[i])
}

// Hash reads a block hash or a txid, in display order.
func (a *Args) Hash(i int) (hash chainhash.Hash) {
	text := a.String(i)
	if len(text) != chainhash.MaxHashStringSize {
		a.fail(Errorf(CodeInvalidParameter, "%s must be of length 64 (not %d, for '%.100s')", a.method.name(i), len(text), text))
	} else if chainhash.Decode(&hash, text) != nil {
		a.fail(Errorf(CodeInvalidParameter, "%s must be hexadecimal string (not '%s')", a.method.name(i), text))
	}
	return hash
}

// List reads an array into the slice that list points to.
func (a *Args) List(i int, list any) {
	if !a.is(i, kindArray) {
		return
	}
	if err := json.Unmarshal(a.values[i], list); err != nil {
		a.fail(Errorf(CodeType, "%s has an item of the wrong type: %v", a.method.name(i), err))
	}
}

// Message is a block or a transaction.
type Message interface {
	Deserialize(io.Reader) error
}

// Message reads a hex string into msg. what is Core's word for it: "Block" or "TX".
func (a *Args) Message(i int, what string, msg Message) {
	if err := DecodeHex(a.String(i), msg); err != nil {
		a.fail(Errorf(CodeDeserialization, "%s decode failed: %v", what, err))
	}
}

// DecodeHex reads msg from the whole of text.
func DecodeHex(text string, msg Message) error {
	raw, err := hex.DecodeString(text)
	if err != nil {
		return err
	}
	r := bytes.NewReader(raw)
	switch err := msg.Deserialize(r); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the data is cut short")
	case err != nil:
		return err
	case r.Len() > 0:
		return fmt.Errorf("%d bytes follow its end", r.Len())
	}
	return nil
}
