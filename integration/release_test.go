package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

func TestBehaviourOfTheRelease(t *testing.T) {
	t.Parallel()
	publisher, gateway := cluster.RunRelease(t, t.TempDir())
	behaviour{scene{cluster.NewChain(t, publisher, sceneCoins), gateway}, gateway}.run(t)
}

// The fixture publishes blocks that nobody has checked, and profiles are served without credentials.
func TestTheReleaseHasNoFixtureAndNoProfiles(t *testing.T) {
	t.Parallel()
	_, gateway := cluster.RunRelease(t, t.TempDir())
	if status, _ := gateway.Get(t, "/debug/pprof/"); status != http.StatusNotFound {
		t.Errorf("/debug/pprof/ has the status %d", status)
	}
	p := cluster.StartOther(t, cluster.Release(t), nil, cluster.Args("publisher", "--fixture", "--datadir", t.TempDir())...)
	if code := p.Wait(t); code == 0 || !strings.Contains(p.Log(), "unknown flag --fixture") {
		t.Errorf("--fixture gave the exit code %d and %q", code, p.Log())
	}
}
