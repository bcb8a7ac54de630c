package httpserver

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/cursor"
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// sseKeepalive is the silence after which a comment is sent, so that proxies keep the stream.
const sseKeepalive = 15 * time.Second

// sseReplaced begins the last event of a stream whose name was taken. An EventSource would reconnect and
// take the name back, so it is told to wait for as long as a timer can: 24 days.
const sseReplaced = "retry: 2147483647\nevent: replaced\ndata: "

func (s *server) serveSSE(w http.ResponseWriter, r *http.Request) {
	req, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// A browser reconnects with its first URL, so the header is the newer of the two.
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		if req.From, err = cursor.Parse(id); err != nil {
			http.Error(w, "Last-Event-ID: "+err.Error(), http.StatusBadRequest)
			return
		}
	}
	sub, head := s.admit(r.Context(), w, r, stream.SSE, req)
	if sub == nil {
		return
	}
	defer sub.release()

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("Connection", "close")     // so that a resume may reach another gateway
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold events back
	if r.Method == http.MethodHead {
		return
	}
	sink := newSSEStream(sub.Context(), w)
	sink.writes = sub.Writes()
	var greeting []byte
	if req.From == nil { // so that a browser that is cut off before the first block can resume
		greeting = append(appendID(nil, head), '\n')
	}
	if sink.write(greeting) != nil {
		return
	}
	sub.Attach(sink, nil)
	sink.keepAlive()
	sub.End(context.Canceled)
	<-sub.Context().Done()

	// SSE has no close code. A comment tells whoever is looking, if they are still reading.
	_ = sink.control.SetWriteDeadline(time.Now().Add(farewellTimeout))
	cause := strings.Join(strings.Fields(context.Cause(sub.Context()).Error()), " ")
	farewell := ": "
	if errors.Is(context.Cause(sub.Context()), tenant.ErrReplaced) {
		farewell = sseReplaced
	}
	_ = sink.write([]byte(farewell + cause + "\n\n"))
}

type sseStream struct {
	gatherer
	ctx     context.Context
	control *http.ResponseController

	mu        sync.Mutex // held over a write
	w         http.ResponseWriter
	lastWrite time.Time
}

func newSSEStream(ctx context.Context, w http.ResponseWriter) *sseStream {
	s := &sseStream{ctx: ctx, w: w, control: http.NewResponseController(w)}
	s.to = s
	return s
}

func (s *sseStream) Send(e *event.Event) error {
	b := s.buffer()
	*b = appendSSE(*b, e)
	return s.spill()
}

func (s *sseStream) SendRun(run *event.Run) error {
	return s.sendRun(run, event.SSE, appendSSE, s.write)
}

func appendSSE(b []byte, e *event.Event) []byte {
	if e.Msg.Cursor != nil {
		b = appendID(b, e.Msg.Cursor)
	}
	return append(append(append(b, "data: "...), e.JSON()...), "\n\n"...)
}

func appendID(b []byte, c *eventsv1.Cursor) []byte {
	return append(cursor.Append(append(b, "id: "...), c), '\n')
}

func (s *sseStream) write(b []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writeLocked(b)
}

func (s *sseStream) writeLocked(b []byte) error {
	s.lastWrite = time.Now()
	// Errors from deadlines are those of a closed connection, which the write reports.
	_ = s.control.SetWriteDeadline(s.lastWrite.Add(writeTimeout))
	if s.ctx.Err() != nil {
		_ = s.control.SetWriteDeadline(s.lastWrite.Add(farewellTimeout))
	}
	if _, err := s.w.Write(b); err != nil {
		return err
	}
	return s.control.Flush()
}

// keepAlive fills silences until the stream ends or a write fails.
func (s *sseStream) keepAlive() {
	for wait := sseKeepalive; ; {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(wait):
		}
		if wait = sseKeepalive; !s.mu.TryLock() {
			continue // an event is being written
		}
		var err error
		if quiet := time.Since(s.lastWrite); quiet < sseKeepalive {
			wait -= quiet
		} else {
			err = s.writeLocked([]byte(":\n\n"))
		}
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}
