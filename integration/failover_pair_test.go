package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// pair is two publishers whose nodes do not know each other, so that a test decides what each has. Roles cannot move
// to a standby that is behind, and so move only when the test expects it, however slow the machine.
type pair struct {
	*cluster.Chain // of the one in use
	inUse, standby *twin
	bus, leaf      string // lists of both
}

// twin is a publisher that comes back with the same folder and addresses.
type twin struct {
	*cluster.Publisher
	dir     string
	options []string
}

func (w *twin) start(t testing.TB) { w.Publisher = cluster.StartPublisher(t, w.dir, w.options...) }

// startPair gives the options to the first publisher only, which roles will choose.
func startPair(t testing.TB, peers bool, options ...string) *pair {
	buses, leaves := []string{cluster.LastingAddr(t), cluster.LastingAddr(t)}, []string{cluster.LastingAddr(t), cluster.LastingAddr(t)}
	p := &pair{bus: strings.Join(buses, ","), leaf: strings.Join(leaves, ",")}
	for i, w := range []**twin{&p.inUse, &p.standby} {
		*w = &twin{dir: t.TempDir(), options: slices.Concat(options, []string{"--bus-listen", buses[i], "--leaf-listen", leaves[i]})}
		if options = nil; peers {
			(*w).options = append((*w).options, "--peer-publisher", p.bus)
		}
		(*w).start(t)
	}
	p.Chain = cluster.NewChain(t, p.inUse.Publisher, sceneCoins)
	return p
}

// region starts a shard and a gateway, and waits until they are on the publisher in use.
func (p *pair) region(t testing.TB, bus string) *cluster.Gateway {
	cluster.StartMatcher(t, bus)
	g := cluster.StartGateway(t, bus, "--silence-limit", "0") // A test may keep it waiting for a standby.
	g.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(p.Tip(t).Height))
	return g
}

// level gives the standby the blocks that it lacks.
func (p *pair) level(t testing.TB) {
	t.Helper()
	var lacking []*wire.MsgBlock
	for hash := p.Tip(t).Hash; ; hash = lacking[len(lacking)-1].Header.PrevBlock {
		if _, err := p.standby.RPC.Block(t.Context(), hash); err == nil {
			break
		}
		block, err := p.RPC.Block(t.Context(), hash)
		check(t, err)
		lacking = append(lacking, block)
	}
	for _, block := range slices.Backward(lacking) {
		check(t, p.standby.RPC.Submit(t.Context(), block))
	}
}

// swap notes that the standby has taken over.
func (p *pair) swap() {
	p.inUse, p.standby = p.standby, p.inUse
	p.RPC = p.inUse.RPC
}
