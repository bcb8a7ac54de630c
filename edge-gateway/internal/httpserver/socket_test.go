package httpserver

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// connect returns the two ends of a WebSocket.
func connect(t *testing.T, pingEvery time.Duration, options *websocket.DialOptions) (sock *socket, server, client *websocket.Conn) {
	sock = &socket{pingInterval: pingEvery}
	accepted := make(chan *websocket.Conn, 1)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _ := websocket.Accept(upgrader{w, sock}, r, nil) // a failure shows in Dial
		accepted <- conn
	}))
	t.Cleanup(web.Close)
	client, _, err := websocket.Dial(t.Context(), web.URL, options) //nolint:bodyclose // an upgrade has no body
	if err != nil {
		t.Fatal(err)
	}
	server = <-accepted
	t.Cleanup(func() { _, _ = client.CloseNow(), server.CloseNow() })
	return sock, server, client
}

func TestFramesOfEveryLengthAreRead(t *testing.T) {
	sock, _, client := connect(t, time.Hour, nil)
	client.SetReadLimit(-1)
	for _, size := range []int{0, 125, 126, 65535, 65536} {
		payload, written := bytes.Repeat([]byte{'x'}, size), make(chan error)
		go func() { written <- sock.writeFrames(appendFrame(nil, opText, payload)) }()
		_, got, err := client.Read(t.Context())
		if err = errors.Join(err, <-written); err != nil || !bytes.Equal(got, payload) {
			t.Fatalf("%d bytes were read as %d: %v", size, len(got), err)
		}
	}
}

func TestSilentClientIsPingedAndThenDropped(t *testing.T) {
	pings := 0
	_, server, client := connect(t, time.Millisecond, &websocket.DialOptions{
		OnPingReceived: func(context.Context, []byte) bool { pings++; return false },
	})
	if _, _, err := server.Read(t.Context()); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the read ended with %v", err)
	}
	_ = server.CloseNow()
	if _, _, err := client.Read(t.Context()); err == nil || pings != maxUnansweredPings {
		t.Errorf("got %d pings, and then %v", pings, err)
	}
}

func TestAnythingFromTheClientCountsAsAnAnswer(t *testing.T) {
	sock, server, client := connect(t, time.Hour, nil)
	sock.unanswered = maxUnansweredPings
	if err := client.Write(t.Context(), websocket.MessageText, nil); err != nil {
		t.Fatal(err)
	}
	if _, _, err := server.Read(t.Context()); err != nil || sock.unanswered != 0 {
		t.Errorf("%d pings are unanswered after a read that gave %v", sock.unanswered, err)
	}
}

func TestNoFrameFollowsTheCloseFrame(t *testing.T) {
	sock, server, client := connect(t, time.Hour, nil)
	server.SetReadLimit(1)
	if err := client.Write(t.Context(), websocket.MessageText, []byte("too long")); err != nil {
		t.Fatal(err)
	}
	if _, _, err := server.Read(t.Context()); !errors.Is(err, websocket.ErrMessageTooBig) {
		t.Fatalf("the read ended with %v", err)
	}
	if err := sock.control(opPing, nil); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a later write gave %v", err)
	}
}
