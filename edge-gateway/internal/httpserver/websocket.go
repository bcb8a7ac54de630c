package httpserver

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/eventjson"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// maxBacklog is how many bytes of a stream's controls are read ahead of those being applied.
	maxBacklog = 1 << 20
	// controlBytesPerByte is what a control takes while it is read, decoded and applied.
	controlBytesPerByte = 8
	// maxCloseReason is what fits in a close frame.
	maxCloseReason = 123
	// statusReplaced is HTTP's 409, among the close codes that are left to applications.
	statusReplaced websocket.StatusCode = 4409

	// A browser can set no header on a WebSocket but its subprotocols. It offers its token as one, and
	// subprotocol beside it, since it insists that one be selected, and that is sent back.
	subprotocol, tokenPrefix = "satcast", "bearer."
)

var errBinaryFrame = errors.New("a control message must be a text frame")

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
	sub := s.admit(context.Background(), w, r, stream.WebSocket, req)
	if sub == nil {
		return
	}

	sock := &socket{pingInterval: pingInterval, yield: sub.Yield, gatherer: gatherer{writes: sub.Writes()}}
	conn, err := websocket.Accept(upgrader{w, sock}, r, &websocket.AcceptOptions{
		Subprotocols:       []string{subprotocol},
		InsecureSkipVerify: true, // allowOrigin has checked
		OnPingReceived: func(_ context.Context, payload []byte) bool {
			_ = sock.control(opPong, payload) // a failure closes the socket, which the reader sees
			return false
		},
	})
	if err != nil { // Accept has answered
		sub.release()
		return
	}
	conn.SetReadLimit(-1)
	if s.cfg.MaxMessageBytes != 0 {
		conn.SetReadLimit(int64(s.cfg.MaxMessageBytes))
	}
	sub.Attach(sock, func() { _ = sock.control(opPing, nil) })

	// The handler returns, which frees net/http's buffers. Serve waits for this goroutine, through
	// the count of open streams.
	go func() {
		defer sub.release()
		closed := make(chan struct{})
		context.AfterFunc(sub.Context(), func() {
			defer close(closed)
			_ = conn.Close(closeStatus(context.Cause(sub.Context()))) // it closes the socket whatever fails
		})
		sub.End(s.readControls(conn, sub.Stream))
		<-closed
	}()
}

// protocolToken returns the token among the offered subprotocols, if any. What a subprotocol cannot
// hold, such as the / and = of base64, is percent-encoded.
func protocolToken(header http.Header) string {
	for offer := range strings.SplitSeq(strings.Join(header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if token, ok := strings.CutPrefix(strings.TrimSpace(offer), tokenPrefix); ok {
			if decoded, err := url.PathUnescape(token); err == nil {
				return decoded
			}
			return token // its % is its own
		}
	}
	return ""
}

func (s *server) readControls(conn *websocket.Conn, sub *stream.Stream) error {
	for {
		kind, message, err := conn.Reader(context.Background())
		if err != nil {
			return err
		}
		frame, err := readFrame(message, sub)
		var control stream.Control
		if err == nil {
			err = sub.Decode(len(frame), func() { control = parseFrame(kind, frame) })
		}
		clear(frame) // it may hold a scan secret
		if err == nil {
			err = sub.Submit(control)
		} else if errors.Is(err, websocket.ErrMessageTooBig) {
			err = s.tooLarge.Raise()
		}
		if err != nil {
			return err
		}
	}
}

// readFrame reads a message, and has the stream set memory aside for it as it grows.
func readFrame(message io.Reader, sub *stream.Stream) (frame []byte, _ error) {
	for {
		if len(frame) == cap(frame) {
			sub.Expect(len(frame) + 1)
			size := max(512, 2*len(frame))
			if err := sub.Reserve(int64(size + controlBytesPerByte*len(frame))); err != nil {
				return frame, err
			}
			larger := append(make([]byte, 0, size), frame...)
			clear(frame)
			frame = larger
		}
		n, err := message.Read(frame[len(frame):cap(frame)])
		frame = frame[:len(frame)+n]
		if err == io.EOF { // one that is wrapped is the end of the connection, not of the message
			sub.Received()
			return frame, sub.Reserve(int64(controlBytesPerByte * len(frame)))
		} else if err != nil {
			return frame, err
		}
	}
}

func parseFrame(kind websocket.MessageType, frame []byte) stream.Control {
	c := stream.Control{Size: len(frame), Msg: &eventsv1.SubscribeControl{}, Garbled: errBinaryFrame}
	if kind != websocket.MessageText {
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

func closeStatus(cause error) (websocket.StatusCode, string) {
	code := websocket.StatusTryAgainLater
	switch {
	case errors.Is(cause, stream.ErrShutdown):
		code = websocket.StatusServiceRestart
	case errors.Is(cause, tenant.ErrUnauthenticated), errors.Is(cause, tenant.ErrPermissionDenied):
		code = websocket.StatusPolicyViolation
	case errors.Is(cause, tenant.ErrReplaced):
		code = statusReplaced
	case errors.Is(cause, disk.ErrDamaged):
		code = websocket.StatusInternalError
	}
	reason := cause.Error()
	return code, strings.ToValidUTF8(reason[:min(len(reason), maxCloseReason)], "")
}
