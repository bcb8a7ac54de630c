package httpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gobwas/ws"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/eventjson"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// maxBacklog is how many bytes of a stream's controls are read ahead of those being applied.
	maxBacklog = 1 << 20
	// controlBytesPerByte is what a control takes while it is read, decoded and applied.
	controlBytesPerByte = 8
	// A browser can set no header on a WebSocket but its subprotocols. It offers its token as one, and
	// subprotocol beside it, since it insists that one be selected, and that is sent back.
	subprotocol, tokenPrefix = "satcast", "bearer."
)

var (
	errBinaryFrame = errors.New("a control message must be a text frame")
	errTooLarge    = errors.New("the message is too large")
)

func (s *server) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	req, err := parseQuery(r.URL.RawQuery)
	if err == nil && !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		err = errors.New("/ws needs a WebSocket upgrade; /sse serves plain HTTP")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	req.MaxEntries, req.MaxBacklog = s.cfg.MaxEntries, maxBacklog
	sub, _ := s.admit(context.Background(), w, r, stream.WebSocket, req)
	if sub == nil {
		return
	}

	if slices.Contains(protocols(r.Header), subprotocol) {
		w.Header().Set("Sec-WebSocket-Protocol", subprotocol)
	}
	r.Header.Set("Connection", strings.Join(r.Header.Values("Connection"), ",")) // the library reads only the first line
	conn, buffered, _, err := ws.HTTPUpgrader{Header: w.Header().Clone(), Timeout: writeTimeout}.Upgrade(r, w)
	if err != nil { // Upgrade has answered
		if conn != nil {
			_ = conn.Close() // it can only be closed already
		}
		sub.release()
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	// The handler returns, which frees net/http's buffers. Serve waits for the reader, through the count of open streams.
	c := &reader{to: controls{sub, s}, poller: s.poller}
	c.open(conn, append([]byte(nil), early...), pingInterval)
	c.writes, c.spool = sub.Writes(), &s.spool
	sub.Attach(&c.socket, func() { _ = c.control(ws.OpPing, nil) })
	c.start()
}

// protocols returns the subprotocols that a client offers.
func protocols(header http.Header) []string {
	offers := strings.Split(strings.Join(header.Values("Sec-WebSocket-Protocol"), ","), ",")
	for i := range offers {
		offers[i] = strings.TrimSpace(offers[i])
	}
	return offers
}

// protocolToken returns the token among the offered subprotocols, if any. What a subprotocol cannot
// hold, such as the / and = of base64, is percent-encoded.
func protocolToken(header http.Header) string {
	for _, offer := range protocols(header) {
		if token, ok := strings.CutPrefix(offer, tokenPrefix); ok {
			if decoded, err := url.PathUnescape(token); err == nil {
				return decoded
			}
			return token // its % is its own
		}
	}
	return ""
}

// controls passes a WebSocket's messages to its stream.
type controls struct {
	*admitted
	server *server
}

func (c controls) receive(op ws.OpCode, message io.Reader) error {
	frame, err := c.readFrame(message)
	var control stream.Control
	if err == nil {
		control, err = c.decode(op, frame)
	}
	clear(frame) // it may hold a scan secret
	if err != nil {
		return err
	}
	return c.Submit(control)
}

func (c controls) decode(op ws.OpCode, frame []byte) (control stream.Control, err error) {
	c.Received()
	if err = c.Reserve(int64(controlBytesPerByte * len(frame))); err == nil {
		err = c.Decode(len(frame), func() { control = parseFrame(op, frame) })
	}
	if err != nil {
		c.ChargeRefusal(len(frame))
	}
	return control, err
}

// readFrame reads a message, and has the stream set memory aside for it as it grows.
func (c controls) readFrame(message io.Reader) (frame []byte, _ error) {
	for {
		if len(frame) == cap(frame) {
			c.Expect(len(frame) + 1)
			size := max(512, 2*len(frame))
			if err := c.Reserve(int64(size + controlBytesPerByte*len(frame))); err != nil {
				return frame, err
			}
			larger := append(make([]byte, 0, size), frame...)
			clear(frame)
			frame = larger
		}
		n, err := message.Read(frame[len(frame):cap(frame)])
		frame = frame[:len(frame)+n]
		if limit := c.server.cfg.MaxMessageBytes; limit != 0 && len(frame) > int(limit) {
			c.ChargeRefusal(len(frame))
			return frame, fmt.Errorf("%w: %w", errTooLarge, c.server.tooLarge.Raise())
		}
		if err == io.EOF { // one that is wrapped is the end of the connection, not of the message
			return frame, nil
		} else if err != nil {
			return frame, err
		}
	}
}

func parseFrame(op ws.OpCode, frame []byte) stream.Control {
	c := stream.Control{Size: len(frame), Msg: &eventsv1.SubscribeControl{}, Garbled: errBinaryFrame}
	if op != ws.OpText {
		return c
	}
	msg, err := eventjson.ParseControl(frame)
	if garbled, ok := errors.AsType[*eventjson.ControlError](err); ok {
		msg = emptyControl(garbled.Type)
		msg.RequestId = garbled.RequestID
	}
	c.Msg, c.Garbled = msg, err
	return c
}

// emptyControl returns a control that has only its type, whose name in JSON is its field's.
func emptyControl(name string) *eventsv1.SubscribeControl {
	c := &eventsv1.SubscribeControl{}
	m := c.ProtoReflect()
	if field := m.Descriptor().Oneofs().ByName("msg").Fields().ByTextName(name); field != nil {
		m.Mutable(field)
	}
	return c
}
