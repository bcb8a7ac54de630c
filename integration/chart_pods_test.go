package integration

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/kube"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

func TestChartDefaultsDeliverAPayment(t *testing.T) {
	t.Parallel()
	site := kube.NewSite(t, renderChart(t))
	site.Start(t)
	client := token{secret: site.Secret(t, "satcast-tokens", "token")}
	chain := siteChain(t, site)
	payThroughSite(t, chain, site, client.on(watchers...), "")

	awaitStandbys(t, site)
	publishers := site.PodsOf("publisher")
	chain.Mine(t)
	awaitPublishers(t, chain, publishers...)
	publishers[0].Stop(t)
	chain.RPC = siteRPC(t, site, "satcast-publisher-1")
	site.Pods = slices.DeleteFunc(site.Pods, func(p *kube.Pod) bool { return p == publishers[0] })
	payThroughSite(t, chain, site, client.on(watch), "")
}

func TestChartExamplesDeliverAPayment(t *testing.T) {
	t.Parallel()
	authority, client := newCertificate(t, "authority", nil), watchToken(t, "wallet", mayUseLedgers...)
	postgres := pgtest.New(t)
	certificate := func(name string) kube.Object {
		c := newCertificate(t, name, authority)
		return kube.NewSecret(name, map[string]string{"tls.crt": c.certPEM, "tls.key": c.keyPEM, "ca.crt": authority.certPEM})
	}
	// What the examples' comments ask for.
	secrets := kube.Objects{
		kube.NewSecret("satcast-rpc", map[string]string{"password": "r/p+c="}),
		kube.NewSecret("satcast-database", map[string]string{"url": postgres.URL(postgres.NewDatabase(t))}),
		kube.NewSecret("satcast-redis", map[string]string{"password": "redis1"}),
		kube.NewSecret("satcast-tokens", map[string]string{"tokens.toml": tokenFile(client)}),
		certificate("satcast-bus-tls"), certificate("satcast-gateway-tls"),
	}
	const smallLogs = "--set=publisher.logSizeMB=64,relay.logSizeMB=64"
	// The hub has finished a change of the bus token, and the edge is half way.
	const busToken = "b/u+s=$(A)"
	hubBus := kube.Objects{kube.NewSecret("satcast-bus", map[string]string{"token": busToken})}
	edgeBus := kube.Objects{kube.NewSecret("satcast-bus", map[string]string{"token": "old", "second-token": busToken})}
	hub := kube.NewSite(t, slices.Concat(secrets, hubBus, renderChart(t, hubValues, smallLogs,
		"--set=publisher.network=regtest,gateway.replicas=1,shard.replicas=1,keeper.options.webhook-allow-private=true",
		"--set=publisher.peers.enabled=true,publisher.zmq.ports.hashblock=28332")))
	edge := kube.NewSite(t, slices.Concat(secrets, edgeBus, renderChart(t, edgeValues, smallLogs)))
	edge.Route("hub.example.com", hub, "satcast-leaf")
	edge.Route("hub-1.example.com", hub, "satcast-leaf-1")
	hub.Start(t)
	edge.Start(t)
	checkCertificateNames(t, hub, "satcast-publisher.satcast.svc", "satcast-publisher-1.satcast.svc")
	checkCertificateNames(t, edge, "*.satcast-relay.satcast.svc", "hub.example.com", "hub-1.example.com")

	chain := siteChain(t, hub)
	payThroughSite(t, chain, hub, client.on(watchers...), "eu")
	payThroughSite(t, chain, edge, authority.trusting(client.on(watchers...)), "us")
	hookDeposit(t, caller{gateway: &cluster.Gateway{Endpoint: probe.Endpoint{HTTP: hub.Reach(t, "satcast-gateway", 7351)[0]}}, token: client.secret}, chain)
	for _, pod := range edge.Pods {
		if has := edge.Environment(t, pod.Container())["SATCAST_DATABASE"] != ""; has != (pod.Component() == "gateway") {
			t.Errorf("%s has the database's URL: %t", pod.Name, has)
		}
	}
	awaitStandbys(t, hub) // only now, since keepers read no log until there is a ledger
	awaitStandbys(t, edge)
	checkMonitoredMetrics(t, hub, edge)
	checkNodeServices(t, chain, hub)
}

