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
	if kind == "deployment" {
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

func TestChartInstallsAndUpgrades(t *testing.T) {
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
		revoked := base64.StdEncoding.EncodeToString([]byte("version = 1\n"))
		r.Do(t, http.MethodPatch, r.path("secret", "true-satcast-tokens"), `{"data": {"tokens.toml": "`+revoked+`"}}`)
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

		r.apply(t, "upgrade", next, "--set=bus.existingSecret=true-satcast-bus")
		kept("when one was named as an existingSecret")
		r.Helm.Run(t, "uninstall", r.name, "--namespace", r.name)
		r.apply(t, "install", chartDir)
		kept("in a new installation")
	})

	for name, values := range map[string]string{"hub": hubValues, "edge": edgeValues} {
		t.Run(name, func(t *testing.T) {
			r := newChartRelease(t, server, name)
			r.apply(t, "install", chartDir, values)
			r.apply(t, "upgrade", next, values, "--set=redis.mode=external,gateway.autoscaling.enabled=false,relay.replicas=3",
				"--set=image.pullSecrets={registry},monitoring.serviceMonitor.labels.release=1")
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
