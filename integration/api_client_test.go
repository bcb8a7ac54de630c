package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// caller calls the request API as curl does.
type caller struct {
	gateway *cluster.Gateway
	token   string
	header  http.Header
}

// apiAnswer is an answer in JSON.
type apiAnswer struct {
	request string
	status  int
	header  http.Header
	text    string
	keys    map[string]any
}

func (c caller) get(t *testing.T, path string) apiAnswer {
	t.Helper()
	return c.do(t, http.MethodGet, path, nil)
}

func (c caller) post(t *testing.T, path, format string, args ...any) apiAnswer {
	t.Helper()
	return c.do(t, http.MethodPost, path, strings.NewReader(fmt.Sprintf(format, args...)))
}

func (c caller) do(t *testing.T, method, path string, body io.Reader) apiAnswer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, "http://"+c.gateway.HTTP+path, body)
	check(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	for name, values := range c.header {
		req.Header[name] = values
	}
	resp, err := (&http.Client{Timeout: probe.Patience}).Do(req)
	check(t, err)
	return readAnswer(t, method+" "+path, resp)
}

func readAnswer(t *testing.T, request string, resp *http.Response) apiAnswer {
	t.Helper()
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	a := apiAnswer{request: request, status: resp.StatusCode, header: resp.Header, text: string(text)}
	if a.status != http.StatusNoContent && (json.Unmarshal(text, &a.keys) != nil || a.header.Get("Content-Type") != "application/json") {
		t.Fatalf("%s: the answer is not JSON: %d %s", request, a.status, text)
	}
	return a
}

// has fails unless the call succeeded, and each piece of text is in the answer.
func (a apiAnswer) has(t *testing.T, pieces ...string) apiAnswer {
	t.Helper()
	for _, piece := range append(pieces, "") {
		if a.status != http.StatusOK || !strings.Contains(a.text, piece) {
			t.Fatalf("%s: got %d %s\nwant 200 with %s", a.request, a.status, a.text, piece)
		}
	}
	return a
}

func (a apiAnswer) refused(t *testing.T, status int, cause string) apiAnswer {
	t.Helper()
	if message, _ := a.keys["message"].(string); a.status != status || !strings.Contains(message, cause) {
		t.Errorf("%s: got %d %s\nwant %d with %q", a.request, a.status, a.text, status, cause)
	}
	return a
}

// overGRPC returns a client with a connection of its own, and a context with the token.
func (c caller) overGRPC(t *testing.T) (satcastv1.ChainClient, context.Context) {
	t.Helper()
	conn, err := watch.Connect(c.gateway.GRPC)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), probe.Patience)
	t.Cleanup(func() { cancel(); conn.Close() })
	return satcastv1.NewChainClient(conn), metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.token)
}

func wantStatus(t *testing.T, err error, code codes.Code, cause string) {
	t.Helper()
	if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), cause) {
		t.Errorf("got %v, want %s with %q", err, code, cause)
	}
}

// apiLine is one HTTP connection, on which a test writes requests by hand.
type apiLine struct {
	caller
	net.Conn
	replies *bufio.Reader
}

func (c caller) dial(t *testing.T) apiLine {
	t.Helper()
	conn, err := net.Dial("tcp", c.gateway.HTTP)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(probe.Patience)))
	return apiLine{c, conn, bufio.NewReader(conn)}
}

// begin sends the headers of a request whose body has that size.
func (l apiLine) begin(t *testing.T, request string, size int) apiLine {
	t.Helper()
	_, err := fmt.Fprintf(l, "%s HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", request, l.token, size)
	check(t, err)
	return l
}

// finish sends the rest of the request, and reads the answer.
func (l apiLine) finish(t *testing.T, body string) apiAnswer {
	t.Helper()
	if body != "" {
		_, err := io.WriteString(l, body)
		check(t, err)
	}
	resp, err := http.ReadResponse(l.replies, nil)
	check(t, err)
	return readAnswer(t, "a request by hand", resp)
}
