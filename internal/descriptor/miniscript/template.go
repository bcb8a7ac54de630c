package miniscript

import (
	"bytes"
	"slices"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/txscript/v2"
)

// Template is a script with its keys left out, so that it is compiled once and
// filled in for each derivation index. It is immutable.
type Template struct {
	code   []byte
	slots  []slot
	sorted bool // the keys fill the slots in byte order, not as written
	size   int  // of the filled script, which is the same at every index
}

// slot is a push of a key, or of its HASH160, before code[offset].
type slot struct {
	offset int
	key    int
	hashed bool
}

// Script returns the script for the given serialized keys, indexed by Key.Index.
func (t *Template) Script(keys [][]byte) []byte {
	pushes := make([][]byte, len(t.slots))
	for i, s := range t.slots {
		pushes[i] = keys[s.key]
		if s.hashed {
			pushes[i] = address.Hash160(pushes[i])
		}
	}
	if t.sorted {
		slices.SortFunc(pushes, bytes.Compare)
	}
	script := make([]byte, 0, t.size)
	copied := 0
	for i, s := range t.slots {
		script = appendPush(append(script, t.code[copied:s.offset]...), pushes[i])
		copied = s.offset
	}
	return append(script, t.code[copied:]...)
}

// appendPush appends a push of 1 to 75 bytes, whose opcode is its length.
func appendPush(script, data []byte) []byte {
	return append(append(script, byte(len(data))), data...)
}

// assembler writes a Template from front to back.
type assembler struct {
	Template
	// last is the latest opcode, or 0 after a push. The last byte of code
	// would not do: it may be data that looks like an opcode.
	last byte
}

func (a *assembler) op(opcodes ...byte) {
	for _, op := range opcodes {
		a.code = append(a.code, op)
		a.size++
		a.last = op
	}
}

func (a *assembler) data(data []byte) {
	a.code = appendPush(a.code, data)
	a.size += 1 + len(data)
	a.last = 0
}

// number pushes a positive number in its shortest form.
func (a *assembler) number(n int) {
	if n <= 16 {
		a.op(txscript.OP_1 + byte(n-1))
		return
	}
	var digits []byte
	for ; n > 0; n >>= 8 {
		digits = append(digits, byte(n))
	}
	if digits[len(digits)-1]&0x80 != 0 {
		digits = append(digits, 0) // the top bit would be a minus sign
	}
	a.data(digits)
}

func (a *assembler) key(k Key, hashed bool) {
	a.slots = append(a.slots, slot{offset: len(a.code), key: k.Index, hashed: hashed})
	if hashed {
		k.Size = hash160Size
	}
	a.size += 1 + k.Size
	a.last = 0
}

// verify appends VERIFY, or folds it into an opcode that has a VERIFY form.
func (a *assembler) verify() {
	switch a.last {
	case txscript.OP_EQUAL, txscript.OP_NUMEQUAL, txscript.OP_CHECKSIG, txscript.OP_CHECKMULTISIG:
		a.last++
		a.code[len(a.code)-1] = a.last
	default:
		a.op(txscript.OP_VERIFY)
	}
}
