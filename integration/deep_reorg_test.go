package integration

import (
	"slices"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/regtest"
)

// The old branch is larger than a record of the log may be. Under the race detector, a node would take
// minutes to be given it, so this runs the release.
func TestAReorgThatIsToldInParts(t *testing.T) {
	t.Parallel()
	const depth, heavyBlock = 40, 900_000
	node, gateway := cluster.RunRelease(t, t.TempDir())
	s := assuredScene{scene{cluster.NewChain(t, node, sceneCoins), gateway}, replica.NewTruth(node.RPC)}
	x := s.exchange(t, 4)
	back, moved, spent, waiting := x.deposit(), x.deposit(), x.deposit(), x.deposit()
	seed := s.Draft(t)
	fork := s.MineOnly(t, seed)
	ballast := func(padding int, extra map[int][]*regtest.Tx, following keepers) (blocks []chain.BlockRef) {
		tip := fork
		for i, tx := 0, seed; i < depth; i++ {
			tx = regtest.NewTx([]regtest.Coin{tx.Change()}, regtest.NewAddress()).Padded(padding)
			added, err := s.RPC.Extend(t.Context(), tip, 1, regtest.NewAddress(), append(extra[i], tx)...)
			check(t, err)
			tip, blocks = added[0], append(blocks, added[0])
			for _, k := range following {
				k.catchUp(t) // A WebSocket that is left unread answers no pings, and is dropped.
			}
		}
		return blocks
	}
	here := s.keepers(t, &x.Watches)
	old := ballast(heavyBlock, map[int][]*regtest.Tx{0: {back}, 20: {spent}, depth - 1: {moved}}, here)
	s.gateway.AwaitBlock(t, old[depth-1])
	plain := probe.OpenGroup(t, watchers, s.gateway.Endpoint, probe.Request{Categories: probe.Chain})
	old = append(old, s.MineOnly(t))
	plain.Expect(t, want.Block(old[depth]))
	for _, k := range here {
		k.catchUp(t)
	}
	here.told(t, seen(s.Send(t, waiting)))
	away := here.away()
	before := plain[0].Cursor()

	rival := ballast(1, map[int][]*regtest.Tx{5: {spent.Rival()}, depth - 1: {moved, waiting}}, nil)
	rest, err := s.RPC.Extend(t.Context(), rival[depth-1], len(old)-depth+1, regtest.NewAddress())
	check(t, err)
	rival = append(rival, rest...)
	tip := rival[len(rival)-1]
	s.gateway.AwaitBlock(t, tip)

	for _, k := range slices.Concat(here, s.resume(t, away)) {
		news := replica.News(k.catchUp(t))
		for _, line := range []string{rewound(fork), seen(back), confirmedIn(rival[depth-1], moved), confirmedIn(rival[depth-1], waiting)} {
			if !slices.Contains(news, line) {
				t.Errorf("%s was not told that %s, but %q", k, line, news)
			}
		}
	}
	for _, stream := range append(plain, watch.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Chain, From: before})) {
		s.followParts(t, stream, old, rival)
	}
}

// followParts checks that a plain stream hears of each block of a reorg, in order, resuming if it lags.
func (s scene) followParts(t *testing.T, stream *probe.Stream, old, rival []chain.BlockRef) {
	t.Helper()
	held, reorgs := slices.Clone(old), 0
	for !slices.Equal(held, rival) {
		e := stream.Next(t)
		change := record.Change{Msg: e}
		if lagged := e.GetLagged(); lagged != nil {
			stream = stream.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Chain, From: lagged.ResumeCursor})
		} else if block, ok := change.Connected(); ok {
			if held = append(held, block); !slices.Equal(held, rival[:min(len(held), len(rival))]) {
				t.Fatalf("%s: %s connects out of turn", stream, block)
			}
		} else if block, ok := change.Disconnected(); ok && slices.Contains(held, block) {
			if block != held[len(held)-1] {
				t.Fatalf("%s: %s disconnects out of turn", stream, block)
			}
			held = held[:len(held)-1]
		} else if e.GetChain().GetReorg() != nil {
			reorgs++
		}
	}
	if reorgs < 2 {
		t.Errorf("%s: the reorg came in %d parts", stream, reorgs)
	}
}