// checkNodeServices uses each publisher behind the Services for ZMQ, RPC and peers.
func checkNodeServices(t *testing.T, chain *cluster.Chain, hub *kube.Site) {
	t.Helper()
	var subscribers []*lndClient
	zmq, rpc, peers := hub.Reach(t, "satcast-zmq", 28332), hub.Reach(t, "satcast-rpc", 7352), hub.Reach(t, "satcast-peers", 18444)
	for i, pod := range hub.PodsOf("publisher") {
		subscribers = append(subscribers, dialLND(t, zmq[i], "hashblock"))
		pod.AwaitMetric(t, `satcast_zmq_subscriptions{family="core"} 1`)
		peer, err := net.Dial("tcp", peers[i])
		check(t, err)
		defer peer.Close()
		check(t, peer.SetDeadline(time.Now().Add(probe.Patience)))
		check(t, wire.WriteMessage(peer, wire.NewMsgVersion(&wire.NetAddress{}, &wire.NetAddress{}, 1, 0), wire.ProtocolVersion, wire.TestNet))
		_, _, err = wire.ReadMessage(peer, wire.ProtocolVersion, wire.TestNet)
		check(t, err)
	}
	block := chain.Mine(t)
	for i, subscriber := range subscribers {
		for fmt.Sprintf("%x", subscriber.until(t, "hashblock").body) != block.Hash.String() {
			t.Log("an earlier block was still on its way")
		}
		node := cluster.Chain{RPC: regtest.NewClient(rpc[i], "satcast", hub.Secret(t, "satcast-rpc", "password"))}
		if tip := node.Tip(t); tip != block {
			t.Errorf("publisher %d has the tip %v, want %v", i, tip, block)
		}
	}
}

// awaitStandbys waits until each role has a second server, and each publisher copies the other's journal.
func awaitStandbys(t *testing.T, site *kube.Site) {
	t.Helper()
	for _, pod := range site.PodsOf("gateway", "shard", "keeper", "relay") {
		pod.AwaitMetric(t, fmt.Sprintf("satcast_bus_standbys{role=%q} 1", pod.Component()))
	}
	for _, pod := range site.PodsOf("publisher") {
		pod.AwaitLog(t, "copying the peer's journal")
	}
}

func awaitPublishers(t *testing.T, chain *cluster.Chain, publishers ...*kube.Pod) {
	t.Helper()
	for _, pod := range publishers {
		pod.AwaitMetric(t, fmt.Sprintf(`satcast_log_height{role="publisher"} %d`, chain.Tip(t).Height))
	}
}

// siteChain drives the first publisher's node. It returns once the other has the coins too.
func siteChain(t *testing.T, site *kube.Site) *cluster.Chain {
	t.Helper()
	chain := cluster.NewChain(t, &cluster.Publisher{RPC: siteRPC(t, site, "satcast-publisher")}, 3)
	awaitPublishers(t, chain, site.PodsOf("publisher")...)
	return chain
}

func siteRPC(t *testing.T, site *kube.Site, service string) *regtest.Client {
	t.Helper()
	return regtest.NewClient(site.Reach(t, service, 7352)[0], "satcast", site.Secret(t, "satcast-rpc", "password"))
}

