// Package pgtest runs a real PostgreSQL for a test.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const patience = 2 * time.Minute

// Server listens on a Unix socket, because a port could be taken by another program while it is down.
type Server struct {
	t        testing.TB
	bin, dir string
	options  []string
	cmd      *exec.Cmd // nil while it is down
}

// Programs returns the folder of PostgreSQL's, or "" if it is not installed.
func Programs() string {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb)
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // Debian keeps them off the path
	if len(found) == 0 {
		return ""
	}
	return found[len(found)-1]
}

// New starts a server that ends with the test, or skips the test if there is none. Settings such as "fsync=on"
// override the tests' own, under which commits outlast the server but not the machine.
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, bin: Programs()}
	if s.bin == "" {
		t.Skip("needs PostgreSQL")
	}
	for _, setting := range append([]string{"listen_addresses=", "fsync=off"}, settings...) {
		s.options = append(s.options, "-c", setting)
	}
	var err error
	s.dir, err = os.MkdirTemp("", "postgres") // the path of t.TempDir can be too long for a socket
	s.check(err)
	t.Cleanup(func() {
		s.Kill()
		_ = os.RemoveAll(s.dir)
	})
	s.check(own(s.dir))
	if output, err := s.command("initdb", "--no-sync", "--auth=trust", "--username=satcast", "--locale=C", "--encoding=UTF8", s.DataDir()).CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	s.Start()
	return s
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, attributes()
	return cmd
}

// DataDir is where the server keeps its files.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

// URL is that of one of the server's databases.
func (s *Server) URL(database string) string {
	return "postgres://satcast@/" + database + "?host=" + s.dir
}

// NewDatabase returns the name of an empty one. It is safe for concurrent use.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := "d" + strings.ToLower(rand.Text())
	if err := s.Exec("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
	return name
}

// Exec runs statements outside any test's database.
func (s *Server) Exec(statements ...string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// Start starts the server again after Kill, and waits until it answers.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.check(err)
	defer log.Close()
	s.cmd = s.command("postgres", append([]string{"-D", s.DataDir(), "-k", s.dir}, s.options...)...)
	s.cmd.Stderr = log
	s.check(s.cmd.Start())
	for began := time.Now(); s.Exec() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > patience {
			said, _ := os.ReadFile(log.Name())
			s.t.Fatalf("PostgreSQL did not start:\n%s", said)
		}
	}
}

// Kill ends the server as a crash would: it writes nothing more, and must recover when it starts.
func (s *Server) Kill() {
	if s.cmd != nil {
		s.Resume()
		_ = s.cmd.Process.Signal(syscall.SIGQUIT)
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}
