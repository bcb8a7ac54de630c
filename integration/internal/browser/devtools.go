package browser

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/coder/websocket/wsjson"

	"github.com/satcast/satcast/integration/internal/probe"
)

type params = map[string]any

// result has the fields of all the answers that are read.
type result struct {
	TargetID, SessionID string
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
}

// call sends a command, and reads until its answer.
func (b *Tab) call(t testing.TB, method string, p params) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), probe.Patience)
	defer cancel()
	b.lastID++
	err := wsjson.Write(ctx, b.conn, struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{b.lastID, b.session, method, p})
	for err == nil {
		var m struct {
			ID            int
			Method        string
			Params, Error json.RawMessage
			Result        result
		}
		switch err = wsjson.Read(ctx, b.conn, &m); {
		case m.Method == "Runtime.exceptionThrown":
			t.Fatalf("the page threw %s", m.Params)
		case m.Error != nil:
			t.Fatalf("%s: %s", method, m.Error)
		case err == nil && m.ID == b.lastID:
			return m.Result
		}
	}
	t.Fatalf("%s: %v", method, err)
	return result{}
}
