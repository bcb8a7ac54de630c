package bus_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

// tokens is a role's --bus-token and --bus-second-token.
type tokens [2]string

func (k tokens) start(t *testing.T, cfg bus.ServerConfig) *bustest.Bus {
	t.Helper()
	cfg.Token, cfg.SecondToken, cfg.Dir, cfg.LogBytes = k[0], k[1], t.TempDir(), megabyte
	return bustest.StartWith(t, cfg)
}

// join returns the readiness of a client of one address, and of a relay of the other.
func (k tokens) join(t *testing.T, addr, leaf net.Addr) map[string]func() error {
	t.Helper()
	conn, err := bus.Dial(bus.ClientConfig{Bus: []string{addr.String()}, BusToken: k[0], BusSecondToken: k[1]}, bustest.Quiet)
	bustest.Check(t, err)
	t.Cleanup(conn.Close)
	return map[string]func() error{"client": conn.Ready, "relay": join(t, k.start(t, bus.ServerConfig{}), func(int) {}, leaf).Connected}
}

func TestEndsNeedOneTokenInCommon(t *testing.T) {
	t.Parallel()
	hubs := map[tokens]*bus.Server{}
	for _, k := range []tokens{{}, {"a"}, {"a", "b"}} {
		hubs[k] = k.start(t, bus.ServerConfig{LeafAddr: "127.0.0.1:0"}).Server
	}
	for _, c := range []struct {
		hub, role tokens
		cause     string
	}{
		{tokens{"a"}, tokens{"a"}, ""},
		{tokens{"a"}, tokens{"b", "a"}, ""},
		{tokens{"a", "b"}, tokens{"b"}, ""},
		{tokens{"a", "b"}, tokens{"c", "d"}, "no --bus-token in common"},
		{tokens{"a"}, tokens{}, "give this role the same --bus-token"},
		{tokens{}, tokens{"a"}, "offers no TLS"},
	} {
		t.Run(strings.Join(c.hub[:], "")+" and "+strings.Join(c.role[:], ""), func(t *testing.T) {
			for role, ready := range c.role.join(t, hubs[c.hub].Addr(), hubs[c.hub].LeafAddr()) {
				bustest.Await(t, "the "+role+" "+c.cause, func() bool {
					err := ready()
					if c.cause == "" {
						return err == nil
					}
					if err == nil {
						t.Fatalf("the %s was admitted", role)
					}
					return strings.Contains(err.Error(), c.cause)
				})
			}
		})
	}
}

// shake returns a TLS connection that has not checked the server.
func shake(t *testing.T, addr net.Addr, greets bool, own ...tls.Certificate) *tls.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr.String())
	bustest.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	if greets {
		_, err = bufio.NewReader(conn).ReadString('\n')
		bustest.Check(t, err)
	}
	secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true, Certificates: own})
	bustest.Check(t, secure.Handshake())
	return secure
}

func TestServerAdmitsNobodyWithoutProof(t *testing.T) {
	t.Parallel()
	hub := tokens{"a"}.start(t, bus.ServerConfig{LeafAddr: "127.0.0.1:0"}).Server
	_, otherKey, err := ed25519.GenerateKey(nil)
	bustest.Check(t, err)
	copied := tls.Certificate{PrivateKey: otherKey}
	for _, c := range shake(t, hub.Addr(), true).ConnectionState().PeerCertificates {
		copied.Certificate = append(copied.Certificate, c.Raw)
	}
	for addr, greets := range map[net.Addr]bool{hub.Addr(): true, hub.LeafAddr(): false} {
		for what, own := range map[string][]tls.Certificate{"no certificate": nil, "the server's own certificates": {copied}} {
			conn := shake(t, addr, greets, own...)
			_, _ = io.WriteString(conn, "CONNECT {}\r\nPING\r\n") // the refusal may have come already
			if answer, err := bufio.NewReader(conn).ReadString('\n'); err == nil {
				t.Errorf("with %s, %s answered %q", what, addr, answer)
			}
		}
	}
}

// Releases that derive different keys cannot share a bus.
func TestTokenGivesTheSameKeyInEveryRelease(t *testing.T) {
	t.Parallel()
	// From libargon2: Argon2id of "sesame", with the salt "satcast bus key 1", 4 passes, 32 MiB and 1 lane.
	seed, err := hex.DecodeString("99344571ae09572a7ff1f49e9c4ff2e7cc7fbc1b0176cc3eac068a13504c65c4")
	bustest.Check(t, err)
	link := shake(t, tokens{"sesame"}.start(t, bus.ServerConfig{}).Server.Addr(), true).ConnectionState().PeerCertificates[1]
	authority := x509.Certificate{PublicKey: ed25519.NewKeyFromSeed(seed).Public()}
	bustest.Check(t, authority.CheckSignature(link.SignatureAlgorithm, link.RawTBSCertificate, link.Signature))
}

// greet returns the address of a server without TLS, and the first byte that it gets, if any.
func greet(t *testing.T, greeting string) (net.Addr, <-chan []byte) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	bustest.Check(t, err)
	first := make(chan []byte, 1)
	bustest.Go(t, func(ctx context.Context) {
		context.AfterFunc(ctx, func() { l.Close() })
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		l.Close()
		_, _ = io.WriteString(conn, greeting) // an error here or below is the role hanging up
		got, _ := io.ReadAll(io.LimitReader(conn, 1))
		first <- got
	})
	return l.Addr(), first
}

func TestRolesSayNothingInTheClear(t *testing.T) {
	t.Parallel()
	addr, fromClient := greet(t, "INFO {\"auth_required\":true}\r\n")
	leaf, fromRelay := greet(t, "")
	tokens{"a"}.join(t, addr, leaf)
	if got := bustest.Receive(t, fromClient); len(got) > 0 {
		t.Errorf("a client sent %q to a server without TLS", got)
	}
	const handshakeRecord = "\x16"
	if got := bustest.Receive(t, fromRelay); string(got) != handshakeRecord {
		t.Errorf("a relay began with %q, want TLS before it reads anything", got)
	}
}
