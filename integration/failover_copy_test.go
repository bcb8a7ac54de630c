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
