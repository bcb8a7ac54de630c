package httpserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/gobwas/ws"

	"github.com/satcast/satcast/edge-gateway/internal/idle"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

// link is the two ends of a WebSocket, with a stream that only takes messages.
type link struct {
	*reader
	client *websocket.Conn

	ctx      context.Context
	end      context.CancelCauseFunc
	messages chan string
	released chan struct{}
	sleeps   bool
}

func (l *link) Context() context.Context { return l.ctx }
func (l *link) End(cause error)          { l.end(cause) }
func (l *link) AfterEnd(f func())        { context.AfterFunc(l.ctx, f) }
func (l *link) Yield()                   {}
func (l *link) release()                 { close(l.released) }

func (l *link) receive(_ ws.OpCode, message io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(message, 1<<20))
	if len(text) == 1<<20 {
		return errTooLarge
	}
	if err == nil {
		l.messages <- string(text)
	}
	return err
}

// eachLink runs a test with and without TLS, and with a poller that declines, as it does on other systems than Linux.
func eachLink(t *testing.T, pingEvery time.Duration, options websocket.DialOptions, test func(*testing.T, *link)) {
	for _, kind := range []string{"plain", "TLS", "portable"} {
		t.Run(kind, func(t *testing.T) {
			poller, err := idle.Start()
			bustest.Check(t, err)
			defer poller.Close()
			l := &link{messages: make(chan string, 100), released: make(chan struct{})}
			if l.sleeps = runtime.GOOS == "linux" && kind != "portable"; !l.sleeps {
				poller.Close()
			}
			l.ctx, l.end = context.WithCancelCause(t.Context())
			l.reader = &reader{to: l, poller: poller, socket: socket{spool: &spool{}}}
			defer l.spool.close()
			started := make(chan struct{})
			web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				conn, _, _, _ := ws.UpgradeHTTP(r, w) // a failure shows in Dial
				l.open(conn, nil, pingEvery)
				l.start()
				close(started)
			}))
			defer web.Close()
			if web.Listener = (corkListener{web.Listener}); kind == "TLS" {
				web.StartTLS()
			} else {
				web.Start()
			}
			options.HTTPClient = web.Client()
			l.client, _, err = websocket.Dial(t.Context(), web.URL, &options) //nolint:bodyclose // an upgrade has no body
			bustest.Check(t, err)
			l.client.SetReadLimit(-1)
			<-started
			defer func() {
				_ = l.client.CloseNow()
				bustest.Receive(t, l.released)
			}()
			test(t, l)
		})
	}
}

func stacks(t *testing.T) string {
	var text strings.Builder
	bustest.Check(t, pprof.Lookup("goroutine").WriteTo(&text, 1))
	return text.String()
}

func (l *link) awaitSleep(t *testing.T) {
	t.Helper()
	bustest.Await(t, "the reader to give up its goroutine", func() bool { return !l.sleeps || !strings.Contains(stacks(t), "(*reader).run") })
}

func (l *link) wantClose(t *testing.T, want websocket.StatusCode) {
	t.Helper()
	if _, _, err := l.client.Read(t.Context()); websocket.CloseStatus(err) != want {
		t.Fatalf("the client's read gave %v, want the code %d", err, want)
	}
}

func TestFramesOfEveryLengthAreRead(t *testing.T) {
	eachLink(t, time.Hour, websocket.DialOptions{}, func(t *testing.T, l *link) {
		for i, size := range []int{0, 125, 126, 65535, 65536, 0, 125, 126, 65535, 8 << 20} {
			payload, written := bytes.Repeat([]byte{byte('a' + i)}, size), make(chan error)
			write := l.write
			if i >= 5 {
				write = l.writeShared
			}
			go func() { written <- write(appendFrame(nil, ws.OpText, payload)) }()
			_, got, err := l.client.Read(t.Context())
			if err = errors.Join(err, <-written); err != nil || !bytes.Equal(got, payload) {
				t.Fatalf("%d bytes were read as %d: %v", size, len(got), err)
			}
		}
	})
}

// The client reads nothing until the kernel has refused a write, or taken only a part of it.
func TestSmallWritesArriveWholeWhenTheKernelIsFull(t *testing.T) {
	eachLink(t, time.Hour, websocket.DialOptions{}, func(t *testing.T, l *link) {
		const writes = 1000
		payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 3001) }
		bustest.Check(t, idle.Innermost(l.conn).(*net.TCPConn).SetWriteBuffer(128<<10))
		written := make(chan error)
		go func() {
			var err error
			for i := 0; i < writes && err == nil; i++ {
				err = l.write(appendFrame(nil, ws.OpText, payload(i)))
			}
			written <- err
		}()
		bustest.Await(t, "a write to wait", func() bool { return strings.Contains(stacks(t), "(*pollDesc).waitWrite") })
		for i := range writes {
			if _, got, err := l.client.Read(t.Context()); err != nil || !bytes.Equal(got, payload(i)) {
				t.Fatalf("message %d was read as %d bytes: %v", i, len(got), err)
			}
		}
		bustest.Check(t, <-written)
	})
}

