package eventjson

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// writer is JSON being appended to. Like append, each method returns the longer buffer.
// Keys and words are constants that need no escaping.
type writer []byte

func (w writer) open() writer  { return append(w, '{') }
func (w writer) close() writer { return append(w, '}') }

// next writes a comma unless an object or array has just been opened.
func (w writer) next() writer {
	if last := w[len(w)-1]; last == '{' || last == '[' {
		return w
	}
	return append(w, ',')
}

func (w writer) key(key string) writer {
	return append(append(append(w.next(), '"'), key...), '"', ':')
}

func (w writer) null(key string) writer             { return append(w.key(key), "null"...) }
func (w writer) bool(key string, v bool) writer     { return strconv.AppendBool(w.key(key), v) }
func (w writer) uint32(key string, v uint32) writer { return w.uint64(key, uint64(v)) }
func (w writer) uint64(key string, v uint64) writer { return strconv.AppendUint(w.key(key), v, 10) }

func (w writer) uint64OrNull(key string, v uint64, present bool) writer {
	if !present {
		return w.null(key)
	}
	return w.uint64(key, v)
}

// quotedUint64 is for a number that a JavaScript client must hand back with all 64 bits.
func (w writer) quotedUint64(key string, v uint64) writer {
	return append(strconv.AppendUint(append(w.key(key), '"'), v, 10), '"')
}

func (w writer) word(key, v string) writer {
	return append(append(append(w.key(key), '"'), v...), '"')
}

func (w writer) string(key, v string) writer { return w.key(key).stringValue(v) }

func (w writer) stringValue(v string) writer {
	if !strings.ContainsFunc(v, needsEscape) {
		return append(append(append(w, '"'), v...), '"')
	}
	quoted, _ := json.Marshal(v) // every string has a JSON form
	return append(w, quoted...)
}

func needsEscape(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

func (w writer) stringOrNull(key, v string) writer {
	if v == "" {
		return w.null(key)
	}
	return w.string(key, v)
}

// enum writes a protobuf enum's name in lower case, without its prefix.
func (w writer) enum(key, name, prefix string) writer {
	return w.word(key, strings.ToLower(strings.TrimPrefix(name, prefix)))
}

func (w writer) hex(key string, v []byte) writer        { return w.key(key).hexValue(v) }
func (w writer) displayHex(key string, v []byte) writer { return w.key(key).displayHexValue(v) }

func (w writer) hexOrNull(key string, v []byte) writer {
	if len(v) == 0 {
		return w.null(key)
	}
	return w.hex(key, v)
}

func (w writer) hexValue(v []byte) writer {
	return append(hex.AppendEncode(append(w, '"'), v), '"')
}

func (w writer) displayHexValue(v []byte) writer {
	reversed := append(make([]byte, 0, hashSize), v...)
	slices.Reverse(reversed)
	return w.hexValue(reversed)
}

// array writes a list, calling item for each element.
func array[T any](w writer, key string, items []T, item func(writer, T) writer) writer {
	w = append(w.key(key), '[')
	for _, v := range items {
		w = item(w.next(), v)
	}
	return append(w, ']')
}
