package integration

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/kube"
)

const (
	chartDir   = "../helm/satcast"
	hubValues  = "--values=" + chartDir + "/examples/hub.yaml"
	coreValues = "--values=" + chartDir + "/examples/core.yaml"
	edgeValues = "--values=" + chartDir + "/examples/edge.yaml"
)

// chartLayouts are the chart's defaults and examples, as helm's options.
var chartLayouts = map[string][]string{"defaults": nil, "hub": {hubValues}, "core": {hubValues, coreValues}, "edge": {edgeValues}}

// renderChart names the release and its namespace as the examples do.
func renderChart(t *testing.T, options ...string) kube.Objects {
	t.Helper()
	args := append([]string{"template", "satcast", chartDir, "--namespace=satcast"}, options...)
	return kube.Parse(t, kube.NewHelm(t).Run(t, args...))
}

func sameList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func TestChartLayouts(t *testing.T) {
	t.Parallel()
	for name, options := range chartLayouts {
		t.Run(name, func(t *testing.T) {
			kube.NewHelm(t).Run(t, append([]string{"lint", "--strict", chartDir}, options...)...)
			objects := renderChart(t, options...)
			for _, w := range objects.Workloads() {
				checkConfined(t, w.Spec.Template)
			}
			checkSelectors(t, objects)
			checkServices(t, objects)
			checkGatewayPod(t, objects.Get(t, "Deployment", "satcast-gateway"))
			checkSecretsStayPut(t, objects)
			if generated := objects.OfKind("Secret"); options != nil && len(generated) > 0 {
				t.Errorf("the example generates %s, which would change at each rendering", generated[0].Metadata.Name)
			}
		})
	}
}

func appVersion(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(chartDir + "/Chart.yaml")
	check(t, err)
	return regexp.MustCompile(`appVersion: "(.+)"`).FindStringSubmatch(string(text))[1]
}

func checkConfined(t *testing.T, pod kube.Template) {
	t.Helper()
	spec, c := pod.Spec, pod.Container()
	off := func(setting *bool) bool { return setting != nil && !*setting }
	for what, ok := range map[string]bool{
		"runs as a user other than root": spec.SecurityContext.RunAsNonRoot && spec.SecurityContext.RunAsUser > 0,
		"has a read-only root":           c.SecurityContext.ReadOnlyRootFilesystem,
		"has no token for the API":       off(spec.AutomountServiceAccountToken),
		"has no Service links":           off(spec.EnableServiceLinks),
		"has this version's image":       c.Name == "redis" || c.Image == "satcast:"+appVersion(t),
	} {
		if !ok {
			t.Errorf("want a %s that %s", c.Name, what)
		}
	}
	for _, v := range spec.Volumes {
		if v.Name == "bus-tls" && c.Option("bus-listen") == "" && len(v.Secret.Items) != 1 {
			t.Errorf("%s is given %v of the bus's certificate, want only the authority", c.Name, v.Secret.Items)
		}
	}
}

func checkSelectors(t *testing.T, objects kube.Objects) {
	t.Helper()
	for _, o := range objects.OfKind("Deployment", "StatefulSet", "PodDisruptionBudget") {
		sameList(t, o.Kind+" "+o.Metadata.Name, objects.Selected(o.Spec.Selector), strings.TrimPrefix(o.Metadata.Name, "satcast-"))
		if o.Spec.Selector["app.kubernetes.io/instance"] != "satcast" {
			t.Errorf("%s %s would select other releases' pods", o.Kind, o.Metadata.Name)
		}
	}
	for _, w := range objects.Workloads() {
		pod := w.Spec.Template
		if component := pod.Component(); component != "redis" {
			objects.Get(t, "PodDisruptionBudget", w.Metadata.Name)
			var spread []string
			for _, constraint := range pod.Spec.TopologySpreadConstraints {
				spread = append(spread, objects.Selected(constraint.LabelSelector)...)
				strict := component == "publisher" && constraint.TopologyKey == "kubernetes.io/hostname"
				if (constraint.WhenUnsatisfiable == "DoNotSchedule") != strict {
					t.Errorf("the %ss are spread by %+v, want only the publishers forced onto different nodes", component, constraint)
				}
			}
			sameList(t, "spread over zones and nodes", spread, component, component)
		}
	}
}