// The spool lets go of the bytes while they are being sent.
func TestSharedBytesArriveWholeWhenTheirFileIsClosed(t *testing.T) {
	eachLink(t, time.Hour, websocket.DialOptions{}, func(t *testing.T, l *link) {
		payload, written := bytes.Repeat([]byte("0123456"), 2<<20), make(chan error)
		go func() { written <- l.writeShared(appendFrame(nil, ws.OpText, payload)) }()
		_, message, err := l.client.Reader(t.Context())
		bustest.Check(t, err)
		l.spool.close()
		got, err := io.ReadAll(message)
		if err = errors.Join(err, <-written); err != nil || !bytes.Equal(got, payload) {
			t.Fatalf("%d bytes were read as %d: %v", len(payload), len(got), err)
		}
	})
}

func TestAnIdleSocketHasNoGoroutineAndMissesNoMessage(t *testing.T) {
	eachLink(t, time.Hour, websocket.DialOptions{}, func(t *testing.T, l *link) {
		for _, texts := range [][]string{{"a"}, {"", "b", strings.Repeat("c", 100_000), "d"}, {"e"}} {
			l.awaitSleep(t)
			for _, text := range texts {
				bustest.Check(t, l.client.Write(t.Context(), websocket.MessageText, []byte(text)))
			}
			for _, want := range texts {
				if got := bustest.Receive(t, l.messages); got != want {
					t.Fatalf("got %.10q, want %.10q", got, want)
				}
			}
		}
		l.awaitSleep(t)
		l.End(stream.ErrShutdown)
		l.wantClose(t, websocket.StatusServiceRestart)
		bustest.Receive(t, l.released)
	})
}

func TestAnIdleSocketWhoseConnectionIsClosedIsReleased(t *testing.T) {
	eachLink(t, time.Hour, websocket.DialOptions{}, func(t *testing.T, l *link) {
		l.awaitSleep(t)
		_ = l.conn.Close()
		l.End(io.ErrClosedPipe)
		bustest.Receive(t, l.released)
	})
}

func TestAPingWithinAMessageIsAnswered(t *testing.T) {
	eachLink(t, time.Hour, websocket.DialOptions{}, func(t *testing.T, l *link) {
		l.client.CloseRead(t.Context())
		message, err := l.client.Writer(t.Context(), websocket.MessageText)
		bustest.Check(t, err)
		_, err1 := io.WriteString(message, "one ")
		err2 := l.client.Ping(t.Context())
		_, err3 := io.WriteString(message, "message")
		bustest.Check(t, errors.Join(err1, err2, err3, message.Close()))
		if got := bustest.Receive(t, l.messages); got != "one message" {
			t.Errorf("got %q", got)
		}
	})
}

func TestSilentClientIsPingedAndThenDropped(t *testing.T) {
	var pings int
	options := websocket.DialOptions{OnPingReceived: func(context.Context, []byte) bool { pings++; return false }}
	eachLink(t, 3*linger, options, func(t *testing.T, l *link) {
		pings = 0
		l.wantClose(t, websocket.StatusTryAgainLater)
		if cause := context.Cause(l.ctx); !errors.Is(cause, os.ErrDeadlineExceeded) || pings != maxUnansweredPings {
			t.Errorf("got %d pings, and then %v", pings, cause)
		}
	})
}

func TestAnythingFromTheClientCountsAsAnAnswer(t *testing.T) {
	server, client := net.Pipe()
	var s socket
	s.open(server, nil, time.Hour)
	s.unanswered = maxUnansweredPings
	go client.Write([]byte{0}) //nolint:errcheck // the read shows a failure
	if _, err := s.Read(make([]byte, 1)); err != nil || s.unanswered != 0 {
		t.Errorf("%d pings are unanswered after a read that gave %v", s.unanswered, err)
	}
}

// The client is still sending when its stream ends, and would be reset if the socket were closed at once.
func TestAClientLearnsWhyItsStreamEndedAndGetsNoFrameAfterThat(t *testing.T) {
	eachLink(t, time.Hour, websocket.DialOptions{}, func(t *testing.T, l *link) {
		bustest.Check(t, l.client.Write(t.Context(), websocket.MessageText, make([]byte, 16<<20)))
		l.wantClose(t, websocket.StatusMessageTooBig)
		if err := l.control(ws.OpPing, nil); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a later write gave %v", err)
		}
	})
}

func TestAClientsCloseIsAnswered(t *testing.T) {
	for _, code := range []websocket.StatusCode{websocket.StatusNormalClosure, websocket.StatusNoStatusRcvd, websocket.StatusTryAgainLater, 4000} {
		eachLink(t, time.Hour, websocket.DialOptions{}, func(t *testing.T, l *link) {
			l.awaitSleep(t)
			bustest.Check(t, l.client.Close(code, "")) // It fails unless the same code comes back.
		})
	}
}
