package zmq

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// socketPath is short, as a socket's path must be. A test's own folder has the test's name in it.
func socketPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "zmq")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func expectNotifications(t *testing.T, p *Publisher, want string) {
	t.Helper()
	result, err := p.Methods()["getzmqnotifications"].Call(t.Context(), nil)
	check(t, err)
	got, err := json.Marshal(result)
	if check(t, err); string(got) != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestSharedAndSeparateSockets(t *testing.T) {
	expectNotifications(t, open(t, configure(t)), "[]")

	path := socketPath(t)
	p := start(t, configure(t,
		"--zmqpubsequence", "ipc://"+path, "--zmqpubsequencehwm=9", "--zmqpubhashtxhwm=0",
		"--zmqpubhashtx", anyPort, "--zmqpubhashtx", "unix:"+path, "--zmqpubhashtx", anyPort, "--eventszmqbind", anyPort))
	expectNotifications(t, p, fmt.Sprintf(`[{"type":"pubhashtx","address":"tcp://%s","hwm":0},`+
		`{"type":"pubhashtx","address":"ipc://%s","hwm":0},{"type":"pubsequence","address":"ipc://%[2]s","hwm":9}]`, p.sockets[0].Addr(), path))

	alone, shared := subscribe(t, p.sockets[0]), subscribe(t, p.sockets[1])
	for n := range uint32(2) {
		tx := newTx(int(n))
		p.Step(source.Step{source.Entered{Tx: tx, Sequence: 1}})
		alone.expect(message{hashTx, tx.ID.String(), n})
		shared.expect(message{hashTx, tx.ID.String(), n}, message{sequence, tx.ID.String() + "410100000000000000", n})
	}
}

func TestAddresses(t *testing.T) {
	want := map[string]string{"tcp://localhost:0": "127.0.0.1", "tcp://*:0": "0.0.0.0"}
	if l, err := net.Listen("tcp", "[::1]:0"); err == nil {
		l.Close()
		want["tcp://[::1]:0"] = "::1"
	}
	if _, err := net.InterfaceByName("lo"); err == nil {
		want["tcp://lo:0"] = "127.0.0.1"
	}
	for address, ip := range want {
		var log strings.Builder
		cfg := configure(t, "--zmqpubrawtx", address)
		cfg.Log = slog.New(slog.NewTextHandler(&log, nil))
		got := open(t, cfg).sockets[0].Addr().(*net.TCPAddr).IP.String()
		if warned := strings.Contains(log.String(), "level=WARN"); got != ip || warned != (ip == "0.0.0.0") {
			t.Errorf("%s is bound to %s, and logs %q", address, got, &log)
		}
	}
}

func TestBadAddressNamesItsOptionAndFreesTheOthers(t *testing.T) {
	live, file, other := socketPath(t), socketPath(t), socketPath(t)
	check(t, os.WriteFile(file, nil, 0o600))
	busy := open(t, configure(t, "--zmqpubrawtx", anyPort, "--zmqpubrawtx", "unix:"+live))
	for _, address := range []string{
		"127.0.0.1:0", "udp://127.0.0.1:0", "tcp://127.0.0.1", "tcp://127.0.0.1:", "tcp://127.0.0.1:http", "tcp://127.0.0.1:65536",
		"tcp://:0", "unix:", "unix:" + live, "unix:" + file, "tcp://" + busy.sockets[0].Addr().String(),
	} {
		for _, option := range []string{"--zmqpubsequence", "--eventszmqbind"} {
			_, err := Open(configure(t, "--zmqpubhashtx", "unix:"+other, option, address))
			if err == nil || !strings.HasPrefix(err.Error(), option+" "+address+": ") {
				t.Fatalf("%s %s: %v", option, address, err)
			}
		}
	}
}

func TestSocketLeftByACrashIsReplaced(t *testing.T) {
	path := socketPath(t)
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	check(t, err)
	l.SetUnlinkOnClose(false)
	check(t, l.Close())
	open(t, configure(t, "--zmqpubrawtx", "unix:"+path))
}
