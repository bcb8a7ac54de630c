package client

import (
	"encoding/binary"
	"iter"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// startProxy serves every call over HTTP/2 as a proxy might whose gateway has died.
func startProxy(t *testing.T, answer func(http.ResponseWriter)) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { answer(w) }))
	server.Config.Protocols = &http.Protocols{}
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// relay passes on a gateway's headers, and some bytes of its events.
func relay(w http.ResponseWriter, data []byte) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("satd-version", "0.6.1")
	w.Header().Set("satcast-version", "1.2.3")
	_, _ = w.Write(data) // the client may have left
	_ = http.NewResponseController(w).Flush()
}

func framed(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

func answerWith(code int) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) { http.Error(w, "no", code) }
}

// firstError reads a stream to its end.
func firstError[T any](stream iter.Seq2[T, error]) error {
	for _, err := range stream {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestACallThatAProxyCutsOffIsRetried(t *testing.T) {
	heartbeat, err := proto.Marshal(wrap(nil, &pb.Heartbeat{}))
	check(t, err)
	event := framed(heartbeat)
	trailers := func(data []byte, key, value string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			relay(w, data)
			w.Header().Set(http.TrailerPrefix+key, value)
		}
	}
	for name, c := range map[string]struct {
		answer  func(http.ResponseWriter)
		retried bool
	}{
		"a reset before the headers": {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, true},
		"a reset after an event":     {func(w http.ResponseWriter) { relay(w, event); panic(http.ErrAbortHandler) }, true},
		"no trailers":                {func(w http.ResponseWriter) { relay(w, event) }, true},
		"trailers with no status":    {trailers(event, "via", "proxy"), true},
		"half an event":              {trailers(event[:len(event)-1], "grpc-status", "0"), true},
		"408":                        {answerWith(408), true},
		"500":                        {answerWith(500), true},
		"502":                        {answerWith(502), true},
		"504":                        {answerWith(504), true},
		"521":                        {answerWith(521), true},

		"the gateway's own INTERNAL": {trailers(event, "grpc-status", "13"), false},
		"an undecodable event":       {trailers(framed([]byte{0xff}), "grpc-status", "0"), false},
		"400":                        {answerWith(400), false},
		"403":                        {answerWith(403), false},
		"404":                        {answerWith(404), false},
	} {
		t.Run(name, func(t *testing.T) {
			g, proxy := startGateway(t), startProxy(t, c.answer)
			client := g.client(t, func(cfg *Config) { cfg.Servers = []string{proxy, g.addr} })
			for kind, follow := range map[string]func() error{
				"Subscribe": func() error { return firstError(client.Subscribe(SubscribeOptions{}).Events(t.Context())) },
				"Watch":     func() error { return firstError(client.Watch(WatchOptions{}).Events(t.Context())) },
				"Assure":    func() error { return firstError(client.Assure(AssureOptions{}).Batches(t.Context())) },
			} {
				ended, retried := make(chan error, 1), false
				go func() { ended <- follow() }()
				select {
				case next := <-g.calls:
					next.end <- status.Error(codes.PermissionDenied, "enough")
					retried, err = true, take(t, ended)
				case err = <-ended:
				}
				if retried != c.retried {
					t.Errorf("%s: retried is %t, and it ended with %v", kind, retried, err)
				}
			}
		})
	}
}
