package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

func TestBusNeedsItsTokenAndTLS(t *testing.T) {
	t.Parallel()
	const secret, wrongSecret = "open sesame/@:%", "open-barley"
	ca := newCertificate(t, "ca", nil)
	own := newCertificate(t, "bus", ca)
	caFile, otherCA := tempFile(t, "ca.pem", ca.certPEM), tempFile(t, "other.pem", newCertificate(t, "other", nil).certPEM)
	admitted := []string{"--bus-token", secret, "--log-level", "debug"}
	host := slices.Concat(admitted, []string{
		"--bus-tls-cert", tempFile(t, "bus.pem", own.certPEM), "--bus-tls-key", tempFile(t, "bus.key", own.keyPEM),
	})
	trust := []string{"--bus-tls-ca", caFile}

	publisher, _ := cluster.Run(t, t.TempDir(), slices.Concat(host, []string{"--leaf-listen", cluster.AnyPort})...)
	leaf := publisher.Addr(t, "leaf")
	relay := cluster.StartRelay(t, leaf, slices.Concat(host, trust)...)
	edge := relay.Addr(t, "bus")
	shard := cluster.StartMatcher(t, edge, slices.Concat(admitted, trust)...)
	s := scene{cluster.NewChain(t, publisher, 1), cluster.StartGateway(t, edge, slices.Concat(admitted, trust)...)}
	g, shop := s.watchShop(t)
	s.payAndMine(t, shop)(g)

	plain := cluster.StartPublisher(t, t.TempDir(), "--leaf-listen", cluster.AnyPort)
	all := []*cluster.Process{publisher.Process, relay, shard, s.gateway.Process}
	for _, c := range []struct{ cause, role, option, server, token, ca string }{
		{"(?i)authorization", "matcher", "--bus", edge, wrongSecret, caFile},
		{"(?i)authorization", "relay", "--upstream", leaf, wrongSecret, caFile},
		{"unknown authority", "matcher", "--bus", edge, secret, otherCA},
		{"unknown authority", "relay", "--upstream", leaf, secret, otherCA},
		{"secure connection not available", "matcher", "--bus", plain.Bus, secret, caFile},
		{"must offer TLS", "relay", "--upstream", plain.Addr(t, "leaf"), secret, caFile},
	} {
		p := cluster.Start(t, cluster.Args(c.role, c.option, c.server, "--bus-token", c.token, "--bus-tls-ca", c.ca, "--log-level", "debug")...)
		p.AwaitLog(t, c.cause)
		if status, _ := p.Get(t, "/readyz"); status == http.StatusOK {
			t.Errorf("a %s is ready after %q", c.role, c.cause)
		}
		p.Stop(t)
		all = append(all, p)
	}
	for _, p := range all {
		if log := p.Log(); strings.Contains(log, "sesame") || strings.Contains(log, wrongSecret) {
			t.Errorf("a log holds a token:\n%s", log)
		}
	}
}

func TestBadRelayOptions(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	hub := cluster.StartPublisher(t, t.TempDir(), "--leaf-listen", cluster.AnyPort)
	leaf := hub.Addr(t, "leaf")
	cluster.StartRelay(t, leaf, "--datadir", dir)
	for cause, options := range map[string][]string{
		"missing flags: --upstream": nil,
		"must look like":            {"--upstream", "http://" + leaf},
		"needs the port":            {"--upstream", "nats://127.0.0.1"},
		"no credentials":            {"--upstream", "nats://secret@" + leaf},
		"--bus-token":               {"--upstream", leaf, "--bus-listen", "0.0.0.0:0"},
		"go together":               {"--upstream", leaf, "--bus-tls-key", "key.pem"},
		"no PEM certificate":        {"--upstream", leaf, "--bus-tls-ca", tempFile(t, "ca.pem", "Not a certificate.")},
		"another relay":             {"--upstream", leaf, "--datadir", dir},
	} {
		failsWith(t, cause, cluster.Args("relay", options...)...)
	}
}
