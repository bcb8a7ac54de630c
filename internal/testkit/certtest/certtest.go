// Package certtest writes certificates for the programs that a test runs.
package certtest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Files are a certificate, which is its own authority, and its key.
type Files struct{ Cert, Key string }

// New makes one for a host's name or IP address, which is valid for the year up to a time.
func New(t testing.TB, host string, expires time.Time) Files {
	t.Helper()
	must := func(der []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: expires.AddDate(-1, 0, 0), NotAfter: expires, IsCA: true, BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	public, private, _ := ed25519.GenerateKey(nil) // it cannot fail
	dir := t.TempDir()
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		must(nil, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return Files{
		Cert: write("cert.pem", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, public, private))),
		Key:  write("key.pem", "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private))),
	}
}
