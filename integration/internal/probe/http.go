package probe

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// HTTPError is a refusal to open /ws or /sse.
type HTTPError struct {
	Status int
	Body   string
}

func (e *HTTPError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Status, e.Body) }

func refusal(resp *http.Response) error {
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // The status is the verdict; the body only explains it.
	return &HTTPError{resp.StatusCode, string(body)}
}

// CursorText returns a cursor as from_cursor and SSE's ids write it.
func CursorText(c *pb.Cursor) string {
	text := fmt.Sprintf("%d:%d:%d:%d", c.GetHeight(), c.GetTxIndex(), c.GetMempoolSeq(), c.GetInstanceId())
	if len(c.GetBlockHash()) > 0 {
		text += fmt.Sprintf(":%x", reversed(c.GetBlockHash()))
	}
	return text
}

func (c Client) url(addr, path string, req Request) string {
	var query []string
	if req.Categories != 0 {
		query = append(query, fmt.Sprint("categories=", req.Categories))
	}
	if from := req.From; from != nil && c.Legacy {
		query = append(query, fmt.Sprintf("from_height=%d&from_tx_index=%d&from_mempool_seq=%d&from_instance_id=%d",
			from.Height, from.TxIndex, from.MempoolSeq, from.InstanceId))
	} else if from != nil {
		query = append(query, "from_cursor="+CursorText(from))
	}
	if c.Session+c.Attempt != "" {
		query = append(query, url.Values{"session": {c.Session}, "session_attempt": {c.Attempt}}.Encode())
	}
	if req.Query != "" {
		query = append(query, req.Query)
	}
	u := url.URL{Scheme: "http", Host: addr, Path: path, RawQuery: strings.Join(query, "&")}
	if c.TLS != nil {
		u.Scheme = "https"
	}
	return u.String()
}

func (c Client) header() http.Header {
	header := http.Header{}
	maps.Copy(header, c.Header)
	if c.Token != "" {
		header.Set("Authorization", "Bearer "+c.Token)
	}
	return header
}

func (c Client) httpClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext:     func(ctx context.Context, _, addr string) (net.Conn, error) { return c.dialTCP(ctx, addr) },
		TLSClientConfig: c.TLS,
		// A refused connection must not linger and count against the gateway's limits.
		MaxIdleConnsPerHost: -1,
	}}
}

type webSocketConn struct {
	ctx context.Context
	ws  *websocket.Conn
}

func (c Client) dialWebSocket(ctx context.Context, addr string, req Request) (conn, error) {
	options := &websocket.DialOptions{HTTPClient: c.httpClient(), HTTPHeader: c.header()}
	ws, resp, err := websocket.Dial(ctx, c.url(addr, "/ws", req), options)
	if err != nil && resp != nil {
		return nil, refusal(resp)
	} else if err != nil {
		return nil, err
	}
	ws.SetReadLimit(-1)
	return &webSocketConn{ctx, ws}, nil
}

func (w *webSocketConn) recv() (*pb.NodeEvent, error) {
	kind, data, err := w.ws.Read(w.ctx)
	if err != nil {
		return nil, err
	}
	if kind != websocket.MessageText {
		return nil, errors.New("a frame is not text")
	}
	return decodeEvent(data)
}

func (w *webSocketConn) send(m *pb.SubscribeControl) error {
	data, err := json.Marshal(encodeControl(m))
	if err != nil {
		return err
	}
	return w.ws.Write(w.ctx, websocket.MessageText, data)
}

func (w *webSocketConn) close() { _ = w.ws.CloseNow() } // It fails only if already closed.

type sseConn struct {
	body   io.Closer
	lines  *bufio.Reader
	lastID string
}

func (c Client) dialSSE(ctx context.Context, addr string, req Request) (conn, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url(addr, "/sse", req), nil)
	if err != nil {
		return nil, err
	}
	request.Header = c.header()
	resp, err := c.httpClient().Do(request)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK || !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return nil, refusal(resp)
	}
	s := &sseConn{body: resp.Body, lines: bufio.NewReader(resp.Body)}
	if req.From != nil || c.Header.Get("Last-Event-ID") != "" {
		return s, nil
	}
	data, err := s.block()
	if err == nil && (data != "" || s.lastID == "") {
		err = fmt.Errorf("the stream starts with id %q and data %q, want only an id", s.lastID, data)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// block reads up to a blank line and returns the data, if there was any.
func (s *sseConn) block() (data string, err error) {
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return "", err
		}
		if line == "\n" {
			return data, nil
		}
		switch field, value, _ := strings.Cut(line, ":"); field {
		case "id":
			s.lastID = strings.TrimSpace(value)
		case "data":
			data += value
		case "event":
			return "", fmt.Errorf("a browser's onmessage would miss %q", line)
		}
	}
}

func (s *sseConn) recv() (*pb.NodeEvent, error) {
	for {
		data, err := s.block()
		if err != nil {
			return nil, err
		}
		if data == "" {
			continue
		}
		e, err := decodeEvent([]byte(data))
		if err == nil && e.Cursor != nil && CursorText(e.Cursor) != s.lastID {
			err = fmt.Errorf("id %q is not the cursor of %s", s.lastID, data)
		}
		return e, err
	}
}

func (s *sseConn) close() { s.body.Close() }
