package noderpc

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/regtest"
)

func TestPeerMethods(t *testing.T) {
	s := serve(t, nodetest.Config(t.TempDir()))
	for _, c := range []struct {
		call []any
		code int
		want string
	}{
		{call: []any{"setmocktime", 1000}},
		{call: []any{"getpeerinfo"}, want: `[]`},
		{call: []any{"getconnectioncount"}, want: `0`},
		{call: []any{"addnode", "127.0.0.1:1", "add"}},
		{call: []any{"addnode", "127.0.0.1:1", "add"}, code: -23},
		{call: []any{"addnode", "127.0.0.1:1", "remove"}},
		{call: []any{"addnode", "127.0.0.1:1", "remove"}, code: -24},
		{call: []any{"addnode", "127.0.0.1:x", "add"}, code: -8},
		{call: []any{"addnode", "127.0.0.1:1", "keep"}, code: -1},
		{call: []any{"disconnectnode", "", 4}, code: -29},
		{call: []any{"disconnectnode", "127.0.0.1:1", 4}, code: -8},
		{call: []any{"setban", "192.0.2.9/24", "add", 60}},
		{call: []any{"setban", "192.0.2.0/24", "add"}, code: -23},
		{call: []any{"setban", "example", "add"}, code: -30},
		{call: []any{"setban", "::1", "add", 999, true}, code: -8},
		{call: []any{"setban", "::1", "add"}},
		{call: []any{"setban", "::1", "remove"}},
		{call: []any{"setban", "::1", "remove"}, code: -30},
		{call: []any{"listbanned"}, want: `[{"address":"192.0.2.0/24","ban_created":1000,"banned_until":1060,"ban_duration":60,"time_remaining":60}]`},
		{call: []any{"clearbanned"}},
		{call: []any{"listbanned"}, want: `[]`},
	} {
		var got json.RawMessage
		err := s.Call(t.Context(), &got, c.call[0].(string), c.call[1:]...)
		code := 0
		if refusal, ok := errors.AsType[*regtest.Error](err); ok {
			code, err = refusal.Code, nil
		}
		if err != nil || code != c.code || c.want != "" && string(got) != c.want {
			t.Errorf("%v gave %s, code %d, %v", c.call, got, code, err)
		}
	}
}
