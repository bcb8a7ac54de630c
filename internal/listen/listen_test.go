package listen

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestRequireLoopback(t *testing.T) {
	const remedy = "give --authfile"
	for addr, cause := range map[string]string{
		"127.0.0.1:0":    "",
		"127.8.9.1:7350": "",
		"[::1]:7350":     "",
		"localhost:7350": "",
		"":               remedy,
		":7350":          remedy,
		"0.0.0.0:7350":   remedy,
		"[::]:7350":      remedy,
		"192.0.2.1:7350": remedy,
		"127.0.0.1":      "missing port",
	} {
		err := RequireLoopback("--grpc", addr, "--authfile")
		named := err != nil && strings.HasPrefix(err.Error(), "--grpc") && strings.Contains(err.Error(), cause)
		if (cause == "" && err != nil) || (cause != "" && !named) {
			t.Errorf("%q: got %v, want %q", addr, err, cause)
		}
	}
}

// stopDuring serves one request, stops the server while handle runs, and returns the body.
func stopDuring(t *testing.T, handle func(w http.ResponseWriter, r *http.Request)) (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopping := make(chan struct{})
	srv := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stop()
		<-stopping
		handle(w, r)
	})}
	srv.RegisterOnShutdown(func() { close(stopping) })
	done := make(chan error, 1)
	go func() { done <- ServeHTTP(ctx, srv, l) }()
	defer func() {
		stop()
		if err := <-done; err != nil {
			t.Errorf("ServeHTTP: %v", err)
		}
	}()

	resp, err := http.Get("http://" + l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func TestStopLetsAHandlerFinish(t *testing.T) {
	body, err := stopDuring(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "whole") })
	if body != "whole" || err != nil {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestStopCutsAnEndlessStreamVisibly(t *testing.T) {
	_, err := stopDuring(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestListenerFailureIsReported(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
	if err := ServeHTTP(t.Context(), &http.Server{}, l); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
