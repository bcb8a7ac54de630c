// Package listen holds the rules that all of satcast's listeners share.
package listen

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	// HeaderTimeout is how long an HTTP client may take over its TLS handshake and headers.
	HeaderTimeout = 30 * time.Second
	shutdownGrace = 2 * time.Second
)

// RequireLoopback refuses an address that other machines could reach. It is for a listener that
// has no credentials; remedy names the option that would give it some.
func RequireLoopback(flag, addr, remedy string) error {
	tcp, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if !tcp.IP.IsLoopback() {
		return fmt.Errorf("%s %s is not a loopback address: give %s, or --allow-unauthenticated", flag, addr, remedy)
	}
	return nil
}

// Check says why this machine could not listen at an address, if that is not empty. It leaves the port itself alone,
// since a process that is starting must find it free.
func Check(flag, addr string) error {
	if addr == "" {
		return nil
	}
	tcp, err := net.ResolveTCPAddr("tcp", addr)
	if err == nil {
		var l net.Listener
		if l, err = net.ListenTCP("tcp", &net.TCPAddr{IP: tcp.IP, Zone: tcp.Zone}); err == nil {
			return l.Close()
		}
	}
	return fmt.Errorf("%s: %w", flag, err)
}

// Announce logs where a listener ended up, which matters when it was given port 0.
func Announce(log *slog.Logger, name string, addr net.Addr) {
	log.Info("listening", "name", name, "addr", addr.String())
}

// ServeHTTP serves until ctx ends, then gives handlers a moment before closing their connections.
func ServeHTTP(ctx context.Context, srv *http.Server, l net.Listener) error {
	done := make(chan error, 1)
	go func() { done <- srv.Serve(l) }()
	select {
	case err := <-done:
		return errors.Join(err, srv.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if srv.Shutdown(grace) != nil {
		_ = srv.Close() // it can only report the listener, which Shutdown has closed
	}
	if err := <-done; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
