package browser

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/satcast/satcast/integration/internal/probe"
)

type params = map[string]any

// result has the fields of all the answers that are read.
type result struct {
	TargetID, SessionID, Context string
	Result                       struct{ Value string }
	ExceptionDetails             json.RawMessage
}

type message struct {
	ID                     int
	Method                 string
	Params, Error, Message json.RawMessage
	Result                 result
}

// remote is a connection in the DevTools protocol or in WebDriver BiDi, whose envelopes are alike.
type remote struct {
	conn    *websocket.Conn
	session string // only DevTools has one
	lastID  int
	threw   func(message) bool
	loads   int // of pages, as DevTools has told them
}

func dial(t testing.TB, url string, threw func(message) bool) *remote {
	t.Helper()
	conn, _, err := websocket.Dial(t.Context(), url, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return &remote{conn: conn, threw: threw}
}

// call sends a command, and reads until its answer.
func (r *remote) call(t testing.TB, method string, p params) result {
	t.Helper()
	r.lastID++
	if err := wsjson.Write(t.Context(), r.conn, struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params"`
	}{r.lastID, r.session, method, p}); err != nil {
		t.Fatalf("%s: %v", method, err)
	}
	for {
		if m := r.read(t); m.ID == r.lastID {
			if m.Result.ExceptionDetails != nil {
				t.Fatalf("%v: %s", p, m.Result.ExceptionDetails)
			}
			return m.Result
		}
	}
}

func (r *remote) read(t testing.TB) (m message) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), probe.Patience)
	defer cancel()
	switch err := wsjson.Read(ctx, r.conn, &m); {
	case err != nil:
		t.Fatal(err)
	case m.Error != nil:
		t.Fatalf("the browser answered %s %s", m.Error, m.Message)
	case r.threw(m):
		t.Fatalf("the page threw %s", m.Params)
	case m.Method == "Page.loadEventFired":
		r.loads++
	}
	return m
}
