package probe

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// object reads a JSON object strictly: a key that is asked for must be there, with the right type.
// The first mistake is kept in *err, and the getters go on returning zero values.
type object struct {
	keys map[string]any
	err  *error
}

func (o object) fail(format string, args ...any) {
	if *o.err == nil {
		*o.err = fmt.Errorf(format, args...)
	}
}

func as[T any](o object, key string, value any) T {
	typed, ok := value.(T)
	if !ok {
		o.fail("%s is %#v, want a %T", key, value, typed)
	}
	return typed
}

func (o object) has(key string) bool {
	_, ok := o.keys[key]
	return ok
}

// null reports whether a key is null. It must be there either way.
func (o object) null(key string) bool {
	if !o.has(key) {
		o.fail("%s is missing", key)
	}
	return o.keys[key] == nil
}

func (o object) text(key string) string { return as[string](o, key, o.keys[key]) }
func (o object) flag(key string) bool   { return as[bool](o, key, o.keys[key]) }

func (o object) child(key string) object {
	return object{as[map[string]any](o, key, o.keys[key]), o.err}
}

func (o object) decimal(key, digits string, bits int) uint64 {
	n, err := strconv.ParseUint(digits, 10, bits)
	if err != nil {
		o.fail("%s: %w", key, err)
	}
	return n
}

func (o object) u64(key string) uint64 {
	return o.decimal(key, string(as[json.Number](o, key, o.keys[key])), 64)
}

func (o object) u32(key string) uint32 {
	return uint32(o.decimal(key, string(as[json.Number](o, key, o.keys[key])), 32))
}

func (o object) unhex(key, text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil || text != strings.ToLower(text) {
		o.fail("%s is not lowercase hex", key)
	}
	return data
}

// hex reads bytes that are written in the order that protobuf has them.
func (o object) hex(key string) []byte { return o.unhex(key, o.text(key)) }

// display reads a hash that is written as RPC prints it.
func (o object) display(key string) []byte { return reversed(o.hex(key)) }

func (o object) hexes(key string) [][]byte {
	var items [][]byte
	for _, item := range as[[]any](o, key, o.keys[key]) {
		items = append(items, o.unhex(key, as[string](o, key, item)))
	}
	return items
}

func list[T any](o object, key string, decode func(object) T) []T {
	var items []T
	for _, item := range as[[]any](o, key, o.keys[key]) {
		items = append(items, decode(object{as[map[string]any](o, key, item), o.err}))
	}
	return items
}

// enum reads a value's name, which is written in lowercase and without its prefix.
func enum[E ~int32](o object, key, prefix string, values map[string]int32) E {
	name := o.text(key)
	value, ok := values[prefix+strings.ToUpper(name)]
	if !ok || name != strings.ToLower(name) {
		o.fail("unknown %s %q", key, name)
	}
	return E(value)
}
