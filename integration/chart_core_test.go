package integration

import (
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
	} {
		objects := renderChart(t, "--set", values)
		flows := objects.Flows(objects.Get(t, "StatefulSet", "satcast-publisher"))
		sameList(t, values, slices.DeleteFunc(flows, func(f string) bool { return strings.HasPrefix(f, "in ") || strings.HasPrefix(f, "out 53/") }), want...)
	}
}

func TestChartFollowsCore(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{})
	chain := cluster.NewChain(t, &cluster.Publisher{RPC: core.RPC}, 2)
	objects := append(renderChart(t, "--set=gateway.replicas=1,shard.replicas=1,publisher.logSizeMB=64",
		"--set=publisher.core.existingSecret=core,publisher.core.url="+core.URL+",publisher.core.zmq="+core.ZMQAddress()),
		kube.NewSecret("core", map[string]string{"user": coretest.User, "password": coretest.Password}))
	checkSecretsStayPut(t, slices.DeleteFunc(slices.Clone(objects), func(o kube.Object) bool { return o.Kind == "Secret" && o.Metadata.Name != "core" }))
	site := kube.NewSite(t, objects)
	site.Start(t)
	payThroughSite(t, chain, site, token{secret: site.Secret(t, "satcast-tokens", "token")}.on(watch), "")
	if !core.Subscribed() {
		t.Error("the publisher has not subscribed to Core's ZMQ")
	}
}
