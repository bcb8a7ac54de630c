package httpserver

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/satcast/satcast/edge-gateway/internal/idle"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/disk"
)

const (
	// closeTimeout is how long the exchange of close frames may take.
	closeTimeout = 5 * time.Second
	// maxCloseReason is what fits in a close frame.
	maxCloseReason = 123
	readsPerTurn   = 32

	// The library has no names for these. The last is HTTP's 409, among the codes that are left to applications.
	statusServiceRestart ws.StatusCode = 1012
	statusTryAgainLater  ws.StatusCode = 1013
	statusReplaced       ws.StatusCode = 4409
)

// listener is a WebSocket's stream, as its reader sees it.
type listener interface {
	// These three are the stream's.
	Context() context.Context
	End(cause error)
	AfterEnd(func())
	// Yield is called now and then, however little of what is read is a message.
	Yield()
	// receive reads a message to its end, unless it fails.
	receive(op ws.OpCode, message io.Reader) error
	// release is the last call.
	release()
}

// reader reads a WebSocket, and closes it when its stream ends. It has a goroutine only while the client is sending.
type reader struct {
	socket
	to      listener
	poller  *idle.Poller
	sleeper idle.Sleeper
	reads   int
	closer  sync.WaitGroup
	cutOff  *time.Timer // set by the closer
}

// start returns at once. Whoever waits for the listener's release has waited for the reader.
func (r *reader) start() {
	r.sleeper.Resume = r.run
	r.closer.Add(1)
	r.to.AfterEnd(func() {
		defer r.closer.Done()
		r.cutOff = time.AfterFunc(closeTimeout, func() { abort(r.conn) }) // that ends a read or a write
		r.writeClose(closePayload(context.Cause(r.to.Context())))
		r.poller.Wake(&r.sleeper)
	})
	go r.run()
}

// run reads until the socket is idle, or to its end.
func (r *reader) run() {
	frames := &wsutil.Reader{Source: r, State: ws.StateServerSide, OnIntermediate: r.answer}
	for {
		quiet, err := r.quiet()
		if err == nil && quiet && r.poller.Sleep(r.to.Context(), &r.sleeper, r.conn, r.nextPing) {
			return
		}
		if err == nil {
			err = r.next(frames)
		}
		if err != nil {
			r.finish(frames, err)
			return
		}
	}
}

func (r *reader) Read(p []byte) (int, error) {
	if r.reads++; r.reads%readsPerTurn == 0 {
		r.to.Yield()
	}
	return r.socket.Read(p)
}

// next reads a message, or a control frame.
func (r *reader) next(frames *wsutil.Reader) error {
	header, err := frames.NextFrame()
	switch {
	case err != nil:
		return err
	case header.OpCode.IsControl():
		return r.answer(header, frames)
	}
	return r.to.receive(header.OpCode, frames)
}

// errClosed is the client's close frame, with the code that is sent back.
type errClosed struct{ code ws.StatusCode }

func (errClosed) Error() string { return "the client has closed the WebSocket" }

// answer is for a control frame.
func (r *reader) answer(header ws.Header, frame io.Reader) error {
	payload := make([]byte, header.Length)
	if _, err := io.ReadFull(frame, payload); err != nil {
		return io.ErrUnexpectedEOF // EOF would pass for the end of a message that the frame is within
	}
	switch header.OpCode {
	case ws.OpPing:
		_ = r.control(ws.OpPong, payload) // a failure closes the socket, which the next read sees
	case ws.OpClose:
		code, _ := ws.ParseCloseFrameData(payload)
		return errClosed{code}
	}
	return nil
}

// finish reads on until the client has answered the close frame. Closing a socket with unread data would reset it, and
// the client might not learn why its stream has ended.
func (r *reader) finish(frames *wsutil.Reader, cause error) {
	r.to.End(cause)
	r.closer.Wait()
	_, closed := errors.AsType[errClosed](cause)
	_, garbled := errors.AsType[ws.ProtocolError](cause)
	for done := closed || garbled || errors.Is(cause, os.ErrDeadlineExceeded); !done && frames.Discard() == nil; {
		header, err := frames.NextFrame()
		done = err != nil || header.OpCode == ws.OpClose
	}
	r.cutOff.Stop()
	_ = r.conn.Close() // it can only be closed already
	r.to.release()
}

func closePayload(cause error) []byte {
	code := statusTryAgainLater
	closed, byClient := errors.AsType[errClosed](cause)
	_, garbled := errors.AsType[ws.ProtocolError](cause)
	switch {
	case byClient && closed.code.Empty():
		return nil
	case byClient && (ws.CheckCloseFrameData(closed.code, "") == nil || closed.code == statusServiceRestart || closed.code == statusTryAgainLater):
		return ws.NewCloseFrameBody(closed.code, "")
	case byClient, garbled:
		code = ws.StatusProtocolError
	case errors.Is(cause, errTooLarge):
		code = ws.StatusMessageTooBig
	case errors.Is(cause, stream.ErrShutdown):
		code = statusServiceRestart
	case errors.Is(cause, tenant.ErrUnauthenticated), errors.Is(cause, tenant.ErrPermissionDenied):
		code = ws.StatusPolicyViolation
	case errors.Is(cause, tenant.ErrReplaced):
		code = statusReplaced
	case errors.Is(cause, disk.ErrDamaged):
		code = ws.StatusInternalServerError
	}
	reason := cause.Error()
	return ws.NewCloseFrameBody(code, strings.ToValidUTF8(reason[:min(len(reason), maxCloseReason)], ""))
}
