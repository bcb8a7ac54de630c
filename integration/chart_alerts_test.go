package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// TestChartAlertsFire runs the rendered rules over the series in testdata/alerts_test.yaml.
func TestChartAlertsFire(t *testing.T) {
	t.Parallel()
	promtool := cluster.Need(t, "promtool")
	var rules struct{ Spec json.RawMessage }
	check(t, json.Unmarshal(renderChart(t, hubValues).Get(t, "PrometheusRule", "satcast-alerts").JSON, &rules))
	text, err := os.ReadFile("testdata/alerts_test.yaml")
	check(t, err)
	cases := strings.NewReplacer("RELEASE", `namespace="satcast", job="satcast-metrics"`, "REGION", "namespace: satcast, job: satcast-metrics").Replace(string(text))
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "rules.json"), rules.Spec, 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "cases.yaml"), []byte(cases), 0o600))
	if out, err := exec.Command(promtool, "test", "rules", filepath.Join(dir, "cases.yaml")).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}

	var spec struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	check(t, json.Unmarshal(rules.Spec, &spec))
	var file struct {
		Tests []struct {
			Checks []struct {
				Name   string `yaml:"alertname"`
				Alerts []any  `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	check(t, yaml.Unmarshal([]byte(cases), &file))
	fired := map[string]bool{}
	for _, test := range file.Tests {
		for _, c := range test.Checks {
			fired[c.Name] = fired[c.Name] || len(c.Alerts) > 0
		}
	}
	for _, group := range spec.Groups {
		for _, rule := range group.Rules {
			if !fired[rule.Alert] {
				t.Errorf("no case makes %s fire", rule.Alert)
			}
		}
	}
}
