package integration

import (
	"bytes"
	"crypto/rand"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

func TestBusWithOwnCertificates(t *testing.T) {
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
	derived := cluster.StartPublisher(t, t.TempDir(), "--leaf-listen", cluster.AnyPort, "--bus-token", secret)
	all := []*cluster.Process{publisher.Process, relay, shard, s.gateway.Process}
	for _, c := range []struct {
		cause     string
		server    *cluster.Publisher
		token, ca string
	}{
		{"--bus-token in common", publisher, wrongSecret, caFile},
		{"--bus-token in common", publisher, "", caFile},
		{"not trusted.*unknown authority", publisher, secret, otherCA},
		{"give this role --bus-tls-ca", publisher, secret, ""},
		{"no --bus-tls-cert", derived, secret, caFile},
		{"offers no TLS", plain, secret, caFile},
	} {
		options := []string{"--bus-token", c.token, "--log-level", "debug"}
		if c.ca != "" {
			options = append(options, "--bus-tls-ca", c.ca)
		}
		refused := []*cluster.Process{
			cluster.Start(t, cluster.Args("matcher", append(options, "--bus", c.server.Bus)...)...),
			cluster.Start(t, cluster.Args("relay", append(options, "--upstream", c.server.Addr(t, "leaf"))...)...),
		}
		for _, p := range refused {
			p.AwaitLog(t, "level=(WARN|ERROR) .*"+c.cause)
			if status, _ := p.Get(t, "/readyz"); status == http.StatusOK {
				t.Errorf("a role is ready after %q", c.cause)
			}
			p.Stop(t)
		}
		all = append(all, refused...)
	}
	publisher.AwaitLog(t, "the two ends have no --bus-token in common")
	publisher.AwaitLog(t, "the other end has no --bus-token")
	for _, p := range all {
		if log := p.Log(); strings.Contains(log, "sesame") || strings.Contains(log, wrongSecret) {
			t.Errorf("a log holds a token:\n%s", log)
		}
	}
}

func TestBusRecordingShowsNothing(t *testing.T) {
	t.Parallel()
	// record returns what passed on a relay's link and on a gateway's, and a script that was paid meanwhile.
	record := func(listen string, options ...string) (tapes [][]byte, script []byte) {
		tap := func(p *cluster.Process, listener string) *cluster.Recorder {
			_, port, err := net.SplitHostPort(p.Addr(t, listener))
			check(t, err)
			return cluster.StartRecorder(t, "127.0.0.1:"+port)
		}
		host := append([]string{"--bus-listen", listen}, options...)
		publisher := cluster.StartPublisher(t, t.TempDir(), append(host, "--leaf-listen", listen)...)
		leaf := tap(publisher.Process, "leaf")
		edge := tap(cluster.StartRelay(t, leaf.Addr, host...), "bus")
		cluster.StartMatcher(t, edge.Addr, options...)
		s := scene{cluster.NewChain(t, publisher, 1), cluster.StartGateway(t, edge.Addr, options...)}
		s.Settle(t, s.gateway)
		g, shop := s.watchShop(t)
		s.payAndMine(t, shop)(g)
		return [][]byte{leaf.Bytes(), edge.Bytes()}, shop.Output(0).PkScript
	}

	tapes, script := record(cluster.AnyPort)
	for i, tape := range tapes {
		if !bytes.Contains(tape, script) {
			t.Fatalf("link %d hides a payment even without a token, so this test shows nothing", i)
		}
	}
	secret := rand.Text()
	tapes, script = record("0.0.0.0:0", "--bus-token", secret)
	for i, tape := range tapes {
		for what, text := range map[string][]byte{"the token": []byte(secret), "the payment": script, "a subject": []byte("satcast.v1")} {
			if bytes.Contains(tape, text) {
				t.Errorf("link %d shows %s", i, what)
			}
		}
	}
}

// It follows docs/guides/deploying.md. After each single restart, a payment must cross the whole cluster.
func TestBusTokenChangesInARunningCluster(t *testing.T) {
	t.Parallel()
	old, fresh, dir := rand.Text(), rand.Text(), t.TempDir()
	link, edge := cluster.StartProxy(t, ""), cluster.StartProxy(t, "")
	var (
		s            scene
		publisher    *cluster.Publisher
		relay, shard *cluster.Process
		g            probe.Group
		shop         regtest.Address
	)
	startPublisher := func(tokens []string) {
		publisher = cluster.StartPublisher(t, dir, append(tokens, "--leaf-listen", cluster.AnyPort)...)
		link.Retarget(publisher.Addr(t, "leaf"))
	}
	startRelay := func(tokens []string) {
		relay = cluster.StartRelay(t, link.Addr, tokens...)
		edge.Retarget(relay.Addr(t, "bus"))
	}
	startGateway := func(tokens []string) {
		s.gateway = cluster.StartGateway(t, edge.Addr, tokens...)
		s.Settle(t, s.gateway)
		g, shop = s.watchShop(t)
	}
	before := []string{"--bus-token", old}
	startPublisher(before)
	s.Chain = cluster.NewChain(t, publisher, 8)
	startRelay(before)
	shard = cluster.StartMatcher(t, edge.Addr, before...)
	startGateway(before)

	for _, tokens := range [][]string{{"--bus-token", old, "--bus-second-token", fresh}, {"--bus-token", fresh}} {
		publisher.Stop(t)
		startPublisher(tokens)
		s.RPC = publisher.RPC
		expectLagged(t, g)
		s.payAndMine(t, shop)(g)

		relay.Stop(t)
		startRelay(tokens)
		s.payAndMine(t, shop)(g)

		successor := cluster.StartMatcher(t, edge.Addr, tokens...)
		shard.Stop(t)
		shard = successor
		s.payAndMine(t, shop)(g)

		g.Close()
		s.gateway.Stop(t)
		startGateway(tokens)
		s.payAndMine(t, shop)(g)
	}

	const refused = "the two ends have no --bus-token in common"
	cluster.Start(t, cluster.Args("matcher", append(before, "--bus", edge.Addr)...)...).AwaitLog(t, refused)
	cluster.Start(t, cluster.Args("relay", append(before, "--upstream", link.Addr)...)...).AwaitLog(t, refused)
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
		"needs --bus-token":         {"--upstream", leaf, "--bus-second-token", "second"},
		"go together":               {"--upstream", leaf, "--bus-tls-key", "key.pem"},
		"no PEM certificate":        {"--upstream", leaf, "--bus-tls-ca", tempFile(t, "ca.pem", "Not a certificate.")},
		"another relay":             {"--upstream", leaf, "--datadir", dir},
	} {
		failsWith(t, cause, cluster.Args("relay", options...)...)
	}
	failsWith(t, "no credentials", cluster.Args("matcher", "--bus", "nats://secret@"+hub.Bus)...)
}
