package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/kube"
)

// releasedChart is the last release's, as `helm package` made it.
const releasedChart = "testdata/released-chart.tgz"

func (r chartRelease) get(t *testing.T, kind, name string) kube.Object {
	t.Helper()
	return r.Do(t, http.MethodGet, r.path(kind, r.name+"-satcast-"+name), "")
}

// lasting returns what ties a release to its first publisher's volume, and clients to its addresses.
func (r chartRelease) lasting(t *testing.T) []any {
	t.Helper()
	set := r.get(t, "statefulset", "publisher")
	var whole struct{ Spec map[string]any }
	check(t, json.Unmarshal(set.JSON, &whole))
	return []any{
		set.Metadata.UID, whole.Spec["volumeClaimTemplates"], set.Spec.Template.Container().Option("datadir"),
		r.get(t, "service", "publisher").Metadata.UID, r.get(t, "service", "leaf").Metadata.UID,
	}
}

func upgradeReleasedChart(t *testing.T, server *kube.APIServer) {
	const values = "--set=publisher.leaf.enabled=true,publisher.leaf.service.type=LoadBalancer,publisher.storage.className=fast,bus.tlsSecret=tls," +
		"publisher.core.url=http://core:8332,publisher.core.existingSecret=core"
	r := newChartRelease(t, server, "old")
	r.Helm.Run(t, "install", r.name, releasedChart, "--namespace", r.name, values)
	r.setSecret(t, "tokens", "tokens.toml", "version = 1\n")
	secrets, lasting := r.generatedSecrets(t), r.lasting(t)
	for _, step := range []struct {
		options    []string
		publishers int
	}{
		{[]string{"--reuse-values"}, 1},
		{[]string{values}, 1},
		{[]string{values, "--set=publisher.replicas=2"}, 2},
		{[]string{values}, 2},
	} {
		notes := r.Helm.Run(t, append([]string{"upgrade", r.name, chartDir, "--namespace", r.name}, step.options...)...)
		if got := *r.get(t, "statefulset", "publisher").Spec.Replicas; got != step.publishers || strings.Contains(notes, "publisher.replicas=2") != (got == 1) {
			t.Errorf("%v: got %d publishers, want %d, and a word on adding a second only if there is none:\n%s", step.options, got, step.publishers, notes)
		}
		if after := r.lasting(t); !reflect.DeepEqual(after, lasting) {
			t.Errorf("%v:\n got %v\nwant %v", step.options, after, lasting)
		}
	}
	if after := r.generatedSecrets(t); !maps.Equal(after, secrets) {
		t.Errorf("the Secrets changed:\n got %v\nwant %v", after, secrets)
	}
}

func upgradeBesideALonePublisher(t *testing.T, server *kube.APIServer) {
	r := newChartRelease(t, server, "lone")
	r.apply(t, "install", chartDir, coreValues)
	set := r.get(t, "statefulset", "publisher")
	setReady := func(i int, status string) {
		r.Do(t, http.MethodPatch, r.path("pod", fmt.Sprint(set.Metadata.Name, "-", i))+"/status",
			fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`, status))
	}
	upgrade := func(want string) {
		t.Helper()
		notes := r.Helm.Run(t, "upgrade", r.name, chartDir, "--namespace", r.name, coreValues)
		got := r.get(t, "statefulset", "publisher").Spec.UpdateStrategy.Type
		if got != want || strings.Contains(notes, "delete pod lone-satcast-publisher-0") != (want == "OnDelete") {
			t.Errorf("the update is %s, want %s, and the notes are:\n%s", got, want, notes)
		}
	}
	for i, status := range []string{"False", "True"} {
		r.AddPod(t, set, i)
		setReady(i, status)
	}
	upgrade("OnDelete")
	_, err := r.Helm.Try("upgrade", r.name, chartDir, "--namespace", r.name, "--set=publisher.replicas=1")
	if err == nil || !strings.Contains(err.Error(), "the only publisher in sync") {
		t.Errorf("removing that publisher gave %v, want a refusal", err)
	}
	setReady(0, "True")
	upgrade("RollingUpdate")
}
