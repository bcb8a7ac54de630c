package integration

import (
	"slices"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/record"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestACursorThatIsYetToBeCopiedIsNotRefusedForGood(t *testing.T) {
	t.Parallel()
	first, issuer := cluster.Run(t, t.TempDir())
	link := cluster.StartProxy(t, first.Bus)
	link.Cut()
	second, g := cluster.Run(t, t.TempDir(), "--peer-publisher", "nats://"+link.Addr)
	ours, theirs := sceneOf(first, issuer), sceneOf(second, g)
	genesis := ours.Tip(t)
	streams := probe.OpenGroup(t, []probe.Client{subscribe, {Transport: probe.Subscribe, Legacy: true}}, issuer.Endpoint, blocksOnly)
	stale, err := ours.RPC.Extend(t.Context(), genesis, 1, newAddresses(1)[0])
	check(t, err)
	streams.Expect(t, want.Block(stale[0]))
	branch, err := theirs.RPC.Extend(t.Context(), genesis, 2, newAddresses(1)[0])
	check(t, err)
	g.AwaitBlock(t, branch[1])
	for _, s := range streams {
		s.Refused(t, g.Endpoint, probe.Request{From: s.Cursor()}, probe.Unavailable)
	}

	link.Release()
	second.AwaitMetric(t, `satcast_peer_copy_height{peer="`+link.Addr+`"}`, 1)
	streams.Resume(t, g.Endpoint, probe.Chain).Expect(t, slices.Concat(want.Reorg(genesis, stale, branch[1]), want.Connected(branch...))...)

	t.Log("a run that is not the peer's is unknown")
	strange := streams[1].Cursor()
	strange.InstanceId = uint64(record.NewInstance())
	streams[1].Refused(t, g.Endpoint, probe.Request{From: strange}, probe.UnknownBlock)

	t.Log("a replayed block is newer than its cursor's seq, which the copy has")
	link.Cut()
	newer, err := ours.RPC.Extend(t.Context(), stale[0], 1, newAddresses(1)[0])
	check(t, err)
	replayed := subscribe.Open(t, issuer.Endpoint, probe.Request{Categories: probe.Chain, From: &pb.Cursor{Height: 1}})
	replayed.UntilBlock(t, newer[0])
	replayed.Refused(t, g.Endpoint, probe.Request{From: replayed.Cursor()}, probe.Unavailable)
}

// Its cursor is still the old tip, although it has dropped that block.
func TestAClientCutOffWithinAnotherPublishersReorgGetsItsBlocksAgain(t *testing.T) {
	t.Parallel()
	for name, copied := range map[string]bool{"by the journal's copy": true, "by what the gateway has read": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, copied)
			fork := p.Tip(t)
			old := p.MineMany(t, 2)
			p.level(t)
			g := p.region(t, p.bus)
			stream := subscribe.Open(t, g.Endpoint, probe.Request{Categories: probe.Chain, From: &pb.Cursor{Height: fork.Height}})
			stream.UntilBlock(t, old[1])
			cursor := stream.Cursor()
			rival := p.Reorg(t, 2)
			stream.UntilBlock(t, rival[2])
			if copied {
				p.standby.AwaitMetric(t, `satcast_peer_copy_height{peer="`+p.inUse.Bus+`"}`, float64(rival[2].Height))
			}

			p.inUse.Kill(t)
			p.swap()
			more := p.MineMany(t, 2)
			if copied {
				g = p.region(t, p.inUse.Bus)
			}
			g.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(more[1].Height))
			subscribe.Open(t, g.Endpoint, probe.Request{Categories: probe.Chain, From: cursor}).
				Expect(t, slices.Concat(want.Reorg(fork, old, rival[2]), want.Connected(slices.Concat(old, more)...))...)
		})
	}
}
