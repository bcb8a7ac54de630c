package coretest

import (
	"encoding/hex"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/satcast/satcast/internal/testkit/vectortest"
)

// Exchange is a request to a real Core, with its response.
type Exchange struct {
	Name      string
	AfterStep int `json:"after_step"`
	Request   struct{ Path, Body string }
	Response  struct {
		Response
		Hex string `json:"body_hex"`
	}
}

// Recording reads rpc.json or rpc-conditions.json from the vectors.
func Recording(t testing.TB, name string) []Exchange {
	t.Helper()
	var file struct{ Exchanges []Exchange }
	vectortest.ReadJSON(t, "core/"+name, &file)
	return file.Exchanges
}

// Call returns the method and parameters as Settings.OnCall is given them. Both are empty unless
// the request is one call that Core answered with JSON-RPC 2.0.
func (e *Exchange) Call() (method, params string) {
	var r request
	if e.Response.Status != http.StatusOK || json.Unmarshal([]byte(e.Request.Body), &r) != nil {
		return "", ""
	}
	return r.Method, string(r.Params)
}

// HTTP returns the response as Settings.OnRequest gives it.
func (e *Exchange) HTTP() *Response {
	return &Response{e.Response.Status, e.Response.Body + string(must(hex.DecodeString(e.Response.Hex)))}
}

// Replay has the settings answer with the exchanges wherever they fit, and calls used for each such answer.
func (s *Settings) Replay(exchanges []Exchange, used func()) {
	calls, resources := map[string]string{}, map[string]*Response{}
	for _, e := range exchanges {
		// The recorded ZMQ address is nobody's here.
		if method, params := e.Call(); method != "" && method != "getzmqnotifications" {
			calls[method+params] = e.Response.Body
		} else if e.Request.Path != "/" && s.REST {
			resources[e.Request.Path] = e.HTTP()
		}
	}
	s.OnCall = func(method, params string) string {
		if calls[method+params] != "" {
			used()
		}
		return calls[method+params]
	}
	s.OnRequest = func(path, _ string) *Response {
		if resources[path] != nil {
			used()
		}
		return resources[path]
	}
}
