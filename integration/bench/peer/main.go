// Command peer is a server for the benchmark to compare satcast with. It sends every client the events
// that are posted to its control listener, as a gob list, until SIGTERM.
package main

import (
	"context"
	"crypto/tls"
	"encoding/gob"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/satcast/satcast/internal/listen"
)

type server interface {
	serve(net.Listener) error
	publish(events [][]byte) error
}

func newServer(kind string) (server, error) {
	switch kind {
	case "centrifuge":
		return newCentrifuge(false)
	case "centrifuge-batched":
		return newCentrifuge(true)
	case "grpc-go":
		return &plainGRPC{}, nil
	case "raw-tcp":
		return &rawTCP{}, nil
	}
	return nil, fmt.Errorf("no peer is named %q", kind)
}

func main() {
	cert, key := flag.String("cert", "", "serve clients over TLS, with the certificate in this `file`"), flag.String("key", "", "its key's `file`")
	flag.Parse()
	if err := run(flag.Arg(0), *cert, *key); err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}

// run leaves its goroutines to the end of the process.
func run(kind, cert, key string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	s, err := newServer(kind)
	if err != nil {
		return err
	}
	clients := s.serve
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return err
		}
		clients = func(l net.Listener) error {
			return s.serve(tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{pair}}))
		}
	}
	control := func(l net.Listener) error {
		return http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var events [][]byte
			err := gob.NewDecoder(r.Body).Decode(&events)
			if err == nil {
				err = s.publish(events)
			}
			if err != nil {
				slog.Error("publish", "error", err)
				w.WriteHeader(http.StatusInternalServerError)
			}
		}))
	}
	failed := make(chan error, 2)
	for name, serve := range map[string]func(net.Listener) error{"clients": clients, "control": control} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		listen.Announce(slog.New(slog.NewTextHandler(os.Stderr, nil)), name, l.Addr())
		go func() { failed <- serve(l) }()
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}
