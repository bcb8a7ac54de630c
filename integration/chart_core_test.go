package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/kube"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

func TestChartLetsThePublisherReachOnlyCore(t *testing.T) {
	t.Parallel()
	const core, block = "publisher.core.url=http://core:8332/,publisher.core.existingSecret=core,", "networkPolicy.coreTo[0].ipBlock.cidr=192.0.2.0/24"
	for values, want := range map[string][]string{
		core + block + ",publisher.core.zmq=tcp://core:28332": {"out 28332/TCP 192.0.2.0/24", "out 8332/TCP 192.0.2.0/24"},
		core + block:                  {"out all/TCP 192.0.2.0/24"},
		core + "publisher.core.zmq=0": {"out 8332/TCP anywhere"},
		core + block + ",publisher.options.alertfile=/hooks": {"out all/TCP anywhere"},
		"publisher.core=null,networkPolicy.coreTo=null":      {"out all/TCP anywhere"}, // as an older release has them
		"publisher.cores[0].url=http://a:8332,publisher.cores[0].zmq=0,publisher.cores[0].existingSecret=a," +
			"publisher.cores[1].url=http://b:8332,publisher.cores[1].zmq=tcp://b:28332,publisher.cores[1].existingSecret=b": {
			"out 28332/TCP anywhere", "out 8332/TCP anywhere",
		},
	} {
		objects := renderChart(t, "--set", values)
		flows := objects.Flows(objects.Get(t, "StatefulSet", "satcast-publisher"))
		sameList(t, values, slices.DeleteFunc(flows, func(f string) bool {
			return strings.HasPrefix(f, "in ") || strings.HasPrefix(f, "out 53/") || f == "out 7354/TCP publisher"
		}), want...)
	}
}

func TestChartFollowsCore(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{})
	chain := cluster.NewChain(t, &cluster.Publisher{RPC: core.RPC}, 2)
	objects := append(renderChart(t, "--set=gateway.replicas=1,shard.replicas=1,publisher.logSizeMB=64,publisher.options.txindex=false",
		"--set=publisher.core.existingSecret=core,publisher.core.url="+core.URL+",publisher.core.zmq="+core.ZMQAddress()),
		kube.NewSecret("core", map[string]string{"user": coretest.User, "password": coretest.Password}))
	checkSecretsStayPut(t, slices.DeleteFunc(slices.Clone(objects), func(o kube.Object) bool { return o.Kind == "Secret" && o.Metadata.Name != "core" }))
	site := kube.NewSite(t, objects)
	site.Start(t)
	payThroughSite(t, chain, site, token{secret: site.Secret(t, "satcast-tokens", "token")}.on(watch), "")
	if !core.Subscribed() {
		t.Error("no publisher has subscribed to Core's ZMQ")
	}
	awaitStandbys(t, site)
}

func TestChartGivesEachPublisherItsOwnCore(t *testing.T) {
	t.Parallel()
	var cores []*coretest.Core
	var secrets kube.Objects
	options := []string{"--set=publisher.logSizeMB=64"}
	for i := range 2 {
		core, name := coretest.Start(t, coretest.Settings{}), fmt.Sprint("core-", i)
		cluster.NewChain(t, &cluster.Publisher{RPC: core.RPC}, 1+i)
		cookie, err := os.ReadFile(core.CookiePath) // which the other Core would refuse
		check(t, err)
		cores, secrets = append(cores, core), append(secrets, kube.NewSecret(name, map[string]string{"cookie": string(cookie)}))
		options = append(options, fmt.Sprintf("--set=publisher.cores[%[1]d].url=%[2]s,publisher.cores[%[1]d].existingSecret=%[3]s", i, core.URL, name))
	}
	// The second is left to ask its Core, which has no ZMQ to name.
	options = append(options, "--set=publisher.cores[0].zmq="+cores[0].ZMQAddress())
	site := kube.NewSite(t, append(renderChart(t, options...), secrets...))
	site.Pods = site.PodsOf("publisher")
	site.Start(t)
	for i, pod := range site.Pods {
		awaitPublishers(t, &cluster.Chain{RPC: cores[i].RPC}, pod)
		pod.AwaitMetric(t, fmt.Sprint("satcast_core_zmq_subscribed ", 1-i))
	}
}