func checkServices(t *testing.T, objects kube.Objects) {
	t.Helper()
	for _, service := range objects.OfKind("Service") {
		name := service.Metadata.Name
		if got, want := service.Spec.PublishNotReadyAddresses, !slices.Contains([]string{"satcast-gateway", "satcast-redis", "satcast-rpc"}, name); got != want {
			t.Errorf("%s leads to unready pods: %t, want %t", name, got, want)
		}
	}
	for _, ingress := range objects.OfKind("Ingress") {
		for _, path := range ingress.Spec.Rules[0].HTTP.Paths {
			backend := path.Backend.Service
			want := map[string]string{"Prefix /": "grpc", "Exact /": "http", "Prefix /ws": "http", "Prefix /sse": "http", "Prefix /v1": "http", "Prefix /openapi.json": "http"}[path.PathType+" "+path.Path]
			ports := objects.Get(t, "Service", backend.Name).Spec.Ports
			if !slices.ContainsFunc(ports, func(p kube.ServicePort) bool { return p.Name == backend.Port.Name && p.TargetPort == want }) {
				t.Errorf("the Ingress leads %s to %v, want the port %s", path.Path, backend, want)
			}
		}
	}
	for _, monitor := range objects.OfKind("ServiceMonitor") {
		var scraped []string
		for _, service := range objects.OfKind("Service") {
			if monitor.Spec.Selector.Matches(service.Metadata.Labels) && service.Spec.Ports[0].Name == monitor.Spec.Endpoints[0].Port {
				scraped = append(scraped, objects.Selected(service.Spec.Selector)...)
			}
		}
		sameList(t, "behind the ServiceMonitor", scraped, objects.Selected(nil)...)
	}
}

func checkGatewayPod(t *testing.T, gateway kube.Object) {
	t.Helper()
	pod, needed := gateway.Spec.Template, 5*time.Second
	for _, option := range []string{"drain-delay", "drain-period"} {
		d, err := time.ParseDuration(pod.Container().Option(option))
		check(t, err)
		needed += d
	}
	if grace := time.Duration(pod.Spec.TerminationGracePeriodSeconds) * time.Second; grace <= needed {
		t.Errorf("a gateway has %s to stop, and needs %s", grace, needed)
	}
	if gateway.Spec.Replicas != nil {
		t.Error("an upgrade would reset the number of gateways that the autoscaler chose")
	}
	if c := pod.Container(); c.LivenessProbe.HTTPGet.Path != "/healthz" || c.ReadinessProbe.HTTPGet.Path != "/readyz" {
		t.Errorf("liveness is %v and readiness is %v", c.LivenessProbe.HTTPGet, c.ReadinessProbe.HTTPGet)
	}
}

// checkSecretsStayPut looks for each secret in the other objects, and for ways into a command line.
func checkSecretsStayPut(t *testing.T, objects kube.Objects) {
	t.Helper()
	for _, secret := range objects.OfKind("Secret") {
		for key := range secret.Data {
			value := objects.Secret(t, secret.Metadata.Name, key)
			for _, o := range objects {
				if strings.Contains(string(o.JSON), value) {
					t.Errorf("%s %s shows %s of %s", o.Kind, o.Metadata.Name, key, secret.Metadata.Name)
				}
			}
		}
	}
	for _, w := range objects.Workloads() {
		c := w.Spec.Template.Container()
		if line := strings.Join(slices.Concat(c.Command, c.Args), " "); strings.Contains(strings.ReplaceAll(line, "$(OWN_POD)", ""), "$(") {
			t.Errorf("%s has a variable on its command line: %s", c.Name, line)
		}
	}
}

