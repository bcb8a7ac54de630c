// Package redistest runs a real redis-server for a test.
package redistest

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Server is a Redis that keeps nothing across a restart. It listens on a Unix socket, because a
// port could be taken by another program while the server is down.
type Server struct {
	t   testing.TB
	dir string
	cmd *exec.Cmd // Nil while it is down.
}

// New starts a server that ends with the test, or skips the test if redis-server is missing.
func New(t testing.TB) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("needs redis-server")
	}
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "redis")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, dir: dir}
	t.Cleanup(func() {
		s.Kill()
		_ = os.RemoveAll(dir)
	})
	s.Start()
	return s
}

// URL is where the server listens.
func (s *Server) URL() string { return "unix://" + s.socket() }

func (s *Server) socket() string { return filepath.Join(s.dir, "socket") }

// Start starts the server again after Kill, and waits until it listens.
func (s *Server) Start() {
	s.t.Helper()
	cmd := exec.Command("redis-server", "--port", "0", "--unixsocket", s.socket(), "--dir", s.dir, "--save", "")
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.t.Fatal(err)
	}
	s.cmd = cmd
	var output []string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(strings.ToLower(lines.Text()), "ready to accept connections") {
			return
		}
		output = append(output, lines.Text())
	}
	s.t.Fatalf("redis-server did not start:\n%s", strings.Join(output, "\n"))
}

// Signal sends the running server a signal.
func (s *Server) Signal(signal os.Signal) {
	s.t.Helper()
	if err := s.cmd.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}

// Kill ends the server without warning.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait() // It reports the kill.
		s.cmd = nil
	}
}
