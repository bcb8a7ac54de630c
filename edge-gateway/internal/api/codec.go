package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/satcast/satcast/internal/apijson"
	"github.com/satcast/satcast/internal/spelling"
)

// codec is protobuf's JSON with snake_case keys, and with errors of our own, because the library's quote
// values, which may be secrets.
type codec struct{}

func (codec) ContentType(any) string { return "application/json" }

func (codec) Marshal(v any) ([]byte, error) {
	line, err := apijson.Marshal(v.(proto.Message))
	return append(line, '\n'), err
}

func (codec) Unmarshal(body []byte, v any) error {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	m := v.(proto.Message)
	if protojson.Unmarshal(body, m) != nil {
		return explain(body, m)
	}
	return nil
}

func (c codec) NewDecoder(r io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(v any) error {
		body, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		return c.Unmarshal(body, v)
	})
}

func (c codec) NewEncoder(w io.Writer) runtime.Encoder {
	return runtime.EncoderFunc(func(v any) error {
		body, err := c.Marshal(v)
		if err == nil {
			_, err = w.Write(body)
		}
		return err
	})
}

// explain finds what is wrong with a body, by trying each of its keys alone.
func explain(body []byte, m proto.Message) error {
	fields := m.ProtoReflect().Descriptor().Fields()
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = fields.Get(i).TextName()
	}
	var object map[string]json.RawMessage
	err := json.Unmarshal(body, &object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && len(body) > 0 {
		return fmt.Errorf("the body is not JSON, at byte %d of %d", syntax.Offset, len(body))
	} else if object == nil {
		return fmt.Errorf("the body must be a JSON object, with keys from %s", strings.Join(names, ", "))
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		field := fields.ByTextName(key)
		if field == nil {
			field = fields.ByJSONName(key)
		}
		if field == nil {
			return unknown("key", key, names)
		}
		if protojson.Unmarshal(fmt.Appendf(nil, "{%q:%s}", key, object[key]), m) != nil {
			return cmp.Or(explainEntries(object[key], m, field), fmt.Errorf("%s must be %s", key, describe(field)))
		}
	}
	return errors.New("a key is given twice")
}

// explainEntries names the first bad one in a list of messages. It returns nil if the value is no such list.
func explainEntries(value []byte, m proto.Message, field protoreflect.FieldDescriptor) error {
	if !field.IsList() || field.Message() == nil {
		return nil
	}
	entries, entry := json.NewDecoder(bytes.NewReader(value)), m.ProtoReflect().NewField(field).List().NewElement().Message().Interface()
	if start, _ := entries.Token(); start != json.Delim('[') {
		return nil
	}
	var text json.RawMessage
	for i := 0; entries.Decode(&text) == nil; i++ {
		if protojson.Unmarshal(text, entry) != nil {
			return fmt.Errorf("%s[%d]: %s", field.TextName(), i, strings.Replace(explain(text, entry).Error(), "the body", "it", 1))
		}
	}
	return nil
}

// countObjects counts the objects of a JSON text, at any depth, without decoding it.
func countObjects(body []byte) (objects int) {
	inString := false
	for i := 0; i < len(body); i++ {
		switch {
		case body[i] == '"':
			inString = !inString
		case body[i] == '\\':
			i++
		case body[i] == '{' && !inString:
			objects++
		}
	}
	return objects
}

// unknown words the refusal of a key or a parameter.
func unknown(what, name string, known []string) error {
	advice := "there are only " + strings.Join(known, ", ")
	if near := spelling.Nearest(name, known...); near != "" {
		advice = "write " + near
	} else if len(known) == 0 {
		advice = "this call takes none"
	}
	return fmt.Errorf("the %s %s is not known: %s", what, spelling.Quote(name), advice)
}

func describe(field protoreflect.FieldDescriptor) string {
	var one string
	switch field.Kind() {
	case protoreflect.StringKind:
		one = "text in quotes"
	case protoreflect.BoolKind:
		one = "true or false"
	case protoreflect.Uint32Kind:
		one = "a whole number from 0 to 4294967295"
	case protoreflect.Uint64Kind:
		one = "a whole number from 0 up"
	case protoreflect.MessageKind:
		one = "an object in { }"
	default:
		one = "as /openapi.json describes it"
	}
	if field.IsList() {
		return "a list in [ ], with each entry " + one
	}
	return one
}
