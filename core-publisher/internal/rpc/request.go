package rpc

import (
	"bytes"
	"encoding/json"
)

// kind is a JSON type, by Core's name for it.
type kind string

const (
	kindNull   kind = "null"
	kindBool   kind = "bool"
	kindNumber kind = "number"
	kindString kind = "string"
	kindArray  kind = "array"
	kindObject kind = "object"
)

// kindOf takes a valid value without leading space. An absent one counts as null.
func kindOf(value json.RawMessage) kind {
	if len(value) == 0 {
		return kindNull
	}
	switch value[0] {
	case 'n':
		return kindNull
	case 't', 'f':
		return kindBool
	case '"':
		return kindString
	case '[':
		return kindArray
	case '{':
		return kindObject
	}
	return kindNumber
}

// decode reads a valid value whose kind is known to suit T, which cannot fail.
func decode[T any](value json.RawMessage) (v T) {
	_ = json.Unmarshal(value, &v)
	return v
}

// request is one call. A malformed one has err set, and keeps what is needed to answer it.
type request struct {
	id     json.RawMessage // nil if absent
	v2     bool
	method string
	params json.RawMessage
	err    *Error
}

// silent reports whether the request is a notification, which gets no reply.
func (r *request) silent() bool { return r.v2 && r.id == nil && r.err == nil }

// parseBody returns the calls in an HTTP body: exactly one, unless it is a batch.
func parseBody(body []byte) (requests []request, batch bool) {
	refuse := func(err *Error) ([]request, bool) { return []request{{err: err}}, false }
	var value json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &value); err != nil {
		return refuse(Errorf(CodeParse, "Parse error: %v", err))
	}
	switch kindOf(value) {
	case kindObject:
		return []request{parseRequest(value)}, false
	case kindArray:
		items := json.NewDecoder(bytes.NewReader(value))
		_, _ = items.Token() // the bracket; like the items, it is known to be valid
		for items.More() {
			if len(requests) == maxBatch {
				return refuse(Errorf(CodeInvalidRequest, "A batch may hold at most %d requests", maxBatch))
			}
			var item json.RawMessage
			_ = items.Decode(&item)
			requests = append(requests, parseRequest(item))
		}
		return requests, true
	}
	return refuse(Errorf(CodeParse, "Top-level object parse error"))
}

func parseRequest(value json.RawMessage) request {
	if kindOf(value) != kindObject {
		return request{err: Errorf(CodeInvalidRequest, "Invalid Request object")}
	}
	// A map, since a struct would match its keys in any case.
	fields := decode[map[string]json.RawMessage](value)
	r := request{id: fields["id"], params: fields["params"]}
	refuse := func(message string) request {
		r.err = &Error{CodeInvalidRequest, message}
		return r
	}

	if version := fields["jsonrpc"]; kindOf(version) != kindNull {
		if kindOf(version) != kindString {
			return refuse("jsonrpc field must be a string")
		}
		name := decode[string](version)
		if r.v2 = name == "2.0"; !r.v2 && name != "1.0" {
			return refuse("JSON-RPC version not supported")
		}
	}
	switch kindOf(fields["method"]) {
	case kindNull:
		return refuse("Missing method")
	case kindString:
		r.method = decode[string](fields["method"])
	default:
		return refuse("Method must be a string")
	}
	if k := kindOf(r.params); k != kindNull && k != kindArray && k != kindObject {
		return refuse("Params must be an array or object")
	}
	return r
}

// reply encodes the answer to r, which is either result or failure.
func (r *request) reply(result json.RawMessage, failure *Error) []byte {
	var reply struct {
		Version string           `json:"jsonrpc,omitempty"`
		Result  *json.RawMessage `json:"result,omitempty"`
		Error   **Error          `json:"error,omitempty"`
		ID      json.RawMessage  `json:"id"`
	}
	reply.ID = r.id
	// Version 1.0 has both members, one of them null.
	if !r.v2 || failure == nil {
		reply.Result = &result
	}
	if !r.v2 || failure != nil {
		reply.Error = &failure
	}
	if r.v2 {
		reply.Version = "2.0"
	}
	text, _ := json.Marshal(reply) // each part is valid JSON
	return text
}
