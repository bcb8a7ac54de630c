package cluster

import (
	"os/exec"
	"strings"
	"testing"
)

// StartRedis starts an empty Redis and returns it with its HOST:PORT.
func StartRedis(t testing.TB) (*Process, string) {
	t.Helper()
	path, err := exec.LookPath("redis-server")
	if err != nil {
		t.Skip("needs redis-server")
	}
	addr := FreeAddr(t) // To Redis, port 0 means no listener.
	host, port, _ := strings.Cut(addr, ":")

	p := startProgram(t, path, nil, []string{"--bind", host, "--port", port, "--save", ""})
	p.Await(t, "Redis to listen", func() bool { return strings.Contains(p.Stdout(), "Ready to accept connections") })
	return p, addr
}
