package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/greedy"
	"github.com/satcast/satcast/internal/token"
)

// writeTokens returns a token file with these tenants and watch quotas, and their secrets.
func (t *trial) writeTokens(quotas map[string]*uint64) (path string, secrets map[string]string) {
	text, secrets := "version = 1\n", map[string]string{}
	for id, quota := range quotas {
		secret, entry, err := token.New(token.Spec{ID: id, Capabilities: []string{"stream:subscribe", "stream:watch"}, WatchQuota: quota})
		t.check(err)
		text, secrets[id] = text+entry+"\n", secret
	}
	return t.writeFile("tokens.toml", []byte(text)), secrets
}

func (t *trial) writeFile(name string, data []byte) (path string) {
	path = filepath.Join(t.TempDir(), name)
	t.check(os.WriteFile(path, data, 0o600))
	return path
}

// mob is the process of the greedy clients.
type mob struct {
	*cluster.Process
	control string
}

func (t *trial) buildMob() string {
	return filepath.Join(cluster.BuildPrograms(t, "integration", "./bench/greedy"), "greedy")
}

// startMob gives it a low priority, since real clients would not take their CPU from the roles.
func (t *trial) startMob(program string, plan greedy.Plan) *mob {
	text, err := json.Marshal(plan)
	t.check(err)
	p := cluster.StartOther(t, "nice", nil, "-n", "10", program, t.writeFile("plan.json", text))
	return &mob{p, p.Addr(t, "control")}
}

func (t *trial) ask(m *mob, path string) (tallies []greedy.Tally) {
	resp, err := (&http.Client{Timeout: patience}).Get("http://" + m.control + path)
	t.check(err)
	defer resp.Body.Close()
	t.check(json.NewDecoder(resp.Body).Decode(&tallies))
	return tallies
}

// awaitMischief returns once every client has misbehaved, except that the laggard may be stalled instead,
// which it reports.
func (t *trial) awaitMischief(m *mob, limit time.Duration) (stalled bool) {
	var last []string
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		var meek []string
		for _, c := range t.ask(m, "/") {
			ready := c.Acts > 0
			if c.Name == greedy.Laggard {
				ready, stalled = c.Stalled || c.Held > 0, c.Stalled
			}
			if !ready {
				meek = append(meek, fmt.Sprint(c.Name, " ", c.Setbacks))
			}
		}
		if meek == nil {
			if last != nil {
				t.note("the last to misbehave, after %v: %q", time.Since(began).Round(time.Second), last)
			}
			return stalled
		}
		last = meek
		if time.Since(began) >= limit {
			t.Fatalf("these clients never got to misbehave: %q", meek)
		}
	}
}

func (t *trial) noteTallies(m *mob) {
	for _, c := range t.ask(m, "/") {
		t.note("%s: misbehaved %d times, and holds %d", c.Name, c.Acts, c.Held)
		for _, cause := range slices.Sorted(maps.Keys(c.Setbacks)) {
			t.note("    %d × %s", c.Setbacks[cause], cause)
		}
	}
}
