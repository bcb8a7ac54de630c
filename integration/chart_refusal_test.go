package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/kube"
)

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	helm := kube.NewHelm(t)
	refused := func(t *testing.T, values string, complaints ...string) {
		t.Helper()
		_, err := helm.Try("template", "satcast", chartDir, "--set", values)
		for _, complaint := range complaints {
			if err == nil || !strings.Contains(err.Error(), complaint) {
				t.Errorf("want a complaint with %q, got: %v", complaint, err)
			}
		}
	}

	// One rendering reports every breach of the schema.
	t.Run("schema", func(t *testing.T) {
		values, complaints := []string{}, []string{"schema"}
		for value, complaint := range map[string]string{
			"gateways.replicas=3":                                "gateways",
			"shard.replica=3":                                    "replica",
			"relay.replicas=0":                                   "replicas",
			"publisher.network=testnet":                          "network",
			"publisher.storage.size=10GB":                        "size",
			"publisher.resources.request.cpu=1":                  "request",
			"region=eu-central-1":                                "region",
			"image.repository=satcast:1":                         "repository",
			"image.tag=1":                                        "tag",
			"relay.upstream=hub.example.com:7355":                "upstream",
			"gateway.drain.delaySeconds=5s":                      "delaySeconds",
			"gateway.options.--ring-events=1":                    "--ring-events",
			"networkPolicy.rpcFrom=everyone":                     "rpcFrom",
			"publisher.core.url=http://me:secret@core:8332":      "url",
			"publisher.replicas=0":                               "publisher/replicas",
			"publisher.cores[0].url=http://core:8332":            "existingSecret",
			"publisher.zmq.ports.blocks=28332":                   "blocks",
			"database.url=postgres://db":                         "database",
			"redis.password=secret":                              "password",
			"publisher.options.alertdiskfreemb=9007199254740993": "alertdiskfreemb",
		} {
			values, complaints = append(values, value), append(complaints, complaint)
		}
		refused(t, strings.Join(values, ","), complaints...)
	})

	t.Run("what the binary refuses beside Core", func(t *testing.T) {
		source, err := os.ReadFile("../core-publisher/source_core.go")
		check(t, err)
		values, names := "publisher.core.url=http://core:8332,publisher.core.existingSecret=core", []string{"txindex"}
		for _, option := range regexp.MustCompile(`\{"(\w+)", `).FindAllStringSubmatch(string(source), -1) {
			values, names = values+",publisher.options."+option[1]+"=1", append(names, option[1])
		}
		refused(t, values, names...)
	})

	t.Run("lists", func(t *testing.T) {
		refused(t, "relay.upstream={nats://hub:7355,nats://hub:7355}", "schema", "upstream")
		refused(t, "publisher.replicas=1,publisher.leaf.annotationsOfEach[0].a=b,publisher.leaf.annotationsOfEach[1].a=b", "has more entries")
	})

	const core = "publisher.cores[0].url=http://core:8332,publisher.cores[0].existingSecret=core,"
	const edge = "publisher.enabled=false,relay.enabled=true,"
	const whole = edge + "relay.upstream=nats://hub:7355,bus.existingSecret=bus,"
	for values, complaint := range map[string]string{
		"relay.enabled=true":                                                "exactly one of",
		"publisher.enabled=false":                                           "exactly one of",
		"relay.upstream=nats://hub:7355":                                    "this release is a hub",
		edge + "bus.existingSecret=bus":                                     "needs relay.upstream",
		edge + "relay.upstream=nats://hub:7355":                             "needs bus.existingSecret",
		whole + "publisher.leaf.enabled=true":                               "belongs in the hub",
		"publisher.core.url=http://core:8332":                               "needs publisher.core.existingSecret",
		"publisher.core.existingSecret=core":                                "publisher.core has settings but no url",
		whole + "publisher.core.url=http://core:8332":                       "an edge region follows the hub",
		core + "publisher.core.url=http://core:8332":                        "only one of publisher.core",
		core + "publisher.replicas=2":                                       "one Core for each publisher",
		core + "publisher.peers.enabled=true":                               "publisher.peers is for the embedded node",
		core + "publisher.options.config=/mine":                             "publisher.options.config is set by the chart",
		whole + "publisher.zmq.ports.rawtx=28332":                           "an edge region has no publisher",
		"publisher.zmq.ports.rawtx=7354":                                    "rawtx is the port of another listener",
		"publisher.zmq.ports.hashtx=28332,publisher.zmq.ports.native=28332": "hashtx is the port of another listener",
		"publisher.options.core-password=secret":                            "core-password would put a secret",
		"shard.options.bus-second-token=secret":                             "bus-second-token would put a secret",
		"gateway.options.database=postgres://me:secret@db/satcast":          "database would put a secret",
		"keeper.options.event-retention=1":                                  "only with database.existingSecret",
		"database.existingSecret=db,keeper=null":                            "needs the keeper's values",
		"redis.caSecret=ca":                                                 "need redis.mode=external",
		"redis.mode=external":                                               "needs redis.existingSecret",
		"gateway.auth.enabled=false,gateway.auth.existingSecret=t":          "would admit everyone",
		"gateway.replicas=11":                                               "above gateway.autoscaling.maxReplicas",
		"gateway.resources=null":                                            "needs gateway.resources.requests.cpu",
		"gateway.service.loadBalancerSourceRanges={192.0.2.0/24}":           "needs gateway.service.type=LoadBalancer",
		"ingress.http.tlsSecret=tls":                                        "ingress.http has settings but no host",
		"monitoring.prometheusRule.enabled=true":                            "needs monitoring.serviceMonitor",
		"fullnameOverride=" + strings.Repeat("a", 43):                       "at most 42",
		"gateway.options.redis=redis://:secret@redis:6379":                  "a secret on the command line",
		"publisher.options.network=mainnet":                                 "publisher.options.network is set by the chart",
		"shard.env.SATCAST_BUS_TOKEN=secret":                                "shard.env.SATCAST_BUS_TOKEN is set by the chart",
		"gateway.options.ring-events=1,gateway.env.SATCAST_RING_EVENTS=1":   "would lose to gateway.options.ring-events",
	} {
		t.Run(complaint, func(t *testing.T) { refused(t, values, complaint) })
	}
}
