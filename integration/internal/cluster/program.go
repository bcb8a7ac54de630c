package cluster

import (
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
