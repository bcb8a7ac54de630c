package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/probe"
)

const (
	pollInterval = 10 * time.Millisecond
	logTailLines = 60
)

// Process is a program that a test started. Unless the test has seen it exit, it must be running
// when the test ends, and then exit cleanly on SIGTERM. A race report fails the test either way.
type Process struct {
	name, dir string
	cmd       *exec.Cmd
	exited    chan struct{}
	awaited   bool
}

// Start runs satcast with exactly these arguments.
func Start(t testing.TB, args ...string) *Process {
	t.Helper()
	return StartWithEnv(t, nil, args...)
}

// StartWithEnv is Start with NAME=VALUE pairs added to the environment.
func StartWithEnv(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	return startProgram(t, binary, env, args)
}

func startProgram(t testing.TB, path string, env, args []string, changes ...func(*exec.Cmd)) *Process {
	t.Helper()
	p := &Process{
		name:   filepath.Base(path) + " " + strings.Join(args, " "),
		dir:    t.TempDir(),
		cmd:    exec.Command(path, args...),
		exited: make(chan struct{}),
	}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SATCAST_") })
	// A default folder must never be the user's own.
	own := []string{"GORACE=atexit_sleep_ms=0", "HOME=" + p.dir, "XDG_DATA_HOME=" + p.dir, "XDG_CONFIG_HOME=" + p.dir}
	p.cmd.Env = slices.Concat(inherited, own, env)
	p.cmd.Dir = p.dir
	p.cmd.Stdout, p.cmd.Stderr = p.create(t, "stdout"), p.create(t, "stderr")
	p.cmd.SysProcAttr = dieWithParent()
	for _, change := range changes {
		change(p.cmd)
	}
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome.
		close(p.exited)
	}()
	t.Cleanup(func() { p.finish(t) })
	return p
}

func (p *Process) create(t testing.TB, name string) *os.File {
	file, err := os.Create(filepath.Join(p.dir, name))
	check(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func (p *Process) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(p.dir, name)) // It was created with the process.
	return string(data)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.read("stdout") }

// Log returns what the process has written to standard error so far.
func (p *Process) Log() string { return p.read("stderr") }

func (p *Process) finish(t testing.TB) {
	if !p.awaited {
		if !p.running() {
			t.Errorf("%s: ended by itself: %s", p.name, p.cmd.ProcessState)
		}
		_ = p.cmd.Process.Signal(syscall.SIGCONT) // These fail only if it has exited.
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		if code := p.Wait(t); code != 0 {
			t.Errorf("%s: exit code %d, want 0", p.name, code)
		}
	}
	log := p.Log()
	if _, report, found := strings.Cut(log, "WARNING: DATA RACE"); found {
		t.Errorf("%s: data race:%s", p.name, report)
	} else if t.Failed() {
		lines := strings.SplitAfter(log, "\n")
		t.Logf("%s:\n%s", p.name, strings.Join(lines[max(0, len(lines)-logTailLines):], ""))
	}
}

func (p *Process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	p.awaited = true
	select {
	case <-p.exited:
	case <-time.After(probe.Patience):
		_ = p.cmd.Process.Kill() // It fails only if the process has exited.
		<-p.exited
		t.Errorf("%s: did not exit", p.name)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends a signal. After SIGSTOP it waits for every thread to stop, since one could still answer meanwhile.
func (p *Process) Signal(t testing.TB, sig syscall.Signal) {
	t.Helper()
	check(t, p.cmd.Process.Signal(sig))
	if sig == syscall.SIGSTOP {
		check(t, awaitStop(p.PID()))
	}
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill(t testing.TB) {
	t.Helper()
	p.Signal(t, syscall.SIGKILL)
	p.Wait(t)
}

// Stop sends SIGTERM and waits for a clean exit.
func (p *Process) Stop(t testing.TB) {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	if code := p.Wait(t); code != 0 {
		t.Errorf("%s: exit code %d, want 0", p.name, code)
	}
}

// Await polls until ok holds. It gives up early if the process exits.
func (p *Process) Await(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(probe.Patience); ; time.Sleep(pollInterval) {
		running := p.running()
		switch {
		case ok():
			return
		case !running:
			t.Fatalf("%s: exited while the test waited for %s", p.name, what)
		case time.Now().After(deadline):
			t.Fatalf("%s: timed out waiting for %s", p.name, what)
		}
	}
}

// AwaitLog waits until the log matches a regular expression, and returns the submatches.
func (p *Process) AwaitLog(t testing.TB, pattern string) []string {
	t.Helper()
	return p.await(t, p.Log, pattern)
}

func (p *Process) await(t testing.TB, output func() string, pattern string) []string {
	t.Helper()
	re := regexp.MustCompile(pattern)
	var match []string
	p.Await(t, "the log to match "+pattern, func() bool {
		match = re.FindStringSubmatch(output())
		return match != nil
	})
	return match
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