func TestChartAllowsOnlyTheFlowsNeeded(t *testing.T) {
	t.Parallel()
	const (
		dns      = "out 53/TCP anywhere, out 53/UDP anywhere, "
		bus      = "in 7354/TCP gateway, in 7354/TCP shard"
		clients  = "in 7350/TCP anywhere, in 7351/TCP anywhere, "
		anyPod   = "in 7353/TCP namespace:any, "
		scraper  = "in 7353/TCP namespace:monitoring, "
		pair     = "in 7354/TCP gateway, in 7354/TCP publisher, in 7354/TCP shard"
		allRoles = "in 7354/TCP gateway, in 7354/TCP keeper, in 7354/TCP publisher, in 7354/TCP shard"
		nodes    = "in 18444/TCP publisher, "
		world    = ", " + dns + "out 7354/TCP publisher, out all/TCP anywhere"
		database = "out 5432/TCP anywhere, "
		redis    = "in 6379/TCP gateway"
	)
	for name, c := range map[string]struct {
		options []string
		want    map[string]string
	}{
		"defaults": {nil, map[string]string{
			"publisher": nodes + anyPod + pair + world,
			"shard":     anyPod + dns + "out 7354/TCP publisher",
			"gateway":   clients + anyPod + dns + "out 6379/TCP redis, out 7354/TCP publisher",
			"redis":     redis,
		}},
		"hub": {[]string{
			hubValues, "--set=networkPolicy.rpcFrom[0].ipBlock.cidr=192.0.2.0/24,networkPolicy.zmqFrom[0].ipBlock.cidr=198.51.100.0/24",
			"--set=publisher.peers.enabled=true,publisher.zmq.ports.rawtx=28332,publisher.zmq.ports.sequence=28332,publisher.zmq.ports.native=28333",
		}, map[string]string{
			"publisher": "in 28332/TCP 198.51.100.0/24, in 28333/TCP 198.51.100.0/24, in 7352/TCP 192.0.2.0/24, " + scraper + allRoles +
				", in 7355/TCP anywhere, in 8333/TCP anywhere" + world,
			"keeper": scraper + dns + database + "out 7354/TCP publisher, out all/TCP anywhere",
			"shard":  scraper + dns + "out 7354/TCP publisher",
			"gateway": "in 7350/TCP namespace:ingress-nginx, in 7351/TCP namespace:ingress-nginx, " + scraper + dns + database +
				"out 6379/TCP redis, out 7354/TCP publisher",
			"redis": redis,
		}},
		"edge": {[]string{edgeValues, "--set=redis.mode=external,relay.upstream={tls://hub.example.com:443,tls://hub.example.com:444}"}, map[string]string{
			"relay":   anyPod + bus + ", out 443/TCP anywhere, out 444/TCP anywhere, " + strings.TrimSuffix(dns, ", "),
			"shard":   anyPod + dns + "out 7354/TCP relay",
			"gateway": clients + anyPod + dns + database + "out 7354/TCP relay, out all/TCP anywhere",
		}},
		"ledgers, narrowed": {[]string{
			"--set=redis.mode=none,database.existingSecret=db,database.port=6432",
			"--set=networkPolicy.databaseTo[0].ipBlock.cidr=192.0.2.0/24,networkPolicy.webhooksTo[0].ipBlock.cidr=198.51.100.0/24",
		}, map[string]string{
			"publisher": nodes + anyPod + allRoles + world,
			"shard":     anyPod + dns + "out 7354/TCP publisher",
			"keeper":    anyPod + dns + "out 6432/TCP 192.0.2.0/24, out 7354/TCP publisher, out all/TCP 198.51.100.0/24",
			"gateway":   clients + anyPod + dns + "out 6432/TCP 192.0.2.0/24, out 7354/TCP publisher",
		}},
		"an older release's values": {[]string{
			"--set=redis.mode=none,database=null,keeper=null,networkPolicy.databaseTo=null,networkPolicy.webhooksTo=null",
			"--set=publisher.replicas=1,publisher.cores=null,publisher.zmq=null,publisher.peers=null,networkPolicy.zmqFrom=null,networkPolicy.peersFrom=null",
		}, map[string]string{
			"publisher": anyPod + bus + ", " + dns + "out all/TCP anywhere",
			"shard":     anyPod + dns + "out 7354/TCP publisher",
			"gateway":   clients + anyPod + dns + "out 7354/TCP publisher",
		}},
		"empty lists": {[]string{
			"--set=redis.mode=none,publisher.peers.enabled=true,publisher.zmq.ports.rawtx=28332",
			`--set-json=networkPolicy={"clientsFrom":[],"metricsFrom":[],"peersFrom":[]}`,
		}, map[string]string{
			"publisher": nodes + pair + world,
			"shard":     dns + "out 7354/TCP publisher",
			"gateway":   dns + "out 7354/TCP publisher",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			objects := renderChart(t, c.options...)
			sameList(t, "components", objects.Selected(nil), slices.Sorted(maps.Keys(c.want))...)
			for _, w := range objects.Workloads() {
				component := w.Spec.Template.Component()
				sameList(t, component, objects.Flows(w), strings.Split(c.want[component], ", ")...)
			}
		})
	}
}

