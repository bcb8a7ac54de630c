package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const serverName = "gateway.test"

// must is for setup steps that cannot fail on good input.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type identity struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

// issue makes a certificate signed by ca, or a CA of its own if ca is nil.
func issue(ca *identity, name string, hosts ...string) *identity {
	return issueUntil(time.Now().Add(time.Hour), ca, name, hosts...)
}

func issueUntil(expires time.Time, ca *identity, name string, hosts ...string) *identity {
	_, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: hosts,
		NotBefore: expires.Add(-2 * time.Hour), NotAfter: expires,
		IsCA: ca == nil, BasicConstraintsValid: true,
	}
	if ca == nil {
		ca = &identity{template, key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key))
	return &identity{must(x509.ParseCertificate(der)), key}
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (i *identity) certPEM() string { return encode("CERTIFICATE", i.cert.Raw) }

func (i *identity) keyPEM() string {
	return encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(i.key)))
}

// fixture is a listener's files, at first with the certificate "first".
type fixture struct {
	Config
	t  *testing.T
	ca *identity
}

func newFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	f := &fixture{t: t, ca: issue(nil, "CA")}
	f.CertFile, f.KeyFile = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	f.renew("first")
	return f
}

func (f *fixture) write(path, text string) {
	f.t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) renew(name string) *identity {
	server := issue(f.ca, name, serverName)
	f.write(f.CertFile, server.certPEM())
	f.write(f.KeyFile, server.keyPEM())
	return server
}

func (f *fixture) trust(text string) {
	f.ClientCAFile = filepath.Join(filepath.Dir(f.CertFile), "ca.crt")
	f.write(f.ClientCAFile, text)
}

func (f *fixture) load() *Store {
	f.t.Helper()
	store, err := Load(f.Config)
	if err != nil {
		f.t.Fatal(err)
	}
	return store
}

// client presents who, if it is not nil, whichever CAs the server asks for.
func (f *fixture) client(who *identity) *tls.Config {
	config := &tls.Config{ServerName: serverName, RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(f.ca.cert)
	if who != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{who.cert.Raw}, PrivateKey: who.key}, nil
		}
	}
	return config
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

// echoServer sends back what its clients send.
type echoServer struct {
	t       *testing.T
	address string
}

func serve(t *testing.T, store *Store) echoServer {
	listener := tls.NewListener(store.Listener(listen()), store.TLSConfig())
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return echoServer{t, listener.Addr().String()}
}

// dial also echoes once, since a TLS 1.3 client hears of its refusal only when it reads.
func (s echoServer) dial(config *tls.Config) (*tls.Conn, error) {
	conn, err := tls.Dial("tcp", s.address, config)
	if err != nil {
		return nil, err
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn, echo(conn)
}

func (s echoServer) connect(config *tls.Config) *tls.Conn {
	s.t.Helper()
	conn, err := s.dial(config)
	if err != nil {
		s.t.Fatal(err)
	}
	return conn
}

func echo(conn *tls.Conn) error {
	_, writeErr := conn.Write([]byte{1})
	_, readErr := conn.Read(make([]byte, 1))
	return errors.Join(writeErr, readErr)
}

func servedName(conn *tls.Conn) string {
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one that says %q", err, text)
	}
}
