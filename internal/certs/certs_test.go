package certs

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

func TestReloadKeepsOpenConnections(t *testing.T) {
	f := newFixture(t)
	store := f.load()
	server := serve(t, store)
	open := server.connect(f.client(nil))

	f.renew("second")
	store.Reload()
	if got := servedName(server.connect(f.client(nil))); got != "second" {
		t.Errorf("a new connection got the certificate %q", got)
	}
	if err := echo(open); err != nil || servedName(open) != "first" {
		t.Errorf("the open connection has the certificate %q and the error %v", servedName(open), err)
	}
}

func TestRunFollowsARenewalMadeOneFileAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		f := newFixture(t)
		f.Log = slog.New(slog.NewTextHandler(&log, nil))
		store := f.load()
		runAndWant := func(name string) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), 5*checkEvery)
			defer cancel()
			if err := store.Run(ctx); err != nil {
				t.Error(err)
			}
			config := must(store.TLSConfig().GetConfigForClient(nil))
			if got := config.Certificates[0].Leaf.Subject.CommonName; got != name {
				t.Errorf("got the certificate %q, want %q", got, name)
			}
		}

		next := issueUntil(time.Now(), f.ca, "second")
		f.write(f.CertFile, next.certPEM())
		runAndWant("first")
		f.write(f.KeyFile, next.keyPEM())
		runAndWant("second")
		for text, want := range map[string]int{"were not reloaded": 1, "loaded the TLS": 2, "has expired": 1} {
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("%q was logged %d times, want %d", text, got, want)
			}
		}
	})
}

func TestWhichClientsAreAdmitted(t *testing.T) {
	ca, stranger := issue(nil, "clients"), issue(nil, "clients")
	clients := []struct {
		name           string
		who            *identity
		signed, listed bool
	}{
		{"common name", issue(ca, "wallet"), true, true},
		{"DNS name", issue(ca, "x", "a.test", "Indexer.test"), true, true},
		{"longer names", issue(ca, "wallet2", "my.indexer.test"), true, false},
		{"wildcard", issue(ca, "", "*.test"), true, false},
		{"another CA", issue(stranger, "wallet"), false, false},
		{"expired", issueUntil(time.Now().Add(-time.Minute), ca, "wallet"), false, false},
		{"no certificate", nil, false, false},
	}
	// The space is what remains of a flag typed as "wallet, indexer.test".
	for _, allowed := range [][]string{nil, {"wallet", " indexer.test"}} {
		f := newFixture(t)
		f.trust(issue(nil, "unused").certPEM() + ca.certPEM())
		f.AllowedClients = allowed
		server := serve(t, f.load())
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			for _, c := range clients {
				config := f.client(c.who)
				config.MaxVersion = version
				if _, err := server.dial(config); (err == nil) != (c.listed || c.signed && allowed == nil) {
					t.Errorf("%s, %s, list %q: got the error %v", c.name, tls.VersionName(version), allowed, err)
				}
			}
		}
	}
}

func TestAClientLeftOffTheListIsLogged(t *testing.T) {
	var log strings.Builder
	// Once the subtest is over, the server writes no more.
	t.Run("refused", func(t *testing.T) {
		f := newFixture(t)
		f.trust(f.ca.certPEM())
		f.AllowedClients, f.Log = []string{"wallet"}, slog.New(slog.NewTextHandler(&log, nil))
		_, err := serve(t, f.load()).dial(f.client(issue(f.ca, "indexer")))
		wantError(t, err, "bad certificate")
	})
	if !strings.Contains(log.String(), "indexer") {
		t.Errorf("got the log\n%s", &log)
	}
}

func TestOldTLSVersionsAreRefused(t *testing.T) {
	f := newFixture(t)
	config := f.client(nil)
	config.MinVersion, config.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	_, err := serve(t, f.load()).dial(config)
	wantError(t, err, "protocol version")
}

func TestAGRPCStreamOutlivesAReload(t *testing.T) {
	f := newFixture(t)
	f.trust(f.ca.certPEM())
	store, listener, service := f.load(), listen(), health.NewServer()
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(store.TLSConfig("h2"))))
	healthpb.RegisterHealthServer(server, service)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(store.Listener(listener)) })
	defer serving.Wait()
	defer server.Stop()

	conn := must(grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(f.client(issue(f.ca, "wallet"))))))
	defer conn.Close()
	stream, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	if err == nil {
		_, err = stream.Recv()
	}
	if err != nil {
		t.Fatal(err)
	}
	f.renew("second")
	store.Reload()
	service.Shutdown()
	if got, err := stream.Recv(); got.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("got %v and the error %v", got, err)
	}
}

func TestHTTPS(t *testing.T) {
	f, listener := newFixture(t), listen()
	server := &http.Server{TLSConfig: f.load().TLSConfig("http/1.1"), Handler: http.NotFoundHandler()}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.ServeTLS(listener, "", "") })
	defer serving.Wait()
	defer server.Close()

	client := http.Client{Transport: &http.Transport{TLSClientConfig: f.client(nil), ForceAttemptHTTP2: true}}
	response, err := client.Get("https://" + listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := response.TLS.NegotiatedProtocol; got != "http/1.1" {
		t.Errorf("got the protocol %q", got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	f := newFixture(t)
	server := f.renew("both")
	f.KeyFile = f.CertFile
	f.write(f.CertFile, "\uFEFF"+strings.ReplaceAll(server.certPEM()+"subject=CA\n"+f.ca.certPEM()+server.keyPEM(), "\n", "\r\n"))
	conn := serve(t, f.load()).connect(f.client(nil))
	if chain := conn.ConnectionState().PeerCertificates; len(chain) != 2 || servedName(conn) != "both" {
		t.Errorf("got %d certificates, the first %q", len(chain), servedName(conn))
	}
}

func TestBadFiles(t *testing.T) {
	other := issue(nil, "other")
	oldStyle := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"}})
	for _, c := range []struct {
		cause string
		spoil func(*fixture)
	}{
		{"both a certificate and a key", func(f *fixture) { f.KeyFile = "" }},
		{"needs a client CA", func(f *fixture) { f.AllowedClients = []string{"a"} }},
		{"empty name", func(f *fixture) { f.trust(other.certPEM()); f.AllowedClients = []string{"a", " "} }},
		{"TLS key: ", func(f *fixture) { f.KeyFile += ".missing" }},
		{"not a regular file", func(f *fixture) { f.KeyFile = t.TempDir() }},
		{"holds no PEM certificate", func(f *fixture) { f.CertFile, f.KeyFile = f.KeyFile, f.CertFile }},
		{"holds no PEM certificate", func(f *fixture) { f.trust(string(other.cert.Raw)) }},
		{"holds no PEM certificate", func(f *fixture) { f.trust("") }},
		{"does not match", func(f *fixture) { f.write(f.KeyFile, other.keyPEM()) }},
		{"passphrase", func(f *fixture) { f.write(f.KeyFile, encode("ENCRYPTED PRIVATE KEY", []byte("x"))) }},
		{"passphrase", func(f *fixture) { f.write(f.KeyFile, string(oldStyle)) }},
		{"cut off", func(f *fixture) { f.write(f.CertFile, f.renew("x").certPEM()+other.certPEM()[:100]) }},
		{"cut off", func(f *fixture) { f.trust(other.certPEM() + other.certPEM()[:100]) }},
		{"certificate 2", func(f *fixture) { f.trust(other.certPEM() + encode("CERTIFICATE", []byte("x"))) }},
	} {
		f := newFixture(t)
		c.spoil(f)
		_, err := Load(f.Config)
		wantError(t, err, c.cause)
	}
}
