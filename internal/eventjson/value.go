package eventjson

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
)

const hashSize = 32

// value is a part of a frame that is known to be valid JSON.
//
// Reading one as the wrong type gives a zero and notes the frame's first problem, so a message
// is built in one expression and checked once. Problems name keys and never quote values, which
// may be secrets.
type value struct {
	raw     json.RawMessage // nil for an optional key that is absent or null
	path    string
	problem *string
}

func (v value) fail(what string) {
	if *v.problem == "" {
		*v.problem = v.path + " " + what
	}
}

// decode reads the value as a T, which the problem calls what.
func decode[T any](v value, what string) T {
	var out T
	if v.raw != nil && (isNull(v.raw) || json.Unmarshal(v.raw, &out) != nil) {
		v.fail("must be " + what)
	}
	return out
}

func isNull(raw json.RawMessage) bool { return string(raw) == "null" }

func (v value) bool() bool     { return decode[bool](v, "true or false") }
func (v value) string() string { return decode[string](v, "a string") }
func (v value) uint32() uint32 { return decode[uint32](v, "a whole number from 0 to 4294967295") }
func (v value) uint64() uint64 { return decode[uint64](v, "a whole number from 0 to 2^64-1") }

func (v value) quotedUint64() uint64 {
	if v.raw == nil {
		return 0
	}
	n, err := strconv.ParseUint(decode[string](v, "a decimal number in a string"), 10, 64)
	if err != nil {
		v.fail("must be a decimal number in a string")
	}
	return n
}

// eitherUint64 is for a number that the request API writes in a string, and streams without.
func (v value) eitherUint64() uint64 {
	if len(v.raw) > 0 && v.raw[0] == '"' {
		return v.quotedUint64()
	}
	return v.uint64()
}

// hex gives no bytes for a string that is not hex: that spoils one item, not the message.
func (v value) hex() []byte {
	b, err := hex.DecodeString(v.string())
	if err != nil {
		return nil
	}
	return b
}

// displayHex reads a hash in display order, and returns it in internal order.
func (v value) displayHex() []byte {
	b := v.hex()
	slices.Reverse(b)
	return b
}

// list reads an array, calling item for each element until there is a problem.
func list[T any](v value, item func(value) T) []T {
	var out []T
	for i, raw := range decode[[]json.RawMessage](v, "an array") {
		if *v.problem != "" {
			break
		}
		out = append(out, item(value{raw, fmt.Sprintf("%s[%d]", v.path, i), v.problem}))
	}
	return out
}

// object is a JSON object. Reading a key takes it out, so those that are left are unknown.
type object struct {
	keys    map[string]json.RawMessage // nil for a key that is there twice
	prefix  string
	problem *string
}

// readKeys splits valid JSON into an object's keys, and returns nil if it is no object. Unmarshal
// would keep the last of two equal keys, and drop the first one's items unseen.
func readKeys(raw []byte) map[string]json.RawMessage {
	d := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := d.Token(); open != json.Delim('{') {
		return nil
	}
	keys := map[string]json.RawMessage{}
	for d.More() {
		token, _ := d.Token()
		key, _ := token.(string)
		var v json.RawMessage
		if d.Decode(&v) != nil {
			return nil
		}
		if _, twice := keys[key]; twice {
			v = nil
		}
		keys[key] = v
	}
	return keys
}

func (v value) object() object {
	o := object{readKeys(v.raw), v.path + ".", v.problem}
	if o.keys == nil {
		v.fail("must be an object")
	}
	return o
}

func (o object) optional(key string) value {
	raw, given := o.keys[key]
	delete(o.keys, key)
	v := value{raw, o.prefix + key, o.problem}
	if given && raw == nil {
		v.fail("is given twice")
	}
	if isNull(v.raw) {
		v.raw = nil
	}
	return v
}

func (o object) required(key string) value {
	v := o.optional(key)
	if v.raw == nil {
		v.fail("is missing")
	}
	return v
}
