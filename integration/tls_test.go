package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
)

// certificate is good for loopback servers, for clients and for signing others.
type certificate struct {
	tls.Certificate
	certPEM, keyPEM string
}

// newCertificate signs it with its own key if there is no issuer.
func newCertificate(t *testing.T, name string, issuer *certificate) *certificate {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: private}
	if issuer != nil {
		signer = issuer.Certificate
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, public, signer.PrivateKey)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	check(t, err)
	return &certificate{pair, string(certPEM), string(keyPEM)}
}

// trusting returns clients that trust only this authority, and present their own certificate if given one.
func (c *certificate) trusting(clients []probe.Client, own ...tls.Certificate) []probe.Client {
	roots := x509.NewCertPool()
	roots.AddCert(c.Leaf)
	return each(clients, func(c *probe.Client) { c.TLS = &tls.Config{RootCAs: roots, Certificates: own} })
}

func cannotConnect(t *testing.T, at probe.Endpoint, who string, clients []probe.Client) {
	t.Helper()
	for _, c := range clients {
		if _, err := c.Dial(t, at, matchesOnly); err == nil {
			t.Errorf("%s: a client %s was let in", c, who)
		}
	}
}

func TestTLSIsReloadedUnderOpenStreams(t *testing.T) {
	t.Parallel()
	old, renewed := newCertificate(t, "old", nil), newCertificate(t, "renewed", nil)
	cert, key := tempFile(t, "cert.pem", old.certPEM), tempFile(t, "key.pem", old.keyPEM)
	s := runScene(t, "--eventsgrpctlscert", cert, "--eventsgrpctlskey", key, "--streamwstlscert", cert, "--streamwstlskey", key)
	at, shop := s.gateway.Endpoint, regtest.NewAddress()
	cannotConnect(t, at, "without TLS", transports)
	g := probe.OpenGroup(t, old.trusting(transports), at, probe.Request{Categories: probe.Mempool})
	g.Apply(t, addScripts(shop))

	replaceFile(t, cert, renewed.certPEM)
	replaceFile(t, key, renewed.keyPEM)
	s.gateway.Signal(t, syscall.SIGUSR1)
	for _, c := range renewed.trusting(transports) {
		s.gateway.Await(t, "the new certificate", func() bool {
			_, err := c.Dial(t, at, matchesOnly)
			return err == nil
		})
	}
	tx := s.Pay(t, shop.Output(1000))
	g.Expect(t, want.Enter(tx), want.Paid(tx, 0))
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	authority := newCertificate(t, "authority", nil)
	server := newCertificate(t, "gateway", authority)
	s := runScene(t, "--eventsgrpcmtls", "--eventsgrpcmtlsclientallow", "wallet",
		"--eventsgrpcmtlsclientca", tempFile(t, "ca.pem", authority.certPEM),
		"--eventsgrpctlscert", tempFile(t, "cert.pem", server.certPEM), "--eventsgrpctlskey", tempFile(t, "key.pem", server.keyPEM))
	at, grpc, shop := s.gateway.Endpoint, []probe.Client{watch}, regtest.NewAddress()

	cannotConnect(t, at, "without a certificate", authority.trusting(grpc))
	cannotConnect(t, at, "with another name", authority.trusting(grpc, newCertificate(t, "shop", authority).Certificate))
	impostor := newCertificate(t, "wallet", newCertificate(t, "authority", nil))
	cannotConnect(t, at, "from another authority", authority.trusting(grpc, impostor.Certificate))

	g := probe.OpenGroup(t, authority.trusting(grpc, newCertificate(t, "wallet", authority).Certificate), at, matchesOnly)
	g.Apply(t, addScripts(shop))
	s.paid(t, g, shop)
}
