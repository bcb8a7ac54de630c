// Package redistest runs real redis-server processes for a test.
package redistest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// patience outlasts the 30 s for which a Sentinel does nothing after it has been held up.
const patience = 2 * time.Minute

// Server is a Redis that keeps nothing across a restart.
type Server struct {
	t    testing.TB
	dir  string
	args []string

	port, busPort, password string // Empty unless it is of a Network.

	cmd    *exec.Cmd // Nil while it is down.
	exited chan struct{}
}

// New starts a server that ends with the test, or skips the test if redis-server is missing. It listens only on
// a Unix socket, because a port could be taken by another program while the server is down. Settings are lines of redis.conf.
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := prepare(t)
	s.configure(append(settings, "port 0"))
	s.Start()
	return s
}

func prepare(t testing.TB) *Server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("needs redis-server")
	}
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "redis")
	s := &Server{t: t, dir: dir}
	s.check(err)
	t.Cleanup(func() {
		s.Kill()
		_ = os.RemoveAll(dir)
	})
	return s
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) configure(settings []string) {
	settings = append(settings, "unixsocket "+s.path("socket"), "dir "+s.dir, `save ""`)
	s.check(os.WriteFile(s.path("redis.conf"), []byte(strings.Join(settings, "\n")), 0o600))
}

// URL is that of the server's socket.
func (s *Server) URL() string { return "unix://" + s.path("socket") }

// Start starts the server again after Kill, and waits until it answers.
func (s *Server) Start() {
	s.t.Helper()
	s.check(s.launch())
}

func (s *Server) launch() error {
	s.t.Helper()
	log, err := os.Create(s.path("log"))
	s.check(err)
	defer log.Close()
	cmd, exited := exec.Command("redis-server", append([]string{s.path("redis.conf")}, s.args...)...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	s.check(cmd.Start())
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // The log has the cause.
		close(exited)
	}()
	s.await("an answer", func() bool {
		select {
		case <-exited:
			err = fmt.Errorf("redis-server did not start:\n%s", s.log())
			return true
		default:
			_, failure := s.try("ping")
			return failure == nil
		}
	})
	return err
}

func (s *Server) log() []byte {
	text, _ := os.ReadFile(s.path("log")) // It only explains another failure.
	return text
}

func (s *Server) try(command ...any) (string, error) {
	client := redis.NewClient(&redis.Options{
		Network: "unix", Addr: s.path("socket"), Password: s.password, Protocol: 2, MaxRetries: -1, DialerRetries: 1, ReadTimeout: patience, DisableIdentity: true,
	})
	defer client.Close()
	reply, err := client.Do(context.Background(), command...).Result()
	return fmt.Sprint(reply), err
}

// Do runs a command as an operator would, and returns the reply as text.
func (s *Server) Do(command ...any) string {
	s.t.Helper()
	reply, err := s.try(command...)
	s.check(err)
	return reply
}

// Await repeats a command until its reply holds a text.
func (s *Server) Await(text string, command ...any) {
	s.t.Helper()
	s.await(text, func() bool { return strings.Contains(s.Do(command...), text) })
}

func (s *Server) await(what string, done func() bool) {
	s.t.Helper()
	for began := time.Now(); !done(); time.Sleep(5*time.Millisecond + time.Since(began)/20) {
		if time.Since(began) > patience {
			s.t.Fatalf("gave up waiting for %s from Redis:\n%s", what, s.log())
		}
	}
}

// Signal sends the running server a signal.
func (s *Server) Signal(signal os.Signal) {
	s.t.Helper()
	s.check(s.cmd.Process.Signal(signal))
}

// Kill ends the server without warning.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		<-s.exited
		s.cmd = nil
	}
}
