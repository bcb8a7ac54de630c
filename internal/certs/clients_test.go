package certs

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"
)

// guest is a client that resumes its session whenever it can, with its first connection.
type guest struct {
	server echoServer
	config *tls.Config
	open   *tls.Conn
}

func (f *fixture) guest(server echoServer, who *identity, version uint16) guest {
	f.t.Helper()
	config := f.client(who)
	config.MaxVersion, config.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
	return guest{server, config, server.connect(config)}
}

func (g guest) is(admitted bool, what string) {
	g.server.t.Helper()
	if err := echo(g.open); (err == nil) != admitted {
		g.server.t.Errorf("%s: the open connection has the error %v", what, err)
	}
	if _, err := g.server.dial(g.config); (err == nil) != admitted {
		g.server.t.Errorf("%s: a new connection has the error %v", what, err)
	}
}

func TestRemovingACAEndsItsConnections(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		a, b, c := issue(nil, "a"), issue(nil, "b"), issue(nil, "c")
		f := newFixture(t)
		f.trust(a.certPEM() + b.certPEM() + c.certPEM())
		store := f.load()
		server := serve(t, store)
		ofA, ofB, ofC := f.guest(server, issue(a, "x"), version), f.guest(server, issue(b, "x"), version), f.guest(server, issue(c, "x"), version)

		f.trust(b.certPEM() + c.certPEM())
		store.poller.Poll()
		ofA.is(false, "removed")
		ofB.is(true, "kept")

		f.trust(b.certPEM() + c.certPEM()[:100])
		store.Reload()
		ofC.is(true, "a file that is cut off")

		f.trust(c.certPEM())
		f.write(f.KeyFile, a.keyPEM())
		store.Reload()
		ofB.is(false, "removed while the server's key is bad")
		ofC.is(true, "kept while the server's key is bad")

		f.trust("\r\n")
		store.Reload()
		ofC.is(false, "the last CA removed")
		if _, err := server.dial(f.client(nil)); err == nil {
			t.Error("an emptied CA file turned mTLS off")
		}
	}
}

func TestRemovingANameEndsItsConnections(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		f := newFixture(t)
		f.trust(f.ca.certPEM())
		store := f.load()
		server := serve(t, store)
		named := func(name string) guest { return f.guest(server, issue(f.ca, name), version) }
		shop, wallet, indexer := named("shop"), named("wallet"), named("indexer")

		store.Allow(nil)
		shop.is(true, "still no list")
		store.Allow([]string{"wallet", " indexer"})
		shop.is(false, "left off a first list")
		store.Allow([]string{"wallet", ""})
		indexer.is(true, "a bad list")
		store.Allow([]string{"wallet"})
		indexer.is(false, "removed")
		wallet.is(true, "kept")
		store.Allow(nil)
		wallet.is(false, "the last name removed")
		shop.is(false, "an emptied list")
		store.Allow([]string{"shop"})
		server.connect(shop.config)
	}
}

func TestAHandshakeUnderWayIsJudgedByTheNewCA(t *testing.T) {
	f := newFixture(t)
	f.trust(f.ca.certPEM())
	store, config := f.load(), f.client(issue(f.ca, "wallet"))
	present := config.GetClientCertificate
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		f.trust(issue(nil, "next").certPEM())
		store.Reload()
		return present(request)
	}
	_, err := serve(t, store).dial(config)
	wantError(t, err, "bad certificate")
}

// reissue returns a CA with the same key, signed by parent.
func reissue(ca, parent *identity, name string, from time.Time) *identity {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	der := must(x509.CreateCertificate(rand.Reader, template, parent.cert, ca.key.Public(), parent.key))
	return &identity{must(x509.ParseCertificate(der)), ca.key}
}

func TestWhatAReloadDoesNotHoldAgainstAClient(t *testing.T) {
	ca, earlier := issue(nil, "CA"), time.Now().Add(-30*time.Minute)
	middle := reissue(issue(nil, "middle"), ca, "middle", earlier)
	for name, c := range map[string]struct {
		ca    *identity
		chain []*x509.Certificate
	}{
		"an intermediate": {ca, []*x509.Certificate{issue(middle, "x").cert, middle.cert}},
		"expired since":   {ca, []*x509.Certificate{issueUntil(earlier.Add(time.Minute), ca, "x").cert}},
		"a renewed CA":    {reissue(ca, ca, "CA", earlier.Add(time.Minute)), []*x509.Certificate{issue(ca, "x").cert}},
	} {
		p := policy{authorities: must(parseAuthorities([]byte(c.ca.certPEM())))}
		if err := p.check(proof{c.chain, earlier}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestClosedConnectionsAreForgotten(t *testing.T) {
	var store *Store
	// Once the subtest is over, the server has closed its end.
	t.Run("served", func(t *testing.T) {
		f := newFixture(t)
		f.trust(f.ca.certPEM())
		store = f.load()
		serve(t, store).connect(f.client(issue(f.ca, "wallet")))
	})
	if n := len(store.clients.open); n != 0 {
		t.Errorf("%d connections are remembered", n)
	}
}