func TestChartWithoutItsOwnAuthenticationOrRedis(t *testing.T) {
	t.Parallel()
	const url = "rediss://user:password@redis.example.com:6380"
	objects := renderChart(t, "--set=gateway.auth.enabled=false,redis.mode=external,redis.existingSecret=mine")
	objects = append(objects, kube.NewSecret("mine", map[string]string{"url": url}))
	for _, w := range objects.Workloads() {
		c, want := w.Spec.Template.Container(), []string{"", "", ""}
		if c.Name == "gateway" {
			want = []string{"", "true", url}
		}
		got := []string{c.Option("authfile"), c.Option("allow-unauthenticated"), objects.Environment(t, c)["SATCAST_REDIS"]}
		sameList(t, c.Name, got, want...)
	}
}

func TestChartGivesGatewaysTheFilesOfRedis(t *testing.T) {
	t.Parallel()
	const url = "rediss+sentinel://user:password@a:26379,b:26379/main?sentinel_password=other"
	objects := renderChart(t, "--set=redis.mode=external,redis.existingSecret=mine,redis.caSecret=authority,redis.clientCertSecret=own")
	objects = append(objects, kube.NewSecret("mine", map[string]string{"url": url}))
	gateway := objects.Get(t, "Deployment", "satcast-gateway")
	c := gateway.Spec.Template.Container()
	got := []string{objects.Environment(t, c)["SATCAST_REDIS"], c.Option("redis-tls-ca"), c.Option("redis-tls-cert"), c.Option("redis-tls-key")}
	sameList(t, "options", got, url, "/etc/satcast/redis-ca/ca.crt", "/etc/satcast/redis-client/tls.crt", "/etc/satcast/redis-client/tls.key")
	for _, part := range []string{`"secretName":"authority"`, `"secretName":"own"`, `"mountPath":"/etc/satcast/redis-ca"`, `"mountPath":"/etc/satcast/redis-client"`} {
		if !strings.Contains(string(gateway.JSON), part) {
			t.Errorf("the gateway lacks %s", part)
		}
	}
}

func TestChartAlertsOnKeepersOnlyWhereTheyRun(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]bool{hubValues: true, edgeValues: false} {
		rules := string(renderChart(t, values).Get(t, "PrometheusRule", "satcast-alerts").JSON)
		if strings.Contains(rules, "SatcastNoKeeperReady") != want || !strings.Contains(rules, "SatcastNoGatewayReady") || strings.Contains(rules, "RELEASE") {
			t.Errorf("%s has the rules %s", values, rules)
		}
	}
}

// awkwardValues would change on their way through YAML, Go's templates or the kubelet.
const awkwardValues = `
region: "$(A) #:"
gateway:
  options:
    ring-events: 2000000
    allow-origin: ["*", "a: $(REDIS_PASSWORD) $$ 'b\""]
    streamwsmaxconns: 0
    streamwsmaxsockets: null
    eventsgrpcmtls: false
  env:
    BIG: 12345678901
    TEXT: "{{ $(SATCAST_BUS_TOKEN)\n"
    "NO": "no"
    OWN: {secretKeyRef: {name: satcast-bus, key: token}}
  podAnnotations: {revision: 10000000, "on": true}
  podLabels: {tier: 1, app.kubernetes.io/component: mine}
  nodeSelector: {fast: true}
  tolerations: [{key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 1000000}]
  volumes: [{name: mine, emptyDir: {}}]
  volumeMounts: [{name: mine, mountPath: /mine}]
`