// payThroughSite shows one payment to watchers on every gateway behind the Service.
func payThroughSite(t *testing.T, chain *cluster.Chain, site *kube.Site, clients []probe.Client, region string) {
	t.Helper()
	grpc, http := site.Reach(t, "satcast-gateway", 7350), site.Reach(t, "satcast-gateway", 7351)
	if len(grpc) == 0 {
		t.Fatal("the Service leads to no gateway")
	}
	// Roles that start with their publishers may choose differently at first. A gateway that then moves lags its streams.
	for _, pod := range site.PodsOf("gateway") {
		pod.AwaitMetric(t, fmt.Sprint("satcast_gateway_shards ", len(site.PodsOf("shard"))))
	}
	var g probe.Group
	for i := range grpc {
		at := probe.Endpoint{GRPC: grpc[i], HTTP: http[i]}
		cannotConnect(t, at, "without a token", token{}.on(clients...))
		g = append(g, probe.OpenGroup(t, clients, at, matchesOnly)...)
	}
	shop := regtest.NewAddress()
	g.Apply(t, addScripts(shop))
	tx := chain.Pay(t, shop.Output(7000))
	for _, stream := range g {
		stamped := stream.Expect(t, want.Paid(tx, 0))[0].GetStamp().GetRegion()
		if stream.Transport == probe.Watch && stamped != region {
			t.Errorf("the event is from the region %q, want %q", stamped, region)
		}
	}

	for _, pod := range site.Pods {
		switch pod.Component() {
		case "gateway":
			pod.AwaitMetric(t, "satcast_quota_redis_up 1")
		case "redis":
			checkRedisWantsAPassword(t, pod)
			continue
		}
		// On loopback the roles would run without one, unlike in a cluster.
		if site.Environment(t, pod.Container())["SATCAST_BUS_TOKEN"] == "" {
			t.Errorf("%s has no bus token", pod.Name)
		}
	}
}

func checkRedisWantsAPassword(t *testing.T, pod *kube.Pod) {
	t.Helper()
	conn, err := net.Dial("tcp", pod.Addr(t, "redis"))
	check(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("PING\r\n"))
	check(t, err)
	answer, err := bufio.NewReader(conn).ReadString('\n')
	if !strings.HasPrefix(answer, "-NOAUTH") {
		t.Errorf("without a password, Redis answers %q, %v", answer, err)
	}
}

// checkCertificateNames shows that certificates with the documented names would do in a cluster,
// where the pods dial names and not 127.0.0.1.
func checkCertificateNames(t *testing.T, site *kube.Site, names ...string) {
	t.Helper()
	if plain := site.Dialled["nats"]; len(plain) > 0 {
		t.Errorf("%v are dialled without TLS", plain)
	}
	for _, host := range site.Dialled["tls"] {
		check(t, (&x509.Certificate{DNSNames: names}).VerifyHostname(host))
	}
}

// checkMonitoredMetrics looks for each metric of the hub's alerts and dashboard in the pods of both sites.
func checkMonitoredMetrics(t *testing.T, hub, edge *kube.Site) {
	t.Helper()
	var exported string
	for _, pod := range slices.Concat(hub.Pods, edge.Pods) {
		if pod.Component() != "redis" {
			metrics, err := pod.Get(t, "metrics", "/metrics")
			check(t, err)
			exported += metrics
		}
	}
	alerts, dashboard := hub.Get(t, "PrometheusRule", "satcast-alerts").JSON, hub.Get(t, "ConfigMap", "satcast-dashboard").Data["satcast.json"]
	if !json.Valid([]byte(dashboard)) {
		t.Error("the dashboard is not JSON")
	}
	if !strings.Contains(exported, `satcast_gateway_match_latency_seconds_bucket{le="1"}`) {
		t.Error("no bucket ends where SatcastMatchesSlow begins, so it could fire early")
	}
	names := regexp.MustCompile(`satcast_\w+`).FindAllString(string(alerts)+dashboard, -1)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !strings.Contains(exported, "\n"+name+" ") && !strings.Contains(exported, "\n"+name+"{") {
			t.Errorf("no pod exports %s", name)
		}
	}
}
