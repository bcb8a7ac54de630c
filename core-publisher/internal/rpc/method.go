package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// Methods is what a server offers, by name.
type Methods map[string]Method

// Method is one RPC.
type Method struct {
	// Params names the parameters in order. "a|b" is one parameter with two names.
	Params []string
	// Required is how many of them, from the first, must be given.
	Required int
	// Changes says that it may change the chain or the mempool.
	Changes bool
	// Call returns a result for encoding/json.
	Call func(ctx context.Context, args *Args) (any, error)
}

func (ms Methods) call(ctx context.Context, r *request) (json.RawMessage, *Error) {
	if r.err != nil {
		return nil, r.err
	}
	method, ok := ms[r.method]
	if !ok {
		return nil, Errorf(CodeMethodNotFound, "Method not found")
	}
	args, failure := method.bind(r)
	if failure != nil {
		return nil, failure
	}
	var text json.RawMessage
	result, err := method.Call(ctx, args)
	if err == nil {
		text, err = json.Marshal(result)
	}
	if err != nil && !errors.As(err, &failure) {
		failure = &Error{CodeMisc, err.Error()}
	}
	return text, failure
}

// bind puts the request's parameters in the method's order.
func (m Method) bind(r *request) (*Args, *Error) {
	var values []json.RawMessage
	var named map[string]json.RawMessage
	switch kindOf(r.params) {
	case kindArray:
		values = decode[[]json.RawMessage](r.params)
	case kindObject:
		named = decode[map[string]json.RawMessage](r.params)
		// This is how bitcoin-cli mixes positional parameters with named ones.
		if kindOf(named["args"]) == kindArray {
			values = decode[[]json.RawMessage](named["args"])
			delete(named, "args")
		}
	}
	if len(values) > len(m.Params) {
		return nil, Errorf(CodeMisc, "Too many parameters. Usage: %s", m.usage(r.method))
	}
	values = append(values, make([]json.RawMessage, len(m.Params)-len(values))...)

	for _, name := range slices.Sorted(maps.Keys(named)) {
		i := slices.IndexFunc(m.Params, func(p string) bool { return slices.Contains(strings.Split(p, "|"), name) })
		switch {
		case i < 0:
			return nil, Errorf(CodeInvalidParameter, "Unknown named parameter %.100s", name)
		case values[i] != nil:
			return nil, Errorf(CodeInvalidParameter, "Parameter %s specified twice", name)
		}
		values[i] = named[name]
	}
	args := &Args{method: m, values: values}
	for i, value := range values[:m.Required] {
		if value == nil {
			return nil, Errorf(CodeMisc, "Missing parameter %s. Usage: %s", m.name(i), m.usage(r.method))
		}
	}
	return args, nil
}

func (m Method) name(i int) string {
	name, _, _ := strings.Cut(m.Params[i], "|")
	return name
}

func (m Method) usage(method string) string {
	words := []string{method}
	for i := range m.Params {
		if i < m.Required {
			words = append(words, m.name(i))
		} else {
			words = append(words, "["+m.name(i)+"]")
		}
	}
	return strings.Join(words, " ")
}
