package integration

import (
	"slices"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

// following returns the options that follow a stand-in for Core.
func following(core *coretest.Core, options ...string) []string {
	return slices.Concat([]string{"--core-rpc", core.URL, "--core-cookie", core.CookiePath}, options)
}

// followedScene mines a wallet on a node, and then starts `satcast run` beside it.
func followedScene(t *testing.T, node *regtest.Client, dir string, options ...string) (scene, *cluster.Publisher) {
	t.Helper()
	chain := cluster.NewChain(t, &cluster.Publisher{RPC: node}, sceneCoins)
	publisher, gateway := cluster.Run(t, dir, options...)
	return scene{chain, gateway}, publisher
}

func TestBehaviourBesideAStandInForCore(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{ZMQ: true, REST: true})
	s, _ := followedScene(t, core.RPC, t.TempDir(), following(core)...)
	behaviour{s, s.gateway}.run(t)
}

func TestBehaviourBesideBitcoinCore(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ core, satcast []string }{
		"with REST, ZMQ and txindex": {core: []string{"-rest", "-txindex", "-zmqpubsequence=tcp://" + cluster.FreeAddr(t)}},
		"pruned and polled":          {core: []string{"-prune=550"}, satcast: []string{"--core-poll", "50ms"}},
	} {
		t.Run(name, func(t *testing.T) {
			core := cluster.StartBitcoind(t, c.core...)
			s, _ := followedScene(t, core.RPC, t.TempDir(), append(c.satcast, "--core-rpc", core.Addr, "--core-cookie", core.CookiePath)...)
			behaviour{s, s.gateway}.run(t)
		})
	}
}