func TestChartKeepsValuesAsWritten(t *testing.T) {
	t.Parallel()
	objects := renderChart(t, "--values", tempFile(t, "values.yaml", awkwardValues))
	pod := objects.Get(t, "Deployment", "satcast-gateway").Spec.Template
	env := objects.Environment(t, pod.Container())
	var args []string
	ours := regexp.MustCompile(`^--(region|ring-events|allow-origin|streamwsmax(conns|sockets)|eventsgrpcmtls)=`)
	for _, arg := range pod.Container().Args {
		if ours.MatchString(arg) {
			args = append(args, kube.Expand(arg, env))
		}
	}
	sameList(t, "arguments", args, "--region=$(A) #:", "--allow-origin=*", `--allow-origin=a: $(REDIS_PASSWORD) $$ 'b"`,
		"--eventsgrpcmtls=false", "--ring-events=2000000", "--streamwsmaxconns=0")
	sameList(t, "variables", []string{env["BIG"], env["TEXT"], env["NO"], env["OWN"]},
		"12345678901", "{{ $(SATCAST_BUS_TOKEN)\n", "no", env["SATCAST_BUS_TOKEN"])
	sameList(t, "annotations, labels and nodes",
		[]string{fmt.Sprint(pod.Metadata.Annotations), pod.Metadata.Labels["tier"], pod.Component(), pod.Spec.NodeSelector["fast"]},
		"map[on:true revision:10000000]", "1", "gateway", "true")
}

func TestChartGivesWayToThePublishersOptions(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]string{
		"publisher.replicas=": {"1024", "0.0.0.0:18444", "", "/etc/satcast/own/$(OWN_POD).toml"},
		"publisher.options.alertdiskfreemb=0,publisher.options.listen=0.0.0.0:9000,publisher.options.config=/mine": {
			"0", "0.0.0.0:9000", "satcast-publisher.satcast.svc:9000", "/mine",
		},
		"publisher.replicas=1,publisher.options.config=/mine":   {"", "", "", "/mine"},
		"publisher.storage.size=100Gi,publisher.network=signet": {"", "", "", ""},
	} {
		c := renderChart(t, "--set", values).Get(t, "StatefulSet", "satcast-publisher").Spec.Template.Container()
		sameList(t, values, []string{c.Option("alertdiskfreemb"), c.Option("listen"), c.Option("addnode"), c.Option("config")}, want...)
	}
}

func TestChartAnnotatesEachLeafService(t *testing.T) {
	t.Parallel()
	objects := renderChart(t, `--set-json=publisher.leaf={"enabled":true,"service":{"annotations":{"all":1,"host":"a"}},"annotationsOfEach":[{},{"host":"b"}]}`)
	for name, want := range map[string]string{"satcast-leaf": "map[all:1 host:a]", "satcast-leaf-1": "map[all:1 host:b]"} {
		sameList(t, name, []string{fmt.Sprint(objects.Get(t, "Service", name).Metadata.Annotations)}, want)
	}
}

func TestChartMakesRoomForTheAddressIndex(t *testing.T) {
	t.Parallel()
	const on = "publisher.addressIndex.enabled=true,"
	for values, size := range map[string]string{
		"publisher.addressIndex=null":                                 "10Gi", // as an older release has it
		on + "publisher.network=mainnet,publisher.storage.size=1.5Ti": "1686Gi",
		on + "publisher.addressIndex.size=2500M":                      "13Gi",
	} {
		manifest := kube.NewHelm(t).Run(t, "template", "satcast", chartDir, "--set", values)
		if !strings.Contains(manifest, `storage: "`+size+`"`) || strings.Contains(manifest, "--addressindex=true") != strings.HasPrefix(values, on) {
			t.Errorf("%s: want a volume of %s, and the option only if it is on", values, size)
		}
	}
}
