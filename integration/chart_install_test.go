package integration

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/kube"
)

// chartRelease is a release in a namespace of its own, of the same name.
type chartRelease struct {
	*kube.APIServer
	name string
}

func newChartRelease(t *testing.T, server *kube.APIServer, name string) chartRelease {
	t.Helper()
	server.AddNamespace(t, name)
	return chartRelease{server, name}
}

// apply installs or upgrades, and checks that the namespace admits the pods.
func (r chartRelease) apply(t *testing.T, verb, chart string, options ...string) {
	t.Helper()
	notes := r.Helm.Run(t, append([]string{verb, r.name, chart, "--namespace", r.name}, options...)...)
	for _, w := range kube.Parse(t, r.Helm.Run(t, "get", "manifest", r.name, "--namespace", r.name)).Workloads() {
		check(t, r.AdmitPod(t, w))
	}
	named := regexp.MustCompile(`kubectl .* (service|deployment|secret)[/ ](\S+)`).FindAllStringSubmatch(notes, -1)
	if len(named) == 0 {
		t.Errorf("the notes have no commands:\n%s", notes)
	}
	for _, object := range named {
		r.Do(t, http.MethodGet, r.path(object[1], object[2]), "")
	}
}

func (r chartRelease) path(kind, name string) string {
	group := "/api/v1"
	if kind == "deployment" || kind == "statefulset" {
		group = "/apis/apps/v1"
	}
	return fmt.Sprintf("%s/namespaces/%s/%ss/%s", group, r.name, kind, name)
}

func (r chartRelease) generatedSecrets(t *testing.T) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, name := range []string{"bus", "rpc", "redis", "tokens"} {
		for key, value := range r.Do(t, http.MethodGet, r.path("secret", r.name+"-satcast-"+name), "").Data {
			values[name+"/"+key] = value
		}
	}
	return values
}

func (r chartRelease) setSecret(t *testing.T, name, key, value string) {
	t.Helper()
	patch := fmt.Sprintf(`{"data": {%q: %q}}`, key, base64.StdEncoding.EncodeToString([]byte(value)))
	r.Do(t, http.MethodPatch, r.path("secret", r.name+"-satcast-"+name), patch)
}

func TestChartInstallsAndUpgrades(t *testing.T) {
	cluster.Slow(t)
	t.Parallel()
	server := kube.StartAPIServer(t)
	server.AddKind(t, "monitoring.coreos.com", "ServiceMonitor")
	server.AddKind(t, "monitoring.coreos.com", "PrometheusRule")
	// A later version changes labels, which must not reach a field that cannot change.
	dir := t.TempDir()
	server.Helm.Run(t, "package", chartDir, "--version=9.0.0+next", "--app-version=9.0", "--destination", dir)
	next := filepath.Join(dir, "satcast-9.0.0+next.tgz")

	t.Run("defaults", func(t *testing.T) {
		r := newChartRelease(t, server, "true") // which YAML must not take for a boolean
		r.apply(t, "install", chartDir)
		r.setSecret(t, "tokens", "tokens.toml", "version = 1\n")
		r.setSecret(t, "bus", "token", "changed")
		r.Do(t, http.MethodPatch, r.path("deployment", "true-satcast-gateway"), `{"spec": {"replicas": 7}}`)
		before := r.generatedSecrets(t)
		kept := func(when string) {
			t.Helper()
			if after := r.generatedSecrets(t); !maps.Equal(after, before) {
				t.Errorf("the Secrets changed %s:\n got %v\nwant %v", when, after, before)
			}
		}

		r.apply(t, "upgrade", next, "--values", tempFile(t, "values.yaml", awkwardValues))
		kept("in an upgrade")
		gateway := r.Do(t, http.MethodGet, r.path("deployment", "true-satcast-gateway"), "").Spec
		if image := gateway.Template.Container().Image; image != "satcast:9.0" || *gateway.Replicas != 7 {
			t.Errorf("%d gateways run %s, want the autoscaler's 7 and the new image", *gateway.Replicas, image)
		}

		r.Helm.Run(t, "rollback", r.name, "1", "--namespace", r.name)
		kept("in a rollback")

		r.apply(t, "upgrade", next, "--set=bus.existingSecret=true-satcast-bus")
		kept("when one was named as an existingSecret")
		r.Helm.Run(t, "uninstall", r.name, "--namespace", r.name)
		r.apply(t, "install", chartDir)
		kept("in a new installation")

		// A rollback leads the pods back to the generated Secrets, where they must find no old token.
		r.apply(t, "upgrade", chartDir, "--set=bus.existingSecret=mine,gateway.auth.existingSecret=mine")
		r.Helm.Run(t, "rollback", r.name, "1", "--namespace", r.name)
		for name, key := range map[string]string{"bus/": "token", "tokens/": "tokens.toml"} {
			before[name+"retired-"+key] = before[name+key]
			delete(before, name+key)
		}
		kept("wrongly when others took their place")
		r.apply(t, "upgrade", chartDir, "--reset-values")
		after := r.generatedSecrets(t)
		for _, key := range []string{"bus/token", "tokens/tokens.toml"} {
			if value := after[key]; value == "" || value == before[strings.Replace(key, "/", "/retired-", 1)] {
				t.Errorf("%s is %q, want a new one", key, value)
			}
		}
	})

	t.Run("from the released chart", func(t *testing.T) { upgradeReleasedChart(t, server) })
	t.Run("only the last publisher is in sync", func(t *testing.T) { upgradeBesideALonePublisher(t, server) })

	t.Run("the address index is turned on later", func(t *testing.T) {
		r := newChartRelease(t, server, "index")
		r.apply(t, "install", chartDir)
		notes := r.Helm.Run(t, "upgrade", r.name, chartDir, "--namespace", r.name, "--set=publisher.addressIndex.enabled=true")
		if !strings.Contains(notes, "patch pvc data-index-satcast-publisher-1") || !strings.Contains(notes, `"storage":"11Gi"`) {
			t.Errorf("the notes do not say how to grow the volume:\n%s", notes)
		}
	})

	more := map[string]string{
		"hub":  "--set=publisher.zmq.ports.rawtx=28332,publisher.peers.enabled=true,publisher.peers.service.type=LoadBalancer",
		"edge": "--set=relay.upstream=tls://hub.example.com:7355",
	}
	for name, values := range map[string]string{"hub": hubValues, "edge": edgeValues} {
		t.Run(name, func(t *testing.T) {
			r := newChartRelease(t, server, name)
			r.apply(t, "install", chartDir, values)
			r.apply(t, "upgrade", next, values, "--set=redis.mode=external,gateway.autoscaling.enabled=false,relay.replicas=3",
				"--set=image.pullSecrets={registry},monitoring.serviceMonitor.labels.release=1", more[name])
		})
	}

	t.Run("the namespace refuses root", func(t *testing.T) {
		server.AddNamespace(t, "satcast")
		for _, w := range renderChart(t, "--set=podSecurityContext.runAsNonRoot=false").Workloads() {
			if err := server.AdmitPod(t, w); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
				t.Errorf("%s: got %v, want a refusal by Pod Security", w.Metadata.Name, err)
			}
		}
	})
}
