package integration

import (
	"fmt"
	"testing"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

// TestAssuredCuts has the firehose on, whose cursors come before the matches that they announce.
func TestAssuredCuts(t *testing.T) {
	t.Parallel()
	for _, c := range watchers {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			s := runAssuredScene(t)
			x := s.exchange(t, 5)
			announced, unannounced, outrun, waiting, newcomer := x.deposit(), x.deposit(), x.deposit(), x.deposit(), x.deposit()
			var coins []regtest.Coin
			for _, shop := range []regtest.Address{x.Scripts[0], x.Prefixes[0]} {
				coins = append(coins, regtest.CoinsOf(announced.Msg, shop)...)
			}
			spend := regtest.NewTx(coins, regtest.NewAddress())
			s.gateway.AwaitBlock(t, s.Tip(t))
			k := s.keep(t, c, &x.Watches, probe.Request{}, nil)
			for _, tx := range []*regtest.Tx{announced, outrun, waiting} {
				s.Send(t, tx)
			}
			k.catchUp(t)

			s.MineOnly(t, announced, spend, unannounced, outrun.Rival())
			s.cutEverywhere(t, "a block", k)

			// The first is confirmed again, its spend returns to the mempool, and the second is lost.
			before := *k
			s.Reorg(t, 1, announced, unannounced.Rival(), newcomer, outrun.Rival())
			s.cutEverywhere(t, "a reorg", k)
			s.cutEverywhere(t, "a catch-up across the reorg", s.keep(t, c, k.watches, probe.Request{}, before.events))
		})
	}
}

// cutEverywhere catches a client up, and resumes a twin from before and after each event on the way.
// A gateway cannot tell how much of what it sent was read, so one stream serves for every cut.
func (s assuredScene) cutEverywhere(t *testing.T, what string, k *keeper) {
	first := len(k.events)
	events := len(k.catchUp(t))
	for read := range events + 1 {
		ok := t.Run(fmt.Sprintf("%d of %d events of %s", read, events, what), func(t *testing.T) {
			s.keep(t, k.Client, k.watches, matchesOnly, k.events[:first+read]).catchUp(t)
		})
		if !ok {
			t.FailNow()
		}
	}
}
