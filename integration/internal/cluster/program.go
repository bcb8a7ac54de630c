package cluster

import (
	"net"
	"os/exec"
	"testing"
)

// Need returns the path of a program, and skips the test if it is not on the PATH.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skip("needs " + program)
	}
	return path
}

// StartOther is StartWithEnv for a program other than satcast.
func StartOther(t testing.TB, program string, env []string, args ...string) *Process {
	t.Helper()
	return startProgram(t, Need(t, program), env, args)
}

// FreeAddr returns a loopback HOST:PORT that is free just now, for a program that cannot choose its own.
func FreeAddr(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", AnyPort)
	check(t, err)
	check(t, l.Close())
	return l.Addr().String()
}
